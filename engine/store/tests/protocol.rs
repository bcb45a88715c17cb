//! The commit protocol against a store that fails, succeeds and loses the reply, or answers late.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use weir_format::Magic;
use weir_store::logs::{LogReader, LogUpload};
use weir_store::manifest::{Change, RawContents, Run, Swap};
use weir_store::store::{FolderStore, ObjectWriter, Store};
use weir_store::{Clock, DeepStore, DeepStoreOptions, Error, Result, Staged, Stop, StoreVersion};

use crate::conformance::Backend;

#[derive(Default)]
struct Manual(AtomicI64);

impl Clock for Manual {
    fn now(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

struct Faults {
    random: Mutex<fastrand::Rng>,
    on: AtomicBool,
}

impl Faults {
    fn roll(&self, one_in: u8) -> bool {
        self.on.load(Ordering::Relaxed) && self.random.lock().u8(..one_in) == 0
    }

    /// Fails before the call, or after it has had its effect.
    fn around<T>(&self, one_in: u8, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let fault = || {
            Err(Error::Unavailable {
                doing: "reach the store".to_owned(),
                cause: "an injected fault".to_owned(),
            })
        };
        if self.roll(one_in) {
            return fault();
        }
        let outcome = call();
        if self.roll(one_in) { fault() } else { outcome }
    }
}

struct Faulty {
    inner: Arc<dyn Store>,
    faults: Arc<Faults>,
    /// Swaps that timed out and are still on their way.
    late: Mutex<Vec<(u64, Vec<u8>)>>,
}

struct FaultyWriter(Box<dyn ObjectWriter>, Arc<Faults>);

impl ObjectWriter for FaultyWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.1.around(40, || self.0.write(bytes))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let FaultyWriter(writer, faults) = *self;
        faults.around(20, || writer.finish())
    }
}

impl Faulty {
    fn call<T>(&self, one_in: u8, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.faults.roll(3)
            && let Some((expected, head)) = self.late.lock().pop()
        {
            self.inner.swap_head(expected, &head)?;
        }
        self.faults.around(one_in, call)
    }
}

impl Store for Faulty {
    fn create(&self, name: &str) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(FaultyWriter(
            self.call(40, || self.inner.create(name))?,
            self.faults.clone(),
        )))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        self.call(200, || self.inner.read(name, range))
    }

    fn list(&self) -> Result<Vec<String>> {
        self.call(10, || self.inner.list())
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.call(20, || self.inner.delete(name))
    }

    fn head(&self) -> Result<Option<Vec<u8>>> {
        self.call(8, || self.inner.head())
    }

    fn swap_head(&self, expected: u64, head: &[u8]) -> Result<bool> {
        self.call(5, || self.inner.swap_head(expected, head))
            .inspect_err(|_| self.late.lock().push((expected, head.to_vec())))
    }
}

fn open(
    store: &Arc<dyn Store>,
    clock: &Arc<Manual>,
    stop: &Stop,
    seed: u64,
) -> Result<Arc<DeepStore>> {
    DeepStore::open(DeepStoreOptions {
        store: store.clone(),
        clock: clock.clone(),
        seed,
        cache_bytes: 1 << 20,
        stop: stop.clone(),
    })
}

fn log(deep: &Arc<DeepStore>, items: &[u64]) -> Result<Staged> {
    let mut upload = LogUpload::begin(deep, Magic::Raw)?;
    for item in items {
        upload.push(&item.to_le_bytes())?;
    }
    upload.finish()
}

fn append(deep: &Arc<DeepStore>, item: u64) -> Result<()> {
    let staged = log(deep, &[item])?;
    deep.commit(&[Change::Raw(Swap::adding(Run {
        object: staged.object(),
        first: item,
        last: item,
        about: RawContents::default(),
    }))])
}

fn items(deep: &Arc<DeepStore>, version: &StoreVersion) -> Result<Vec<u64>> {
    let all = version
        .manifest
        .raw
        .iter()
        .flat_map(|run| LogReader::new(deep, Magic::Raw, run.object));
    all.map(|item| Ok(u64::from_le_bytes(item?[..].try_into().unwrap())))
        .collect()
}

fn merge(deep: &Arc<DeepStore>, version: &StoreVersion) -> Result<()> {
    let staged = log(deep, &items(deep, version)?)?;
    deep.commit(&[Change::Raw(Swap::merging(
        &version.manifest.raw,
        Some(staged.object()),
        RawContents::default(),
    ))])
}

