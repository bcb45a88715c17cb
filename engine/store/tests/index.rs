//! The series index against a naive model: the newest reading of each key in the live segments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_format::index::key_hash;
use weir_format::segment::{Packing, encode_key};
use weir_model::Epoch;
use weir_model::reading::{Quality, Reading, Readings, Value};
use weir_model::registry::Filter;
use weir_model::tags::{SeriesKey, Tags};
use weir_model::time::{DAY, Nanos, Zone};
use weir_store::manifest::{Change, ObjectId, Run, Swap};
use weir_store::store::FolderStore;
use weir_store::{DeepStore, DeepStoreOptions, SegmentUpload, Stop, SystemClock};

type Contents = BTreeMap<SeriesKey, BTreeMap<Nanos, i64>>;

struct World {
    folder: tempfile::TempDir,
    deep: Arc<DeepStore>,
    segments: BTreeMap<ObjectId, Contents>,
}

fn open(folder: &tempfile::TempDir) -> Arc<DeepStore> {
    let options = DeepStoreOptions {
        store: Arc::new(FolderStore::open(folder.path()).unwrap()),
        clock: Arc::new(SystemClock),
        seed: 1,
        cache_bytes: 1 << 20,
        stop: Stop::default(),
    };
    DeepStore::open(options).unwrap()
}

fn key(meter: u32, field: &str) -> SeriesKey {
    let floor = if meter.is_multiple_of(5) {
        String::new()
    } else {
        (meter % 3).to_string()
    };
    SeriesKey {
        tags: Tags::new(&mut [("meter", meter.to_string()), ("floor", floor)]).unwrap(),
        field: field.into(),
        text: false,
    }
}

fn filter(fields: &[&str], tags: &[(&str, &[&str])]) -> Filter {
    let texts = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
    Filter {
        fields: texts(fields),
        tags: tags
            .iter()
            .map(|(name, values)| ((*name).to_owned(), texts(values)))
            .collect(),
    }
}

impl World {
    fn new() -> World {
        let folder = tempfile::tempdir().unwrap();
        World {
            deep: open(&folder),
            folder,
            segments: BTreeMap::new(),
        }
    }

    fn swap(&mut self, remove: Vec<ObjectId>, epoch: Epoch, all: Vec<Contents>) {
        let mut staged = Vec::new();
        for contents in all {
            let mut upload =
                SegmentUpload::begin(&self.deep, "m", Zone::UTC, Packing::Quick).unwrap();
            for (key, values) in &contents {
                let mut readings = Readings::default();
                for (time, value) in values {
                    readings.push(Reading {
                        time: *time,
                        value: Value::Integer(*value),
                        quality: Quality::Good,
                        duration: 0,
                    });
                }
                upload
                    .write(key, None, &readings, 0..readings.len())
                    .unwrap();
            }
            if let Some(segment) = upload.finish().unwrap() {
                self.segments.insert(segment.object().id, contents);
                staged.push(segment);
            }
        }
        let add = staged.iter().map(|segment| Run {
            object: segment.object(),
            first: epoch,
            last: epoch,
            about: segment.outline().unwrap(),
        });
        let swap = Swap {
            remove,
            add: add.collect(),
        };
        let dataset = "m".to_owned();
        self.deep
            .commit(&[Change::Segments { dataset, swap }])
            .unwrap();
    }

