//! Keeps a view: feeds its dataflow the summaries and memberships that have changed, and shows the totals.
//!
//! A reader waits until the view has caught up with the reader's own pin, so it sees its own writes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use weir_catalog::{Right, View};
use weir_core::Epoch;
use weir_core::time::{Nanos, SECOND, Span};
use weir_live::{Membership, Rollup, Summary};
use weir_speed::News;

use crate::error::Result;
use crate::query::{Label, Params, Piece, Purpose, Query, Sheet, Standing, combine};
use crate::{Engine, Snapshot};

/// For one series and bucket, in the dataflow's input, join and reduce together.
const CELL_BYTES: f64 = 500.0;

#[derive(Default)]
pub(crate) struct Kept {
    shown: Mutex<Shown>,
    changed: Condvar,
}

#[derive(Default)]
struct Shown {
    sheet: Option<Result<Arc<Sheet>>>,
    through: Epoch,
    stamp: (u64, u64),
    status: ViewStatus,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct ViewStatus {
    series: usize,
    buckets: usize,
    /// How many summaries of one series and bucket have been read since the start.
    summaries_read: usize,
    error: Option<String>,
}

struct Keeper {
    standing: Standing,
    rollup: Rollup,
    groups: BTreeMap<Arc<Label>, (u64, Option<Arc<Piece>>)>,
    totals: HashMap<u64, BTreeMap<Nanos, Summary>>,
    last_group: u64,
    read: usize,
}

pub(super) fn standing(view: &View) -> Result<Standing> {
    Ok(Standing::new(Query::series(Params::from_pairs(view.pairs()))?, Purpose::Standing))
}

impl Keeper {
    fn new(view: &View) -> Result<Keeper> {
        let (groups, totals) = Default::default();
        Ok(Keeper {
            standing: standing(view)?,
            rollup: Rollup::new(combine),
            groups,
            totals,
            last_group: 0,
            read: 0,
        })
    }

    fn advance(&mut self, snapshot: &Snapshot, news: &News) -> Result<Sheet> {
        let (stale, standing) = (self.standing.advance(snapshot, news)?, &self.standing);
        if stale.replanned {
            snapshot.check_memory(standing.cells() as f64 * CELL_BYTES)?;
            stale.removed.iter().for_each(|label| drop(self.groups.remove(label)));
            let mut members = Vec::new();
            for tracked in &standing.groups {
                self.last_group += 1;
                let (group, _) = *self.groups.entry(tracked.label.clone()).or_insert((self.last_group, None));
                members.extend(tracked.recipes.iter().zip(0..).map(|(stint, rank)| Membership {
                    stint: *stint,
                    group,
                    rank,
                }));
            }
            self.rollup.regroup(members.into_iter().collect());
        }
        for (index, group) in &stale.groups {
            let tracked = &standing.groups[*index];
            for (member, stint) in tracked.recipes.iter().enumerate() {
                // A stint that has only changed groups keeps its summaries.
                let all = (!self.rollup.knows(*stint)).then_some(Span::ALL);
                let spans =
                    group.moved.iter().chain(group.members.get(&member).into_iter().flatten()).copied();
                for (span, summaries) in standing.summaries(snapshot, (*index, member), spans.chain(all))? {
                    self.read += summaries.len();
                    self.rollup.replace(*stint, span, summaries);
                }
            }
            self.groups.entry(tracked.label.clone()).and_modify(|(_, piece)| *piece = None);
        }
        for ((group, bucket), total) in self.rollup.settle() {
            let totals = self.totals.entry(group).or_default();
            match total {
                Some(total) => totals.insert(bucket, total),
                None => totals.remove(&bucket),
            };
        }
        self.totals.retain(|_, totals| !totals.is_empty());
        let mut series = Vec::new();
        for (index, tracked) in standing.groups.iter().enumerate() {
            let (group, piece) = self.groups.get_mut(&tracked.label).expect("it was added when planned");
            let totals = self.totals.get(group).into_iter().flatten();
            let piece = piece.get_or_insert_with(|| Arc::new(standing.finish(snapshot, index, totals)));
            series.extend(standing.buckets(index).map(|buckets| (piece.clone(), buckets)));
        }
        Ok(Sheet { shape: standing.shape.clone(), series })
    }
}

pub(super) fn kept(engine: &Arc<Engine>, name: &str) -> Arc<Kept> {
    engine.live.views.ensure(engine, name, Kept::default, keep)
}

fn keep(engine: &Arc<Engine>, name: &str, kept: &Kept) {
    let (mut listener, mut keeper, mut failed) = (engine.speed.listen(), None::<(Vec<_>, Keeper)>, None);
    let is_gone = || !engine.speed.catalog().definitions.views.contains_key(name);
    while !engine.live.stop.is_requested() && !engine.live.views.retire(name, is_gone) {
        let (news, mut stamp, now, began) =
            (listener.news(), engine.stamp(), engine.deep.clock().now(), Instant::now());
        let concerned = match &keeper {
            Some((_, keeper)) => keeper.standing.is_concerned(&news, stamp, now),
            None => {
                failed.is_none_or(|(then, at)| then != stamp || now > at + SECOND || !news.ticks.is_empty())
            }
        };
        let mut outcome = None;
        if concerned {
            let snapshot = Snapshot::for_upkeep(engine);
            let Some(view) = snapshot.hot.catalog.definitions.views.get(name) else { continue };
            let (pairs, old) = (view.pairs(), keeper.take());
            let own =
                old.filter(|(old, _)| *old == pairs).map_or_else(|| Keeper::new(view), |(_, own)| Ok(own));
            outcome = Some(own.and_then(|mut own| {
                let sheet = own.advance(&snapshot, &news)?;
                keeper = Some((pairs, own));
                Ok(Arc::new(sheet))
            }));
            (stamp, failed) = (snapshot.stamp(), Some((snapshot.stamp(), now)));
        }
        let mut shown = kept.shown.lock();
        if let Some(outcome) = outcome {
            let series = outcome.as_ref().map_or(&[][..], |sheet| &sheet.series);
            shown.status = ViewStatus {
                series: series.len(),
                buckets: series.iter().map(|(piece, _)| piece.times.len()).sum(),
                summaries_read: keeper.as_ref().map_or(0, |(_, keeper)| keeper.read),
                error: outcome.as_ref().err().map(ToString::to_string),
            };
            shown.sheet = Some(outcome);
        }
        (shown.through, shown.stamp) = (news.through, stamp);
        drop(shown);
        kept.changed.notify_all();
        // It takes at most half a core from ingest.
        engine.live.stop.pause(began.elapsed().min(Duration::from_secs(1)));
        listener.wait();
    }
    kept.shown.lock().through = Epoch::MAX;
}

impl Kept {
    pub fn status(&self) -> ViewStatus {
        self.shown.lock().status.clone()
    }

