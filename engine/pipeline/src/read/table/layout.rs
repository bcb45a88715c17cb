//! All that has to be known of a table before its rows can be read.
//!
//! The start of the file gives the header and the kind of each column. The rest is read only for as
//! long as the order of day and month, or the decimal mark, is in doubt.

use super::columns::{self, Column};
use super::header::{self, slot_label};
use super::{dates, number};
use crate::read::error::ReadError;
use crate::read::sheet::{Row, RowIterator, Sheet, filled_rows};
use weir_model::reading::{Value, ValueType};
use weir_model::suggest::{excerpt, remedy};
use weir_model::time::{Local, Nanos};
use weir_model::unit::Unit;
use weir_rules::timestamp::{Locale, TimeFormat, TimestampError};
use weir_rules::{Mapping, Time, convert};

const SAMPLE_ROWS: usize = 3000;
const SAMPLE_BYTES: usize = 4 << 20;
const MOST_COLUMNS: usize = 16_384;

/// A cell of a column of numbers holds something else.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "{text:?} is not a number with the decimal mark {decimal:?}; mend it, or list it under missing in a cleaning rule"
)]
pub(crate) struct NotANumber {
    text: String,
    decimal: char,
}

#[derive(Debug)]
pub struct Layout {
    pub delimiter: Option<char>,
    pub decimal: char,
    pub header_line: u32,
    /// The first cell of the file, if that is above the header.
    pub title: String,
    /// Readings begin after this line.
    pub last_heading: u32,
    pub columns: Vec<Column>,
    pub time_columns: Vec<usize>,
    pub time: Time,
    /// Whether the file runs oldest first.
    pub rising: bool,
    /// The first rows of readings.
    pub sample: Vec<Row>,
}

/// Takes the first rows, within bounds on their number and size.
fn take_sample(rows: &mut RowIterator) -> Result<Vec<Row>, ReadError> {
    let mut sample = Vec::new();
    let mut bytes = 0;
    while sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
        let Some(row) = rows.next().transpose()? else {
            break;
        };
        if row.cells.len() > MOST_COLUMNS {
            return Err(ReadError::TooManyCells {
                line: row.line,
                limit: MOST_COLUMNS,
            });
        }
        bytes += row.cells.as_slice().len() + 8 * row.cells.len();
        sample.push(row);
    }
    Ok(sample)
}

impl Layout {
    pub fn of(sheet: &dyn Sheet, mapping: &Mapping, arrival: Nanos) -> Result<Layout, ReadError> {
        let mut rest = filled_rows(sheet)?;
        let mut sample = take_sample(&mut rest)?;
        let header = header::find(&sample, mapping.csv.header_row.or(sheet.types().map(|_| 1)));
        let last_heading = header
            .rows_before
            .checked_sub(1)
            .map_or(0, |last| sample[last].line);
        let title = sample
            .first()
            .filter(|first| first.line < header.line)
            .map(|first| first.cell(0).to_owned())
            .unwrap_or_default();
        sample.drain(..header.rows_before);
        if sample.is_empty() {
            return Err(ReadError::NoRows);
        }
        let mut layout = Layout {
            delimiter: sheet.delimiter(),
            decimal: '.',
            header_line: header.line,
            title,
            last_heading,
            columns: columns::describe(&header, &sample, sheet.types().as_deref()),
            time_columns: Vec::new(),
            time: mapping.time.clone(),
            rising: true,
            sample,
        };
        layout.find_time()?;
        layout.settle_doubts(mapping, rest, arrival)?;
        layout.check_times()?;
        Ok(layout)
    }

    /// The column that a rule means: by its header, its name, its label of a time of day, or its number.
    pub fn find(&self, wanted: &str) -> Option<usize> {
        let by = |same: &dyn Fn(&Column) -> bool| self.columns.iter().position(same);
        let loose = |name: &str| {
            header::split_unit(name)
                .0
                .to_lowercase()
                .replace(|letter: char| !letter.is_alphanumeric(), "")
        };
        let number = || {
            wanted
                .strip_prefix("column")
                .unwrap_or(wanted)
                .parse::<usize>()
                .ok()?
                .checked_sub(1)
                .filter(|column| *column < self.columns.len())
        };
        let by_label = || {
            let label = slot_label(wanted)?;
            by(&|column| slot_label(&column.header) == Some(label))
        };
        let by_loose_name = || {
            let wanted = loose(wanted);
            if wanted.is_empty() {
                return None;
            }
            by(&|column| loose(&column.header) == wanted)
        };
        by(&|column| column.header == wanted)
            .or_else(|| by(&|column| column.name == wanted))
            .or_else(by_label)
            .or_else(by_loose_name)
            .or_else(number)
    }

    pub fn require(&self, wanted: &str) -> Result<usize, ReadError> {
        self.find(wanted).ok_or_else(|| self.no_column(wanted))
    }

    pub(super) fn no_column(&self, wanted: &str) -> ReadError {
        let headers = self.columns.iter().map(|column| column.header.as_str());
        ReadError::NoColumn {
            name: wanted.to_owned(),
            remedy: remedy(wanted, headers),
        }
    }

    /// The columns of the time, where the source names none.
    fn guess_time(&self, names: &[String], patterned: bool) -> Result<Vec<usize>, ReadError> {
        if let Some(columns) = dates::columns(&self.sample, names) {
            return Ok(columns);
        }
        if patterned && let Some(column) = names.iter().position(|name| dates::names_a_time(name)) {
            return Ok(vec![column]);
        }
        Err(ReadError::NoTimeColumn {
            line: self.sample[0].line,
            headers: excerpt(names.join(", ").as_bytes(), 200),
        })
    }

