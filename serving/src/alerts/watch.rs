//! Runs a rule live. It looks again at each group that has news, from just before what has changed, and
//! settles the book with what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_catalog::{Alert, RuleKind};
use weir_core::time::{MINUTE, Nanos, Span};
use weir_speed::{News, SourceState};

use super::Desk;
use super::book::Occasion;
use super::episode::Subject;
use super::judge::Judge;
use crate::error::Result;
use crate::query::Label;
use crate::{Engine, Snapshot};

/// After a start, senders get this long at most to deliver what they held back.
const GRACE: Nanos = 10 * MINUTE;
/// An alert rests this many times as long as it has worked, up to [`LONGEST_REST`].
const REST: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
struct Due {
    /// The earliest time that readings have changed.
    from: Option<Nanos>,
    /// Whether to look over the whole horizon.
    all: bool,
}

pub(super) struct Watch {
    pub judge: Judge,
    due: BTreeMap<Arc<Label>, Due>,
    /// When each series was last heard, and when the clock alone calls for another look at it.
    heard: BTreeMap<Arc<Label>, (Nanos, Option<Nanos>)>,
    /// The last time that no source of its datasets had a backlog.
    caught_up: Nanos,
    rested: Instant,
    /// The groups that the rule cannot be run on, and why.
    faults: BTreeMap<Arc<Label>, String>,
    /// Those whose latest buckets were all gaps, and the source that silence waits for.
    pub unjudged: BTreeSet<Arc<Label>>,
    awaited: Option<String>,
}

impl Watch {
    pub fn new(name: &str, alert: &Alert) -> Result<Watch> {
        let (due, heard, faults, unjudged, awaited) = Default::default();
        Ok(Watch {
            judge: Judge::new(name, alert)?,
            due,
            heard,
            caught_up: Nanos::MIN,
            rested: Instant::now(),
            faults,
            unjudged,
            awaited,
        })
    }

    pub fn fault(&self) -> Option<String> {
        let awaited =
            |name| format!("no series is judged silent while source {name} is waiting; see weir status");
        self.faults.values().next().cloned().or(self.awaited.as_ref().map(awaited))
    }

    /// Readings that wait in a topic have been sent, so nothing is judged silent until they are in.
    fn has_backlog(&mut self, engine: &Engine) -> bool {
        let (datasets, catalog) = (&self.judge.standing.query.datasets, engine.speed.catalog());
        let feeds = |dataset: &Option<String>| {
            dataset.as_ref().is_none_or(|it| datasets.is_empty() || datasets.contains(it))
        };
        let mut sources =
            catalog.definitions.sources.iter().filter(|(_, source)| feeds(&source.rules.dataset));
        self.awaited = None;
        sources.any(|(name, _)| {
            let (state, lag) = engine.speed.backlog(name);
            self.awaited = (state == SourceState::Waiting).then(|| name.clone());
            state == SourceState::Waiting || (state == SourceState::Running && lag > 0)
        })
    }

    pub fn advance(&mut self, engine: &Arc<Engine>, desk: &Desk, news: &News) -> Result<()> {
        let (now, silence) = (engine.deep.clock().now(), self.judge.alert.rule == RuleKind::Silence);
        if self.judge.standing.is_concerned(news, engine.stamp(), now) {
            self.take_news(&Snapshot::for_upkeep(engine), desk, news)?;
        }
        if !(silence && self.has_backlog(engine)) {
            self.caught_up = now;
        }
        for (label, (_, overdue)) in &mut self.heard {
            if overdue.take_if(|overdue| *overdue < self.caught_up).is_some() {
                self.due.entry(label.clone()).or_default();
            }
        }
        if self.due.is_empty() || Instant::now() < self.rested {
            return Ok(());
        }
        let (snapshot, began) = (Snapshot::for_upkeep(engine), Instant::now());
        // Under another catalog or after a job, the plan no longer says what to read.
        if self.judge.standing.is_concerned(&News::default(), snapshot.stamp(), now) {
            self.take_news(&snapshot, desk, &News::default())?;
        }
        let whole = self.due.values().any(|due| due.all);
        for group in 0..self.judge.standing.groups.len() {
            let label = self.judge.standing.groups[group].label.clone();
            let Some(due) = self.due.remove(&label) else { continue };
            snapshot.check()?;
            match self.look(&snapshot, desk, group, due) {
                Err(crate::Error::Invalid(fault)) => drop(self.faults.insert(label, fault)),
                outcome => outcome.map(|()| drop(self.faults.remove(&label)))?,
            }
        }
        self.rested =
            Instant::now() + if whole { Duration::ZERO } else { (began.elapsed() * REST).min(LONGEST_REST) };
        Ok(())
    }

