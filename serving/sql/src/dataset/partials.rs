//! A dataset as partial results: a row for each piece of a series that lies in one bucket.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use weir_core::reading::{Quality, Value, ValueType};
use weir_core::time::Nanos;
use weir_serving::Values;

use super::merge::Merge;
use super::pieces::{Cutter, Piece};
use super::selection::Selection;
use super::{Layout, Role, time_type};
use crate::buckets::Cut;
use crate::fault::external;
use crate::feed::{BATCH_ROWS, Feed};
use weir_store::scan::Scan;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Figure {
    Count,
    Sum,
    Min,
    Max,
    First,
    FirstTime,
    Last,
    LastTime,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Partial {
    /// Without a field, the figure is of the rows' times.
    pub field: Option<usize>,
    pub figure: Figure,
}

/// How many sets of tags one thread reads at a time.
const PART_GROUPS: usize = 64;

const ROW_COUNT: Partial = Partial { field: None, figure: Figure::Count };

#[derive(Clone)]
pub(super) struct Summaries {
    layout: Arc<Layout>,
    conditions: Vec<Expr>,
    pub cuts: Vec<Cut>,
    pub tags: BTreeSet<usize>,
    partials: Vec<Partial>,
}

impl Summaries {
    pub fn new(layout: Arc<Layout>, conditions: Vec<Expr>) -> Summaries {
        Summaries { layout, conditions, cuts: Vec::new(), tags: BTreeSet::new(), partials: Vec::new() }
    }

    /// Asks for a partial result, and gives the name of its column.
    pub fn column(&mut self, partial: Partial) -> String {
        if !self.partials.contains(&partial) {
            self.partials.push(partial);
        }
        self.field(partial).name().clone()
    }

    fn is_time(partial: Partial) -> bool {
        matches!(partial.figure, Figure::FirstTime | Figure::LastTime)
            || (partial.field.is_none() && partial != ROW_COUNT)
    }

    fn value_type(&self, partial: Partial) -> ValueType {
        let of_values = partial.field.filter(|_| partial.figure != Figure::Count && !Self::is_time(partial));
        of_values.map_or(ValueType::Integer, |field| self.layout.fields[field].value_type)
    }

    fn field(&self, partial: Partial) -> Field {
        let of = self.layout.column(partial.field.map_or(Role::Time, Role::Field)).name();
        let data_type = if Self::is_time(partial) {
            time_type(self.layout.zone)
        } else {
            Values::data_type(self.value_type(partial))
        };
        Field::new(format!("{:?} of {of}", partial.figure), data_type, true)
    }

    fn figures(&self, field: Option<usize>) -> impl Iterator<Item = Figure> {
        self.partials.iter().filter(move |partial| partial.field == field).map(|partial| partial.figure)
    }

    /// Whether the newest reading of each series is all that is asked for.
    fn wants_newest(&self) -> bool {
        let is_newest = |partial: &Partial| {
            matches!(
                (partial.field, partial.figure),
                (_, Figure::Last | Figure::LastTime) | (None, Figure::Max)
            )
        };
        self.cuts.is_empty() && self.partials.iter().all(is_newest)
    }
}

impl fmt::Debug for Summaries {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Summaries: {}", self.layout.name)
    }
}

#[async_trait]
impl TableProvider for Summaries {
    fn schema(&self) -> SchemaRef {
        let keys = [Role::Time].into_iter().chain(self.tags.iter().copied().map(Role::Tag));
        let keys = keys.map(|role| self.layout.column(role).clone());
        Arc::new(Schema::new(
            keys.chain(self.partials.iter().map(|partial| self.field(*partial))).collect::<Vec<_>>(),
        ))
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (selection, schema) = (Selection::new(&self.layout, session, &self.conditions)?, self.schema());
        let columns = projection.map_or_else(|| (0..schema.fields().len()).collect(), <[usize]>::to_vec);
        let (label, shown) =
            (format!("{self:?}, tag_sets={}", selection.groups()), Arc::new(schema.project(&columns)?));
        let (tags, rows) =
            (self.tags.iter().map(|tag| selection.tag_column(*tag)).collect(), selection.groups());
        let reading = Arc::new(Reading { summaries: self.clone(), selection, tags, schema, columns });
        Ok(Feed::plan(label, shown, None, rows, move || {
            let own = reading.clone();
            let share = if own.summaries.wants_newest() { BATCH_ROWS } else { PART_GROUPS };
            reading.selection.in_lanes(share, move |groups| {
                let cutter = Cutter::new(own.summaries.cuts.clone());
                let mut reader = Reader { reading: own.clone(), groups, walks: Vec::new(), cutter };
                Box::new(std::iter::from_fn(move || reader.batch().transpose()))
            })
        }))
    }
}

