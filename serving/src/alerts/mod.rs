//! Alerts. Each has a thread that runs its rule, keeps its book in the deep store, and sends out its couriers.
//!
//! Episodes are a function of the readings, so after a crash the rule is run again and finds the same ones.

mod book;
mod courier;
mod episode;
mod judge;
mod own;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::Serialize;
use weir_catalog::{Alert, Right, RuleKind};
use weir_core::time::{Nanos, Span, parse_instant};
use weir_speed::News;

use crate::error::{Error, Result};
use crate::{Engine, Snapshot};
use book::{Book, Channel, Occasion};
use episode::{Entry, Subject, Time};
pub(crate) use episode::{Episode, Event, State};
use judge::Judge;
use watch::Watch;

pub(crate) const STATE: &str = "alert/";
/// Each time is a commit, so a storm of episodes is stored in lots.
const STORE_EVERY: Duration = Duration::from_millis(250);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// What an alert's thread shares with its couriers and with requests.
pub(crate) struct Desk {
    name: String,
    /// When it was set up, and the last job there was then.
    began: (Nanos, u64),
    book: Mutex<Option<Book>>,
    /// How many of the book's edits are stored. It is held while storing.
    stored: Mutex<u64>,
    condition: Mutex<Condition>,
}

#[derive(Default)]
struct Condition {
    rule: Option<String>,
    delivery: [Option<String>; 2],
    series: usize,
    unjudged: usize,
}

#[derive(Serialize)]
pub(crate) struct AlertStatus {
    pub open: usize,
    /// How many series or groups it watches, and of how many the latest buckets were all gaps.
    series: usize,
    unjudged: usize,
    /// Why the rule cannot be run, on some series or all.
    pub error: Option<String>,
    /// Notices that wait to be delivered, and those that were given up.
    pub pending: usize,
    undelivered: u64,
    delivery_error: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Backtest {
    episodes: Vec<Episode>,
    /// How many series, or groups of them, the rule was run on.
    series: usize,
    /// How many of those had no bucket that it could judge.
    unjudged: usize,
}

pub(crate) fn desk(engine: &Arc<Engine>, name: &str) -> Arc<Desk> {
    let state = || {
        let last_job = engine.deep.view().manifest.reports.keys().last().copied().unwrap_or(0);
        let (book, stored, condition) = Default::default();
        Desk { name: name.to_owned(), began: (engine.deep.clock().now(), last_job), book, stored, condition }
    };
    engine.live.alerts.ensure(engine, name, state, run)
}

impl Desk {
    fn book(&self, engine: &Engine) -> Result<MappedMutexGuard<'_, Book>> {
        let mut book = self.book.lock();
        if book.is_none() {
            let new = || Book { since: self.began.0, last_job: self.began.1, edits: 1, ..Book::default() };
            *book = Some(engine.deep.read_state(&format!("{STATE}{}", self.name))?.unwrap_or_else(new));
        }
        Ok(MutexGuard::map(book, |book| book.get_or_insert_default()))
    }

    fn store(&self, engine: &Engine, occasion: Occasion) -> Result<()> {
        let (mut stored, mut book) = (self.stored.lock(), self.book(engine)?);
        if book.edits != *stored || book.outbox.iter().any(|outbox| !outbox.is_empty()) {
            book.prune(occasion);
        }
        if book.edits != *stored {
            let copy = book.clone();
            drop(book);
            engine.deep.write_state(&format!("{STATE}{}", self.name), Some(&copy))?;
            self.book(engine)?.unstored.iter_mut().zip(copy.unstored).for_each(|(now, then)| *now -= then);
            *stored = copy.edits;
        }
        Ok(())
    }

    fn forget(&self, engine: &Engine) -> Result<()> {
        let mut stored = self.stored.lock();
        engine.deep.write_state(&format!("{STATE}{}", self.name), None::<&Book>)?;
        (*self.book.lock(), *stored) = (None, 0);
        Ok(())
    }

