//! Compiles a pattern for times, such as `FMDay, DDth "of" Month` or `%Y-%m`.

use chrono::format::Item;

use super::strftime;
use super::tokens::{Case, Keyword, Tokens};
use crate::Result;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const ROMAN_MONTHS: [&str; 12] = [
    "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII",
];
pub(super) const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// The Julian day of 1 January 1970.
pub(super) const JULIAN_1970: i64 = 2_440_588;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    Century,
    Year,
    IsoYear,
    Quarter,
    Month,
    WeekOfYear,
    WeekOfMonth,
    IsoWeek,
    Julian,
    DayOfYear,
    IsoDayOfYear,
    Day,
    /// From Sunday.
    Weekday,
    /// From Monday.
    IsoWeekday,
    Hour,
    Hour12,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    /// `FF1` to `FF6`, to whose digits a time that is read is also rounded.
    Fraction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    /// With its usual count of digits.
    Number(Unit, usize),
    YearWithComma,
    MonthName {
        is_short: bool,
    },
    DayName {
        is_short: bool,
    },
    RomanMonth,
    /// Before and after noon.
    Meridiem([&'static str; 2]),
    /// This era and the one before.
    Era([&'static str; 2]),
    ZoneName,
    Offset,
    OffsetHours,
    OffsetMinutes,
    /// `FX`, after which spaces in the text are no longer skipped.
    Exact,
}

/// A keyword comes before those that it starts with.
const KEYWORDS: &[(&str, Meaning)] = {
    use Meaning::*;
    &[
        ("A.D.", Era(["A.D.", "B.C."])),
        ("A.M.", Meridiem(["A.M.", "P.M."])),
        ("AD", Era(["AD", "BC"])),
        ("AM", Meridiem(["AM", "PM"])),
        ("B.C.", Era(["A.D.", "B.C."])),
        ("BC", Era(["AD", "BC"])),
        ("CC", Number(Unit::Century, 2)),
        ("Day", DayName { is_short: false }),
        ("Dy", DayName { is_short: true }),
        ("DDD", Number(Unit::DayOfYear, 3)),
        ("DD", Number(Unit::Day, 2)),
        ("D", Number(Unit::Weekday, 1)),
        ("FF1", Number(Unit::Fraction, 1)),
        ("FF2", Number(Unit::Fraction, 2)),
        ("FF3", Number(Unit::Fraction, 3)),
        ("FF4", Number(Unit::Fraction, 4)),
        ("FF5", Number(Unit::Fraction, 5)),
        ("FF6", Number(Unit::Fraction, 6)),
        ("FX", Exact),
        ("HH24", Number(Unit::Hour, 2)),
        ("HH12", Number(Unit::Hour12, 2)),
        ("HH", Number(Unit::Hour12, 2)),
        ("IDDD", Number(Unit::IsoDayOfYear, 3)),
        ("ID", Number(Unit::IsoWeekday, 1)),
        ("IW", Number(Unit::IsoWeek, 2)),
        ("IYYY", Number(Unit::IsoYear, 4)),
        ("IYY", Number(Unit::IsoYear, 3)),
        ("IY", Number(Unit::IsoYear, 2)),
        ("I", Number(Unit::IsoYear, 1)),
        ("J", Number(Unit::Julian, 1)),
        ("MI", Number(Unit::Minute, 2)),
        ("MM", Number(Unit::Month, 2)),
        ("Month", MonthName { is_short: false }),
        ("Mon", MonthName { is_short: true }),
        ("MS", Number(Unit::Millisecond, 3)),
        ("OF", Offset),
        ("P.M.", Meridiem(["A.M.", "P.M."])),
        ("PM", Meridiem(["AM", "PM"])),
        ("Q", Number(Unit::Quarter, 1)),
        ("RM", RomanMonth),
        ("SSSSS", Number(Unit::SecondOfDay, 5)),
        ("SSSS", Number(Unit::SecondOfDay, 4)),
        ("SS", Number(Unit::Second, 2)),
        ("TZH", OffsetHours),
        ("TZM", OffsetMinutes),
        ("TZ", ZoneName),
        ("US", Number(Unit::Microsecond, 6)),
        ("WW", Number(Unit::WeekOfYear, 2)),
        ("W", Number(Unit::WeekOfMonth, 1)),
        ("Y,YYY", YearWithComma),
        ("YYYY", Number(Unit::Year, 4)),
        ("YYY", Number(Unit::Year, 3)),
        ("YY", Number(Unit::Year, 2)),
        ("Y", Number(Unit::Year, 1)),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Prefix {
    /// `FM`: nothing is padded.
    Compact,
    /// `TM`: names are not padded.
    Translated,
}

pub(super) struct Field {
    pub keyword: Keyword<Meaning>,
    pub prefix: Option<Prefix>,
    /// `TH` or `th`.
    pub ordinal: Option<Case>,
}

impl Field {
    pub fn is_compact(&self) -> bool {
        self.prefix == Some(Prefix::Compact)
    }
}

pub(super) enum Part {
    Field(Field),
    /// A space or a punctuation mark outside quotes.
    Separator(char),
    Literal(char),
}

pub(super) enum TimePattern {
    Postgres(Vec<Part>),
    Strftime(Vec<Item<'static>>),
}

impl TimePattern {
    pub fn compile(source: &str) -> Result<TimePattern> {
        let mut tokens = Tokens::new(source)?;
        let mut parts = Vec::new();
        while !tokens.rest.is_empty() {
            let prefix = tokens.keyword(&[("FM", Prefix::Compact), ("TM", Prefix::Translated)]);
            if let Some(keyword) = tokens.keyword(KEYWORDS) {
                let ordinal = tokens.keyword(&[("TH", ())]).map(|suffix| suffix.case);
                if ordinal.is_none() {
                    tokens.rest = tokens.rest.strip_prefix("SP").unwrap_or(tokens.rest);
                }
                parts.push(Part::Field(Field {
                    keyword,
                    prefix: prefix.map(|prefix| prefix.meaning),
                    ordinal,
                }));
            } else if let Some(text) = tokens.quoted() {
                parts.extend(text.chars().map(Part::Literal));
            } else if starts_with_strftime(tokens.rest) {
                return strftime::compile(source).map(TimePattern::Strftime);
            } else if let Some(letter) = tokens.literal() {
                parts.push(if is_separator(letter) {
                    Part::Separator(letter)
                } else {
                    Part::Literal(letter)
                });
            }
        }
        Ok(TimePattern::Postgres(parts))
    }
}

/// The `%M` of `HH24%MI` is not strftime's, since its letter starts a longer keyword.
fn starts_with_strftime(text: &str) -> bool {
    let Some(specifier) = text.strip_prefix('%') else {
        return false;
    };
    let rest = specifier.trim_start_matches(['-', '_', '0', '.', ':', '#', '3', '6', '9']);
    let keyword = Tokens { rest }.keyword(KEYWORDS);
    rest.starts_with(|letter: char| strftime::LETTERS.contains(letter))
        && keyword.is_none_or(|keyword| keyword.name.len() == 1)
}

pub(super) fn is_space(letter: char) -> bool {
    matches!(letter, ' ' | '\t'..='\r')
}

pub(super) fn is_separator(letter: char) -> bool {
    is_space(letter) || letter.is_ascii_punctuation()
}

pub(super) fn shortened(name: &str, is_short: bool) -> &str {
    if is_short { &name[..3] } else { name }
}
