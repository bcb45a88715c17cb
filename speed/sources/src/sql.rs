//! Runs a SQL statement in rounds, and has each result imported. A round that is repeated changes nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_catalog::{Source, SqlOrigin, SqlRequest};
use weir_ingest::SourceState;
use weir_model::time::{Nanos, SECOND, rfc3339};

use crate::fetcher::{FetchError, Fetcher, Protocol, Transaction, checksum};
use crate::importer::{ImportError, Importer, ResultImport};
use crate::poll::retry::{self, Retries};

const STREAM: &str = "sql";
/// Another dataset does not restart the source, so that is looked for.
const LOOK_EVERY: Nanos = SECOND / 2;
const NO_READINGS: &str = "the last run gave no readings";

pub(crate) struct SqlSource(pub Arc<dyn Importer>);

/// Of the last round that was journaled.
#[derive(Serialize, Deserialize)]
struct Position {
    /// Of the feed alone. A rename rewrites the rest, and another run would bring back what was erased.
    definition: u32,
    dataset: String,
    began: Nanos,
}

impl Protocol for SqlSource {
    type Error = FetchError;

    fn run(&self, fetcher: &Fetcher) -> Result<(), FetchError> {
        while !fetcher.is_stopped() {
            let source = definition(fetcher).ok_or(FetchError::Removed)?;
            self.follow(fetcher, &source)?;
        }
        Ok(())
    }

    fn is_permanent(_: &FetchError) -> bool {
        false
    }
}

impl SqlSource {
    /// Returns once the source is stopped or has another definition.
    fn follow(&self, fetcher: &Fetcher, source: &Source) -> Result<(), FetchError> {
        let request = request(fetcher, source).ok_or(FetchError::Removed)?;
        let rounds = source.feed.rounds();
        let definition = checksum(&source.feed);
        let journaled = fetcher.position::<Position>(STREAM);
        let journaled = journaled.filter(|position| {
            let catalog = fetcher.intake.catalog();
            let dataset = catalog.rules.former.dataset(&position.dataset);
            position.definition == definition && dataset == request.dataset
        });
        let mut is_journaled = journaled.is_some();
        let mut due = journaled.map_or(Some(0), |position| rounds.due_after(position.began));
        let mut retries = Retries::default();
        fetcher.report_running(None, None);
        while wait_until(fetcher, source, due) {
            let began = fetcher.now();
            let outcome = match self.round(fetcher, &request) {
                Ok(outcome) => outcome,
                Err(_) if fetcher.is_stopped() => break,
                Err(error) => {
                    let now = fetcher.now();
                    let next = now + retries.after_fault(retry::period(rounds, now));
                    let shown = rfc3339(next / SECOND * SECOND);
                    let reason = format!("{error}; the next try is at {shown}");
                    fetcher.intake.report(SourceState::Waiting, Some(reason));
                    due = Some(next);
                    continue;
                }
            };
            // A position is archived too, so one for each idle round would make the archive grow.
            if outcome == ResultImport::Stored || !is_journaled {
                fetcher.hold_positions();
                let position = Position {
                    definition,
                    dataset: request.dataset.clone(),
                    began,
                };
                let mut transaction = Transaction::default();
                transaction.set_position(STREAM, &position);
                fetcher.store(transaction)?;
                is_journaled = true;
            }
            let remark = (outcome == ResultImport::Empty).then(|| NO_READINGS.to_owned());
            fetcher.report_running(remark, None);
            retries = Retries::default();
            due = rounds.due_after(began);
            fetcher.pause(SECOND / 100);
        }
        Ok(())
    }

    fn round(&self, fetcher: &Fetcher, request: &SqlRequest) -> Result<ResultImport, ImportError> {
        let intake = fetcher.intake.clone();
        let is_stopped = Box::new(move || intake.is_stopped());
        self.0
            .import_result(fetcher.intake.source(), request, is_stopped)
    }
}

fn definition(fetcher: &Fetcher) -> Option<Source> {
    let intake = &fetcher.intake;
    intake.catalog().source(intake.source()).ok().cloned()
}

fn request(fetcher: &Fetcher, source: &Source) -> Option<SqlRequest> {
    let columns = source.feed.columns.clone().unwrap_or_default();
    Some(SqlRequest {
        origin: SqlOrigin {
            statement: source.feed.sql.clone()?,
            by: format!("source {}", fetcher.intake.source()),
        },
        dataset: source.rules.dataset.clone()?,
        zone: source.feed.rounds().zone(),
        units: Vec::from_iter(columns.units.clone()),
        columns,
    })
}

/// False if the source is stopped or redefined first.
fn wait_until(fetcher: &Fetcher, source: &Source, due: Option<Nanos>) -> bool {
    while !fetcher.is_stopped() && definition(fetcher).as_ref() == Some(source) {
        let left = due.map_or(LOOK_EVERY, |due| due.saturating_sub(fetcher.now()));
        if left <= 0 {
            return true;
        }
        fetcher.pause(left.min(LOOK_EVERY));
    }
    false
}
