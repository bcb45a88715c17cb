//! Which column holds a table's time, and in what form. Day and month order is decided once per file.

use chrono::{DateTime, Datelike, NaiveDate};

use crate::read::error::ReadError;
use crate::read::sheet::Row;
use weir_model::time::{DAY, Nanos};
use weir_rules::convert::narrowed;
use weir_rules::timestamp::{Order, Spelled, TimeFormat, clock};

fn count(text: &str) -> Option<f64> {
    let is_numeral = |byte: u8| byte.is_ascii_digit() || b".,".contains(&byte);
    if !text.bytes().all(is_numeral) {
        return None;
    }
    text.replace(',', ".").parse().ok()
}

/// Whether a number counts from 1970 to some time between 1990 and 2100.
fn is_epoch(text: &str) -> bool {
    let seconds = count(text)
        .and_then(|count| Some(count * TimeFormat::for_count(count)?.nanos() as f64 / 1e9));
    seconds.is_some_and(|seconds| (6.3e8..4.1e9).contains(&seconds))
}

fn is_serial(text: &str) -> bool {
    count(text).is_some_and(|days| (25_569.0..73_050.0).contains(&days))
}

pub(super) fn could_be_time(text: &str) -> bool {
    Spelled::parse(&narrowed(text)).is_some() || is_epoch(text.trim())
}

pub fn names_a_time(name: &str) -> bool {
    let name = name.to_lowercase();
    ["time", "date", "stamp", "epoch", "datum", "zeit", "fecha"]
        .iter()
        .any(|word| name.contains(word))
        || ["t", "ts", "at", "when"].contains(&name.trim())
}