    fn take_news(&mut self, snapshot: &Snapshot, desk: &Desk, news: &News) -> Result<()> {
        let stale = self.judge.standing.advance(snapshot, news)?;
        for (group, stale) in &stale.groups {
            let label = &self.judge.standing.groups[*group].label;
            let due = self.due.entry(label.clone()).or_default();
            let changed = stale.members.values().flatten().chain(stale.moved.iter().filter(|_| !news.lost));
            due.from = changed.map(|span| span.start).chain(due.from).min();
            due.all |= stale.renewed || news.lost;
            if self.judge.alert.rule == RuleKind::Silence && (news.lost || !stale.members.is_empty()) {
                self.heard.entry(label.clone()).or_default().0 = snapshot.now;
            }
        }
        if stale.replanned {
            for label in &stale.removed {
                (_, _, _) = (self.due.remove(label), self.heard.remove(label), self.faults.remove(label));
                self.unjudged.remove(label);
            }
            let watched: BTreeSet<Subject> =
                self.judge.standing.groups.iter().map(|group| self.judge.subject(&group.label)).collect();
            let cause = "the series is no longer selected, or has no readings";
            let occasion = Occasion {
                now: snapshot.now,
                notify: self.judge.alert.notify.as_ref(),
                arrived: false,
                cause,
            };
            desk.book(&snapshot.engine)?.withdraw_open(|subject, _| !watched.contains(subject), occasion);
        }
        Ok(())
    }

    fn look(&mut self, snapshot: &Snapshot, desk: &Desk, group: usize, due: Due) -> Result<()> {
        let (judge, engine) = (&self.judge, &snapshot.engine);
        let (label, silence) = (&judge.standing.groups[group].label, judge.alert.rule == RuleKind::Silence);
        let Some(newest) = judge.standing.extent(snapshot, group)?.map(|extent| extent.end - 1) else {
            return Ok(());
        };
        let mut from =
            judge.earliest(snapshot, group, Some(due.from.unwrap_or(newest).min(newest + 1)), newest)?;
        if due.all {
            from = from.min(judge.earliest(snapshot, group, None, newest)?);
        }
        let subject = judge.subject(label);
        let (from, open_since) = {
            let book = desk.book(engine)?;
            (book.rest_before(&subject, from), book.open(&subject).map(|episode| episode.start.0))
        };
        let mut silent_at = Nanos::MIN;
        if silence {
            // Old readings that are still arriving show that the sender is alive.
            let (heard, overdue) = self.heard.entry(label.clone()).or_default();
            let last = judge.standing.last_before(snapshot, group, Nanos::MAX)?.unwrap_or(newest);
            let at = (last.max(*heard).saturating_add(judge.lasting()))
                .max(engine.live.started() + judge.lasting().min(GRACE));
            let is_silent = at < self.caught_up || open_since.is_some_and(|since| since >= last);
            (silent_at, *overdue) = if is_silent { (snapshot.now, None) } else { (Nanos::MIN, Some(at)) };
        }
        let found = judge.episodes(snapshot, group, Span { start: from, end: Nanos::MAX }, silent_at)?;
        let cause = if due.from.is_some() {
            "a late or corrected reading"
        } else {
            "a change to the readings or the definitions"
        };
        let occasion = Occasion {
            now: snapshot.now,
            notify: judge.alert.notify.as_ref(),
            arrived: due.from.is_some(),
            cause,
        };
        if let Some(buckets) =
            judge.standing.buckets(group).filter(|_| judge.alert.rule == RuleKind::Threshold)
        {
            self.heard.entry(label.clone()).or_default().1 =
                Some(buckets.around(newest).end).filter(|end| *end >= snapshot.now);
        }
        _ = if found.is_some() { self.unjudged.remove(label) } else { self.unjudged.insert(label.clone()) };
        desk.book(engine)?.settle(&subject, from, found.unwrap_or_default(), occasion);
        Ok(())
    }
}
