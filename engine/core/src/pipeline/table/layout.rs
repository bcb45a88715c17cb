//! All that has to be known of a table before its rows can be read.
//!
//! The start of the file gives the header and the kind of each column. The rest is read only for as
//! long as the order of day and month, or the decimal mark, is in doubt.

use std::collections::{BTreeMap, BTreeSet};

use super::{Row, Sheet, dates, header, number};
use crate::pipeline::mapping::Time;
use crate::pipeline::stamp::{Locale, SET_ZONE, TimeFormat, clock};
use crate::pipeline::{Mapping, convert};
use crate::reading::{Value, ValueType};
use crate::suggest::{excerpt, remedy};
use crate::time::{Local, Nanos};
use crate::unit::Unit;

const SAMPLE_ROWS: usize = 3000;
const SAMPLE_BYTES: usize = 4 << 20;
const MOST_COLUMNS: usize = 16_384;

#[derive(Debug)]
pub(crate) struct Column {
    /// As the file has it, or `column3` where it has none.
    pub header: String,
    /// The name of its field: the header less its unit, where that is still its own.
    pub name: String,
    pub unit: Option<Unit>,
    /// `None` if the start of the file has nothing in it, or both numbers and much text.
    pub kind: Option<ValueType>,
    /// Whether it only numbers the rows.
    pub is_index: bool,
}

