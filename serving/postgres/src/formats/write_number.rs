//! Writes a number by a pattern.

use super::number_pattern::{Anchor, Notation, NumberPattern, Part};
use super::tokens::{Case, ordinal, unsupported};
use crate::{Error, Numeric, Result, Type, Value};

const ROMAN_WIDTH: usize = 15;
const NUMERALS: [(i128, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];

pub(super) fn write(value: Value, kind: &Type, pattern: &NumberPattern) -> Result<String> {
    let number = match value {
        // PostgreSQL rounds these as floats, so a half goes to the even digit.
        Value::Int(number) if *kind == Type::Int4 && pattern.notation == Notation::Scientific => {
            Number::Float(number as f64)
        }
        Value::Int(number) => {
            check_shift(number, kind, pattern)?;
            Number::Exact(number.into())
        }
        Value::Numeric(number) => Number::Exact(number),
        Value::Float(number) => Number::Float(number),
        other => unreachable!("{other:?} is not a number"),
    };
    match pattern.notation {
        Notation::Positional => positional(&number, kind, pattern),
        Notation::Scientific => scientific(&number, pattern),
        Notation::Roman(case) => roman(&number, case, pattern.is_compact),
    }
}

enum Number {
    Exact(Numeric),
    Float(f64),
}

fn factor(pattern: &NumberPattern) -> i64 {
    10_i64.pow(pattern.shift.unwrap_or(0) as u32)
}

/// `V` multiplies an integer within its own type.
fn check_shift(number: i64, kind: &Type, pattern: &NumberPattern) -> Result<()> {
    let fits = |number: i64| *kind != Type::Int4 || i32::try_from(number).is_ok();
    let factor = factor(pattern);
    if fits(factor) && number.checked_mul(factor).is_some_and(fits) {
        return Ok(());
    }
    Err(Error::out_of_range(kind))
}

fn positional(number: &Number, kind: &Type, pattern: &NumberPattern) -> Result<String> {
    let mut places = pattern.fraction;
    let printed = match number {
        Number::Exact(number) => {
            let shifted = number.times(&Numeric::from(factor(pattern)))?;
            shifted.round(places as i32)?.to_string()
        }
        Number::Float(number) => {
            let mut shifted = number * factor(pattern) as f64;
            let mut precision = f64::DIGITS;
            if *kind == Type::Float4 {
                shifted = (*number as f32 * factor(pattern) as f32).into();
                precision = f32::DIGITS;
            }
            let whole = print_float(shifted.abs(), 0).len();
            places = places.min((precision as usize).saturating_sub(whole));
            print_float(shifted, places)
        }
    };
    let unsigned = printed.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let overflow;
    let mut digits = Digits {
        is_negative: printed.starts_with('-'),
        whole,
        fraction,
        has_point: !fraction.is_empty(),
    };
    if whole.len() > pattern.whole {
        overflow = "#".repeat(pattern.whole.max(places));
        digits.whole = &overflow[..pattern.whole];
        digits.fraction = &overflow[..places];
        digits.has_point = pattern.has_point;
    }
    digits.check(pattern)?;
    Ok(digits.lay_out(pattern))
}

fn print_float(number: f64, places: usize) -> String {
    if number.is_finite() {
        return format!("{number:.places$}");
    }
    Numeric::from_f64(number).to_string()
}

/// A number that is rounded for its pattern. `whole` may also be `NaN`, `Infinity` or a row of `#`.
struct Digits<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    has_point: bool,
}

