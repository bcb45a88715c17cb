//! Streams an aligned table: one set of tags at a time, and of that a window of steps at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use weir_model::registry::Filter;
use weir_model::time::{Nanos, Span};

use super::AlignedTable;
use super::cells::FieldCurve;
use crate::error::{Error, Result};
use crate::output::Column;

const BATCH_ROWS: usize = 8192;
const BATCH_TEXT_BYTES: usize = 1 << 20;
/// Each window reads its neighbouring readings again, so it is as long as memory allows.
const WINDOW_STEPS: usize = 1 << 16;
/// For each step of a window: what the walk of one field holds, and what each column does.
const WALK_BYTES: usize = 512;
const CELL_BYTES: usize = 16;

/// One reading of the table.
struct Pass {
    table: Arc<AlignedTable>,
    columns: Vec<usize>,
    schema: SchemaRef,
    edges: Vec<Nanos>,
    window_steps: usize,
}

impl AlignedTable {
    /// These columns of at least the rows whose time is in `span` and whose tags pass `filter`.
    pub fn batches(
        self: Arc<Self>,
        columns: Vec<usize>,
        span: Span,
        filter: Filter,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        flattened(Pass::new(self, columns, span).map(move |pass| {
            let pass = Arc::new(pass);
            let table = pass.table.clone();
            (0..table.tag_sets.len())
                .filter(move |tag_set| filter.takes_tags(&table.tag_sets[*tag_set].tags))
                .flat_map(move |tag_set| flattened(pass.clone().tag_set(tag_set)))
        }))
    }

    /// The edges of the steps that meet `wanted`.
    fn edges(&self, wanted: Span) -> Result<Vec<Nanos>> {
        let Some(buckets) = self.plan.buckets else {
            return Err(Error::Invalid(
                "aligned needs the length of a step; add one, such as every => '5m'".to_owned(),
            ));
        };
        let whole = self.plan.span;
        if self.tag_sets.is_empty() || whole.start >= whole.end {
            return Ok(Vec::new());
        }
        // A step that `from` cuts has a time before the range, so the first step always stays within reach.
        let span = Span {
            start: wanted.start.clamp(whole.start, whole.end - 1),
            end: wanted.end.clamp(whole.start + 1, whole.end),
        };
        let steps = buckets.estimate(span).round();
        let limit = self.snapshot.limits().points;
        if steps > limit as f64 {
            return Err(Error::Invalid(format!(
                "aligned is limited to {limit} steps (--max-points); narrow the range, or choose a wider every"
            )));
        }
        self.snapshot.check_memory(steps * 16.0)?;
        Ok(buckets.boundaries(span))
    }
}

impl Pass {
    fn new(table: Arc<AlignedTable>, columns: Vec<usize>, span: Span) -> Result<Pass> {
        let edges = table.edges(span)?;
        let step_bytes = WALK_BYTES + CELL_BYTES * columns.len();
        let affordable = table.snapshot.limits().query_bytes / 4 / step_bytes;
        let window_steps = affordable.min(edges.len()).clamp(1, WINDOW_STEPS);
        let bytes = edges.capacity() * size_of::<Nanos>() + window_steps * step_bytes;
        table.snapshot.check_memory(bytes as f64)?;
        Ok(Pass {
            schema: Arc::new(table.schema.project(&columns)?),
            table,
            columns,
            edges,
            window_steps,
        })
    }

    fn tag_set(
        self: Arc<Self>,
        tag_set: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let groups = &self.table.tag_sets[tag_set].groups;
        let mut curves = Vec::new();
        for column in &self.columns {
            let is_boolean = *self.table.schema.field(*column).data_type() == DataType::Boolean;
            let curve = |group: &usize| FieldCurve::new(&self.table, *group, is_boolean);
            curves.push(groups.get(column).map(curve).transpose()?);
        }
        let steps = self.edges.len().saturating_sub(1);
        let starts = (0..steps).step_by(self.window_steps);
        Ok(starts.flat_map(move |start| {
            let end = steps.min(start + self.window_steps);
            let window = self.window(tag_set, &curves, &self.edges[start..=end]);
            flattened(window.map(Window::batches))
        }))
    }

    fn window(
        &self,
        tag_set: usize,
        curves: &[Option<FieldCurve>],
        edges: &[Nanos],
    ) -> Result<Window> {
        let table = &self.table;
        table.snapshot.check()?;
        let tags = &table.tag_sets[tag_set].tags;
        let steps = edges.len() - 1;
        let mut columns = Vec::new();
        for (column, curve) in self.columns.iter().zip(curves) {
            columns.push(match (curve, table.tag_at(*column)) {
                (Some(curve), _) => Some(curve.cells(table, edges)?),
                (None, Some(tag)) => Some(Column::Texts(vec![tags.get(tag).map(Arc::from); steps])),
                (None, None) if *column == 0 => Some(Column::Times(edges[..steps].to_vec())),
                (None, None) => None,
            });
        }
        Ok(Window {
            table: table.clone(),
            schema: self.schema.clone(),
            columns,
            steps,
        })
    }
}

struct Window {
    table: Arc<AlignedTable>,
    schema: SchemaRef,
    /// `None` for a field that its tags do not have.
    columns: Vec<Option<Column>>,
    steps: usize,
}

impl Window {
    fn batches(self) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let mut start = 0;
        std::iter::from_fn(move || {
            let rows = start..self.end_of_batch(start);
            start = rows.end;
            (!rows.is_empty()).then(|| self.batch(rows))
        })
    }

    /// A long text that holds for many steps is shared in the window, but copied for each row of a batch.
    fn end_of_batch(&self, start: usize) -> usize {
        let mut end = start;
        let mut bytes = 0;
        while end < self.steps.min(start + BATCH_ROWS) && bytes < BATCH_TEXT_BYTES {
            for column in &self.columns {
                if let Some(Column::Texts(texts)) = column {
                    bytes += texts[end].as_deref().map_or(0, str::len);
                }
            }
            end += 1;
        }
        end
    }

    fn batch(&self, rows: Range<usize>) -> Result<RecordBatch> {
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (column, field) in self.columns.iter().zip(self.schema.fields()) {
            arrays.push(match column {
                Some(column) => {
                    let array = crate::output::array(column, rows.clone(), self.table.shown_in);
                    cast(&array, field.data_type())?
                }
                None => new_null_array(field.data_type(), rows.len()),
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays,
            &options,
        )?)
    }
}

/// The batches, or else the fault that came in their place.
fn flattened<I>(batches: Result<I>) -> impl Iterator<Item = Result<RecordBatch>> + Send
where
    I: Iterator<Item = Result<RecordBatch>> + Send,
{
    let (batches, fault) = match batches {
        Ok(batches) => (Some(batches), None),
        Err(fault) => (None, Some(Err(fault))),
    };
    batches.into_iter().flatten().chain(fault)
}
