//! One view's differential dataflow.
//!
//! ```text
//! summaries   (id, bucket, summary) ─┐
//!                                    ├─ join ─▶ reduce by (group, bucket) ─▶ changed totals
//! memberships (id, group, rank) ─────┘
//! ```
//!
//! A membership id stands for a series for as long as it is in one part of the entity graph. A corrected reading
//! replaces one summary, and a moved meter one membership. Summaries are opaque data, so no float is ever a weight.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use differential_dataflow::input::{Input, InputSession};
use timely::WorkerConfig;
use timely::communication::allocator::Allocator;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;
use weir_model::time::{Nanos, Span};
use weir_query::series::EncodedSummary;

/// Pools a group's summaries of one bucket, which come in order of rank.
pub type Combine = fn(&mut dyn Iterator<Item = &[u8]>) -> EncodedSummary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Membership {
    pub id: u64,
    pub group: u64,
    pub rank: usize,
}

type Totals = Vec<(((u64, Nanos), EncodedSummary), isize)>;

pub struct Rollup {
    summaries: InputSession<u64, (u64, (Nanos, EncodedSummary)), isize>,
    memberships: InputSession<u64, (u64, (u64, usize)), isize>,
    /// What each input holds, so that it can be retracted.
    held: HashMap<u64, BTreeMap<Nanos, EncodedSummary>>,
    members: BTreeSet<Membership>,
    changed: Rc<RefCell<Totals>>,
    probe: ProbeHandle<u64>,
    worker: Worker,
}

impl Rollup {
    pub fn new(combine: Combine) -> Rollup {
        let mut worker = Worker::new(
            WorkerConfig::default(),
            Allocator::Thread(Default::default()),
            None,
        );
        let probe = ProbeHandle::new();
        let changed = Rc::new(RefCell::new(Totals::new()));
        let (summaries, memberships) = worker.dataflow::<u64, _, _>(|scope| {
            let (summaries_input, summaries) =
                scope.new_collection::<(u64, (Nanos, EncodedSummary)), isize>();
            let (memberships_input, memberships) =
                scope.new_collection::<(u64, (u64, usize)), isize>();
            let changed = changed.clone();
            summaries
                .join_map(memberships, |_, (bucket, summary), (group, rank)| {
                    ((*group, *bucket), (*rank, summary.clone()))
                })
                .reduce(move |_, members, total| {
                    let mut ranked = members.iter().map(|((_, summary), _)| &**summary);
                    total.push((combine(&mut ranked), 1_isize));
                })
                .inspect(move |(total, _, weight)| {
                    changed.borrow_mut().push((total.clone(), *weight))
                })
                .probe_with(&probe);
            (summaries_input, memberships_input)
        });

        Rollup {
            summaries,
            memberships,
            held: HashMap::new(),
            members: BTreeSet::new(),
            changed,
            probe,
            worker,
        }
    }

    /// Replaces the memberships, and retracts the summaries of ids that are now in no group.
    pub fn regroup(&mut self, members: BTreeSet<Membership>) {
        for gone in self.members.difference(&members) {
            self.memberships.remove((gone.id, (gone.group, gone.rank)));
        }
        for new in members.difference(&self.members) {
            self.memberships.insert((new.id, (new.group, new.rank)));
        }
        let wanted: HashSet<u64> = members.iter().map(|member| member.id).collect();
        for (id, buckets) in self.held.extract_if(|id, _| !wanted.contains(id)) {
            for old in buckets {
                self.summaries.remove((id, old));
            }
        }
        self.members = members;
    }

    pub fn knows(&self, id: u64) -> bool {
        self.held.contains_key(&id)
    }

    /// Puts `summaries` in place of those that an id has for the buckets that start in `span`.
    pub fn replace(&mut self, id: u64, span: Span, summaries: Vec<(Nanos, EncodedSummary)>) {
        let held = self.held.entry(id).or_default();
        let mut old: BTreeMap<_, _> = held.extract_if(span.start..span.end, |_, _| true).collect();
        for (bucket, summary) in summaries {
            match old.remove(&bucket).or_else(|| held.remove(&bucket)) {
                // The dataflow holds this one, so the two go on sharing its memory.
                Some(same) if same == summary => {
                    held.insert(bucket, same);
                }
                before => {
                    if let Some(before) = before {
                        self.summaries.remove((id, (bucket, before)));
                    }
                    self.summaries.insert((id, (bucket, summary.clone())));
                    held.insert(bucket, summary);
                }
            }
        }
        for gone in old {
            self.summaries.remove((id, gone));
        }
    }

    /// By group and bucket, the totals that have changed since the last call. `None` is one that has gone.
    pub fn settle(&mut self) -> BTreeMap<(u64, Nanos), Option<EncodedSummary>> {
        let next = self.summaries.time() + 1;
        self.summaries.advance_to(next);
        self.memberships.advance_to(next);
        self.summaries.flush();
        self.memberships.flush();
        self.worker.step_while(|| self.probe.less_than(&next));
        let mut totals = BTreeMap::new();
        for ((key, total), weight) in self.changed.take() {
            let entry = totals.entry(key).or_insert(None);
            if weight > 0 {
                *entry = Some(total);
            }
        }
        totals
    }
}
