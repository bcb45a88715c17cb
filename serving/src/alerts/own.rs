//! The rules that watch Weir itself: failed jobs and stopped sources.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weir_batch::JobState;
use weir_catalog::{Alert, RuleKind};
use weir_core::tags::Tags;
use weir_core::time::{MINUTE, Nanos};
use weir_speed::SourceState;

use super::Desk;
use super::book::Occasion;
use super::episode::{Episode, Subject};
use crate::Engine;
use crate::error::{Error, Result};

fn subject(dataset: Option<String>, key: &str, value: &str) -> Result<Subject> {
    let tags = Tags::new(&mut [(key, value)]).map_err(Error::Invalid)?;
    Ok(Subject { dataset: dataset.unwrap_or_default(), tags, ..Subject::default() })
}

/// Each is an episode that stays open until someone resolves it.
pub(super) fn failed_jobs(engine: &Arc<Engine>, desk: &Desk, occasion: Occasion) -> Result<()> {
    // Only those with a stored report: the id of a dry run is used again after a start.
    let last = desk.book(engine)?.last_job;
    for id in engine.deep.view().manifest.reports.range(last + 1..).map(|(id, _)| *id) {
        let job = engine.batch.job(id, Duration::from_secs(10))?;
        if !job.is_finished() {
            break;
        }
        let mut book = desk.book(engine)?;
        book.last_job = id;
        if job.state == JobState::Failed {
            let (subject, error) =
                (subject(job.dataset, "job", &id.to_string())?, job.error.unwrap_or_default());
            let episode = Episode {
                summary: format!("{} job {id} failed: {error}", job.kind),
                evidence: [("job", id.into()), ("error", error.into())]
                    .map(|(name, it)| (name.to_owned(), it))
                    .into(),
                ..subject.episode(&desk.name, RuleKind::JobFailed, [occasion.now; 2], None)
            };
            book.settle(&subject, Nanos::MIN, vec![episode], occasion);
        }
    }
    Ok(())
}

/// A source that needs a person is raised at once, and one that waits only after a while.
/// `troubled` has since when each has not been running.
pub(super) fn stopped_sources(
    engine: &Arc<Engine>,
    desk: &Desk,
    alert: &Alert,
    troubled: &mut BTreeMap<String, Nanos>,
    occasion: Occasion,
) -> Result<()> {
    let (sources, now) = (engine.speed.status().sources, occasion.now);
    let mut book = desk.book(engine)?;
    troubled.retain(|name, _| sources.iter().any(|it| it.name == *name && it.state != SourceState::Running));
    let removed = |subject: &Subject, _: &Episode| {
        sources.iter().all(|it| subject.tags.get("source") != Some(&it.name))
    };
    book.withdraw_open(removed, Occasion { cause: "the source was removed", ..occasion });
    for source in sources {
        let subject = subject(None, "source", &source.name)?;
        let episode = match (book.open(&subject).cloned(), source.state) {
            (Some(open), SourceState::Running) => Episode { end: Some(super::episode::Time(now)), ..open },
            (Some(_), _) | (None, SourceState::Running) => continue,
            (None, state) => {
                let since = *troubled.entry(source.name.clone()).or_insert(now);
                if state == SourceState::Waiting
                    && now - since < Alert::duration(&alert.lasting).unwrap_or(5 * MINUTE)
                {
                    continue;
                }
                let reason = source.reason.unwrap_or_default();
                Episode {
                    summary: format!("source {} is not running: {reason}", source.name),
                    evidence: [("reason".to_owned(), reason.into())].into(),
                    ..subject.episode(&desk.name, RuleKind::SourceStopped, [since, now], None)
                }
            }
        };
        book.settle(&subject, episode.start.0, vec![episode], occasion);
    }
    Ok(())
}
