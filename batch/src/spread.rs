//! Spreads a rebuild over the members of a group. Each takes a stretch of the order of arrival, reads it
//! from the store itself and uploads its own segments, and the later stretch wins as the later arrival does.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_catalog::{Catalog, Definitions};
use weir_store::history::{History, Place};
use weir_store::manifest::{Manifest, Object};
use weir_store::{Deep, Staged};

use crate::dataflow::{Built, Tally};
use crate::job::{Context, Progress, Settled};
use crate::rebuild::{Rebuild, rebuild_share};
use crate::{Batch, Error, Live, Options, Result};

#[derive(Serialize, Deserialize)]
struct Errand {
    dataset: String,
    place: Place,
    share: Range<Place>,
    manifest: Manifest,
    history: History,
    planned: (u64, serde_json::Value),
}

#[derive(Serialize, Deserialize)]
struct Done {
    segments: Vec<Object>,
    rejects: Vec<(Object, u64)>,
    by_rule: BTreeMap<Arc<str>, u64>,
    replaced: BTreeMap<String, u64>,
}

/// Stretches with about as many bytes each.
fn shares(manifest: &Manifest, dataset: &str, history: &History, count: usize) -> Vec<Range<Place>> {
    let chunks = manifest.raw.iter().filter(|chunk| chunk.about.datasets.contains(dataset));
    let chunks =
        chunks.map(|it| (Place { epoch: it.first, job: 0 }, it.last - it.first + 1, it.object.bytes as f64));
    let imports = history
        .imports
        .iter()
        .map(|it| (it.place, 0, it.files.iter().map(|file| file.object.bytes as f64).sum()));
    let mut all: Vec<(Place, u64, f64)> = chunks.chain(imports).collect();
    all.sort_by_key(|(place, ..)| *place);
    let (each, mut before) = (all.iter().map(|(.., bytes)| bytes).sum::<f64>() / count as f64, 0.0);
    let mut cuts = vec![Place::ALL.start];
    for (place, epochs, bytes) in all {
        while cuts.len() < count && each * (cuts.len() as f64) < before + bytes {
            let into = (each * cuts.len() as f64 - before) / bytes;
            cuts.push(Place { epoch: place.epoch + (into * epochs as f64) as u64, ..place });
        }
        before += bytes;
    }
    cuts.sort();
    cuts.push(Place::ALL.end);
    cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
}

/// The last stretch is done here, since the job's progress is that of this process.
pub(crate) fn rebuild(work: Rebuild) -> Result<(Built, BTreeMap<String, u64>)> {
    let Rebuild { context, settled, deep, dataset, history, planned } = work;
    let live = &context.batch.live;
    let mut shares = shares(&settled.pin.manifest, dataset, history, live.helpers() + 1);
    let own = shares.pop().expect("there is a stretch");
    let send = |helper, share| {
        let (manifest, history, planned) =
            (settled.pin.manifest.clone(), history.clone(), (planned.version(), planned.to_stored()));
        let errand =
            Errand { dataset: dataset.to_owned(), place: settled.place, share, manifest, history, planned };
        let answer = live.delegate(helper, serde_json::json!(errand).to_string().into_bytes());
        let done: Result<Done, String> =
            serde_json::from_slice(&answer).expect("members are the same program");
        let Done { segments, rejects, by_rule, replaced } = done.map_err(Error::Refused)?;
        let built = Built {
            segments: segments.into_iter().map(|object| deep.adopt(object)).collect(),
            rejects: rejects.into_iter().map(|(object, count)| (deep.adopt(object), count)).collect(),
            tallies: vec![Tally::of_rules(by_rule)],
        };
        Ok((built, replaced))
    };
    let parts: Vec<Result<_>> = std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..).zip(shares).map(|(helper, share)| scope.spawn(move || send(helper, share))).collect();
        let own = rebuild_share(work, own);
        while !others.iter().all(|other| other.is_finished()) {
            if own.is_err() || context.go_on().is_err() {
                (1..=live.helpers()).for_each(|helper| drop(live.delegate(helper, Vec::new())));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        [own]
            .into_iter()
            .chain(others.into_iter().map(|other| other.join().expect("an errand does not panic")))
            .collect()
    });
    context.go_on()?;
    // This process's own error comes first, since it cancels the others.
    let mut parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    parts.rotate_left(1);
    let (mut whole, mut replaced) = (Built::default(), BTreeMap::new());
    for (Built { segments, rejects, tallies }, more) in parts {
        whole.segments.extend(segments);
        whole.rejects.extend(rejects);
        whole.tallies.extend(tallies);
        replaced.extend(more);
    }
    Ok((whole, replaced))
}

/// The batch layer of a follower, which only runs errands.
pub struct Helper {
    batch: Arc<Batch>,
    running: Mutex<Arc<Progress>>,
}

/// A follower has no speed layer to ask. An errand brings all that it needs.
struct Detached(Arc<Catalog>);

impl Live for Detached {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.clone()
    }

    fn apply(&self, _: Definitions) -> Result<Arc<Catalog>> {
        unreachable!("an errand changes no definition")
    }

    fn seal(&self) -> Result<()> {
        unreachable!("the leader seals before it sends an errand")
    }
}

impl Helper {
    pub fn new(deep: Arc<Deep>, options: Options, max_json_depth: usize) -> Result<Helper> {
        let batch = Batch::new(deep, Detached(Arc::new(Catalog::empty(max_json_depth))), options)?;
        Ok(Helper { batch, running: Mutex::default() })
    }

    /// An empty errand cancels the one that is running.
    pub fn run(&self, errand: &[u8]) -> Vec<u8> {
        if errand.is_empty() {
            self.running.lock().cancelled.store(true, Ordering::Relaxed);
            return Vec::new();
        }
        let done = self.rebuild(serde_json::from_slice(errand).expect("members are the same program"));
        self.batch.deep.collect_garbage().ok();
        serde_json::json!(done.map_err(|error| error.to_string())).to_string().into_bytes()
    }

    fn rebuild(&self, Errand { dataset, place, share, manifest, history, planned }: Errand) -> Result<Done> {
        let (progress, deep) = (Arc::new(Progress::default()), &self.batch.deep);
        *self.running.lock() = progress.clone();
        let planned = Arc::new(Catalog::from_stored(
            planned.0,
            planned.1,
            self.batch.live.catalog().rules.max_json_depth,
        )?);
        let state = manifest.datasets.get(&dataset).cloned().unwrap_or_default();
        let settled = Settled { pin: deep.pin_of_writer(manifest), state, catalog: planned.clone(), place };
        let context = Context { batch: &self.batch, id: place.job, progress: &progress };
        let work = Rebuild {
            context: &context,
            settled: &settled,
            deep,
            dataset: &dataset,
            history: &history,
            planned: &planned,
        };
        let (built, replaced) = rebuild_share(work, share)?;
        Ok(Done {
            by_rule: built.by_rule(),
            segments: built.segments.into_iter().map(Staged::hand_over).collect(),
            rejects: built.rejects.into_iter().map(|(staged, count)| (staged.hand_over(), count)).collect(),
            replaced,
        })
    }
}
