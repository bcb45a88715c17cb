//! Tells listeners which series have had readings, and for which times. They read the values themselves.
//!
//! An epoch is announced after it is visible, and a listener starts before it pins. So whatever its pin
//! lacks is in a later tick. Ingest never waits: past a bound ticks are dropped, and the listener is told.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;
use weir_model::Epoch;
use weir_model::registry::{Series, Slot};
use weir_model::rows::Rows;
use weir_model::time::{Nanos, Span};
use weir_store::{DeepStore, Stop};

/// Epochs closer together than this share a tick.
const PACE: Duration = Duration::from_millis(10);
/// Listeners wake at least this often, to look at the clock, the catalog and the deep store.
const HEARTBEAT: Duration = Duration::from_millis(100);
const MOST_WAITING_READINGS: usize = 4 << 20;
/// Tables and new series in all the ticks that are kept, at about 150 bytes each.
const MOST_KEPT: usize = 200_000;
const MOST_SPANS: usize = 8;

/// What came for one table of the registry.
#[derive(Default)]
pub struct Touch {
    pub columns: Vec<u32>,
    /// In order. They hold the time of every reading.
    pub spans: Vec<Span>,
}

#[derive(Default)]
pub struct Tick {
    pub touched: HashMap<u32, Touch>,
    /// Those that the tables are in.
    pub datasets: BTreeSet<Arc<str>>,
    /// The series that may have had no reading until now, with their datasets.
    pub fresh: Vec<(Arc<str>, Series)>,
}

/// What has happened since a listener last asked.
#[derive(Default)]
pub struct ChangeSet {
    pub ticks: Vec<Arc<Tick>>,
    /// Some ticks were dropped, so anything may have changed.
    pub lost: bool,
    /// No epoch up to this one will be announced later.
    pub through: Epoch,
}

#[derive(Default)]
struct Waiting {
    rows: Vec<Arc<Rows>>,
    readings: usize,
    through: Epoch,
    listeners: usize,
}

#[derive(Default)]
struct Kept {
    ticks: VecDeque<Arc<Tick>>,
    weight: usize,
    /// The number of the first of them.
    first: u64,
    through: Epoch,
    beats: u64,
}

/// Ingest announces epochs to it, and a thread that calls [`ChangeLog::run`] makes them into ticks.
#[derive(Default)]
pub struct ChangeLog {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
    kept: Mutex<Kept>,
    ticked: Condvar,
    beats: watch::Sender<()>,
}

pub struct Listener {
    log: Arc<ChangeLog>,
    next: u64,
    beat: u64,
    beats: watch::Receiver<()>,
}

impl Kept {
    /// The newest tick stays, however large it is.
    fn is_over_budget(&self) -> bool {
        self.weight > MOST_KEPT && self.ticks.len() > 1
    }
}

impl Tick {
    fn weight(&self) -> usize {
        self.touched.len() + self.fresh.len() + 4
    }

    fn of(all: &[Arc<Rows>], seen: &mut HashSet<Slot>, deep: &DeepStore) -> Tick {
        let mut tables: HashMap<u32, (Vec<u32>, Vec<Nanos>)> = HashMap::default();
        for (table, time, columns) in all.iter().flat_map(|rows| rows.outline()) {
            let (known, times) = tables.entry(table).or_default();
            if !known.ends_with(columns) {
                known.extend_from_slice(columns);
            }
            times.push(time);
        }
        let mut tick = Tick::default();
        let mut fresh = Vec::new();
        for (table, (mut columns, times)) in tables {
            columns.sort_unstable();
            columns.dedup();
            for &column in &columns {
                let slot = Slot { table, column };
                if seen.insert(slot) {
                    fresh.push(slot);
                }
            }
            let spans = spans(times);
            tick.touched.insert(table, Touch { columns, spans });
        }
        let tables: Vec<u32> = tick.touched.keys().copied().collect();
        for tables in tables.chunks(4096) {
            let registry = deep.registry().read();
            for table in tables {
                let dataset = registry.dataset_of(*table);
                if !tick.datasets.contains(dataset) {
                    tick.datasets.insert(dataset.clone());
                }
            }
        }
        for slots in fresh.chunks(4096) {
            let registry = deep.registry().read();
            for slot in slots {
                let (dataset, series) = registry.describe(*slot);
                tick.fresh.push((dataset.clone(), series));
            }
        }
        tick
    }
}