    fn check(&self, filters: &[Filter], context: &str) {
        let pin = self.deep.pin(DAY);
        let mut model = Contents::new();
        for run in &pin.manifest.datasets["m"].segments {
            for (key, values) in &self.segments[&run.object.id] {
                model.entry(key.clone()).or_default().extend(values);
            }
        }
        let index = &pin.dataset("m").unwrap().index;
        assert_eq!(index.series(), model.len(), "{context}");
        let fields: BTreeSet<&str> = model.keys().map(|key| &*key.field).collect();
        assert_eq!(index.fields(), fields, "{context}");
        let tags = model.keys().flat_map(|key| key.tags.iter());
        assert_eq!(
            index.tag_keys(),
            tags.map(|(name, _)| name).collect(),
            "{context}"
        );
        assert!(
            model
                .keys()
                .all(|key| index.has(key_hash(&encode_key(key)))),
            "{context}"
        );
        for filter in filters {
            let mut expected = Vec::new();
            for (key, values) in &model {
                if filter.takes_field(&key.field) && filter.takes_tags(&key.tags) {
                    let (time, value) = values.last_key_value().unwrap();
                    expected.push((key.clone(), *time, Value::Integer(*value)));
                }
            }
            let found = index.select(filter).unwrap().into_iter();
            let found =
                found.map(|one| (one.key, one.newest.reading.time, one.newest.reading.value));
            assert!(found.eq(expected.clone()), "{context}: {filter:?}");
            for (key, _, value) in expected.iter().take(5) {
                assert_eq!(
                    index.newest(key).unwrap().unwrap().reading.value,
                    *value,
                    "{context}"
                );
            }
        }
        assert_eq!(index.newest(&key(u32::MAX, "a")).unwrap(), None);
    }
}

fn random_contents(random: &mut fastrand::Rng, meters: impl Iterator<Item = u32>) -> Contents {
    let start = random.i64(0..8);
    let mut contents = Contents::new();
    for meter in meters {
        let values = contents
            .entry(key(meter, ["a", "b"][random.usize(..2)]))
            .or_default();
        values.insert(start + random.i64(0..3), random.i64(..));
    }
    contents
}

/// `large` segments come first, so that the index has many pages and several runs.
fn follows_the_segments(seed: u64, large: u32, steps: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new();
    let filters = [
        Filter::default(),
        filter(&["a"], &[("floor", &["1", "2"])]),
        filter(&[], &[("meter", &["3", "7", "20011", "none"])]),
        filter(&["b"], &[("floor", &[""]), ("meter", &["5", "6"])]),
    ];
    let first = random_contents(&mut random, 0..large.max(1));
    world.swap(Vec::new(), 1, vec![first]);
    for epoch in 2..steps {
        let live = world.deep.version().manifest.datasets["m"].segments.clone();
        let meters: Vec<u32> = (0..random.usize(1..6)).map(|_| random.u32(..8)).collect();
        let new = random_contents(&mut random, meters.into_iter());
        match random.u8(..7) {
            0 | 1 => world.swap(Vec::new(), epoch, vec![new]),
            // A job commits after a seal that it comes before.
            2 => world.swap(
                Vec::new(),
                epoch.saturating_sub(random.u64(1..3)),
                vec![new],
            ),
            3 | 4 if !live.is_empty() => {
                let run = &live[random.usize(..live.len())];
                let mut kept = world.segments[&run.object.id].clone();
                kept.retain(|_, _| random.u8(..4) > 0);
                world.swap(vec![run.object.id], run.last, vec![kept]);
            }
            5 => {
                let merged = world.deep.merge_index("m", random.bool(), || true).unwrap();
                if let Some((change, _upload)) = merged {
                    world.deep.commit(&[change]).unwrap();
                }
            }
            _ => world.deep = open(&world.folder),
        }
        world.check(&filters, &format!("seed {seed}, epoch {epoch}"));
    }
}

#[test]
fn a_small_index_follows_its_segments() {
    for seed in 0..12 {
        follows_the_segments(seed, 0, 30);
    }
}

#[test]
fn an_index_of_several_runs_follows_its_segments() {
    follows_the_segments(1, 45_000, 12);
}

#[test]
fn hundreds_of_segments_in_one_commit_are_indexed_in_their_order() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut world = World::new();
    let all = (0..300)
        .map(|_| random_contents(&mut random, 0..4))
        .collect();
    world.swap(Vec::new(), 1, all);
    world.check(&[Filter::default()], "one commit");
}