#[derive(Debug)]
pub(crate) struct Layout {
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

fn columns(header: &header::Header, rows: &[Row], types: Option<Vec<ValueType>>) -> Vec<Column> {
    let widths = || rows.iter().map(Row::width);
    // Past the header, only a column that most rows have is one. A rare longer row is a fault.
    let usual =
        widths().filter(|width| *width > header.names.len()).count() * 2 > rows.len() || header.line == 0;
    let width = header.names.len().max(widths().max().filter(|_| usual).unwrap_or(0));
    let mut columns: Vec<Column> = (0..width)
        .map(|column| {
            let given = header.names.get(column).map_or("", String::as_str);
            let (name, unit) = header::split_unit(given);
            let cells =
                || rows.iter().map(move |row| row.cell(column)).filter(|cell| !number::is_missing(cell));
            let numbers = cells().filter(|cell| number::is_number(cell)).count();
            let kind = match cells().filter(|cell| !number::is_state(cell)).count() {
                0 => cells().next().map(|_| ValueType::Text),
                others if numbers * 2 >= others => Some(ValueType::Float),
                others => (numbers * 10 < others).then_some(ValueType::Text),
            };
            let own_row = header
                .units
                .get(column)
                .filter(|unit| !number::is_missing(unit))
                .and_then(|unit| Unit::parse(unit.trim_matches(['(', ')', '[', ']'])).ok());
            let in_cells = || {
                cells()
                    .take(20)
                    .find_map(|cell| number::read(cell, '.').or_else(|| number::read(cell, ','))?.1)
            };
            let or_numbered =
                |name: &str| if name.is_empty() { format!("column{}", column + 1) } else { name.to_owned() };
            let kind = types.as_ref().map_or(kind, |types| types.get(column).copied());
            Column {
                header: or_numbered(given),
                name: or_numbered(name),
                unit: own_row.or(unit).or_else(in_cells).filter(|_| kind != Some(ValueType::Text)),
                is_index: column == 0
                    && header.line > 0
                    && matches!(given, "" | "#" | "Unnamed: 0")
                    && cells().all(|cell| cell.parse::<u64>().is_ok()),
                kind,
            }
        })
        .collect();
    let mut seen = BTreeMap::<String, usize>::new();
    columns.iter().for_each(|column| *seen.entry(column.name.clone()).or_default() += 1);
    let mut headers = BTreeSet::new();
    for (column, number) in columns.iter_mut().zip(1..) {
        if !headers.insert(column.header.clone()) {
            column.header = format!("{}_{number}", column.header);
        }
        if seen[&column.name] > 1 {
            column.name.clone_from(&column.header);
        }
    }
    columns
}

impl Layout {
    pub fn of(sheet: &dyn Sheet, mapping: &Mapping, arrival: Nanos) -> Result<Layout, String> {
        let mut rest = sheet.rows()?.filter(|row| row.as_ref().map_or(true, |row| row.width() > 0));
        let (mut sample, mut bytes) = (Vec::new(), 0);
        while let Some(row) =
            (sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES).then(|| rest.next()).flatten().transpose()?
        {
            if row.cells.len() > MOST_COLUMNS {
                return Err(format!(
                    "line {} has over {MOST_COLUMNS} cells; check the separator, or split the file",
                    row.line
                ));
            }
            bytes += row.cells.as_slice().len() + 8 * row.cells.len();
            sample.push(row);
        }
        let header = header::find(&sample, mapping.csv.header_row.or(sheet.types().map(|_| 1)));
        let last_heading = header.rows_before.checked_sub(1).map_or(0, |last| sample[last].line);
        let title = sample
            .first()
            .filter(|first| first.line < header.line)
            .map(|first| first.cell(0).to_owned())
            .unwrap_or_default();
        sample.drain(..header.rows_before);
        if sample.is_empty() {
            return Err(
                "it has no rows with a time and a value; check the file, or set --delimiter and --header-row"
                    .to_owned(),
            );
        }
        let mut layout = Layout {
            delimiter: sheet.delimiter(),
            decimal: '.',
            header_line: header.line,
            title,
            last_heading,
            columns: columns(&header, &sample, sheet.types()),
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
            header::split_unit(name).0.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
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
        (by(&|column| column.header == wanted))
            .or_else(|| by(&|column| column.name == wanted))
            .or_else(|| {
                slot_label(wanted).and_then(|label| by(&|column| slot_label(&column.header) == Some(label)))
            })
            .or_else(|| {
                Some(loose(wanted))
                    .filter(|wanted| !wanted.is_empty())
                    .and_then(|wanted| by(&|column| loose(&column.header) == wanted))
            })
            .or_else(number)
    }

    pub fn require(&self, wanted: &str) -> Result<usize, String> {
        self.find(wanted).ok_or_else(|| {
            format!(
                "it has no column {wanted:?}; {}",
                remedy(wanted, self.columns.iter().map(|column| column.header.as_str()))
            )
        })
    }

    fn find_time(&mut self) -> Result<(), String> {
        let given: Vec<usize> =
            self.time.from.iter().map(|path| self.require(&path.text)).collect::<Result<_, _>>()?;
        let names: Vec<String> = self.columns.iter().map(|column| column.header.clone()).collect();
        let patterned = matches!(self.time.format, TimeFormat::Pattern(..));
        self.time_columns = match given[..] {
            [] => dates::columns(&self.sample, &names).or_else(|| Some(vec![names.iter().position(|name| patterned && dates::names_a_time(name))?])).ok_or_else(|| {
                let (first, all) = (&self.sample[0], excerpt(names.join(", ").as_bytes(), 200));
                format!("no column holds times that Weir recognises (line {} under {all}); name one with --time, and its form with --time-format", first.line)
            })?,
            [date] if !patterned && dates::counted_format(&self.sample, date).is_none() => dates::with_clock(&self.sample, date, names.len()),
            _ => given,
        };
        let column = self.time_columns[0];
        if self.time.format == TimeFormat::Spelled(None)
            && let Some(counted) = dates::counted_format(&self.sample, column)
        {
            self.time.format = counted;
        }
        if let Some(offset) = self.time_columns.iter().find_map(|column| header::offset(&names[*column])) {
            self.time.locale = Locale { zone: None, offset: Some(offset) };
        }
        Ok(())
    }

    fn settle_doubts(
        &mut self,
        mapping: &Mapping,
        mut rest: impl Iterator<Item = Result<Row, String>>,
        arrival: Nanos,
    ) -> Result<(), String> {
        let (mut order, mut decimal) = (dates::Evidence::new(arrival), number::Evidence::default());
        let is_value = |column: &usize| {
            self.columns[*column].kind != Some(ValueType::Text) && !self.time_columns.contains(column)
        };
        let values: Vec<usize> =
            (0..self.columns.len()).filter(is_value).filter(|_| mapping.csv.decimal.is_none()).collect();
        let needs_order = self.time.format == TimeFormat::Spelled(None);
        let mut weigh = |row: &Row| {
            if needs_order {
                order.weigh(row.cell(self.time_columns[0]), row.line);
            }
            values.iter().for_each(|column| decimal.weigh(row.cell(*column), row.line));
            order.is_clear() && (decimal.is_clear() || values.is_empty() || self.delimiter.is_none())
        };
        let mut clear = self.sample.iter().map(&mut weigh).fold(false, |_, clear| clear);
        while let Some(row) = (!clear).then(|| rest.next()).flatten() {
            clear = weigh(&row?);
        }
        if needs_order {
            self.time.format = TimeFormat::Spelled(order.order()?);
        }
        self.decimal = mapping.csv.decimal.map_or_else(|| decimal.mark(), Ok)?;
        Ok(())
    }

    /// Refuses a file whose times mostly cannot be read, and sees which way it runs.
    fn check_times(&mut self) -> Result<(), String> {
        let times: Vec<_> = self.sample.iter().map(|row| (row.line, self.time_of(row))).collect();
        let faults: Vec<_> =
            times.iter().filter_map(|(line, time)| Some((line, time.as_ref().err()?))).collect();
        let unzoned = faults
            .iter()
            .find(|(_, fault)| fault.ends_with(SET_ZONE))
            .filter(|_| self.time.locale.zone.is_none());
        if let Some((line, fault)) = unzoned
            .or(faults.first().filter(|_| faults.len() * 2 > times.len() + 2 || faults.len() == times.len()))
        {
            return Err(format!("line {line}: {fault}"));
        }
        let times: Vec<Nanos> =
            times.iter().filter_map(|(_, time)| Some(time.as_ref().ok()?.earliest())).collect();
        self.rising = times.windows(2).map(|pair| (pair[1] - pair[0]).signum()).sum::<i64>() >= 0;
        Ok(())
    }

    pub fn time_of(&self, row: &Row) -> Result<Local, String> {
        match self.time_columns[..] {
            [only] => self.time.read(&[row.cell(only)]),
            _ => {
                self.time.read(&self.time_columns.iter().map(|column| row.cell(*column)).collect::<Vec<_>>())
            }
        }
    }

    /// A cell's value, and the unit written after it. `wanted` is the type that it will be turned into.
    pub fn value(
        &self,
        column: usize,
        text: &str,
        wanted: Option<ValueType>,
    ) -> Result<Option<(Value, Option<Unit>)>, String> {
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
            _ => match number::read(text, self.decimal)
                .or_else(|| number::read(text, '.').filter(|_| self.delimiter.is_none()))
            {
                Some((number, unit)) => Ok(Some((Value::Float(number), unit))),
                None if number::is_missing(text) => Ok(None),
                None if wanted.is_some() || kind.is_none() || number::is_state(text) => as_text(),
                None => Err(format!(
                    "{:?} is not a number with the decimal mark {:?}; mend it, or list it under missing in a cleaning rule",
                    excerpt(text.as_bytes(), 64),
                    self.decimal
                )),
            },
        }
    }
}

/// The time of day that labels a column of a day's row: `00:30`, `[00:30]` or `00:30-01:00`.
pub(crate) fn slot_label(header: &str) -> Option<Nanos> {
    let label = header::split_unit(header).0.trim_matches(['[', ']']);
    clock(label.split_once(['-', '–']).map_or(label, |(start, _)| start))
}