struct Reading {
    summaries: Summaries,
    selection: Selection,
    tags: Vec<ArrayRef>,
    schema: SchemaRef,
    columns: Vec<usize>,
}

enum Walk {
    /// A series. One of a group's may count the rows, where all have the same instants.
    Series {
        field: usize,
        scan: Scan,
        counts_rows: bool,
    },
    /// The instants of series that differ in them, to count the rows.
    Instants(Merge),
    Newest {
        field: usize,
        piece: Piece,
    },
}

impl Reading {
    /// What gives a group's partial results. Even a field that is not asked for makes its buckets appear.
    fn walks(&self, group: usize) -> Result<Vec<Walk>> {
        if self.summaries.wants_newest()
            && let Some(walks) = self.newest(group)?
        {
            return Ok(walks);
        }
        let (asked, others): (Vec<_>, Vec<_>) = self
            .selection
            .scans(group, |_| true)?
            .into_iter()
            .partition(|(field, _)| self.summaries.figures(Some(*field)).next().is_some());
        let (mut scans, mut distinct) = (asked, Vec::<Scan>::new());
        let mut is_new = |scan: &Scan| {
            let is_new = !distinct.iter().any(|other| other.has_times_of(scan));
            distinct.extend(is_new.then(|| scan.clone()));
            is_new
        };
        for (_, scan) in &scans {
            is_new(scan);
        }
        let others: Vec<_> = others.into_iter().filter(|(_, scan)| is_new(scan)).collect();
        let (alike, mut walks) = (distinct.len() == 1, Vec::new());
        if !alike && self.summaries.partials.contains(&ROW_COUNT) {
            walks.push(Walk::Instants(Merge::new(Vec::new(), distinct)));
        } else {
            scans.extend(others);
        }
        let series = scans.into_iter().enumerate();
        walks.extend(series.map(|(index, (field, scan))| Walk::Series {
            field,
            scan,
            counts_rows: alike && index == 0,
        }));
        Ok(walks)
    }

    /// From the last-value indexes. None if a newest reading is bad, or comes after the span.
    fn newest(&self, group: usize) -> Result<Option<Vec<Walk>>> {
        let (mut walks, span) = (Vec::new(), self.selection.span);
        let is_asked = |field| self.summaries.figures(field).next().is_some();
        for unasked in [false, true] {
            for (field, wanted) in
                self.selection.members(group).filter(|(field, _)| is_asked(Some(*field)) != unasked)
            {
                if unasked && !walks.is_empty() && !is_asked(None) {
                    break;
                }
                match self.summaries.layout.snapshot.latest(wanted).map_err(external)? {
                    Some(reading) if reading.time < span.start => {}
                    Some(reading) if reading.time >= span.end || reading.quality == Quality::Bad => {
                        return Ok(None);
                    }
                    Some(reading) => walks.push(Walk::Newest { field, piece: Piece::single(0, reading) }),
                    None => {}
                }
            }
        }
        Ok(Some(walks))
    }
}

struct Reader {
    reading: Arc<Reading>,
    /// Those not yet begun.
    groups: Range<usize>,
    walks: Vec<Walk>,
    cutter: Cutter,
}

