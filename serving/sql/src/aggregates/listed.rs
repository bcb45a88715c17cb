//! The aggregates that need all of their rows, in order.

use weir_postgres::{Error, Result, State, Type, Value, json, times};

use super::fold::Fold;
use super::statistics::with_plain_nan;

#[derive(Clone, Debug)]
pub(super) enum Listed {
    /// `string_agg`
    Joined,
    Array,
    Json,
    JsonObject,
    /// Counted from 1, or back from -1.
    Nth(Value),
    Mode,
    /// One fraction, or an array of them.
    Percentile {
        fractions: Value,
        is_continuous: bool,
    },
    /// The rank that a row would have, given what it is ordered by.
    Rank(Rank, Vec<Value>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Rank {
    WithGaps,
    Dense,
    Percent,
    Cumulative,
}

impl Rank {
    pub fn named(name: &str) -> Option<Rank> {
        Some(match name {
            "rank" => Rank::WithGaps,
            "dense_rank" => Rank::Dense,
            "percent_rank" => Rank::Percent,
            "cume_dist" => Rank::Cumulative,
            _ => return None,
        })
    }

    pub fn returns(self) -> Type {
        match self {
            Rank::WithGaps | Rank::Dense => Type::Int8,
            Rank::Percent | Rank::Cumulative => Type::Float8,
        }
    }

    fn of(self, fold: &Fold, rows: &[Vec<Value>], given: &[Value]) -> Value {
        let mut own = Vec::new();
        for (order, value) in fold.order.iter().zip(given) {
            order.write(value, &fold.types[order.column], &mut own);
        }
        let before = rows.partition_point(|row| fold.sort_key(row) < own);
        match self {
            Rank::WithGaps => Value::Int(before as i64 + 1),
            Rank::Dense => Value::Int(peers(fold, &rows[..before]).count() as i64 + 1),
            Rank::Percent => Value::Float(before as f64 / rows.len().max(1) as f64),
            Rank::Cumulative => {
                let through = rows.partition_point(|row| fold.sort_key(row) <= own);
                Value::Float((through + 1) as f64 / (rows.len() + 1) as f64)
            }
        }
    }
}

/// The runs of rows that sort alike.
fn peers<'a>(fold: &'a Fold, rows: &'a [Vec<Value>]) -> impl Iterator<Item = &'a [Vec<Value>]> {
    rows.chunk_by(move |one, other| fold.sort_key(one) == fold.sort_key(other))
}

impl Listed {
    /// The rows are sorted.
    pub fn of_rows(&self, fold: &Fold, rows: &[Vec<Value>]) -> Result<Value> {
        Ok(match self {
            Listed::Rank(rank, given) => rank.of(fold, rows, given),
            _ if rows.is_empty() => Value::Null,
            Listed::Joined => joined(rows, &fold.returns),
            Listed::Array => Value::Array(rows.iter().map(|row| row[0].clone()).collect()),
            Listed::Json => as_json(json_array(fold, rows), &fold.returns)?,
            Listed::JsonObject => as_json(json_object(fold, rows)?, &fold.returns)?,
            Listed::Nth(position) => {
                let row = match *position {
                    Value::Int(position @ 1..) => rows.get(position as usize - 1),
                    Value::Int(position @ ..=-1) => rows.iter().nth_back(!position as usize),
                    _ => None,
                };
                row.map_or(Value::Null, |row| row[0].clone())
            }
            Listed::Mode => {
                let longest = peers(fold, rows).min_by_key(|run| std::cmp::Reverse(run.len()));
                longest.map_or(Value::Null, |run| run[0][0].clone())
            }
            Listed::Percentile {
                fractions,
                is_continuous,
            } => percentiles(fractions, *is_continuous, rows.len(), &mut |rank| {
                rows[rank][0].clone()
            })?,
        })
    }

    /// A percentile of floats in any order. It reorders them.
    pub fn of_floats(&self, floats: &mut [f64], is_ascending: bool) -> Result<Value> {
        let Listed::Percentile {
            fractions,
            is_continuous,
        } = self
        else {
            unreachable!("only a percentile keeps floats");
        };
        let count = floats.len();
        if count == 0 {
            return Ok(Value::Null);
        }
        let compare =
            |one: &f64, other: &f64| with_plain_nan(*one).total_cmp(&with_plain_nan(*other));
        let is_sorted = matches!(fractions, Value::Array(_));
        if is_sorted {
            floats.sort_unstable_by(compare);
        }
        percentiles(fractions, *is_continuous, count, &mut |rank| {
            let rank = if is_ascending { rank } else { count - 1 - rank };
            if !is_sorted {
                floats.select_nth_unstable_by(rank, compare);
            }
            Value::Float(floats[rank])
        })
    }
}

/// `at` gives each of `count` values by its rank from 0. There is at least one.
fn percentiles(
    fractions: &Value,
    is_continuous: bool,
    count: usize,
    at: &mut dyn FnMut(usize) -> Value,
) -> Result<Value> {
    let fraction = match fractions {
        Value::Float(fraction) => *fraction,
        Value::Array(all) => {
            let all = all
                .iter()
                .map(|one| percentiles(one, is_continuous, count, at));
            return all.collect::<Result<_>>().map(Value::Array);
        }
        _ => return Ok(Value::Null),
    };
    if !is_continuous {
        return Ok(at(((fraction * count as f64).ceil() as usize).max(1) - 1));
    }
    let rank = fraction * (count - 1) as f64;
    let low = at(rank as usize);
    let weight = rank.fract();
    if weight == 0.0 {
        return Ok(low);
    }
    Ok(match (low, at(rank as usize + 1)) {
        (Value::Float(low), Value::Float(high)) => {
            Value::Float(with_plain_nan(low + weight * (high - low)))
        }
        (Value::Interval(low), Value::Interval(high)) => {
            let part = times::multiply_interval(times::subtract_intervals(high, low)?, weight)?;
            times::add_intervals(part, low)?.into()
        }
        _ => unreachable!("only floats and intervals are interpolated"),
    })
}

/// Each value but the first comes after its own delimiter.
fn joined(rows: &[Vec<Value>], kind: &Type) -> Value {
    let mut text = String::new();
    let mut bytes = Vec::new();
    for part in rows.iter().flat_map(|row| [&row[1], &row[0]]).skip(1) {
        match part {
            Value::Text(part) => text += part,
            Value::Bytes(part) => bytes.extend_from_slice(part),
            _ => {}
        }
    }
    match kind {
        Type::Bytea => Value::Bytes(bytes),
        _ => Value::Text(text),
    }
}

fn as_json(text: String, kind: &Type) -> Result<Value> {
    match kind {
        Type::Jsonb => json::normalized(&text).map(Value::Text),
        _ => Ok(Value::Text(text)),
    }
}

fn json_array(fold: &Fold, rows: &[Vec<Value>]) -> String {
    let mut text = String::from("[");
    for (index, row) in rows.iter().enumerate() {
        text += match row[0] {
            _ if index == 0 => "",
            Value::Array(_) | Value::Record(_) => ", \n ",
            _ => ", ",
        };
        json::to_json(&row[0], &fold.types[0], &fold.context, &mut text);
    }
    text + "]"
}

fn json_object(fold: &Fold, rows: &[Vec<Value>]) -> Result<String> {
    if matches!(
        fold.types[0],
        Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb
    ) {
        let message = "key value must be scalar, not array, composite, or json; cast it to text";
        return Err(Error::new(State::BadValue, message));
    }
    let mut text = String::new();
    for row in rows {
        if row[0].is_null() {
            let message = "field name must not be null; add FILTER (WHERE name IS NOT NULL)";
            return Err(Error::new(State::BadValue, message));
        }
        let mut name = String::new();
        json::to_json(&row[0], &fold.types[0], &fold.context, &mut name);
        let quote = if name.starts_with('"') { "" } else { "\"" };
        let opening = if text.is_empty() { "{ " } else { ", " };
        text.extend([opening, quote, name.as_str(), quote, " : "]);
        json::to_json(&row[1], &fold.types[1], &fold.context, &mut text);
    }
    Ok(text + " }")
}