    fn find_time(&mut self) -> Result<(), ReadError> {
        let mut given = Vec::new();
        for path in &self.time.from {
            given.push(self.require(&path.text)?);
        }
        let names: Vec<String> = self
            .columns
            .iter()
            .map(|column| column.header.clone())
            .collect();
        let patterned = matches!(self.time.format, TimeFormat::Pattern(..));
        self.time_columns = match given[..] {
            [] => self.guess_time(&names, patterned)?,
            [date] if !patterned && dates::counted_format(&self.sample, date).is_none() => {
                dates::with_clock(&self.sample, date, names.len())
            }
            _ => given,
        };
        let column = self.time_columns[0];
        if self.time.format == TimeFormat::Spelled(None)
            && let Some(counted) = dates::counted_format(&self.sample, column)
        {
            self.time.format = counted;
        }
        if let Some(offset) = self
            .time_columns
            .iter()
            .find_map(|column| header::offset(&names[*column]))
        {
            self.time.locale = Locale {
                zone: None,
                offset: Some(offset),
            };
        }
        Ok(())
    }

    /// Decides the order of day and month and the decimal mark, reading on past the sample if need be.
    fn settle_doubts(
        &mut self,
        mapping: &Mapping,
        mut rest: RowIterator,
        arrival: Nanos,
    ) -> Result<(), ReadError> {
        let mut order = dates::Evidence::new(arrival);
        let mut decimal = number::Evidence::default();
        let is_value = |column: &usize| {
            self.columns[*column].kind != Some(ValueType::Text)
                && !self.time_columns.contains(column)
        };
        let values: Vec<usize> = match mapping.csv.decimal {
            Some(_) => Vec::new(),
            None => (0..self.columns.len()).filter(is_value).collect(),
        };
        let needs_order = self.time.format == TimeFormat::Spelled(None);
        let needs_decimal = !values.is_empty() && self.delimiter.is_some();
        // Says whether the doubts are settled.
        let mut observe = |row: &Row| {
            if needs_order {
                order.observe(row.cell(self.time_columns[0]), row.line);
            }
            for column in &values {
                decimal.observe(row.cell(*column), row.line);
            }
            order.is_clear() && (decimal.is_clear() || !needs_decimal)
        };
        let mut is_clear = false;
        for row in &self.sample {
            is_clear = observe(row);
        }
        while !is_clear && let Some(row) = rest.next() {
            is_clear = observe(&row?);
        }
        if needs_order {
            self.time.format = TimeFormat::Spelled(order.order()?);
        }
        self.decimal = match mapping.csv.decimal {
            Some(mark) => mark,
            None => decimal.mark()?,
        };
        Ok(())
    }

    /// Refuses a file whose times mostly cannot be read, and sees which way it runs.
    fn check_times(&mut self) -> Result<(), ReadError> {
        let mut times: Vec<Nanos> = Vec::new();
        let mut faults = Vec::new();
        for row in &self.sample {
            let line = row.line;
            match self.time_of(row) {
                Ok(time) => times.push(time.earliest()),
                Err(fault) if fault.needs_zone() && self.time.locale.zone.is_none() => {
                    return Err(ReadError::BadTime { line, fault });
                }
                Err(fault) => faults.push(ReadError::BadTime { line, fault }),
            }
        }
        let mostly_faults = faults.len() * 2 > self.sample.len() + 2 || times.is_empty();
        if mostly_faults && let Some(first) = faults.into_iter().next() {
            return Err(first);
        }
        let steps = times.windows(2).map(|pair| (pair[1] - pair[0]).signum());
        self.rising = steps.sum::<i64>() >= 0;
        Ok(())
    }

    pub fn time_of(&self, row: &Row) -> Result<Local, TimestampError> {
        if let [only] = self.time_columns[..] {
            return self.time.read(&[row.cell(only)]);
        }
        let parts: Vec<&str> = self
            .time_columns
            .iter()
            .map(|column| row.cell(*column))
            .collect();
        self.time.read(&parts)
    }

    fn number(&self, text: &str) -> Option<(f64, Option<Unit>)> {
        match number::read(text, self.decimal) {
            // Where the cells are not text in a file, a number is spelled with a point.
            None if self.delimiter.is_none() => number::read(text, '.'),
            found => found,
        }
    }

    /// A cell's value, and the unit written after it. `wanted` is the type that it will be turned into.
    pub(crate) fn value(
        &self,
        column: usize,
        text: &str,
        wanted: Option<ValueType>,
    ) -> Result<Option<(Value, Option<Unit>)>, NotANumber> {
        let kind = self.columns.get(column).and_then(|column| column.kind);
        let as_text = || Ok(Some((Value::Text(text.into()), None)));
        match wanted.or(kind) {
            Some(ValueType::Text) if number::is_never_text(text) => Ok(None),
            Some(ValueType::Text) => as_text(),
            Some(typed @ (ValueType::Integer | ValueType::Unsigned | ValueType::Boolean))
                if let Ok(value) = convert::to_type(Value::Text(text.into()), typed) =>
            {
                Ok(Some((value, None)))
            }
            _ => match self.number(text) {
                Some((number, unit)) => Ok(Some((Value::Float(number), unit))),
                None if number::is_missing(text) => Ok(None),
                None if wanted.is_some() || kind.is_none() || number::is_state(text) => as_text(),
                None => Err(NotANumber {
                    text: excerpt(text.as_bytes(), 64),
                    decimal: self.decimal,
                }),
            },
        }
    }
}
