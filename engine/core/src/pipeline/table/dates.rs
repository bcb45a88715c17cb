//! Which column holds a table's time, and in what form. Day and month order is decided once per file.

use chrono::{DateTime, Datelike, NaiveDate};

use super::Row;
use crate::pipeline::convert::narrowed;
use crate::pipeline::stamp::{Order, Spelled, TimeFormat, clock};
use crate::time::{DAY, Nanos};

fn count(text: &str) -> Option<f64> {
    text.bytes()
        .all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        .then(|| text.replace(',', ".").parse().ok())?
}

/// Whether a number counts from 1970 to some time between 1990 and 2100.
fn is_epoch(text: &str) -> bool {
    let seconds =
        count(text).and_then(|count| Some(count * TimeFormat::for_count(count)?.nanos() as f64 / 1e9));
    seconds.is_some_and(|seconds| (6.3e8..4.1e9).contains(&seconds))
}

fn is_serial(text: &str) -> bool {
    count(text).is_some_and(|days| (25_569.0..73_050.0).contains(&days))
}

pub(super) fn could_be_time(text: &str) -> bool {
    Spelled::parse(&narrowed(text)).is_some() || is_epoch(text.trim())
}

pub(crate) fn names_a_time(name: &str) -> bool {
    let name = name.to_lowercase();
    ["time", "date", "stamp", "epoch", "datum", "zeit", "fecha"].iter().any(|word| name.contains(word))
        || ["t", "ts", "at", "when"].contains(&name.trim())
}