/// Each commit that succeeded is there once, none that failed is, and in the end no garbage is left.
pub fn commits_under_faults(backend: &Backend, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let clock = Arc::default();
    let faults = Arc::new(Faults {
        random: Mutex::new(random.fork()),
        on: true.into(),
    });
    let store: Arc<dyn Store> = Arc::new(Faulty {
        inner: backend(),
        faults: faults.clone(),
        late: Mutex::default(),
    });
    let mut certain = BTreeSet::new();
    let mut unknown = BTreeSet::new();
    let mut next = 0;
    for _ in 0..5 {
        let stop = Stop::default();
        let deep = std::iter::repeat_with(|| open(&store, &clock, &stop, random.u64(..)))
            .find(|deep| !matches!(deep, Err(Error::Unavailable { .. })));
        let deep = deep.unwrap().unwrap();
        for step in 0..60 {
            // From here the writer gives up at its first unknown outcome, as if it were killed there.
            if step == 20 {
                stop.request();
            }
            next += 1;
            let outcome = match random.u8(..6) {
                0 if !deep.version().manifest.raw.is_empty() => merge(&deep, &deep.pin(1)),
                1 => deep.collect_garbage().map(drop),
                _ => append(&deep, next).inspect(|()| assert!(certain.insert(next))),
            };
            match outcome {
                Ok(()) | Err(Error::Unavailable { .. }) => {}
                Err(Error::Stopping) => {
                    unknown.insert(next);
                    deep.collect_garbage().ok();
                    break;
                }
                Err(other) => panic!("seed {seed}: {other}"),
            }
        }
    }
    faults.on.store(false, Ordering::Relaxed);
    let deep = open(&store, &clock, &Stop::default(), seed).unwrap();
    deep.collect_garbage().unwrap();
    let found = items(&deep, &deep.version()).unwrap();
    assert!(found.is_sorted_by(|a, b| a < b), "seed {seed}: {found:?}");
    assert_eq!(
        found
            .into_iter()
            .filter(|item| !unknown.contains(item))
            .collect::<BTreeSet<_>>(),
        certain,
        "seed {seed}"
    );
    assert!(
        certain.len() > 32 && !unknown.is_empty(),
        "seed {seed} tested too little"
    );
    let is_link = |name: &String| {
        Magic::Manifest
            .check(&store.read(name, 0..12).unwrap_or_default())
            .is_ok()
    };
    let (links, others): (Vec<String>, Vec<String>) =
        store.list().unwrap().into_iter().partition(is_link);
    assert_eq!(
        others.len(),
        deep.version().manifest.raw.len(),
        "seed {seed}"
    );
    assert!(links.len() <= 32, "seed {seed}");
}

fn plain() -> (
    tempfile::TempDir,
    Arc<dyn Store>,
    Arc<Manual>,
    Arc<DeepStore>,
) {
    let folder = tempfile::tempdir().unwrap();
    let clock = Arc::default();
    let store: Arc<dyn Store> = Arc::new(FolderStore::open(folder.path()).unwrap());
    let deep = open(&store, &clock, &Stop::default(), 1).unwrap();
    append(&deep, 1).unwrap();
    (folder, store, clock, deep)
}

#[test]
fn a_replaced_writer_commits_nothing_and_deletes_nothing_live() {
    let (_folder, store, clock, old) = plain();
    let new = open(&store, &clock, &Stop::default(), 2).unwrap();
    append(&new, 2).unwrap();
    assert_eq!(
        (append(&old, 3), old.check_writer()),
        (Err(Error::Fenced { by: 2 }), Err(Error::Fenced { by: 2 }))
    );
    old.collect_garbage().unwrap();
    assert_eq!(items(&new, &new.version()), Ok(vec![1, 2]));
}

#[test]
fn garbage_waits_for_its_pins_until_their_deadline() {
    let (_folder, _, clock, deep) = plain();
    let pin = deep.pin(100);
    merge(&deep, &pin).unwrap();
    assert_eq!(
        (deep.collect_garbage(), items(&deep, &pin)),
        (Ok(0), Ok(vec![1]))
    );
    assert_eq!(merge(&deep, &pin), Err(Error::Stale));
    clock.0.store(100, Ordering::Relaxed);
    assert_eq!(deep.collect_garbage(), Ok(2));
    assert!(items(&deep, &pin).is_err());
}

#[test]
fn a_store_that_has_lost_its_head_is_not_started_afresh() {
    let (folder, store, clock, _) = plain();
    std::fs::remove_file(folder.path().join("head")).unwrap();
    assert!(
        open(&store, &clock, &Stop::default(), 2)
            .err()
            .unwrap()
            .to_string()
            .contains("head")
    );
}
