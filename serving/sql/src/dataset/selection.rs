//! The series and the stretch of time that a scan of a dataset covers.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::Schema;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use weir_core::reading::ValueType;
use weir_core::registry::{Filter, Series};
use weir_core::time::Span;
use weir_serving::{Lanes, Wanted};
use weir_store::scan::{Part, Scan};

use super::conditions::{Kind, Test, kind, roles, tag_values};
use super::{FieldColumn, Layout, Role};
use crate::STACK_BYTES;
use crate::fault::external;
use crate::feed::Batches;

pub(super) struct Selection {
    pub layout: Arc<Layout>,
    pub span: Span,
    series: Vec<Series>,
    /// The series of each set of tags. A group's readings make one row at each instant.
    groups: Vec<Range<usize>>,
}

impl Selection {
    /// Applies the conditions on time and on tags.
    pub fn new(layout: &Arc<Layout>, session: &dyn Session, conditions: &[Expr]) -> Result<Selection> {
        let (mut span, mut filter, mut on_tags) = (Span::ALL, Filter::default(), Vec::new());
        for condition in conditions {
            match kind(layout, condition) {
                Some(Kind::Span(part)) => {
                    span = Span { start: span.start.max(part.start), end: span.end.min(part.end) }
                }
                Some(Kind::Tags) => {
                    let values = tag_values(layout, condition);
                    let is_whole = values.as_ref().is_some_and(|(tag, values)| {
                        !values.contains(&String::new()) && !filter.tags.contains_key(&layout.tags[*tag])
                    });
                    match values {
                        Some((tag, values)) if is_whole => {
                            drop(filter.tags.insert(layout.tags[tag].clone(), values))
                        }
                        _ => on_tags.push(condition),
                    }
                }
                _ => {}
            }
        }
        let series =
            if span.start < span.end { layout.snapshot.series(&layout.name, &filter) } else { Vec::new() };
        let mut end = 0;
        let groups = series.chunk_by(|one, other| one.slot.table == other.slot.table).map(|group| {
            end += group.len();
            end - group.len()..end
        });
        let mut selection = Selection { layout: layout.clone(), span, groups: groups.collect(), series };
        selection.narrow(session, &on_tags)?;
        Ok(selection)
    }

    fn narrow(&mut self, session: &dyn Session, conditions: &[&Expr]) -> Result<()> {
        let used: Vec<Role> =
            conditions.iter().filter_map(|condition| roles(&self.layout, condition)).flatten().collect();
        let tags: Vec<usize> =
            (0..self.layout.tags.len()).filter(|tag| used.contains(&Role::Tag(*tag))).collect();
        let fields: Vec<_> = tags.iter().map(|tag| self.layout.column(Role::Tag(*tag)).clone()).collect();
        let schema = Arc::new(Schema::new(fields));
        let Some(test) = Test::new(session, conditions, &schema)? else { return Ok(()) };
        let columns = tags.iter().map(|tag| self.tag_column(*tag)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.groups.len()));
        let passes = test.passes(&RecordBatch::try_new_with_options(schema, columns, &options)?)?;
        let mut passes = passes.iter();
        self.groups.retain(|_| passes.next() == Some(Some(true)));
        Ok(())
    }

    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// A tag's value for each group.
    pub fn tag_column(&self, tag: usize) -> ArrayRef {
        let values =
            self.groups.iter().map(|group| self.series[group.start].key.tags.get(&self.layout.tags[tag]));
        Arc::new(values.collect::<StringArray>())
    }

    /// A group's series, each with its place among the fields.
    pub fn members(&self, group: usize) -> impl Iterator<Item = (usize, Wanted<'_>)> {
        self.series[self.groups[group].clone()].iter().filter_map(|series| {
            let order = |column: &FieldColumn| {
                (column.field.as_str(), column.value_type == ValueType::Text)
                    .cmp(&(&series.key.field, series.key.text))
            };
            let field = self.layout.fields.binary_search_by(order).ok()?;
            Some((field, Wanted::new(&self.layout.name, series, self.layout.fields[field].unit.as_deref())))
        })
    }

    /// The scans of a group's `wanted` fields that have anything in the span.
    pub fn scans(&self, group: usize, wanted: impl Fn(usize) -> bool) -> Result<Vec<(usize, Scan)>> {
        let mut scans = Vec::new();
        for (field, wanted) in self.members(group).filter(|(field, _)| wanted(*field)) {
            let scan = self.layout.snapshot.scan(wanted, self.span).map_err(external)?;
            if scan.parts().next().is_some() {
                scans.push((field, scan));
            }
        }
        Ok(scans)
    }

    /// The batches that `open` gives for runs of `share` groups, read side by side if there are several.
    pub fn in_lanes(
        &self,
        share: usize,
        open: impl Fn(Range<usize>) -> Batches + Clone + Send + 'static,
    ) -> Batches {
        let groups = self.groups();
        let parts = groups.div_ceil(share);
        let part = move |part: usize| open(part * share..groups.min((part + 1) * share));
        match self.layout.snapshot.lanes(parts) {
            1 => Box::new((0..parts).flat_map(part)),
            lanes => Box::new(Lanes::start(lanes, parts, STACK_BYTES, part)),
        }
    }

    /// A guess from the first series.
    pub fn rows(&self) -> Result<usize> {
        let Some((_, wanted)) = (self.groups() > 0).then(|| self.members(0).next()).flatten() else {
            return Ok(0);
        };
        let scan = self.layout.snapshot.scan(wanted, self.span).map_err(external)?;
        Ok(scan.parts().map(Part::readings).sum::<usize>().max(1) * self.groups())
    }
}