/// The share of a column's filled cells that pass a test.
fn share(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> f64 {
    let (passed, filled) = rows
        .iter()
        .map(|row| row.cell(column))
        .filter(|cell| !cell.is_empty())
        .fold((0, 0), |(passed, filled), cell| (passed + i32::from(test(cell)), filled + 1));
    if filled as usize * 2 < rows.len() { 0.0 } else { f64::from(passed) / f64::from(filled.max(1)) }
}

/// The column of the time, or those of the date and the time of day.
pub(super) fn columns(rows: &[Row], names: &[String]) -> Option<Vec<usize>> {
    let mostly = |column: &usize, test: &dyn Fn(&str) -> bool| share(rows, *column, test) > 0.5;
    let named = |column: &usize| names_a_time(&names[*column]);
    let all = || (0..names.len()).filter(named).chain(0..names.len());
    // Digits alone may as well be a meter's number or its register, so they need a header that says otherwise.
    let spelled = all().find(|column| {
        mostly(column, &|cell| {
            Spelled::parse(&narrowed(cell)).is_some() && (named(column) || count(cell).is_none())
        })
    });
    let counted = || all().find(|column| (named(column) || *column == 0) && mostly(column, &could_be_time));
    let date = spelled
        .or_else(counted)
        .or_else(|| all().find(|column| named(column) && mostly(column, &is_serial)))?;
    Some(if counted_format(rows, date).is_some() { vec![date] } else { with_clock(rows, date, names.len()) })
}

/// A column of dates alone, with the columns of the time of day and of AM or PM if there are any.
pub(super) fn with_clock(rows: &[Row], date: usize, width: usize) -> Vec<usize> {
    let dates_only = rows.iter().all(|row| {
        Spelled::parse(&narrowed(row.cell(date))).is_none_or(|spelled| spelled.clock.unwrap_or(0) == 0)
    });
    let others = || (date + 1..width).chain(0..date);
    let clock = others()
        .find(|column| dates_only && share(rows, *column, |cell| clock(&narrowed(cell)).is_some()) > 0.5);
    let half = others().find(|column| {
        share(rows, *column, |cell| cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm")) > 0.5
    });
    [date].into_iter().chain(clock).chain(half).collect()
}

/// The format of a column of counts, if it is one.
pub(super) fn counted_format(rows: &[Row], column: usize) -> Option<TimeFormat> {
    let mut counts: Vec<f64> = rows
        .iter()
        .map(|row| row.cell(column))
        .filter(|cell| Spelled::parse(&narrowed(cell)).is_none())
        .filter_map(count)
        .collect();
    counts.sort_by(f64::total_cmp);
    let middle = *counts.get(counts.len() / 2).filter(|_| counts.len() * 2 > rows.len())?;
    TimeFormat::for_count(middle)
        .map(TimeFormat::Count)
        .or_else(|| is_serial(&middle.to_string()).then_some(TimeFormat::Serial))
}

const ORDERS: [Order; 3] = [Order::Dmy, Order::Mdy, Order::Ymd];

/// What a file's dates show of their order.
pub(crate) struct Evidence {
    latest: NaiveDate,
    /// For each order: the first line that it cannot read, how many it cannot, and the years that it gives.
    failures: [(Option<(u32, String)>, u64); 3],
    years: [(i32, i32); 3],
    dates: u64,
    /// A date that the orders read differently, and its line.
    doubt: Option<(u32, String)>,
    slashes: bool,
}

impl Evidence {
    pub fn new(arrival: Nanos) -> Evidence {
        let latest = DateTime::from_timestamp_nanos(arrival + 366 * DAY).date_naive();
        Evidence {
            latest,
            failures: Default::default(),
            years: [(i32::MAX, i32::MIN); 3],
            dates: 0,
            doubt: None,
            slashes: false,
        }
    }

    pub fn weigh(&mut self, text: &str, line: u32) {
        let plain = narrowed(text);
        let Some(spelled) = Spelled::parse(&plain).filter(|spelled| spelled.order().is_none()) else {
            return;
        };
        let dates = ORDERS.map(|order| spelled.date(order).filter(|date| *date <= self.latest));
        (self.dates, self.slashes) = (self.dates + 1, self.slashes || spelled.separator == b'/');
        for ((date, (first, count)), (low, high)) in dates.iter().zip(&mut self.failures).zip(&mut self.years)
        {
            match date {
                Some(date) => (*low, *high) = (date.year().min(*low), date.year().max(*high)),
                None => *count += u64::from(first.get_or_insert_with(|| (line, text.to_owned())).0 > 0),
            }
        }
        if dates[0] != dates[1] {
            self.doubt.get_or_insert_with(|| (line, text.to_owned()));
        }
    }

    /// The orders that read the most dates.
    fn best(&self) -> Vec<usize> {
        let fewest = self.failures.iter().map(|failures| failures.1).min().unwrap_or(0);
        let mut best: Vec<usize> = (0..3).filter(|order| self.failures[*order].1 == fewest).collect();
        let years = |order: usize| self.years[order].1.saturating_sub(self.years[order].0);
        // A day taken for a year makes the years run with the days. Nobody writes 26/03/28 year first.
        if best.len() > 1 && best.contains(&2) {
            let (own, other) = (years(2), years(best[0]));
            best.retain(
                |order| if self.slashes || own > other { *order != 2 } else { own == other || *order == 2 },
            );
        }
        best
    }

    /// Whether more dates could change the answer. One stray date must not decide a file.
    pub fn is_clear(&self) -> bool {
        let best = self.best();
        self.dates == 0
            || (best.len() == 1
                && (0..2)
                    .all(|order| order == best[0] || self.failures[order].1 >= self.failures[best[0]].1 + 20))
    }

    pub fn order(&self) -> Result<Option<Order>, String> {
        let remedy = "set --time-format (or time.format) to dmy, mdy or ymd";
        match (&self.best()[..], &self.failures, &self.doubt) {
            _ if self.dates == 0 => Ok(None),
            // A spreadsheet in another locale turns round only the dates that it can.
            ([0 | 1, ..], [(Some(day_first), failed), (Some(month_first), also_failed), _], _)
                if day_first != month_first && failed.min(also_failed) * 10 >= *failed.max(also_failed) =>
            {
                Err(format!(
                    "line {} has {:?} and line {} has {:?}, so day and month change places; mend the file, or {remedy}",
                    day_first.0, day_first.1, month_first.0, month_first.1
                ))
            }
            ([only], ..) => Ok(Some(ORDERS[*only])),
            ([0, 1], _, None) => Ok(Some(Order::Dmy)),
            (best, _, doubt) => {
                let (line, text) = doubt.clone().unwrap_or_default();
                let choices: Vec<&str> =
                    best.iter().map(|order| ["day first", "month first", "year first"][*order]).collect();
                Err(format!("line {line}: {text:?} could be {}; {remedy}", choices.join(" or ")))
            }
        }
    }
}