    /// As it stands, unless it is not yet built or was built under an older catalog than this version.
    pub fn latest(&self, version: u64) -> Option<Result<Arc<Sheet>>> {
        let shown = self.shown.lock();
        shown.sheet.clone().filter(|_| shown.stamp.0 >= version)
    }
}

impl Snapshot {
    /// Whether the totals that Weir keeps hold only what the caller may read.
    pub(crate) fn shares_views(&self) -> bool {
        self.grant.has_everywhere(Right::Read)
    }

    /// A view is seen by whoever would get some series from it.
    pub fn views(&self) -> impl Iterator<Item = (&str, &View)> {
        let all = self.hot.catalog.definitions.views.iter().map(|(name, view)| (name.as_str(), view));
        all.filter(|(_, view)| self.sees_view(view))
    }

    fn sees_view(&self, view: &View) -> bool {
        let has_series =
            |mut it: Standing| it.advance(self, &News::default()).is_ok() && !it.groups.is_empty();
        self.shares_views() || standing(view).is_ok_and(has_series)
    }

    pub fn require_view(&self, name: &str) -> Result<&View> {
        let view = self.hot.catalog.definitions.views.get(name).filter(|view| self.sees_view(view));
        view.ok_or_else(|| self.unknown("view", name, self.views().map(|(name, _)| name)))
    }

    /// Policies come before pooling, so a caller who has any gets the view's query run afresh.
    pub(crate) fn view(&self, name: &str) -> Result<Arc<Sheet>> {
        let view = self.require_view(name)?;
        if !self.shares_views() {
            let (mut standing, mut series) = (standing(view)?, Vec::new());
            standing.advance(self, &News::default())?;
            for group in 0..standing.groups.len() {
                let pieces = standing.pieces(self, group, [Span::ALL].into_iter())?;
                series.extend(
                    pieces.into_iter().map(|(_, piece)| Arc::new(piece)).zip(standing.buckets(group)),
                );
            }
            return Ok(Arc::new(Sheet { shape: standing.shape, series }));
        }
        let kept = kept(&self.engine, name);
        let (mut shown, (version, revisions)) = (kept.shown.lock(), self.stamp());
        loop {
            match &shown.sheet {
                _ if shown.through == Epoch::MAX => return Err(self.unknown("view", name, [])),
                Some(sheet)
                    if shown.through >= self.hot.epoch
                        && shown.stamp.0 >= version
                        && shown.stamp.1 >= revisions =>
                {
                    return sheet.clone();
                }
                _ => self.check()?,
            }
            kept.changed.wait_for(&mut shown, Duration::from_millis(100));
        }
    }
}
