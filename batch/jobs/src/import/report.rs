//! What an import read, stored and refused.

use std::collections::BTreeMap;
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

use crate::context::Context;
use crate::dataflow::Built;
use crate::merge::Merge;
use crate::{Error, Result};

const SAMPLED_SERIES: usize = 20;
const SAMPLED_READINGS: usize = 10;

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub dataset: String,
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
    /// Readings that a later one in this import replaced.
    replaced: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<super::grids::GridReport>,
    by_rule: BTreeMap<Arc<str>, u64>,
    fields: BTreeMap<Arc<str>, FieldReport>,
    pub files: Vec<FileReport>,
    /// The first few, with their files and lines.
    rejects: Vec<serde_json::Value>,
    pub suggestions: Vec<Suggestion>,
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
    pub fn of(dataset: &str) -> Report {
        Report {
            dataset: dataset.to_owned(),
            ..Report::default()
        }
    }

    /// Adds what came of the files with these indexes. Fails if they gave no reading at all.
    pub fn add(
        &mut self,
        built: &Built,
        indexes: impl Iterator<Item = usize>,
        segments: &[Arc<Segment>],
        context: &Context,
    ) -> Result<()> {
        const QUOTED: usize = 100;
        for (index, tally) in indexes.zip(&built.tallies) {
            self.counts += tally.counts;
            self.rows.add(tally.items);
            self.files[index].rows.add(tally.items);
            for (rule, count) in &tally.by_rule {
                *self.by_rule.entry(rule.clone()).or_default() += count;
            }
            let quoted = tally.rejects.iter().take(QUOTED - self.rejects.len());
            self.rejects.extend(quoted.map(|reject| json!({ "file": reject.file, "line": reject.line, "reason": reject.reason, "message": reject.message })));
        }
        if self.counts.accepted == 0 {
            let first = built.tallies.iter().flat_map(|tally| &tally.rejects).next();
            let cause = first.map(|reject| {
                format!(
                    "{} line {}: {}",
                    reject.file.as_deref().unwrap_or(""),
                    reject.line,
                    reject.reason
                )
            });
            let none = || {
                format!(
                    "none of its {} rows or messages holds a value; check --field, or the source's paths",
                    self.rows.read
                )
            };
            return Err(Error::Refused(format!(
                "the import would store no readings: {}",
                cause.unwrap_or_else(none)
            )));
        }
        let mut merge = Merge::new(segments)?;
        while let Some((key, mut scan)) = merge.next_series()? {
            context.check_cancelled()?;
            let field = self.fields.entry(key.field.clone()).or_default();
            field.series += 1;
            field.unit = segments
                .iter()
                .find_map(|segment| segment.unit(&key.field))
                .map(str::to_owned);
            let mut first: Vec<Reading> = Vec::new();
            while let Some(part) = scan.next_part()? {
                field.readings += part.readings() as u64;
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
                    "field": key.field,
                    "tags": Value::from_iter(key.tags.iter()),
                    "unit": field.unit,
                    "time": column(|reading| rfc3339(reading.time).into()),
                    "value": column(|reading| reading.value.to_json()),
                    "quality": column(|reading| reading.quality.name().into()),
                }));
            }
        }
        let stored: u64 = self.fields.values().map(|field| field.readings).sum();
        self.replaced = self.counts.accepted - stored;
        Ok(())
    }
}
