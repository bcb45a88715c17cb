//! A dataset as a wide table on a regular clock: a row for each set of tags and step.
//!
//! Its steps are the buckets of a series query, and its cells come from the same curves. `sampling`
//! says which curve a series has, `cells` works out one field, `held` walks the values that hold,
//! and `silences` judges the long gaps of a field with no kind.

mod cells;
mod held;
mod rows;
mod sampling;
mod silences;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use weir_model::reading::ValueType;
use weir_model::tags::Tags;
use weir_model::time::{Buckets, Zone};

use super::plan::Plan;
use super::{Aggregate, Params, Query, SeriesParams, names};
use crate::error::{Error, Result};
use crate::snapshot::Snapshot;
use crate::table_columns::{ValueColumn, table_columns};

const PARAMETERS: [&str; 14] = [
    "dataset", "field", "tag.KEY", "entity", "follow", "class", "point", "bbox", "from", "to",
    "every", "tz", "by", "fill",
];

pub struct AlignedTable {
    snapshot: Arc<Snapshot>,
    query: Query,
    /// Asks for the mean of the readings themselves.
    means: Query,
    plan: Plan,
    /// `time`, the tags, and the fields.
    schema: SchemaRef,
    shown_in: Zone,
    tags: Vec<String>,
    tag_sets: Vec<TagSet>,
}

struct TagSet {
    tags: Tags,
    /// For each column that it has readings of, the group in the plan.
    groups: BTreeMap<usize, usize>,
}

impl AlignedTable {
    /// Without `zone`, times are shown in the zone of their steps. The columns depend only on
    /// `dataset`, `field` and `by`, so that a statement can be described before it has its other values.
    pub fn new(
        snapshot: &Arc<Snapshot>,
        params: Vec<(String, String)>,
        zone: Option<Zone>,
    ) -> Result<AlignedTable> {
        let mut query = parse(params)?;
        // A plan would leave out the directions for a linear fill, which here only passes them by.
        let fill = std::mem::take(&mut query.fill);
        let plan = Plan::all(snapshot, &query)?.remove(0);
        query.fill = fill;
        let tags = tag_keys(snapshot, &query, &plan.dataset)?;
        let mut columns = table_columns(snapshot, &plan.dataset, &tags)?;
        columns
            .fields
            .retain(|column| query.filter.takes_field(&column.field));

        let shown_in = zone.unwrap_or(plan.zone);
        let time = DataType::Timestamp(TimeUnit::Nanosecond, Some(shown_in.name().into()));
        let mut fields = vec![Field::new("time", time, false)];
        fields.extend(columns.tags);
        let tag_sets = tag_sets(&plan, &columns.fields, fields.len())?;
        for ValueColumn { column, .. } in columns.fields {
            fields.push(if column.data_type().is_integer() {
                column.with_data_type(DataType::Float64)
            } else {
                column
            });
        }
        Ok(AlignedTable {
            snapshot: snapshot.clone(),
            query,
            means: Query {
                aggregates: vec![("mean".to_owned(), Aggregate::Mean)],
                ..Query::default()
            },
            plan,
            schema: Arc::new(Schema::new(fields)),
            shown_in,
            tags,
            tag_sets,
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// About how many rows it has.
    pub fn rows(&self) -> usize {
        let steps = |buckets: Buckets| buckets.estimate(self.plan.span);
        let steps = self.plan.buckets.map_or(0.0, steps);
        // A planner multiplies this by the width of a row.
        (steps * self.tag_sets.len() as f64).min(1e12) as usize
    }

    /// The tag that a column shows, if it shows one.
    pub fn tag_at(&self, column: usize) -> Option<&str> {
        Some(self.tags.get(column.checked_sub(1)?)?.as_str())
    }
}

fn parse(mut params: Vec<(String, String)>) -> Result<Query> {
    for name in names::<SeriesParams>().chain(["unit".to_owned()]) {
        if !PARAMETERS.contains(&name.as_str()) && params.iter().any(|given| given.0 == name) {
            return Err(Error::Invalid(format!(
                "aligned gives each field by its kind, and takes no {name}; leave it out, or use series(...)"
            )));
        }
    }
    Params::from_pairs(params.clone()).only(&PARAMETERS)?;
    // Every kind has a time_mean, and last keeps the series of text in the plan.
    params.push(("agg".to_owned(), "time_mean,last".to_owned()));
    let query = Query::series(Params::from_pairs(params))?;
    if query.datasets.len() != 1 {
        return Err(Error::Invalid(
            "aligned reads one dataset; name it first, as in aligned('rooms', every => '5m'), and join two on time"
                .to_owned(),
        ));
    }
    if query.by_class {
        return Err(Error::Invalid(
            "by: aligned has a column for each field, and cannot pool fields by class; use series(...)"
                .to_owned(),
        ));
    }
    Ok(query)
}

fn tag_keys(snapshot: &Snapshot, query: &Query, dataset: &str) -> Result<Vec<String>> {
    let Some(by) = &query.by else {
        return Ok(Vec::from_iter(snapshot.visible.tag_keys(dataset)?));
    };
    let mut keys = by.clone();
    keys.extend(query.by_entity.iter().map(|kind| query.entity_tag(kind)));
    keys.sort_unstable();
    Ok(keys)
}

/// `first` is the position of the first of `columns` in the table.
fn tag_sets(plan: &Plan, columns: &[ValueColumn], first: usize) -> Result<Vec<TagSet>> {
    let mut positions = HashMap::new();
    for (index, column) in columns.iter().enumerate() {
        let is_text = column.value_type == ValueType::Text;
        positions.insert((column.field.as_str(), is_text), first + index);
    }
    let mut all = BTreeMap::<Tags, BTreeMap<usize, usize>>::new();
    for (index, group) in plan.groups.iter().enumerate() {
        let Some(position) = positions.get(&(&*group.field, group.text)) else {
            continue;
        };
        let groups = all.entry(group.tags.clone()).or_default();
        if groups.insert(*position, index).is_some() {
            return Err(Error::Invalid(format!(
                "by: the series of {}{} differ in kind or unit, so one column cannot pool them; add a tag that tells them apart",
                group.field, group.tags
            )));
        }
    }
    Ok(all
        .into_iter()
        .map(|(tags, groups)| TagSet { tags, groups })
        .collect())
}
