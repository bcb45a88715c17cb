//! Views. Each has a thread that keeps its totals current, and a handle through which they are read.
//!
//! A reader waits until the view has caught up with the reader's own pin, so it sees its own writes.

mod maintainer;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use weir_catalog::View;
use weir_hot::ChangeSet;
use weir_model::Epoch;
use weir_model::time::{Nanos, SECOND};
use weir_query::series::Sheet;
use weir_query::views::MaterializedViews;
use weir_query::{Result, Snapshot, Stamp};

use crate::Live;
use maintainer::Maintainer;

/// What a view's thread shares with its readers.
#[derive(Default)]
pub(crate) struct ViewHandle {
    shown: Mutex<Shown>,
    changed: Condvar,
}

#[derive(Default)]
struct Shown {
    sheet: Option<Result<Arc<Sheet>>>,
    /// `Epoch::MAX` once the thread has ended.
    through: Epoch,
    stamp: Stamp,
    status: ViewStatus,
}

#[derive(Clone, Default, Serialize)]
pub struct ViewStatus {
    series: usize,
    buckets: usize,
    /// How many summaries of one series and bucket have been read since the start.
    summaries_read: usize,
    error: Option<String>,
}

/// The last try at bringing a view up to date.
#[derive(Clone, Copy)]
struct Attempt {
    stamp: Stamp,
    time: Nanos,
}

pub(crate) fn ensure(live: &Arc<Live>, name: &str) -> Arc<ViewHandle> {
    live.views.ensure(live, name, ViewHandle::default, run)
}

fn run(live: &Arc<Live>, name: &str, handle: &ViewHandle) {
    let mut listener = live.speed.listen();
    // `None` at first, and after a failure.
    let mut maintainer: Option<Maintainer> = None;
    let mut last_attempt: Option<Attempt> = None;
    let is_gone = || !live.speed.catalog().definitions.views.contains_key(name);
    while !live.stop.is_requested() && !live.views.retire(name, is_gone) {
        let changes = listener.changes();
        let mut stamp = live.queries.stamp();
        let now = live.now();
        let began = live.instant();
        let concerned = match &maintainer {
            Some(maintainer) => maintainer.query.is_concerned(&changes, stamp, now),
            None => last_attempt.is_none_or(|last| {
                last.stamp != stamp || now > last.time + SECOND || !changes.ticks.is_empty()
            }),
        };
        let mut outcome = None;
        if concerned {
            let snapshot = live.pin_for_upkeep();
            let Some(view) = snapshot.hot.catalog.definitions.views.get(name) else {
                continue;
            };
            outcome = Some(update(&mut maintainer, view, &snapshot, &changes));
            stamp = snapshot.stamp();
            last_attempt = Some(Attempt { stamp, time: now });
        }
        let mut shown = handle.shown.lock();
        if let Some(outcome) = outcome {
            let series = outcome.as_ref().map_or(&[][..], |sheet| &sheet.series);
            shown.status = ViewStatus {
                series: series.len(),
                buckets: series.iter().map(|(piece, _)| piece.times.len()).sum(),
                summaries_read: maintainer
                    .as_ref()
                    .map_or(0, |maintainer| maintainer.summaries_read),
                error: outcome.as_ref().err().map(ToString::to_string),
            };
            shown.sheet = Some(outcome);
        }
        shown.through = changes.through;
        shown.stamp = stamp;
        drop(shown);
        handle.changed.notify_all();
        // It takes at most half a core from ingest.
        let worked = live.instant() - began;
        live.stop.pause(worked.min(Duration::from_secs(1)));
        listener.wait();
    }
    handle.shown.lock().through = Epoch::MAX;
}

/// Begins afresh if the definition has changed. After an error it leaves no maintainer.
fn update(
    slot: &mut Option<Maintainer>,
    view: &View,
    snapshot: &Snapshot,
    changes: &ChangeSet,
) -> Result<Arc<Sheet>> {
    let unchanged = slot.take().filter(|old| old.pairs == view.pairs());
    let mut maintainer = match unchanged {
        Some(maintainer) => maintainer,
        None => Maintainer::new(view)?,
    };
    let sheet = maintainer.advance(snapshot, changes)?;
    *slot = Some(maintainer);
    Ok(Arc::new(sheet))
}

impl ViewHandle {
    /// As it stands, unless it is not yet built or was built under an older catalog than this version.
    pub fn latest(&self, version: u64) -> Option<Result<Arc<Sheet>>> {
        let shown = self.shown.lock();
        if shown.stamp.catalog_version < version {
            return None;
        }
        shown.sheet.clone()
    }

    fn wait_for(&self, snapshot: &Snapshot, name: &str) -> Result<Arc<Sheet>> {
        let mut shown = self.shown.lock();
        let pinned = snapshot.stamp();
        loop {
            if shown.through == Epoch::MAX {
                return Err(snapshot.visible.unknown("view", name, []));
            }
            let caught_up = shown.through >= snapshot.hot.epoch && shown.stamp.covers(pinned);
            if caught_up && let Some(sheet) = &shown.sheet {
                return sheet.clone();
            }
            snapshot.check()?;
            self.changed
                .wait_for(&mut shown, Duration::from_millis(100));
        }
    }
}

impl MaterializedViews for Live {
    fn wait_for(&self, snapshot: &Snapshot, name: &str) -> Result<Arc<Sheet>> {
        let live = self.this.upgrade().expect("the caller holds it");
        ensure(&live, name).wait_for(snapshot, name)
    }
}

impl Live {
    pub fn view_status(&self, name: &str) -> ViewStatus {
        let Some(handle) = self.views.get(name) else {
            return ViewStatus::default();
        };
        handle.shown.lock().status.clone()
    }
}
