//! What an earlier Weir stored opens whole. A fixture is never made again: a new format adds another.
//!
//! Each is the `--data` of a server that was killed, with every kind of object and of column encoding in it,
//! and beside that `replies.json`: what some routes gave before the kill, and a token.

use std::fs::{self, File};

use serde_json::Value;

use crate::support::{Weir, repository};

#[test]
fn the_data_of_each_format_version_opens_whole() {
    for version in 1..=1 {
        let mut weir = Weir::new(&[]);
        let fixture =
            File::open(repository().join(format!("tests/fixtures/version-{version}.tar.gz"))).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(fixture)).unpack(&weir.folder).unwrap();
        let before: Value =
            serde_json::from_slice(&fs::read(weir.folder.path().join("replies.json")).unwrap()).unwrap();
        weir.start();
        let check = || {
            let replies = before["replies"].as_object().unwrap();
            assert!(replies.len() > 5);
            for (path, reply) in replies {
                assert!(weir.text(path) == *reply, "version {version}, {path}");
            }
            assert!(
                weir.command(&["query", "m", "--latest", "--token", before["token"].as_str().unwrap()])
                    .contains("cents")
            );
        };
        check();
        weir.command(&["verify"]);
        weir.seal();
        weir.compact();
        check();
    }
}