impl Reader {
    /// Cuts the next part of a walk into pieces. Gives their field, and whether they count rows.
    fn step(&mut self, mut walk: Walk, pieces: &mut Vec<Piece>) -> weir_store::Result<(Option<usize>, bool)> {
        let summaries = &self.reading.summaries;
        let (source, goes_on) = match &mut walk {
            Walk::Newest { field, piece } => {
                pieces.push(piece.clone());
                ((Some(*field), false), false)
            }
            Walk::Instants(merge) => {
                let mut times = Vec::new();
                let goes_on = merge.step(&mut times, &mut [])?;
                self.cutter.instants(&times, pieces);
                ((None, true), goes_on)
            }
            Walk::Series { field, scan, counts_rows } => {
                let figures = || summaries.figures(Some(*field));
                let has_values = figures().any(|figure| figure != Figure::Count);
                let exact = has_values.then(|| summaries.layout.fields[*field].value_type);
                let needs_ends = summaries.figures(None).any(|figure| figure != Figure::Count)
                    || figures().any(|figure| matches!(figure, Figure::First | Figure::Last));
                let part = scan.next_part()?;
                let goes_on = part.is_some();
                part.map(|part| self.cutter.part(part, exact, needs_ends, pieces)).transpose()?;
                ((Some(*field), *counts_rows), goes_on)
            }
        };
        self.walks.extend(goes_on.then_some(walk));
        Ok(source)
    }

    fn batch(&mut self) -> Result<Option<RecordBatch>> {
        let reading = self.reading.clone();
        let Reading { summaries, tags, schema, columns, .. } = &*reading;
        let types: Vec<ValueType> =
            summaries.partials.iter().map(|partial| summaries.value_type(*partial)).collect();
        let mut values: Vec<Values> = types.iter().copied().map(Values::new).collect();
        let (mut starts, mut groups, mut pieces) = (Vec::<Nanos>::new(), Vec::new(), Vec::new());
        while starts.len() < BATCH_ROWS {
            let Some(walk) = self.walks.pop() else {
                let Some(group) = self.groups.next() else { break };
                self.walks = reading.walks(group)?;
                continue;
            };
            let (field, counts_rows) = self.step(walk, &mut pieces).map_err(external)?;
            for ((partial, values), value_type) in summaries.partials.iter().zip(&mut values).zip(&types) {
                if partial.field.map_or(*partial == ROW_COUNT && !counts_rows, |own| Some(own) != field) {
                    values.push_nulls(pieces.len());
                    continue;
                }
                for piece in &pieces {
                    match figure(piece, *partial, *value_type) {
                        Some(value) => values.push(value),
                        None => values.push_nulls(1),
                    }
                }
            }
            starts.extend(pieces.drain(..).map(|piece| piece.bucket));
            groups.resize(starts.len(), self.groups.start as u32 - 1);
        }
        if starts.is_empty() {
            return Ok(None);
        }
        let groups = UInt32Array::from(groups);
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(arrow::array::Int64Array::from(starts))];
        for tag in tags {
            arrays.push(take(tag, &groups, None)?);
        }
        arrays.extend(values.iter_mut().map(Values::finish));
        let typed = arrays.iter().zip(schema.fields()).map(|(array, field)| cast(array, field.data_type()));
        Ok(Some(RecordBatch::try_new(schema.clone(), typed.collect::<Result<_, _>>()?)?.project(columns)?))
    }
}

fn figure(piece: &Piece, partial: Partial, value_type: ValueType) -> Option<Value> {
    let stats = &piece.stats;
    let number = match (partial.field, partial.figure) {
        (None, Figure::Count) => return Some(Value::Integer(piece.rows as i64)),
        (None, Figure::Min) => return Some(Value::Integer(piece.span.start)),
        (None, _) => return Some(Value::Integer(piece.span.end - 1)),
        _ if stats.count == 0 => return None,
        (_, Figure::Count) => return Some(Value::Integer(stats.count as i64)),
        (_, Figure::FirstTime) => return Some(Value::Integer(stats.first.time)),
        (_, Figure::LastTime) => return Some(Value::Integer(stats.last.time)),
        _ if piece.only.is_some() => return piece.only.clone(),
        (_, Figure::Sum) => stats.sum,
        (_, Figure::Min) => stats.min,
        (_, Figure::Max) => stats.max,
        (_, Figure::First) => stats.first.value,
        (_, Figure::Last) => stats.last.value,
    };
    Some(match value_type {
        ValueType::Integer => Value::Integer(number as i64),
        ValueType::Unsigned => Value::Unsigned(number as u64),
        ValueType::Boolean => Value::Boolean(number != 0.0),
        _ => Value::Float(number),
    })
}
