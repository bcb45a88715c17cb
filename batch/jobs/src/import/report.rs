//! What an import read, stored and refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use weir_catalog::Definitions;
use weir_import::Suggestion;
use weir_import::infer::Findings;
use weir_model::reading::Reading;
use weir_model::time::{Nanos, rfc3339};
use weir_pipeline::{Counts, Items};
use weir_store::Segment;

use super::changes::Changes;
use super::refusal::Refusal;
use crate::Result;
use crate::context::Context;
use crate::dataflow::Tally;
use crate::merge::Merge;

const SAMPLED_SERIES: usize = 20;
const SAMPLED_READINGS: usize = 10;

#[derive(Default, Serialize)]
pub(super) struct Report {
    /// `None` if the readings went to several.
    pub dataset: Option<String>,
    pub datasets: BTreeMap<String, DatasetReport>,
    /// The rules that were used, as a definitions file.
    pub mapping: String,
    /// The same as JSON.
    pub definitions: Definitions,
    /// The first few readings of the first few series.
    samples: Vec<Value>,
    /// Rows, lines or messages: `read` is `stored`, `empty` and `rejected` together.
    rows: RowCounts,
    #[serde(flatten)]
    counts: Counts,
    /// Readings that a later one in this import replaced with another value, and with the same.
    pub replaced: u64,
    pub duplicates: u64,
    #[serde(flatten)]
    pub changes: Changes,
    /// Whether it is a SQL result that the dataset has in full, so that nothing was stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unchanged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<super::grids::GridReport>,
    by_rule: BTreeMap<Arc<str>, u64>,
    /// With several datasets, a field is named `DATASET.FIELD`.
    fields: BTreeMap<String, FieldReport>,
    pub files: Vec<FileReport>,
    pub passed_over: Vec<PassedOver>,
    /// The first few, with their files and lines.
    rejects: Vec<serde_json::Value>,
    pub suggestions: Vec<Suggestion>,
    /// The fields that only ever rise, and have no kind.
    pub rising: BTreeSet<String>,
}

#[derive(Default, Serialize)]
pub(super) struct DatasetReport {
    series: u64,
    readings: u64,
}

#[derive(Serialize)]
pub(super) struct PassedOver {
    pub name: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub(super) struct RowCounts {
    read: u64,
    #[serde(flatten)]
    items: Items,
}

#[derive(Default, Serialize)]
struct FieldReport {
    series: u64,
    readings: u64,
    unit: Option<String>,
    #[serde(serialize_with = "as_time")]
    first: Option<Nanos>,
    #[serde(serialize_with = "as_time")]
    last: Option<Nanos>,
}

fn as_time<S: serde::Serializer>(time: &Option<Nanos>, writer: S) -> Result<S::Ok, S::Error> {
    time.map(rfc3339).serialize(writer)
}

#[derive(Serialize)]
pub(super) struct FileReport {
    pub name: String,
    pub source: String,
    /// The saved source that fits the file, where the user named none.
    pub joined: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    /// The import that has this file already, so that nothing is done with it now.
    pub already_in: Option<u64>,
    pub rows: RowCounts,
    pub remarks: Vec<String>,
}

impl RowCounts {
    fn add(&mut self, items: Items) {
        self.items += items;
        self.read += items.stored + items.empty + items.rejected;
    }
}

impl Report {
    /// Adds what came of the files with these indexes.
    pub fn add_files(&mut self, indexes: impl Iterator<Item = usize>, tallies: &[Tally]) {
        const QUOTED: usize = 100;
        for (index, tally) in indexes.zip(tallies) {
            self.counts += tally.counts;
            self.rows.add(tally.items);
            self.files[index].rows.add(tally.items);
            for (rule, count) in &tally.by_rule {
                *self.by_rule.entry(rule.clone()).or_default() += count;
            }
            let quoted = tally.rejects.iter().take(QUOTED - self.rejects.len());
            self.rejects.extend(quoted.map(|reject| json!({ "file": reject.file, "line": reject.line, "reason": reject.reason, "message": reject.message })));
        }
    }

    pub fn require_readings(&self, tallies: &[Tally]) -> Result<(), Refusal> {
        if self.counts.accepted > 0 {
            return Ok(());
        }
        Err(
            match tallies.iter().flat_map(|tally| &tally.rejects).next() {
                Some(reject) => Refusal::AllRejected {
                    file: reject.file.clone().unwrap_or_default(),
                    line: reject.line,
                    reason: reject.reason.clone(),
                },
                None => Refusal::NoValues {
                    rows: self.rows.read,
                },
            },
        )
    }

    /// How many of the accepted readings no later one replaces or repeats.
    pub fn stored(&self) -> u64 {
        self.datasets.values().map(|dataset| dataset.readings).sum()
    }

    pub fn accepted(&self) -> u64 {
        self.counts.accepted
    }

    /// Adds what a dataset gets. Gives its fields, each with whether it is text alone.
    pub fn add_dataset(
        &mut self,
        context: &Context,
        name: &str,
        segments: &[Arc<Segment>],
    ) -> Result<Vec<(String, bool)>> {
        let mut is_text: BTreeMap<Arc<str>, bool> = BTreeMap::new();
        let dataset = self.datasets.entry(name.to_owned()).or_default();
        let mut merge = Merge::new(segments)?;
        while let Some((key, mut scan)) = merge.next_series()? {
            context.check_cancelled()?;
            *is_text.entry(key.field.clone()).or_insert(true) &= key.text;
            let label = match self.dataset {
                Some(_) => key.field.to_string(),
                None => format!("{name}.{}", key.field),
            };
            let field = self.fields.entry(label.clone()).or_default();
            dataset.series += 1;
            field.series += 1;
            field.unit = segments
                .iter()
                .find_map(|segment| segment.unit(&key.field))
                .map(str::to_owned);
            let mut first: Vec<Reading> = Vec::new();
            while let Some(part) = scan.next_part()? {
                field.readings += part.readings() as u64;
                dataset.readings += part.readings() as u64;
                field.first = Some(field.first.unwrap_or(Nanos::MAX).min(part.span().start));
                field.last = field.last.max(Some(part.span().end - 1));
                if self.samples.len() < SAMPLED_SERIES && first.len() < SAMPLED_READINGS {
                    let slice = part.load()?;
                    first.extend(
                        slice
                            .range
                            .take(SAMPLED_READINGS - first.len())
                            .map(|index| slice.readings.get(index)),
                    );
                }
            }
            let column = |cell: fn(&Reading) -> Value| Value::from_iter(first.iter().map(cell));
            if !first.is_empty() {
                self.samples.push(json!({
                    "field": label,
                    "tags": Value::from_iter(key.tags.iter()),
                    "unit": field.unit,
                    "time": column(|reading| rfc3339(reading.time).into()),
                    "value": column(|reading| reading.value.to_json()),
                    "quality": column(|reading| reading.quality.name().into()),
                }));
            }
        }
        let fields = is_text.into_iter();
        Ok(fields
            .map(|(name, is_text)| (name.to_string(), is_text))
            .collect())
    }
}