impl Digits<'_> {
    fn check(&self, pattern: &NumberPattern) -> Result<()> {
        // PostgreSQL drops whatever follows the place where the digits run out.
        let mut tail = pattern
            .parts
            .iter()
            .skip_while(|part| **part != Part::Point);
        let has_tail = tail.any(|part| !matches!(part, Part::Point | Part::Digit))
            || matches!(pattern.anchor, Anchor::Trailing | Anchor::Brackets);
        if self.fraction.len() < pattern.fraction && has_tail {
            return Err(unsupported(
                "the value has fewer digits than the pattern shows; \
                 cast it to numeric, or add what follows the digits with ||",
            ));
        }
        let is_name = self.whole.starts_with(['N', 'I']);
        if is_name && pattern.has(&[Part::Ordinal(Case::Upper), Part::Ordinal(Case::Lower)]) {
            return Err(unsupported(format!("{} has no ordinal", self.whole)));
        }
        Ok(())
    }

    fn lay_out(&self, pattern: &NumberPattern) -> String {
        let (before, after) = self.anchored_signs(pattern);
        let space = if pattern.is_compact { "" } else { " " };
        let cells = self.cells(pattern);
        let first = cells.iter().position(Option::is_some);
        let last = cells.iter().rposition(Option::is_some);
        let has_ordinal = !self.is_negative && !pattern.has_point && !self.whole.starts_with('#');

        let mut out = String::with_capacity(pattern.parts.len() + 2);
        let mut index = 0;
        let mut follows_digit = false;
        for part in &pattern.parts {
            match *part {
                Part::Digit | Part::Point => {
                    if Some(index) == first {
                        out.push_str(before);
                    }
                    match cells[index] {
                        Some(cell) => out.push(cell),
                        None if Some(index) < first => out.push_str(space),
                        None => {}
                    }
                    if Some(index) == last {
                        out.push_str(after);
                    }
                    follows_digit = *part == Part::Digit && cells[index].is_some();
                    index += 1;
                }
                Part::Group => out.push_str(if follows_digit { "," } else { space }),
                Part::Currency => out.push(' '),
                Part::Minus => out.push_str(if self.is_negative { "-" } else { space }),
                Part::Plus => out.push_str(if self.is_negative { space } else { "+" }),
                Part::Sign => out.push(if self.is_negative { '-' } else { '+' }),
                Part::Ordinal(case) if has_ordinal => case.push(ordinal(self.whole), &mut out),
                Part::Ordinal(_) => {}
                Part::Literal(letter) => out.push(letter),
            }
        }
        out
    }

    /// What goes just before the first digit, and just after the last.
    fn anchored_signs(&self, pattern: &NumberPattern) -> (&'static str, &'static str) {
        let space = if pattern.is_compact { "" } else { " " };
        let sign = if self.is_negative { "-" } else { "+" };
        match pattern.anchor {
            Anchor::Leading => (sign, ""),
            Anchor::Trailing => ("", sign),
            Anchor::Brackets if self.is_negative => ("<", ">"),
            Anchor::Brackets => (space, space),
            Anchor::Plain if pattern.has(&[Part::Minus, Part::Sign]) => ("", ""),
            Anchor::Plain if self.is_negative => (sign, ""),
            Anchor::Plain => (space, ""),
        }
    }

    /// What each digit and the point of the pattern show, if anything.
    fn cells(&self, pattern: &NumberPattern) -> Vec<Option<char>> {
        let mut fraction = self.fraction;
        if pattern.is_compact {
            let needed = fraction.trim_end_matches('0').len();
            fraction = &fraction[..needed.max(pattern.kept_fraction).min(fraction.len())];
        }
        let is_bare = self.whole == "0" && !fraction.is_empty() && pattern.first_zero.is_none();
        let whole = if is_bare { "" } else { self.whole };

        let first_zero = pattern.first_zero.unwrap_or(usize::MAX);
        let padding = 0..pattern.whole - whole.len();
        let mut cells: Vec<_> = padding
            .map(|index| (index >= first_zero).then_some('0'))
            .collect();
        cells.extend(whole.chars().map(Some));
        cells.push(self.has_point.then_some('.'));
        cells.extend(fraction.chars().map(Some));
        cells.resize(pattern.whole + 1 + pattern.fraction, None);
        cells
    }
}

fn scientific(number: &Number, pattern: &NumberPattern) -> Result<String> {
    let places = pattern.fraction;
    let (significand, exponent) = match number {
        Number::Float(number) if number.is_finite() => {
            let printed = format!("{number:.places$e}");
            let (significand, exponent) = printed.split_once('e').expect("it has an exponent");
            let exponent: i64 = exponent.parse().expect("an exponent is an integer");
            (significand.to_owned(), exponent)
        }
        // The exponent is chosen before rounding, so 9.999 may show as 10.00e+00.
        Number::Exact(number) if number.is_finite() => {
            let exponent = exponent_of(number);
            let scaled = Numeric::parse(&format!("{number}e{}", -exponent))?;
            (scaled.round(places as i32)?.to_string(), exponent)
        }
        _ => {
            let [whole, rest] = [pattern.whole, places + 4].map(|count| "#".repeat(count));
            return Ok(format!(" {whole}.{rest}"));
        }
    };
    let space = if significand.starts_with('-') {
        ""
    } else {
        " "
    };
    Ok(format!("{space}{significand}e{exponent:+03}"))
}

/// The power of ten of the first digit that is not zero.
fn exponent_of(number: &Numeric) -> i64 {
    let printed = number.abs().to_string();
    let point = printed.find('.').unwrap_or(printed.len()) as i64;
    let Some(first) = printed.find(|digit: char| !matches!(digit, '0' | '.')) else {
        return 0;
    };
    let first = first as i64;
    point - first - i64::from(first < point)
}

fn roman(number: &Number, case: Case, is_compact: bool) -> Result<String> {
    let mut rest = match number {
        Number::Float(number) => number.round_ties_even() as i128,
        Number::Exact(number) => {
            let whole = number.round(0)?.to_i128();
            let whole = whole.filter(|whole| i32::try_from(*whole).is_ok());
            whole.ok_or_else(|| unsupported("\"RN\" shows only numbers from 1 to 3999"))?
        }
    };
    if !(1..4000).contains(&rest) {
        return Ok("#".repeat(ROMAN_WIDTH));
    }
    let mut numerals = String::new();
    for (worth, numeral) in NUMERALS {
        while rest >= worth {
            case.push(numeral, &mut numerals);
            rest -= worth;
        }
    }
    let width = if is_compact { 0 } else { ROMAN_WIDTH };
    Ok(format!("{numerals:>width$}"))
}