    pub fn status(&self, engine: &Engine) -> Result<AlertStatus> {
        let (book, condition) = (self.book(engine)?, self.condition.lock());
        let pending = book.outbox.iter().map(|outbox| outbox.len()).sum();
        let is_open = |held: &&book::Held| matches!(held.episode.state, State::Open | State::Acknowledged);
        Ok(AlertStatus {
            open: book.subjects.values().flatten().filter(is_open).count(),
            series: condition.series,
            unjudged: condition.unjudged,
            error: condition.rule.clone(),
            pending,
            undelivered: book.given_up,
            delivery_error: condition.delivery.iter().flatten().next().filter(|_| pending > 0).cloned(),
        })
    }
}

fn run(engine: &Arc<Engine>, name: &str, desk: &Desk) {
    let (mut listener, mut watch, mut troubled) = (engine.speed.listen(), None, BTreeMap::new());
    let (is_gone, mut stored) = (|| engine.speed.catalog().alert(name).is_err(), None::<Instant>);
    std::thread::scope(|scope| {
        let mut couriers: [Option<ScopedJoinHandle<()>>; 2] = [None, None];
        loop {
            let (stopping, news, catalog) =
                (engine.live.stop.is_requested(), listener.news(), engine.speed.catalog());
            let Ok(alert) = catalog.alert(name) else {
                watch = None;
                if stopping || (desk.forget(engine).is_ok() && engine.live.alerts.retire(name, is_gone)) {
                    return;
                }
                engine.live.stop.pause(AFTER_FAILURE);
                continue;
            };
            let (now, cause) = (engine.deep.clock().now(), "the alert was turned off, or given another rule");
            let occasion = Occasion { now, notify: alert.notify.as_ref(), arrived: true, cause };
            if stopping {
                return drop(desk.store(engine, occasion));
            }
            let mut outcome = step(engine, desk, alert, &news, (&mut watch, &mut troubled), occasion);
            if stored.is_none_or(|stored| stored.elapsed() > STORE_EVERY) {
                outcome = outcome.and(desk.store(engine, occasion));
                stored = Some(Instant::now());
            }
            for (courier, channel) in couriers.iter_mut().zip([Channel::Webhook, Channel::Kafka]) {
                let waiting = desk
                    .book(engine)
                    .is_ok_and(|it| it.outbox[channel as usize].len() > it.unstored[channel as usize]);
                if waiting && courier.as_ref().is_none_or(ScopedJoinHandle::is_finished) {
                    *courier = Some(scope.spawn(move || courier::run(engine, desk, channel)));
                }
            }
            let failed = outcome.as_ref().err().map(ToString::to_string);
            let (own, mut shown) = (watch.as_ref(), desk.condition.lock());
            shown.rule = failed.or_else(|| own.and_then(Watch::fault));
            (shown.series, shown.unjudged) =
                own.map_or((0, 0), |it| (it.judge.standing.groups.len(), it.unjudged.len()));
            drop(shown);
            if matches!(outcome, Err(Error::Unavailable(_) | Error::Internal(_))) {
                engine.live.stop.pause(AFTER_FAILURE);
            }
            listener.wait();
        }
    });
}

fn step(
    engine: &Arc<Engine>,
    desk: &Desk,
    alert: &Alert,
    news: &News,
    (watch, troubled): (&mut Option<Watch>, &mut BTreeMap<String, Nanos>),
    occasion: Occasion,
) -> Result<()> {
    let (kept, enabled) =
        (watch.take().filter(|watch| watch.judge.alert == *alert), alert.enabled != Some(false));
    if kept.is_none() {
        desk.book(engine)?.withdraw_open(|_, episode| !enabled || episode.rule != alert.rule, occasion);
    }
    match alert.rule {
        _ if !enabled => {
            let mut book = desk.book(engine)?;
            // What happens while it is off is history by the time it is turned on.
            (book.since, book.last_job) =
                (occasion.now, engine.batch.job_ids().first().copied().unwrap_or(0));
            Ok(())
        }
        RuleKind::JobFailed => own::failed_jobs(engine, desk, occasion),
        RuleKind::SourceStopped => own::stopped_sources(engine, desk, alert, troubled, occasion),
        _ => {
            let mut own = kept.map_or_else(|| Watch::new(&desk.name, alert), Ok)?;
            own.advance(engine, desk, news)?;
            *watch = Some(own);
            Ok(())
        }
    }
}

