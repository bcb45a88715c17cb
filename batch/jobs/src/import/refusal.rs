//! Why an import whose files can be read is stopped.

use weir_model::tags::SeriesKey;
use weir_model::time::{Nanos, rfc3339};
use weir_store::history::JobId;

use crate::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the import would store no readings: {file} line {line}: {reason}")]
    AllRejected {
        file: String,
        line: u64,
        reason: String,
    },
    #[error(
        "the import would store no readings: no row or message holds a value ({rows} read); check --field, or the source's paths"
    )]
    NoValues { rows: u64 },
    #[error(
        "{file} is in {dataset:?} already, from import {import} under other rules; change source {saved:?} and run `weir reprocess {dataset}`, or first `weir import --undo {import}`"
    )]
    OtherRules {
        file: String,
        dataset: String,
        import: JobId,
        saved: String,
    },
    #[error(
        "{earlier} and {later} give one series and time different values: {example} ({} in all). If they are different meters', import each with --set meter=NAME, or add --tag file='$header.file'; to let the later file win, add --overwrite",
        counted(*.count, "conflict")
    )]
    FilesConflict {
        earlier: String,
        later: String,
        count: u64,
        example: String,
    },
    #[error(
        "{file}: later rows would replace {count} of its {readings} readings with other values, such as {example}. If the rows are of different meters, name that column with --tag; if their times are cut short, check --time; to let the last row win, add --overwrite"
    )]
    RowsConflict {
        file: String,
        count: u64,
        readings: u64,
        example: String,
    },
    #[error(
        "the import would change {}: {examples}. To replace what is stored, add --overwrite; if these are another meter's readings, tell them apart with --set TAG=VALUE",
        counted(*.count, "stored value")
    )]
    ChangesStored { count: u64, examples: String },
    #[error(
        "the import covers the time of {} that it does not replace, so that use would count twice; the first is {example}. Take those out with `weir import --undo` or `weir delete`; if these are another meter's readings, tell them apart with --set TAG=VALUE",
        counted(*.count, "stored interval")
    )]
    OverlapsStored { count: u64, example: String },
    #[error(
        "the definitions of {dataset:?} were changed while it was being imported; run the import again"
    )]
    DefinitionsChanged { dataset: String },
    #[error("the result would change {}: {examples}. To replace what is stored, add --overwrite", counted(*.count, "stored value"))]
    ResultChangesStored { count: u64, examples: String },
    #[error("rows of the result have the same time and tags, and different values: {example} ({} in all). Select the column that tells them apart, as text or with --tag, or combine them with GROUP BY", counted(*.count, "conflict"))]
    ResultConflicts { count: u64, example: String },
    #[error("nothing was stored, since a reading of the result cannot be: {reason}: {line}")]
    ResultRejected { reason: String, line: String },
}

fn counted(count: u64, thing: &str) -> String {
    match count {
        1 => format!("1 {thing}"),
        _ => format!("{count} {thing}s"),
    }
}

/// A series and an instant, for a message.
pub(super) fn place(key: &SeriesKey, time: Nanos) -> String {
    let time = rfc3339(time);
    if key.tags.iter().next().is_none() {
        return format!("{} at {time}", key.field);
    }
    format!("{}{} at {time}", key.field, key.tags)
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        Error::Refused(refusal.to_string())
    }
}
