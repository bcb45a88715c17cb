//! Reads the fields of a time from text, by one of PostgreSQL's patterns.
//!
//! Reading ends with the pattern or with the text, whichever is the shorter.

use super::fields::{Fields, ReadTime, bad_format, out_of_range};
use super::time_pattern::{
    Field, MONTHS, Meaning, Part, ROMAN_MONTHS, Unit, WEEKDAYS, is_separator, is_space, shortened,
};
use super::tokens::unsupported;
use crate::{Error, Result};

pub(super) fn read(text: &str, parts: &[Part]) -> Result<ReadTime> {
    let mut reader = Reader {
        text,
        rest: text,
        is_exact: false,
        surplus: 0,
        fields: Fields::default(),
    };
    for (index, part) in parts.iter().enumerate() {
        if reader.rest.is_empty() {
            break;
        }
        match part {
            Part::Field(field) if field.keyword.meaning == Meaning::Exact => reader.is_exact = true,
            Part::Field(field) => {
                reader.skip_spaces();
                reader.field(field, parts.get(index + 1))?;
                reader.surplus = 0;
                reader.skip_spaces();
            }
            _ => {
                if index == 0 {
                    reader.skip_spaces();
                }
                reader.between_fields(part);
            }
        }
    }
    reader.fields.time()
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    is_exact: bool,
    /// How many more characters the text has had than the pattern, since the last field.
    surplus: isize,
    fields: Fields,
}

impl Reader<'_> {
    fn skip(&mut self) {
        let mut letters = self.rest.chars();
        letters.next();
        self.rest = letters.as_str();
    }

    fn skip_spaces(&mut self) {
        while !self.is_exact && self.rest.starts_with(is_space) {
            self.skip();
            self.surplus += 1;
        }
    }

    fn between_fields(&mut self, part: &Part) {
        let takes_a_character = match part {
            _ if self.is_exact => true,
            Part::Separator(_) => self.rest.starts_with(is_separator),
            _ => self.surplus <= 0,
        };
        if takes_a_character {
            self.skip();
        } else {
            self.surplus -= 1;
        }
    }

    fn field(&mut self, field: &Field, next: Option<&Part>) -> Result<()> {
        let runs_on = field.is_compact() || field.ordinal.is_some() || !next.is_some_and(is_digits);
        let width = |digits: usize| (!runs_on).then_some(digits);
        match field.keyword.meaning {
            Meaning::Number(unit, digits) => {
                let before = self.rest.len();
                let number = self.number(field, width(digits))?;
                let length = before - self.rest.len();
                self.fields.set_number(unit, digits, number, length)?;
                self.skip_ordinal(field);
            }
            Meaning::YearWithComma => {
                let thousands = self.number(field, None)?;
                let units = self.rest.strip_prefix(',');
                let units = units.filter(|units| !units.starts_with(is_space));
                self.rest = units.ok_or_else(|| self.invalid(field))?;
                let year = thousands * 1000 + self.number(field, Some(3))?;
                self.fields.set_number(Unit::Year, 4, year, 4)?;
                self.skip_ordinal(field);
            }
            Meaning::MonthName { is_short } => {
                let month = self.name(field, &MONTHS, is_short)?;
                self.fields.set(Unit::Month, month + 1)?;
            }
            Meaning::RomanMonth => {
                let month = self.name(field, &ROMAN_MONTHS, false)?;
                self.fields.set(Unit::Month, month + 1)?;
            }
            Meaning::DayName { is_short } => {
                let day = self.name(field, &WEEKDAYS, is_short)?;
                self.fields.set_weekday(day + 1)?;
            }
            Meaning::Meridiem(names) => {
                let half = self.name(field, &names, false)?;
                self.fields.set_after_noon(half == 1)?;
            }
            Meaning::Era(names) => {
                if self.name(field, &names, false)? == 1 {
                    return Err(unsupported("Weir has no dates BC"));
                }
            }
            Meaning::OffsetHours => {
                let is_west = self.is_west();
                let hours = self.number(field, width(2))?;
                self.fields.set_offset_hours(hours, is_west)?;
            }
            Meaning::OffsetMinutes => {
                let minutes = self.number(field, width(2))?;
                self.fields.set_offset_minutes(minutes)?;
            }
            Meaning::ZoneName | Meaning::Offset | Meaning::Exact => {
                let name = field.keyword.name;
                return Err(unsupported(format!(
                    "formatting field \"{name}\" is only supported in to_char; \
                     read an offset with TZH:TZM"
                )));
            }
        }
        Ok(())
    }

    /// Takes the sign of an offset. A minus that was skipped counts if no separator was left for it.
    fn is_west(&mut self) -> bool {
        if self.rest.starts_with(['+', '-', ' ']) {
            let is_west = self.rest.starts_with('-');
            self.skip();
            return is_west;
        }
        let done = &self.text[..self.text.len() - self.rest.len()];
        self.surplus > 0 && done.ends_with('-')
    }

    fn skip_ordinal(&mut self, field: &Field) {
        if field.ordinal.is_some() {
            self.skip();
            self.skip();
        }
    }

    /// Takes exactly `width` digits, or else all that there are.
    fn number(&mut self, field: &Field, width: Option<usize>) -> Result<i64> {
        let rest = self.rest.trim_start_matches(is_space);
        let available = rest.bytes().take_while(u8::is_ascii_digit).count();
        let length = width.unwrap_or(available);
        if available == 0 || available < length {
            return Err(self.invalid(field));
        }
        let (digits, rest) = rest.split_at(length);
        self.rest = rest;
        let number = digits.parse::<i32>().map_err(|_| out_of_range())?;
        Ok(number.into())
    }

    /// Takes the longest of the names that comes next, in any case, and gives its index.
    fn name(&mut self, field: &Field, names: &[&str], is_short: bool) -> Result<i64> {
        let names = names.iter().map(|name| shortened(name, is_short));
        let fitting = names.zip(0..).filter(|(name, _)| {
            let given = self.rest.get(..name.len());
            given.is_some_and(|given| given.eq_ignore_ascii_case(name))
        });
        let longest = fitting.max_by_key(|(name, _)| name.len());
        let (name, index) = longest.ok_or_else(|| self.invalid(field))?;
        self.rest = &self.rest[name.len()..];
        Ok(index)
    }

    fn invalid(&self, field: &Field) -> Error {
        let shown: String = self.rest.chars().take(12).collect();
        let name = field.keyword.name;
        bad_format(format!("invalid value {shown:?} for \"{name}\""))
    }
}

/// Whether a number before this part must keep to its width.
fn is_digits(part: &Part) -> bool {
    match part {
        Part::Field(field) => matches!(
            field.keyword.meaning,
            Meaning::Number(..) | Meaning::YearWithComma | Meaning::OffsetMinutes
        ),
        Part::Literal(letter) => letter.is_ascii_digit(),
        Part::Separator(_) => false,
    }
}
