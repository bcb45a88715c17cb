//! A store that acknowledges before it syncs keeps what is needed to go back, and no longer than that.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use weir_store::attachments::{AttachmentPlace, Attachments};
use weir_store::journal::FileJournal;
use weir_store::manifest::Change;
use weir_store::store::{FolderStore, ObjectWriter, Store};
use weir_store::{Clock, DeepStore, DeepStoreOptions, Error, JournalKind, Result, Stop};

struct Manual(Mutex<Instant>);

impl Clock for Manual {
    fn now(&self) -> i64 {
        0
    }

    fn instant(&self) -> Instant {
        *self.0.lock()
    }
}

struct SyncsLate(FolderStore);

impl Store for SyncsLate {
    fn create(&self, name: &str) -> Result<Box<dyn ObjectWriter>> {
        self.0.create(name)
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        self.0.read(name, range)
    }

    fn list(&self) -> Result<Vec<String>> {
        self.0.list()
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.0.delete(name)
    }

    fn head(&self) -> Result<Option<Vec<u8>>> {
        self.0.head()
    }

    fn swap_head(&self, expected: u64, head: &[u8]) -> Result<bool> {
        self.0.swap_head(expected, head)
    }

    fn may_go_back(&self) -> bool {
        true
    }
}

struct Setup {
    folder: tempfile::TempDir,
    store: Arc<SyncsLate>,
    clock: Arc<Manual>,
}

impl Setup {
    fn new() -> Setup {
        let folder = tempfile::tempdir().unwrap();
        Setup {
            store: Arc::new(SyncsLate(FolderStore::open(folder.path()).unwrap())),
            clock: Arc::new(Manual(Mutex::new(Instant::now()))),
            folder,
        }
    }

    fn open(&self, seed: u64) -> Arc<DeepStore> {
        let options = DeepStoreOptions {
            store: self.store.clone(),
            clock: self.clock.clone(),
            seed,
            cache_bytes: 0,
            stop: Stop::default(),
        };
        DeepStore::open(options).unwrap()
    }

    fn wait_a_minute(&self) {
        *self.clock.0.lock() += Duration::from_secs(60);
    }
}

fn seal(deep: &Arc<DeepStore>, through: u64) -> Result<()> {
    let journal = "j".to_owned();
    deep.commit(&[Change::Sealed { journal, through }])
}

/// The epochs that the journal is told to release.
fn settle_all(deep: &DeepStore) -> Result<Vec<u64>> {
    std::iter::from_fn(|| deep.settle().transpose()).collect()
}

#[test]
fn journal_and_garbage_stay_until_the_head_has_stood_for_a_minute() {
    let setup = Setup::new();
    let deep = setup.open(1);
    deep.write_state("s", Some(&1)).unwrap();
    deep.write_state("s", Some(&2)).unwrap();
    seal(&deep, 7).unwrap();
    // A minute in which the store has not answered proves nothing.
    setup.wait_a_minute();
    assert_eq!(settle_all(&deep), Ok(vec![]));
    assert_eq!(deep.collect_garbage(), Ok(0));
    seal(&deep, 8).unwrap();
    assert_eq!(settle_all(&deep), Ok(vec![0, 0, 0, 7]));
    assert_eq!(deep.collect_garbage(), Ok(1));
}

#[test]
fn a_lost_object_is_noticed_and_the_next_writer_takes_the_commit_before() {
    let setup = Setup::new();
    let deep = setup.open(1);
    deep.write_state("s", Some(&1)).unwrap();
    deep.write_state("s", Some(&2)).unwrap();
    let lost = deep.version().manifest.states["s"].id;
    setup.store.delete(&lost.to_string()).unwrap();
    setup.wait_a_minute();
    seal(&deep, 1).unwrap();
    assert!(matches!(settle_all(&deep), Err(Error::WentBack { .. })));
    assert_eq!(setup.open(2).read_state::<u8>("s"), Ok(Some(1)));
}