/// The share of a column's filled cells that pass a test.
fn share(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> f64 {
    let mut passed = 0_i32;
    let mut filled = 0_i32;
    for cell in rows.iter().map(|row| row.cell(column)) {
        if !cell.is_empty() {
            passed += i32::from(test(cell));
            filled += 1;
        }
    }
    if filled as usize * 2 < rows.len() {
        0.0
    } else {
        f64::from(passed) / f64::from(filled.max(1))
    }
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
    let counted =
        || all().find(|column| (named(column) || *column == 0) && mostly(column, &could_be_time));
    let date = spelled
        .or_else(counted)
        .or_else(|| all().find(|column| named(column) && mostly(column, &is_serial)))?;
    Some(if counted_format(rows, date).is_some() {
        vec![date]
    } else {
        with_clock(rows, date, names.len())
    })
}

/// A column of dates alone, with the columns of the time of day and of AM or PM if there are any.
pub(super) fn with_clock(rows: &[Row], date: usize, width: usize) -> Vec<usize> {
    let dates_only = rows.iter().all(|row| {
        Spelled::parse(&narrowed(row.cell(date)))
            .is_none_or(|spelled| spelled.clock.unwrap_or(0) == 0)
    });
    let others = || (date + 1..width).chain(0..date);
    let clock = others().find(|column| {
        dates_only && share(rows, *column, |cell| clock(&narrowed(cell)).is_some()) > 0.5
    });
    let half = others().find(|column| {
        share(rows, *column, |cell| {
            cell.eq_ignore_ascii_case("am") || cell.eq_ignore_ascii_case("pm")
        }) > 0.5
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
    if counts.len() * 2 <= rows.len() {
        return None;
    }
    counts.sort_by(f64::total_cmp);
    let middle = counts[counts.len() / 2];
    TimeFormat::for_count(middle)
        .map(TimeFormat::Count)
        .or_else(|| is_serial(&middle.to_string()).then_some(TimeFormat::Serial))
}

const ORDERS: [Order; 3] = [Order::Dmy, Order::Mdy, Order::Ymd];
const ORDER_NAMES: [&str; 3] = ["day first", "month first", "year first"];
/// Indexes into [`ORDERS`].
const DAY_FIRST: usize = 0;
const MONTH_FIRST: usize = 1;
const YEAR_FIRST: usize = 2;

/// What a file's dates show of their order.
pub struct Evidence {
    latest: NaiveDate,
    /// One for each of [`ORDERS`].
    tallies: [Tally; 3],
    dates: u64,
    /// A date that the orders read differently.
    doubt: Option<Example>,
    slashes: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Example {
    line: u32,
    text: String,
}

/// How the dates read in one order.
struct Tally {
    failures: u64,
    first_failure: Option<Example>,
    lowest_year: i32,
    highest_year: i32,
}

impl Tally {
    const EMPTY: Tally = Tally {
        failures: 0,
        first_failure: None,
        lowest_year: i32::MAX,
        highest_year: i32::MIN,
    };

    fn years(&self) -> i32 {
        self.highest_year.saturating_sub(self.lowest_year)
    }
}

impl Evidence {
    pub fn new(arrival: Nanos) -> Evidence {
        Evidence {
            latest: DateTime::from_timestamp_nanos(arrival + 366 * DAY).date_naive(),
            tallies: [Tally::EMPTY; 3],
            dates: 0,
            doubt: None,
            slashes: false,
        }
    }

    pub fn observe(&mut self, text: &str, line: u32) {
        let plain = narrowed(text);
        let Some(spelled) = Spelled::parse(&plain).filter(|spelled| spelled.order().is_none())
        else {
            return;
        };
        let dates = ORDERS.map(|order| spelled.date(order).filter(|date| *date <= self.latest));
        let example = || Example {
            line,
            text: text.to_owned(),
        };
        self.dates += 1;
        self.slashes |= spelled.separator == b'/';
        for (date, tally) in dates.iter().zip(&mut self.tallies) {
            if let Some(date) = date {
                tally.lowest_year = tally.lowest_year.min(date.year());
                tally.highest_year = tally.highest_year.max(date.year());
            } else {
                tally.failures += 1;
                tally.first_failure.get_or_insert_with(example);
            }
        }
        if dates[DAY_FIRST] != dates[MONTH_FIRST] {
            self.doubt.get_or_insert_with(example);
        }
    }

    /// The orders that read the most dates.
    fn best(&self) -> Vec<usize> {
        let fewest = self.tallies.iter().map(|tally| tally.failures).min();
        let mut best: Vec<usize> = (0..ORDERS.len())
            .filter(|order| Some(self.tallies[*order].failures) == fewest)
            .collect();
        // A day taken for a year makes the years run with the days. Nobody writes 26/03/28 year first.
        if best.len() > 1 && best.contains(&YEAR_FIRST) {
            let own = self.tallies[YEAR_FIRST].years();
            let other = self.tallies[best[0]].years();
            if self.slashes || own > other {
                best.retain(|order| *order != YEAR_FIRST);
            } else if own < other {
                best = vec![YEAR_FIRST];
            }
        }
        best
    }

    /// Whether more dates could not change the answer. One stray date must not decide a file.
    pub fn is_clear(&self) -> bool {
        if self.dates == 0 {
            return true;
        }
        let orders = self.best();
        let [best] = orders[..] else { return false };
        let margin = self.tallies[best].failures + 20;
        [DAY_FIRST, MONTH_FIRST]
            .into_iter()
            .all(|order| order == best || self.tallies[order].failures >= margin)
    }

    pub fn order(&self) -> Result<Option<Order>, ReadError> {
        if self.dates == 0 {
            return Ok(None);
        }
        let best = self.best();
        if best[0] != YEAR_FIRST {
            self.refuse_mixed_orders()?;
        }
        match best[..] {
            [only] => Ok(Some(ORDERS[only])),
            [DAY_FIRST, MONTH_FIRST] if self.doubt.is_none() => Ok(Some(Order::Dmy)),
            _ => {
                let Example { line, text } = self.doubt.clone().unwrap_or_default();
                let orders = best.iter().map(|order| ORDER_NAMES[*order]).collect();
                Err(ReadError::AmbiguousDate { line, text, orders })
            }
        }
    }

    /// A spreadsheet in another locale turns round only the dates that it can.
    fn refuse_mixed_orders(&self) -> Result<(), ReadError> {
        let [day_first, month_first, _] = &self.tallies;
        let (Some(one), Some(other)) = (&day_first.first_failure, &month_first.first_failure)
        else {
            return Ok(());
        };
        let fewer = day_first.failures.min(month_first.failures);
        let more = day_first.failures.max(month_first.failures);
        if one == other || fewer * 10 < more {
            return Ok(());
        }
        Err(ReadError::MixedDateOrders {
            line: one.line,
            text: one.text.clone(),
            other_line: other.line,
            other_text: other.text.clone(),
        })
    }
}
