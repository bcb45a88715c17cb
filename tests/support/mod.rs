pub mod broker;
pub mod model;
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use server::{Weir, http};

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The files in and below a folder that have this extension.
pub fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path, ending)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|found| found == ending))
        .collect()
}

/// Starts or stops a server that only one test uses.
pub fn service(verb: &str, name: &str) {
    let output = Command::new(repository().join("ops/services"))
        .args([verb, name])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// A name that no other test or earlier run has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", fastrand::u64(..))
}

pub fn new_keyspace() -> String {
    format!("cassandra://127.0.0.1:19042/{}", unique("test"))
}

/// A variable that `ops/test` sets.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run ops/test"))
}

/// Waits until `look` gives something that `wanted` accepts. The deadline only ends a failing test.
#[track_caller]
pub fn wait_for<T: std::fmt::Debug>(mut look: impl FnMut() -> T, wanted: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let seen = look();
        if wanted(&seen) {
            return seen;
        }
        assert!(
            Instant::now() < deadline,
            "gave up waiting; last saw {seen:?}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