#[test]
fn a_synced_commit_outlasts_the_loss_of_any_number_of_later_ones() {
    let setup = Setup::new();
    let deep = setup.open(1);
    deep.write_state("s", Some(&1)).unwrap();
    let job = deep.version().version;
    let before = setup.store.list().unwrap();
    *setup.clock.0.lock() += Duration::from_secs(14);
    for through in 1..=20 {
        seal(&deep, through).unwrap();
    }
    *setup.clock.0.lock() += Duration::from_secs(1);
    // The store has not answered since, so it may not have synced.
    deep.confirm_sync().unwrap();
    assert_eq!(deep.synced_version(), 0);
    seal(&deep, 21).unwrap();
    deep.confirm_sync().unwrap();
    assert_eq!(deep.synced_version(), job);

    for through in 22..=40 {
        seal(&deep, through).unwrap();
    }
    for name in setup.store.list().unwrap() {
        if !before.contains(&name) {
            setup.store.delete(&name).unwrap();
        }
    }
    assert_eq!(setup.open(2).read_state::<u8>("s"), Ok(Some(1)));
}

#[test]
fn a_head_that_went_back_is_noticed_and_no_name_is_used_twice() {
    let setup = Setup::new();
    seal(&setup.open(1), 1).unwrap();
    let head = setup.folder.path().join("head");
    let old = std::fs::read(&head).unwrap();
    let second = setup.open(2);
    seal(&second, 2).unwrap();
    std::fs::write(&head, old).unwrap();
    assert!(matches!(seal(&second, 3), Err(Error::WentBack { .. })));
    let third = setup.open(3);
    assert_eq!((third.writer().1, third.version().manifest.sealed), (3, 1));
}

#[test]
fn jobs_that_ended_out_of_order_stay_ended_when_the_head_goes_back() {
    let setup = Setup::new();
    let data = tempfile::tempdir().unwrap();
    let journal = FileJournal::open(&data.path().join("journal"), &"0".repeat(32)).unwrap();
    let start = |seed| {
        let deep = setup.open(seed);
        deep.recall(data.path().join("reached")).unwrap();
        deep.use_journal(&journal, JournalKind::Folder, String::new())
            .unwrap();
        deep
    };
    let deep = start(1);
    for job in 1..=3 {
        let objects = Vec::new();
        deep.commit(&[Change::Accepted { job, objects }]).unwrap();
    }
    let head = setup.folder.path().join("head");
    let old = std::fs::read(&head).unwrap();
    deep.write_state("report", Some(&1)).unwrap();
    let object = deep.version().manifest.states["report"];
    for job in [3, 1, 4] {
        deep.commit(&[Change::Report { job, object }]).unwrap();
    }
    std::fs::write(&head, old).unwrap();

    // The second start follows one that died before it had stored any report.
    for (seed, lost) in [(2, "jobs 1, 3 to 4 did"), (3, "jobs 1, 3 did")] {
        let deep = start(seed);
        assert_eq!(
            [1, 2, 3].map(|job| deep.has_ended(job)),
            [true, false, true]
        );
        let warnings = deep.warnings();
        assert!(warnings[0].contains(lost), "{warnings:?}");
    }
}

#[test]
fn a_new_attached_file_outlives_its_loss_by_the_store() {
    let setup = Setup::new();
    let deep = setup.open(1);
    let data = tempfile::tempdir().unwrap();
    let copies = data.path().join("attachments");
    let attachments = Attachments::of(&deep, AttachmentPlace::in_store(copies.clone()));
    let mut upload = attachments.begin("a", 0).unwrap();
    upload.write(b"manual").unwrap();
    let file = upload.finish().unwrap();
    attachments.recorded("a");
    let stop = Stop::default();
    stop.request();
    attachments.keep_up(&deep, || vec![file.clone()], &stop);
    setup.store.delete("a.file").unwrap();
    assert_eq!(attachments.read(&file, 0..6).unwrap(), b"manual"[..]);
    assert!(copies.join("a").exists());
}

#[test]
fn a_peek_falls_back_from_a_lost_link_and_tells_what_has_settled() {
    let setup = Setup::new();
    let deep = setup.open(1);
    seal(&deep, 1).unwrap();
    let before = setup.store.list().unwrap();
    seal(&deep, 2).unwrap();
    let store = &*setup.store;
    assert_eq!(weir_store::peek_manifest(store).unwrap().sealed, 2);
    assert_eq!(weir_store::peek_settled_manifest(store).unwrap().sealed, 0);
    for name in store.list().unwrap() {
        if !before.contains(&name) {
            store.delete(&name).unwrap();
        }
    }
    assert_eq!(weir_store::peek_manifest(store).unwrap().sealed, 1);
}
