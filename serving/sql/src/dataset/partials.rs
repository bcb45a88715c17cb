//! Reads the partial results of a selection, from summaries wherever those are exact.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use weir_model::reading::{Quality, Value, ValueType};
use weir_model::summary::Measure;
use weir_query::Values;
use weir_query::pieces::Needs;
use weir_store::scan::Scan;

use super::merge::Merge;
use super::pieces::{Piece, Splitter, single};
use super::selection::Selection;
use super::summaries::{Figure, Partial, ROW_COUNT, Summaries};
use crate::fault::external;
use crate::leaf::{BATCH_ROWS, IteratorExec};
use crate::walk::copy;

/// How many sets of tags one thread reads at a time.
const PART_TAG_SETS: usize = 64;

#[async_trait]
impl TableProvider for Summaries {
    fn schema(&self) -> SchemaRef {
        self.table_schema()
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
        let selection = Selection::new(&self.layout, session, &self.conditions)?;
        let schema = self.table_schema();
        let columns =
            projection.map_or_else(|| (0..schema.fields().len()).collect(), <[usize]>::to_vec);
        let shown = Arc::new(schema.project(&columns)?);
        let rows = selection.tag_sets();
        let label = format!("{self:?}, tag_sets={rows}");
        let tags = self
            .tags
            .iter()
            .map(|tag| selection.tag_column(*tag))
            .collect();
        let per_part = if self.wants_newest() {
            BATCH_ROWS
        } else {
            PART_TAG_SETS
        };
        let shared = Arc::new(SummaryScan {
            summaries: copy(self),
            selection,
            tags,
            schema,
            columns,
        });
        Ok(IteratorExec::plan(label, shown, None, rows, move || {
            let own = shared.clone();
            shared.selection.in_lanes(per_part, move |tag_sets| {
                let mut reader = Reader {
                    shared: own.clone(),
                    tag_sets,
                    inputs: Vec::new(),
                    splitter: Splitter::new(own.summaries.bucketings.clone()),
                };
                Box::new(std::iter::from_fn(move || reader.batch().transpose()))
            })
        }))
    }
}

struct SummaryScan {
    summaries: Summaries,
    selection: Selection,
    tags: Vec<ArrayRef>,
    schema: SchemaRef,
    columns: Vec<usize>,
}

enum Input {
    /// A series. One of a tag set's may count the rows, where all have the same instants.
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

impl SummaryScan {
    /// What gives a tag set's partial results. Even a field that is not asked for makes its buckets appear.
    fn inputs(&self, tag_set: usize) -> Result<Vec<Input>> {
        if self.summaries.wants_newest()
            && let Some(inputs) = self.newest(tag_set)?
        {
            return Ok(inputs);
        }
        let (asked, others): (Vec<_>, Vec<_>) = self
            .selection
            .scans(tag_set, |_| true)?
            .into_iter()
            .partition(|(field, _)| self.summaries.figures(Some(*field)).next().is_some());
        let mut scans = asked;
        let mut distinct = Vec::<Scan>::new();
        let mut is_new = |scan: &Scan| {
            let is_new = !distinct.iter().any(|other| other.has_times_of(scan));
            if is_new {
                distinct.push(scan.clone());
            }
            is_new
        };
        for (_, scan) in &scans {
            is_new(scan);
        }
        let others: Vec<_> = others
            .into_iter()
            .filter(|(_, scan)| is_new(scan))
            .collect();
        let alike = distinct.len() == 1;
        let mut inputs = Vec::new();
        if !alike && self.summaries.partials.contains(&ROW_COUNT) {
            inputs.push(Input::Instants(Merge::new(Vec::new(), distinct)));
        } else {
            scans.extend(others);
        }
        let series = scans.into_iter().enumerate();
        inputs.extend(series.map(|(index, (field, scan))| Input::Series {
            field,
            scan,
            counts_rows: alike && index == 0,
        }));
        Ok(inputs)
    }

    /// From the last-value indexes. None if a newest reading is bad, or comes after the span.
    fn newest(&self, tag_set: usize) -> Result<Option<Vec<Input>>> {
        let snapshot = &self.summaries.layout.snapshot;
        let span = self.selection.span;
        let mut inputs = Vec::new();
        let is_asked = |field| self.summaries.figures(field).next().is_some();
        for unasked in [false, true] {
            for (field, wanted) in self
                .selection
                .series_of(tag_set)
                .filter(|(field, _)| is_asked(Some(*field)) != unasked)
            {
                if unasked && !inputs.is_empty() && !is_asked(None) {
                    break;
                }
                match snapshot.latest(wanted).map_err(external)? {
                    Some(reading) if reading.time < span.start => {}
                    Some(reading)
                        if reading.time >= span.end || reading.quality == Quality::Bad =>
                    {
                        return Ok(None);
                    }
                    Some(reading) => inputs.push(Input::Newest {
                        field,
                        piece: single(reading, self.summaries.layout.fields[field].value_type),
                    }),
                    None => {}
                }
            }
        }
        Ok(Some(inputs))
    }
}

/// What a run of pieces gives figures for.
#[derive(Clone, Copy)]
struct Origin {
    field: Option<usize>,
    counts_rows: bool,
}

impl Origin {
    fn gives(&self, partial: Partial) -> bool {
        match partial.field {
            Some(_) => partial.field == self.field,
            None => partial != ROW_COUNT || self.counts_rows,
        }
    }
}

struct Reader {
    shared: Arc<SummaryScan>,
    /// Those not yet begun.
    tag_sets: Range<usize>,
    inputs: Vec<Input>,
    splitter: Splitter,
}

impl Reader {
    /// Cuts the next part of an input into pieces.
    fn step(&mut self, mut input: Input, pieces: &mut Vec<Piece>) -> weir_store::Result<Origin> {
        let summaries = &self.shared.summaries;
        let (origin, goes_on) = match &mut input {
            Input::Newest { field, piece } => {
                pieces.push(piece.clone());
                let origin = Origin {
                    field: Some(*field),
                    counts_rows: false,
                };
                (origin, false)
            }
            Input::Instants(merge) => {
                let mut times = Vec::new();
                let goes_on = merge.step(&mut times, &mut [])?;
                self.splitter.instants(&times, pieces);
                let origin = Origin {
                    field: None,
                    counts_rows: true,
                };
                (origin, goes_on)
            }
            Input::Series {
                field,
                scan,
                counts_rows,
            } => {
                let figures = || summaries.figures(Some(*field));
                let has_values = figures().any(|figure| figure != Figure::Count);
                let is_text = summaries.layout.fields[*field].value_type == ValueType::Text;
                let has_row_times = summaries
                    .figures(None)
                    .any(|figure| figure != Figure::Count);
                let has_ends =
                    figures().any(|figure| matches!(figure, Figure::First | Figure::Last));
                let needs = Needs {
                    rows: true,
                    ends: has_row_times || has_ends,
                    integers: has_values,
                    texts: has_values && is_text,
                    readings: false,
                };
                let part = scan.next_part()?;
                let goes_on = part.is_some();
                if let Some(part) = part {
                    self.splitter.part(part, needs, pieces)?;
                }
                let origin = Origin {
                    field: Some(*field),
                    counts_rows: *counts_rows,
                };
                (origin, goes_on)
            }
        };
        if goes_on {
            self.inputs.push(input);
        }
        Ok(origin)
    }

