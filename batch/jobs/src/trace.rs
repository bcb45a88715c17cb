//! Finds the raw messages behind a value, by putting the archive through the pipeline again.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::atomic::Ordering;

use serde::Serialize;
use weir_catalog::SqlOrigin;
use weir_model::registry::Filter;
use weir_model::time::{Span, rfc3339};
use weir_pipeline::read::Content;
use weir_rules::Format;
use weir_store::history::{Author, History, Place};

use crate::archive::{Archive, Arrival, What};
use crate::arrivals::{ArrivalReader, Found, Quote};
use crate::context::Progress;
use crate::job::RunningJob;
use crate::{BatchLayer, Error, Result};

const MOST: usize = 1000;

pub struct TraceRequest {
    pub dataset: String,
    pub filter: Filter,
    pub span: Span,
}

/// One arrival of a reading.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Traced {
    field: String,
    tags: BTreeMap<String, String>,
    time: String,
    #[schema(value_type = Object)]
    value: serde_json::Value,
    unit: Option<String>,
    quality: &'static str,
    /// `served`, `corrected` by hand, `replaced` by a later arrival, or `deleted`.
    status: &'static str,
    arrival: String,
    epoch: u64,
    source: Option<String>,
    /// The import's id, and the file.
    import: Option<u64>,
    file: Option<String>,
    /// For a SQL result: the statement, and who ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    statement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    partition: Option<i32>,
    offset: Option<i64>,
    line: u32,
    message: String,
    catalog_version: u64,
    /// The source's rules at that version.
    #[schema(value_type = Option<Object>)]
    rules: Option<serde_json::Value>,
    /// What jobs have done to the reading since, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edits: Vec<TracedEdit>,
}

/// A job that changed a reading after it arrived.
#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct TracedEdit {
    /// `correct`, `delete`, `retention` or `rename`.
    kind: &'static str,
    job: u64,
    /// Who asked for it, and when it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// What a correction replaced, and with what, in `unit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    replaced: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    value: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    /// What a rename renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

impl BatchLayer {
    /// Every arrival of the wanted readings, oldest first. It stops early if `abandoned` says so.
    pub fn trace(
        &self,
        request: &TraceRequest,
        abandoned: impl Fn() -> bool + Sync,
    ) -> Result<Vec<Traced>> {
        let TraceRequest {
            dataset,
            filter,
            span,
        } = request;
        let progress = Progress::default();
        let cancel_if_abandoned = || {
            if abandoned() {
                progress.cancelled.store(true, Ordering::Relaxed);
            }
        };
        let mut job = RunningJob::new(self, u64::MAX, &progress);
        job.context.give_way = Some(&cancel_if_abandoned);
        let settled = job.settle_unlocked(dataset)?;
        let history = &settled.state.history;
        let mut reader = ArrivalReader::new(&job.context, &settled, dataset, history);
        let mut archive = Archive::new(&job.context, &settled, dataset, history, &settled.catalog);
        let mut arrivals: Vec<Traced> = Vec::new();
        archive.walk(&mut |arrival| {
            reader.read(&arrival, *span, &mut |found, quote| {
                let is_wanted = *found.dataset == **dataset
                    && filter.takes_field(&found.key.field)
                    && filter.takes_tags(&found.key.tags);
                if !is_wanted {
                    return Ok(());
                }
                let traced = Traced::of(&arrival, &found, quote, history);
                for earlier in &mut arrivals {
                    earlier.give_way_to(&traced);
                }
                arrivals.push(traced);
                if arrivals.len() > MOST {
                    return Err(Error::Refused(format!(
                        "over {MOST} readings arrived for that time; narrow it with --where"
                    )));
                }
                Ok(())
            })
        })?;
        Ok(arrivals)
    }
}

