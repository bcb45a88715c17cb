//! Finds the spans of time over which an expression cannot change, so that summaries can stand for readings.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, ScalarUDFImpl};
use weir_model::time::{Nanos, SECOND, Span, Zone};
use weir_postgres::times::{Boundaries, zones};
use weir_postgres::{Type, Value, cast};

use crate::expr::Called;

/// The parts of a `to_char` pattern that show nothing finer than each field, from the coarsest.
const PATTERN_PARTS: [(&str, &str); 3] = [
    (
        "month",
        "YYYY yyyy YY yy MM mm MONTH Month month MON Mon mon Q FM 0 %Y %y %m %b %B",
    ),
    (
        "day",
        "IYYY IW ID WW W DDD DD dd D DAY Day day DY Dy dy %d %e %j %a %A %F",
    ),
    ("hour", "HH24 hh24 HH12 hh12 HH hh AM PM %H"),
];

/// A division of time into buckets.
#[derive(Clone, Copy, Debug)]
pub struct Bucketing {
    boundaries: Boundaries,
    source: Source,
}

/// What the boundaries divide.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// The column `time`.
    Instant,
    /// What a zone's clocks show at that time.
    Wall(Zone),
}

impl Bucketing {
    pub fn around(self, time: Nanos) -> Span {
        match self.source {
            Source::Instant => self.boundaries.around(time),
            Source::Wall(zone) => self.boundaries.around_wall(time, zone),
        }
    }

    /// Buckets within which `expr` cannot change, if it is a known function of the column `time`.
    pub fn of(expr: &Expr) -> Option<Bucketing> {
        let (called, arguments) = Called::of(expr)?;
        let types = &called.types;
        let (time, boundaries) = match (called.name(), arguments) {
            (name @ ("time_bucket" | "date_trunc" | "date_bin"), [first, time, rest @ ..]) => {
                let mut values = vec![constant(first, &types[0])?, Value::Null];
                for (argument, kind) in rest.iter().zip(&types[2..]) {
                    values.push(constant(argument, kind)?);
                }
                (time, Boundaries::of_call(name, &values, &types[1]).ok()?)
            }
            ("extract" | "extract whole" | "date_part", [field, time]) => {
                (time, Boundaries::of_field(text(field)?, &types[1])?)
            }
            (cast::ANY | "date", [time]) if called.returns == Type::Date => {
                (time, Boundaries::of_field("day", &types[0])?)
            }
            ("to_char", [time, pattern]) => (
                time,
                Boundaries::of_field(finest_field(text(pattern)?)?, &types[0])?,
            ),
            ("floor", [quotient]) => epoch_divided(quotient)?,
            _ => return None,
        };
        Some(Bucketing {
            boundaries,
            source: source(time)?,
        })
    }
}

fn source(expr: &Expr) -> Option<Source> {
    match expr {
        Expr::Column(column) => return (column.name == "time").then_some(Source::Instant),
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(_, Some(_))) => {
            return source(&cast.expr);
        }
        _ => {}
    }
    let (called, arguments) = Called::of(expr)?;
    let (time, zone) = match (called.name(), arguments, &called.returns) {
        ("timezone", [zone, time], Type::Timestamp) => (time, zones::named(text(zone)?).ok()?),
        (cast::ANY, [time], Type::Timestamp) => (time, called.zone),
        _ => return None,
    };
    (source(time)? == Source::Instant).then_some(Source::Wall(zone))
}

/// The time and the buckets of `extract(epoch from time) / N`, which Grafana takes the floor of.
fn epoch_divided(quotient: &Expr) -> Option<(&Expr, Boundaries)> {
    let (division, [epoch, divisor]) = Called::of(quotient)? else {
        return None;
    };
    let (part, [field, time]) = Called::of(epoch)? else {
        return None;
    };
    let is_epoch = matches!(part.name(), "extract" | "date_part")
        && text(field)?.eq_ignore_ascii_case("epoch");
    if division.name() != "/" || !is_epoch {
        return None;
    }
    let seconds = match constant(divisor, &division.types[1])? {
        Value::Numeric(seconds) => Nanos::try_from(seconds.to_i128()?).ok()?,
        Value::Float(seconds) if seconds.fract() == 0.0 => seconds as Nanos,
        _ => return None,
    };
    (1..1_000_000_000)
        .contains(&seconds)
        .then(|| (time, Boundaries::every(seconds * SECOND)))
}

/// Gives nothing for a pattern with any part that is not known to be coarse.
fn finest_field(pattern: &str) -> Option<&'static str> {
    let mut finest = 0;
    let mut rest = pattern;
    loop {
        rest = rest.trim_start_matches([' ', '-', '/', '.', ',', ':']);
        if rest.is_empty() {
            return Some(PATTERN_PARTS[finest].0);
        }
        if let Some(quoted) = rest.strip_prefix('"') {
            let (literal, after) = quoted.split_once('"')?;
            if literal.contains(['\\', '%']) {
                return None;
            }
            rest = after;
            continue;
        }
        let levels = PATTERN_PARTS.iter().enumerate();
        let parts =
            levels.flat_map(|(level, (_, parts))| parts.split(' ').map(move |part| (part, level)));
        let (part, level) = parts
            .filter(|(part, _)| rest.starts_with(part))
            .max_by_key(|(part, _)| part.len())?;
        finest = finest.max(level);
        rest = &rest[part.len()..];
    }
}

fn constant(expr: &Expr, kind: &Type) -> Option<Value> {
    let cell = expr.as_literal()?.to_array().ok()?;
    Some(Value::at(&cell, 0, kind))
}

fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}
