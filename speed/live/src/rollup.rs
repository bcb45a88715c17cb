//! One view's differential dataflow.
//!
//! ```text
//! summaries   (stint, bucket, summary) ─┐
//!                                       ├─ join ─▶ reduce by (group, bucket) ─▶ changed totals
//! memberships (stint, group, rank) ─────┘
//! ```
//!
//! A stint is a series for as long as it is in one place. A corrected reading replaces one summary, and a
//! moved meter replaces one membership. Summaries are opaque data, so no float is ever a weight.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::input::{Input, InputSession};
use timely::WorkerConfig;
use timely::communication::allocator::Allocator;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;
use weir_core::time::{Nanos, Span};

pub type Summary = Arc<[u8]>;
/// Pools a group's summaries of one bucket, which come in order of rank.
pub type Combine = fn(&mut dyn Iterator<Item = &[u8]>) -> Summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Membership {
    pub stint: u64,
    pub group: u64,
    pub rank: usize,
}

type Totals = Vec<(((u64, Nanos), Summary), isize)>;

pub struct Rollup {
    summaries: InputSession<u64, (u64, (Nanos, Summary)), isize>,
    memberships: InputSession<u64, (u64, (u64, usize)), isize>,
    /// What each input holds, so that it can be retracted.
    held: HashMap<u64, BTreeMap<Nanos, Summary>>,
    members: BTreeSet<Membership>,
    changed: Rc<RefCell<Totals>>,
    probe: ProbeHandle<u64>,
    worker: Worker,
}

impl Rollup {
    pub fn new(combine: Combine) -> Rollup {
        let mut worker = Worker::new(WorkerConfig::default(), Allocator::Thread(Default::default()), None);
        let (probe, changed) = (ProbeHandle::new(), Rc::new(RefCell::new(Totals::new())));
        let (summaries, memberships) = worker.dataflow::<u64, _, _>(|scope| {
            let (summaries_input, summaries) = scope.new_collection::<(u64, (Nanos, Summary)), isize>();
            let (memberships_input, memberships) = scope.new_collection::<(u64, (u64, usize)), isize>();
            let changed = changed.clone();
            summaries
                .join_map(memberships, |_, (bucket, summary), (group, rank)| {
                    ((*group, *bucket), (*rank, summary.clone()))
                })
                .reduce(move |_, members, total| {
                    total.push((combine(&mut members.iter().map(|((_, summary), _)| &**summary)), 1_isize));
                })
                .inspect(move |(total, _, weight)| changed.borrow_mut().push((total.clone(), *weight)))
                .probe_with(&probe);
            (summaries_input, memberships_input)
        });
        let (held, members) = Default::default();
        Rollup { summaries, memberships, held, members, changed, probe, worker }
    }

    /// Replaces the memberships, and retracts the summaries of stints that are now in no group.
    pub fn regroup(&mut self, members: BTreeSet<Membership>) {
        for (from, but, weight) in [(&self.members, &members, -1), (&members, &self.members, 1)] {
            for Membership { stint, group, rank } in from.difference(but) {
                self.memberships.update((*stint, (*group, *rank)), weight);
            }
        }
        let wanted: HashSet<u64> = members.iter().map(|member| member.stint).collect();
        for (stint, buckets) in self.held.extract_if(|stint, _| !wanted.contains(stint)) {
            buckets.into_iter().for_each(|old| self.summaries.remove((stint, old)));
        }
        self.members = members;
    }

    pub fn knows(&self, stint: u64) -> bool {
        self.held.contains_key(&stint)
    }

    /// Puts `summaries` in place of those that a stint has for the buckets that start in `span`.
    pub fn replace(&mut self, stint: u64, span: Span, summaries: Vec<(Nanos, Summary)>) {
        let held = self.held.entry(stint).or_default();
        let mut old: BTreeMap<_, _> = held.extract_if(span.start..span.end, |_, _| true).collect();
        for (bucket, summary) in summaries {
            let was = old.remove(&bucket).or_else(|| held.remove(&bucket));
            let kept = was.clone().filter(|was| *was == summary).unwrap_or_else(|| {
                was.into_iter().for_each(|was| self.summaries.remove((stint, (bucket, was))));
                self.summaries.insert((stint, (bucket, summary.clone())));
                summary
            });
            held.insert(bucket, kept);
        }
        old.into_iter().for_each(|old| self.summaries.remove((stint, old)));
    }

    /// By group and bucket, the totals that have changed since the last call. `None` is one that has gone.
    pub fn settle(&mut self) -> BTreeMap<(u64, Nanos), Option<Summary>> {
        let next = self.summaries.time() + 1;
        self.summaries.advance_to(next);
        self.memberships.advance_to(next);
        self.summaries.flush();
        self.memberships.flush();
        self.worker.step_while(|| self.probe.less_than(&next));
        let mut totals = BTreeMap::new();
        for ((place, total), weight) in self.changed.take() {
            let entry = totals.entry(place).or_insert(None);
            if weight > 0 {
                *entry = Some(total);
            }
        }
        totals
    }
}
