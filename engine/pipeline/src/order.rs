//! The dataflow stage that speed and batch share: taking loads in their order of arrival, whatever
//! order the exchange delivered them in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::Operator;

use weir_model::rows::Rows;

/// A load with its rank among those of its timestamp.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ranked<T> {
    pub rank: usize,
    /// Which input it came from.
    pub input: usize,
    /// The worker that decodes it, and after admission the one that appends it.
    pub worker: usize,
    pub load: T,
}

pub type Flow<'scope, T> = Stream<'scope, u64, Vec<Ranked<T>>>;

impl<T> Ranked<T> {
    /// The same rows for every worker, which takes those of its own tables.
    pub fn broadcast(&self, rows: Rows, workers: usize) -> Vec<Ranked<Arc<Rows>>> {
        if rows.is_empty() {
            return Vec::new();
        }
        let load = Arc::new(rows);
        (0..workers)
            .map(|worker| Ranked {
                rank: self.rank,
                input: self.input,
                worker,
                load: load.clone(),
            })
            .collect()
    }

    /// For workers in several processes: each gets only the rows of its own tables.
    pub fn partition(&self, rows: &Rows, workers: usize) -> Vec<Ranked<Arc<Rows>>> {
        let parts = rows
            .by_table(workers)
            .into_iter()
            .enumerate()
            .filter(|(_, part)| !part.is_empty());
        parts
            .map(|(worker, part)| Ranked {
                rank: self.rank,
                input: self.input,
                worker,
                load: part.into(),
            })
            .collect()
    }
}

/// Sends each load to the worker that `route` names, where `step` takes them in order of arrival.
pub fn in_order<'scope, T, U>(
    loads: Flow<'scope, T>,
    name: &str,
    route: fn(&Ranked<T>) -> u64,
    mut step: impl FnMut(u64, Ranked<T>) -> Vec<Ranked<U>> + 'static,
) -> Flow<'scope, U>
where
    T: Clone + Send + 'static + Serialize + serde::de::DeserializeOwned,
    U: Clone + 'static,
{
    loads.unary_frontier(Exchange::new(route), name, |_, _| {
        let mut waiting: BTreeMap<u64, (Capability<u64>, Vec<Ranked<T>>)> = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|capability, loads| {
                let capability = capability
                    .retain_least(output.output_index())
                    .expect("loads have a timestamp");
                waiting
                    .entry(*capability.time())
                    .or_insert((capability, Vec::new()))
                    .1
                    .append(loads);
            });
            while let Some(whole) = waiting
                .first_entry()
                .filter(|first| !frontier.less_equal(first.key()))
            {
                let (time, (capability, mut loads)) = whole.remove_entry();
                loads.sort_unstable_by_key(|load| load.rank);
                output
                    .session(&capability)
                    .give_iterator(loads.into_iter().flat_map(|load| step(time, load)));
            }
        }
    })
}
