//! Reads a dataset's rows, one set of tags after another. Tags are added only to the rows that pass.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, TimestampNanosecondArray, UInt32Array};
use arrow::compute::{SortOptions, filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use weir_serving::Values;

use super::conditions::{Kind, Test, field_range, kind, roles};
use super::merge::{Cursor, Merge};
use super::selection::Selection;
use super::{Layout, Role};
use crate::fault::external;
use crate::feed::{BATCH_ROWS, Feed};

/// A scan of more rows than this would only push others' blocks out of the cache.
const CACHED_ROWS: usize = 1 << 20;
/// About how many rows one thread reads at a time.
const PART_ROWS: usize = 1 << 16;

struct Reading {
    selection: Selection,
    /// The fields that are shown or tested, with the range that each must be in.
    fields: Vec<(usize, Option<RangeInclusive<f64>>)>,
    /// Those fields, the time, and the number of the group.
    tested: SchemaRef,
    test: Option<Test>,
    sources: Vec<Source>,
    shown: SchemaRef,
    cached: bool,
}

enum Source {
    Tested(usize),
    /// A value for each group.
    Tag(ArrayRef),
}

pub(super) fn plan(
    layout: &Arc<Layout>,
    session: &dyn Session,
    columns: &[usize],
    conditions: &[Expr],
) -> Result<Arc<dyn ExecutionPlan>> {
    let selection = Selection::new(layout, session, conditions)?;
    let tests: Vec<&Expr> = conditions.iter().filter(|it| kind(layout, it) == Some(Kind::Readings)).collect();
    let shown: Vec<Role> = columns.iter().map(|column| layout.role_at(*column)).collect();
    let used: Vec<Role> =
        tests.iter().filter_map(|test| roles(layout, test)).flatten().chain(shown.clone()).collect();
    let ranges: Vec<_> = tests.iter().filter_map(|test| field_range(layout, test)).collect();
    let range = |field: usize| {
        let own = ranges.iter().filter(|(other, _)| *other == field).map(|(_, range)| range.clone());
        own.reduce(|one, other| one.start().max(*other.start())..=one.end().min(*other.end()))
    };
    let fields: Vec<_> = (0..layout.fields.len())
        .filter(|field| used.contains(&Role::Field(*field)))
        .map(|field| (field, range(field)))
        .collect();

    let held: Vec<Role> = fields.iter().map(|(field, _)| Role::Field(*field)).chain([Role::Time]).collect();
    let tested =
        held.iter().map(|role| layout.column(*role).clone()).chain([Field::new("", DataType::UInt32, false)]);
    let tested = Arc::new(Schema::new(tested.collect::<Vec<_>>()));
    let sources = shown.iter().map(|role| match role {
        Role::Tag(tag) => Source::Tag(selection.tag_column(*tag)),
        _ => Source::Tested(held.iter().position(|other| other == role).expect("it is used")),
    });
    let order =
        shown.iter().position(|role| *role == Role::Time).filter(|_| selection.groups() <= 1).map(|index| {
            PhysicalSortExpr::new(
                Arc::new(Column::new("time", index)),
                SortOptions { descending: false, nulls_first: false },
            )
        });
    let (rows, schema) = (selection.rows()?, Arc::new(layout.schema.project(columns)?));
    let label =
        format!("Readings: {}, tag_sets={}, fields={}", layout.name, selection.groups(), fields.len());
    let reading = Arc::new(Reading {
        sources: sources.collect(),
        test: Test::new(session, &tests, &tested)?,
        shown: schema.clone(),
        cached: rows <= CACHED_ROWS,
        selection,
        fields,
        tested,
    });
    Ok(Feed::plan(label, schema, order, rows, move || {
        let (own, share) = (reading.clone(), PART_ROWS * reading.selection.groups() / rows.max(1));
        reading.selection.in_lanes(share.max(1), move |groups| {
            let mut reader = Reader { reading: own.clone(), groups, merge: None };
            Box::new(std::iter::from_fn(move || reader.batch().transpose()))
        })
    }))
}

impl Reading {
    fn merge(&self, group: usize) -> Result<Merge> {
        let (mut cursors, mut others) = (Vec::new(), Vec::new());
        let mut required = self.fields.iter().filter(|(_, range)| range.is_some()).count();
        // Where a field must have a value, no other can add a row.
        let (all, own) = (required == 0, |field| self.fields.iter().any(|(own, _)| *own == field));
        for (field, scan) in self.selection.scans(group, |field| all || own(field))? {
            let scan = if self.cached { scan } else { scan.uncached() };
            match self.fields.binary_search_by_key(&field, |(field, _)| *field) {
                Ok(output) => {
                    let range = self.fields[output].1.clone();
                    required -= usize::from(range.is_some());
                    cursors.push(Cursor::new(scan, Some(output), range));
                }
                Err(_) => others.push(scan),
            }
        }
        Ok(if required == 0 { Merge::new(cursors, others) } else { Merge::new(Vec::new(), []) })
    }
}

struct Reader {
    reading: Arc<Reading>,
    groups: Range<usize>,
    merge: Option<Merge>,
}

impl Reader {
    fn batch(&mut self) -> Result<Option<RecordBatch>> {
        let Reading { selection, fields, tested, test, sources, shown, .. } = &*self.reading;
        let types = fields.iter().map(|(field, _)| selection.layout.fields[*field].value_type);
        let (mut times, mut groups, mut values) =
            (Vec::new(), Vec::new(), types.map(Values::new).collect::<Vec<_>>());
        while times.len() < BATCH_ROWS / 2 && !self.groups.is_empty() {
            let merge = match &mut self.merge {
                Some(merge) => merge,
                none => none.insert(self.reading.merge(self.groups.start)?),
            };
            if merge.step(&mut times, &mut values).map_err(external)? {
                groups.resize(times.len(), self.groups.start as u32);
            } else {
                (self.groups.start, self.merge) = (self.groups.start + 1, None);
            }
        }
        if times.is_empty() {
            return Ok(None);
        }
        let mut columns: Vec<ArrayRef> = values.iter_mut().map(Values::finish).collect();
        columns.push(Arc::new(
            TimestampNanosecondArray::from(times).with_timezone(selection.layout.zone.name()),
        ));
        columns.push(Arc::new(UInt32Array::from(groups)));
        let mut batch = RecordBatch::try_new(tested.clone(), columns)?;
        if let Some(test) = test {
            batch = filter_record_batch(&batch, &test.passes(&batch)?)?;
        }
        let columns = sources.iter().map(|source| match source {
            Source::Tested(index) => Ok(batch.column(*index).clone()),
            Source::Tag(values) => take(values, batch.column(fields.len() + 1), None),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Some(RecordBatch::try_new_with_options(
            shown.clone(),
            columns.collect::<Result<_, _>>()?,
            &options,
        )?))
    }
}