impl Traced {
    fn of(arrival: &Arrival, found: &Found, quote: Quote, history: &History) -> Traced {
        let (message, position) = quote(found.origin);
        let tags = found.key.tags.iter();
        let source = arrival.catalog.source(arrival.source).ok();
        let is_result = source.is_some_and(|source| source.rules.format == Format::Sql);
        let origin = is_result.then(|| origin_of(arrival)).flatten();
        let (statement, by) = origin.map(|own| (own.statement, own.by)).unzip();
        Traced {
            statement,
            by,
            field: found.key.field.to_string(),
            tags: tags
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
            time: rfc3339(found.reading.time),
            value: found.reading.value.to_json(),
            unit: found.unit.clone(),
            quality: found.reading.quality.name(),
            status: match (found.deleted, &found.corrected) {
                (Some(_), _) => "deleted",
                (None, Some(_)) => "corrected",
                (None, None) => "served",
            },
            arrival: rfc3339(arrival.time),
            epoch: arrival.place.epoch,
            source: Some(arrival.source.to_owned()).filter(|source| !source.is_empty()),
            import: Some(arrival.place.job).filter(|job| *job > 0),
            file: match arrival.what {
                What::File { name, .. } => Some(name.to_owned()),
                What::Input(_) => None,
            },
            partition: position.map(|(partition, _)| partition),
            offset: position.map(|(_, offset)| offset),
            line: found.origin.line,
            message,
            catalog_version: arrival.catalog.version(),
            rules: source.map(|source| serde_json::json!(source.rules)),
            edits: edits_of(found, arrival.place, history),
        }
    }

    /// Marks this as replaced, if `later` is an arrival of the same reading.
    fn give_way_to(&mut self, later: &Traced) {
        let is_same = self.field == later.field
            && self.tags == later.tags
            && self.time == later.time
            && self.value.is_string() == later.value.is_string();
        // A deleted reading that other rules have moved here replaces nothing.
        if !is_same || self.status == "deleted" || later.status == "deleted" {
            return;
        }
        self.status = "replaced";
        // A correction that came after both was made to the later one.
        let is_of_later = |own: &TracedEdit| later.edits.iter().any(|edit| edit.job == own.job);
        self.edits
            .retain(|own| own.kind != "correct" || !is_of_later(own));
    }
}

impl TracedEdit {
    fn new(kind: &'static str, place: Place, by: Option<&Author>) -> TracedEdit {
        TracedEdit {
            kind,
            job: place.job,
            by: by.map(|by| by.name.clone()),
            at: by.map(|by| rfc3339(by.time)),
            ..TracedEdit::default()
        }
    }
}

/// The first line of a result's file, unless an erase has taken that.
fn origin_of(arrival: &Arrival) -> Option<SqlOrigin> {
    let What::File {
        content: Content::Bytes(file),
        ..
    } = &arrival.what
    else {
        return None;
    };
    let first = BufReader::new(file.open().ok()?).lines().next()?.ok()?;
    serde_json::from_str(&first).ok()
}

fn edits_of(found: &Found, arrived: Place, history: &History) -> Vec<TracedEdit> {
    let mut edits = Vec::new();
    for correction in &history.corrections {
        if found.corrections.contains(&correction.place.job) {
            edits.push(TracedEdit {
                note: correction.note.clone(),
                replaced: Some(correction.replaced.to_json()),
                value: Some(correction.value.to_json()),
                unit: correction.unit.clone(),
                ..TracedEdit::new("correct", correction.place, Some(&correction.by))
            });
        }
    }
    if let Some(job) = found.deleted {
        let mut deletes = history.deletes.iter();
        edits.push(match deletes.find(|delete| delete.place.job == job) {
            Some(floor) if floor.retention => TracedEdit::new("retention", floor.place, None),
            Some(delete) => TracedEdit::new("delete", delete.place, delete.by.as_ref()),
            // It was deleted in the dataset that its source fed then.
            None => TracedEdit::new("delete", Place { job, ..arrived }, None),
        });
    }
    for renamed in history.renamed.iter().filter(|one| one.place > arrived) {
        edits.push(TracedEdit {
            detail: Some(renamed.describe()),
            ..TracedEdit::new("rename", renamed.place, Some(&renamed.by))
        });
    }
    edits.sort_by_key(|edit| edit.job);
    edits
}