/// Cut at the widest gaps, so that one late reading does not drag in all that lies between it and the rest.
fn spans(mut times: Vec<Nanos>) -> Vec<Span> {
    times.sort_unstable();
    times.dedup();
    let mut cuts: Vec<usize> = (1..times.len()).collect();
    if cuts.len() >= MOST_SPANS {
        cuts.select_nth_unstable_by_key(MOST_SPANS - 1, |cut| {
            std::cmp::Reverse(times[*cut].abs_diff(times[cut - 1]))
        });
        cuts.truncate(MOST_SPANS - 1);
    }
    cuts.extend([0, times.len()]);
    cuts.sort_unstable();
    cuts.windows(2)
        .map(|ends| Span::through(times[ends[0]], times[ends[1] - 1]))
        .collect()
}

impl ChangeLog {
    pub fn announce(&self, epoch: Epoch, rows: Vec<Arc<Rows>>) {
        let mut waiting = self.waiting.lock();
        waiting.through = epoch;
        if waiting.listeners > 0 {
            waiting.readings += rows.iter().map(|rows| rows.readings()).sum::<usize>();
            waiting.rows.extend(rows);
            if waiting.readings > MOST_WAITING_READINGS {
                waiting.rows.clear();
            }
            self.arrived.notify_one();
        }
    }

    pub fn listen(self: &Arc<Self>) -> Listener {
        self.waiting.lock().listeners += 1;
        let kept = self.kept.lock();
        let next = kept.first + kept.ticks.len() as u64;
        Listener {
            log: self.clone(),
            next,
            beat: kept.beats,
            beats: self.beats.subscribe(),
        }
    }

    pub fn run(&self, deep: &DeepStore, stop: &Stop) {
        let mut seen = HashSet::default();
        let mut revisions = 0;
        while stop.pause(PACE) {
            let mut waiting = self.waiting.lock();
            if waiting.readings == 0 {
                self.arrived.wait_for(&mut waiting, HEARTBEAT);
            }
            let rows = std::mem::take(&mut waiting.rows);
            let readings = std::mem::take(&mut waiting.readings);
            let through = waiting.through;
            let no_listeners = waiting.listeners == 0;
            drop(waiting);
            // A job can take away all of a series' readings, and then its next is a first again.
            let before = std::mem::replace(&mut revisions, deep.version().manifest.revisions());
            if no_listeners || before != revisions {
                seen = HashSet::default();
            }
            let tick = (!rows.is_empty()).then(|| Arc::new(Tick::of(&rows, &mut seen, deep)));
            self.keep(
                tick,
                readings > MOST_WAITING_READINGS,
                no_listeners,
                through,
            );
        }
    }

    fn keep(&self, tick: Option<Arc<Tick>>, overflowed: bool, no_listeners: bool, through: Epoch) {
        let mut kept = self.kept.lock();
        if let Some(tick) = tick {
            kept.weight += tick.weight();
            kept.ticks.push_back(tick);
        }
        while (overflowed || no_listeners || kept.is_over_budget())
            && let Some(oldest) = kept.ticks.pop_front()
        {
            kept.weight -= oldest.weight();
            kept.first += 1;
        }
        kept.first += u64::from(overflowed);
        kept.through = through;
        kept.beats += 1;
        drop(kept);
        self.ticked.notify_all();
        self.beats.send_replace(());
    }
}

impl Listener {
    /// Call it before pinning.
    pub fn changes(&mut self) -> ChangeSet {
        let kept = self.log.kept.lock();
        let unread = self
            .next
            .checked_sub(kept.first)
            .map(|read| kept.ticks.range(read as usize..));
        self.next = kept.first + kept.ticks.len() as u64;
        self.beat = kept.beats;
        ChangeSet {
            lost: unread.is_none(),
            ticks: unread.into_iter().flatten().cloned().collect(),
            through: kept.through,
        }
    }

    /// Returns at the next tick or heartbeat.
    pub async fn woken(&mut self) {
        self.beats
            .changed()
            .await
            .expect("the listener holds the sender");
    }

    /// The same for a thread.
    pub fn wait(&self) {
        self.log.ticked.wait_while_for(
            &mut self.log.kept.lock(),
            |kept| kept.beats == self.beat,
            HEARTBEAT * 2,
        );
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.log.waiting.lock().listeners -= 1;
    }
}
