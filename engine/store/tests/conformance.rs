//! What every store must do. Each backend runs the same checks.

use std::sync::Arc;

use weir_store::Error;
use weir_store::store::{CassandraOptions, CassandraStore, FolderStore, Store};

/// Opens a connection to one and the same store each time it is called.
pub type Backend = Box<dyn Fn() -> Arc<dyn Store> + Sync>;

fn folder() -> Backend {
    let folder = tempfile::tempdir().unwrap();
    Box::new(move || Arc::new(FolderStore::open(folder.path()).unwrap()))
}

fn cassandra() -> Backend {
    let options = CassandraOptions::parse(&format!(
        "cassandra://127.0.0.1:19042/test_{}",
        fastrand::u64(..)
    ))
    .unwrap();
    Box::new(move || Arc::new(CassandraStore::connect(&options).unwrap()))
}

fn conforms(open: &Backend) {
    objects_are_read_by_range(open);
    unfinished_objects_can_be_found_and_deleted(&*open());
    the_head_moves_only_from_the_expected_version(open);
}

fn objects_are_read_by_range(open: &Backend) {
    let store = open();
    let other = open();
    let mut random = fastrand::Rng::with_seed(1);
    // Sizes on both sides of a chunk, and past a partition.
    for size in [1, (256 << 10) - 1, 256 << 10, (256 << 10) + 1, 17 << 20] {
        let name = format!("object-{size}");
        let mut bytes = vec![0; size];
        random.fill(&mut bytes);
        let mut writer = store.create(&name).unwrap();
        for piece in bytes.chunks(700_001) {
            writer.write(piece).unwrap();
        }
        writer.finish().unwrap();
        let starts: Vec<usize> = (0..20).map(|_| random.usize(..size)).collect();
        for range in starts
            .into_iter()
            .map(|start| start..size.min(start + 600_000))
            .chain(std::iter::once(0..size))
        {
            assert!(
                other
                    .read(&name, range.start as u64..range.end as u64)
                    .unwrap()
                    == bytes[range.clone()],
                "{range:?} of {size}"
            );
        }
        assert!(matches!(
            other.read(&name, 0..size as u64 + 1),
            Err(Error::Damaged { .. })
        ));
        assert_eq!(other.list().unwrap(), [name.as_str()]);
        other.delete(&name).unwrap();
        other.delete(&name).unwrap();
        assert!(matches!(
            other.read(&name, size as u64 - 1..size as u64),
            Err(Error::Damaged { .. })
        ));
    }
}

fn unfinished_objects_can_be_found_and_deleted(store: &dyn Store) {
    store
        .create("unfinished")
        .unwrap()
        .write(&vec![7; 3 << 20])
        .unwrap();
    assert_eq!(store.list().unwrap(), ["unfinished"]);
    store.delete("unfinished").unwrap();
    assert!(store.list().unwrap().is_empty() && store.read("unfinished", 0..1).is_err());
}

fn the_head_moves_only_from_the_expected_version(open: &Backend) {
    let store = open();
    assert_eq!(
        (store.head(), store.swap_head(1, b"early")),
        (Ok(None), Ok(false))
    );
    assert_eq!(
        (
            store.swap_head(0, b"one"),
            store.swap_head(0, b"again"),
            store.swap_head(2, b"ahead")
        ),
        (Ok(true), Ok(false), Ok(false))
    );
    assert_eq!(store.head(), Ok(Some(b"one".to_vec())));
    let rivals: Vec<_> = (0..3).map(|_| open()).collect();
    for version in 1..6 {
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let swaps: Vec<_> = rivals
                .iter()
                .zip(0..)
                .map(|(rival, id)| {
                    scope.spawn(move || rival.swap_head(version, &[version as u8, id]))
                })
                .collect();
            swaps.into_iter().map(|swap| swap.join().unwrap()).collect()
        });
        let head = store.head().unwrap().unwrap();
        assert_eq!(head[0], version as u8);
        for (outcome, id) in outcomes.into_iter().zip(0..) {
            assert!(
                outcome.is_err() || outcome == Ok(head[1] == id),
                "rival {id} was told {outcome:?}, and {} won",
                head[1]
            );
        }
    }
}

#[test]
fn a_folder_conforms() {
    conforms(&folder());
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn cassandra_conforms() {
    conforms(&cassandra());
}

#[test]
fn commits_survive_faults_on_a_folder() {
    for seed in 0..12 {
        crate::protocol::commits_under_faults(&folder(), seed);
    }
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn commits_survive_faults_on_cassandra() {
    crate::protocol::commits_under_faults(&cassandra(), 100);
}

#[test]
fn a_store_url_has_its_options_and_errors_never_show_it() {
    let options =
        CassandraOptions::parse("scylla://me:p%40ss@a:1,b/Keys?ca=/ca.pem&replicas=2").unwrap();
    assert_eq!(
        (
            options.nodes.len(),
            &*options.keyspace,
            options.password.as_deref(),
            options.tls,
            options.replicas
        ),
        (2, "keys", Some("p@ss"), true, Some(2))
    );
    for wrong in [
        "cassandra://me:hunter2@a/x;drop",
        "cassandra://me:hunter2@a",
        "http://me:hunter2@a/k",
        "cassandra://me:hunter2@a/k?tsl=true",
    ] {
        assert!(
            !CassandraOptions::parse(wrong)
                .err()
                .unwrap()
                .to_string()
                .contains("hunter2")
        );
    }
}