impl Snapshot {
    fn visit_episodes(&self, mut visit: impl FnMut(&Arc<Desk>, &Subject, &Episode)) -> Result<()> {
        for name in self.hot.catalog.definitions.alerts.keys() {
            let desk = desk(&self.engine, name);
            for (subject, all) in &desk.book(&self.engine)?.subjects {
                let seen = all
                    .iter()
                    .map(|held| &held.episode)
                    .filter(|it| subject.is_covered(self, Right::Read, it));
                seen.for_each(|episode| visit(&desk, subject, episode));
            }
        }
        Ok(())
    }

    /// Those that the caller may see and that are `wanted`, the latest start first.
    pub(crate) fn episodes(&self, wanted: impl Fn(&Episode) -> bool) -> Result<Vec<Episode>> {
        let mut found = Vec::new();
        self.visit_episodes(|_, _, episode| found.extend(wanted(episode).then(|| episode.clone())))?;
        found.sort_by(|a, b| (b.start, &a.id).cmp(&(a.start, &b.id)));
        Ok(found)
    }

    /// An episode, after acknowledging or resolving it if an event is given.
    pub(crate) fn episode(&self, id: &str, event: Option<(Event, Option<String>)>) -> Result<Episode> {
        let (mut found, unknown) =
            (None, || Error::NotFound(format!("there is no episode {id:?}; weir alerts lists them")));
        self.visit_episodes(|desk, subject, episode| {
            if episode.id == id {
                found = Some((desk.clone(), subject.clone(), episode.clone()));
            }
        })?;
        let (desk, subject, episode) = found.ok_or_else(unknown)?;
        let Some((event, note)) = event else { return Ok(episode) };
        if !subject.is_covered(self, Right::Write, &episode) {
            return Err(self.caller.refusal("acknowledge or resolve this episode"));
        }
        let repeats = episode.history.last().is_some_and(|last| last.event == event);
        if repeats || matches!(episode.state, State::Withdrawn | State::Resolved) {
            let state = if repeats { serde_json::json!(event) } else { serde_json::json!(episode.state) };
            return Err(Error::Conflict(format!(
                "episode {id} is already {state}, so there is nothing to do"
            )));
        }
        let notify = self.hot.catalog.alert(&desk.name)?.notify.as_ref();
        let occasion = Occasion { now: self.now, notify, arrived: false, cause: "" };
        let entry = Entry { event, time: Time(self.now), by: Some(self.caller.name()), note };
        let episode = desk.book(&self.engine)?.note(&subject, id, entry, occasion).ok_or_else(unknown)?;
        desk.store(&self.engine, occasion).map(|()| episode)
    }

    /// What a rule raises over a range. Nothing is stored or sent.
    pub(crate) fn backtest(&self, name: &str, alert: &Alert, range: [Option<String>; 2]) -> Result<Backtest> {
        if !alert.rule.reads_series() {
            return Err(Error::Invalid(format!(
                "alert {name:?} watches Weir itself, so it has no history to be run over"
            )));
        }
        let (mut judge, mut found) = (Judge::new(name, alert)?, Vec::new());
        let mut unjudged = 0;
        judge.standing.advance(self, &News::default())?;
        for (group, tracked) in judge.standing.groups.iter().enumerate() {
            let zone =
                judge.standing.query.zone.unwrap_or_else(|| self.hot.catalog.zone(&tracked.label.dataset));
            let instant =
                |end: usize| range[end].as_ref().map(|text| parse_instant(text, zone, self.now)).transpose();
            let (from, to) = (instant(0).map_err(Error::Invalid)?, instant(1).map_err(Error::Invalid)?);
            let span = Span { start: from.unwrap_or(Nanos::MIN), end: to.unwrap_or(Nanos::MAX) };
            if span.start >= span.end {
                return Err(Error::Invalid("from is not before to; swap them".to_owned()));
            }
            let episodes = judge.episodes(self, group, span, span.end.min(self.now))?;
            unjudged += usize::from(episodes.is_none());
            found.extend(episodes.into_iter().flatten());
            self.check_memory(found.len() as f64 * 2000.0)?;
        }
        found.sort_by(|a, b| (b.start, &a.id).cmp(&(a.start, &b.id)));
        Ok(Backtest { episodes: found, series: judge.standing.groups.len(), unjudged })
    }
}