    fn batch(&mut self) -> Result<Option<RecordBatch>> {
        let shared = self.shared.clone();
        let SummaryScan {
            summaries,
            tags,
            schema,
            columns,
            ..
        } = &*shared;
        let mut pieces = Vec::new();
        let mut origins = Vec::new();
        let mut tag_sets = Vec::new();
        while pieces.len() < BATCH_ROWS {
            let Some(input) = self.inputs.pop() else {
                let Some(tag_set) = self.tag_sets.next() else {
                    break;
                };
                self.inputs = shared.inputs(tag_set)?;
                continue;
            };
            let origin = self.step(input, &mut pieces).map_err(external)?;
            origins.resize(pieces.len(), origin);
            tag_sets.resize(pieces.len(), self.tag_sets.start as u32 - 1);
        }
        if pieces.is_empty() {
            return Ok(None);
        }
        let tag_sets = UInt32Array::from(tag_sets);
        let starts = Int64Array::from_iter_values(pieces.iter().map(|piece| piece.bucket));
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(starts)];
        for tag in tags {
            arrays.push(take(tag, &tag_sets, None)?);
        }
        for partial in &summaries.partials {
            let pairs = pieces.iter().zip(&origins);
            let giving = pairs.map(|(piece, origin)| origin.gives(*partial).then_some(piece));
            arrays.push(column(summaries, *partial, giving));
        }
        let typed = arrays
            .iter()
            .zip(schema.fields())
            .map(|(array, field)| cast(array, field.data_type()));
        Ok(Some(
            RecordBatch::try_new(schema.clone(), typed.collect::<Result<_, _>>()?)?
                .project(columns)?,
        ))
    }
}

fn column<'a>(
    summaries: &Summaries,
    partial: Partial,
    pieces: impl Iterator<Item = Option<&'a Piece>>,
) -> ArrayRef {
    if let wide @ DataType::Decimal128(..) = summaries.data_type(partial) {
        let filled = pieces.map(|piece| piece.filter(|piece| piece.figures.stats.count > 0));
        let sums: Decimal128Array = filled
            .map(|piece| Some(piece?.figures.integer(Measure::Sum)))
            .collect();
        return Arc::new(sums.with_data_type(wide));
    }
    let value_type = summaries.value_type(partial);
    let mut values = Values::new(value_type);
    for piece in pieces {
        match piece.and_then(|piece| figure(piece, partial, value_type)) {
            Some(value) => values.push(value),
            None => values.push_nulls(1),
        }
    }
    values.finish()
}

fn figure(piece: &Piece, partial: Partial, value_type: ValueType) -> Option<Value> {
    let figures = &piece.figures;
    let stats = &figures.stats;
    let measure = match (partial.field, partial.figure) {
        (None, Figure::Count) => return Some(Value::Integer(piece.rows as i64)),
        (None, Figure::Min) => return Some(Value::Integer(piece.span.start)),
        (None, _) => return Some(Value::Integer(piece.span.end - 1)),
        _ if stats.count == 0 => return None,
        (_, Figure::Count) => return Some(Value::Integer(stats.count as i64)),
        (_, Figure::FirstTime) => return Some(Value::Integer(stats.first.time)),
        (_, Figure::LastTime) => return Some(Value::Integer(stats.last.time)),
        (_, Figure::Sum) => Measure::Sum,
        (_, Figure::Min) => Measure::Min,
        (_, Figure::Max) => Measure::Max,
        (_, Figure::First) => Measure::First,
        (_, Figure::Last) => Measure::Last,
    };
    Some(match value_type {
        ValueType::Float => Value::Float(figures.float(measure)),
        ValueType::Integer => Value::Integer(figures.integer(measure) as i64),
        ValueType::Unsigned => Value::Unsigned(figures.integer(measure) as u64),
        ValueType::Boolean => Value::Boolean(figures.float(measure) != 0.0),
        ValueType::Text => Value::Text(figures.text(measure)?),
    })
}
