//! What an earlier Weir stored opens whole. A fixture is never made again: a new format adds another.
//!
//! Each is the `--data` of a server that was killed, with every kind of object and of column encoding in it.
//! Beside that are `backup.tar`, made before the last write, and `replies.json`: what some routes gave before
//! the kill, which of them show that last write, and a token.

use std::fs::{self, File};

use serde_json::Value;

use crate::support::{Weir, repository};

const VERSIONS: [u32; 1] = [1];

fn unpacked(version: u32) -> (Weir, Value) {
    let weir = Weir::new(&[]);
    let fixture = File::open(repository().join(format!("tests/fixtures/version-{version}.tar.gz"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(fixture)).unpack(&weir.folder).unwrap();
    let before = serde_json::from_slice(&fs::read(weir.folder.path().join("replies.json")).unwrap()).unwrap();
    (weir, before)
}

fn assert_whole(version: u32, weir: &Weir, before: &Value) {
    let check = || {
        let replies = before["replies"].as_object().unwrap();
        assert!(replies.len() > 5);
        for (path, reply) in replies {
            assert!(weir.text(path) == *reply, "version {version}, {path}");
        }
        let token = before["token"].as_str().unwrap();
        assert!(weir.command(&["query", "m", "--latest", "--token", token]).contains("cents"));
    };
    check();
    weir.command(&["verify"]);
    weir.seal();
    weir.compact();
    check();
}

#[test]
fn the_data_of_each_format_version_opens_whole() {
    for version in VERSIONS {
        let (mut weir, before) = unpacked(version);
        weir.start();
        assert_whole(version, &weir, &before);
    }
}

#[test]
fn the_backup_of_each_format_version_restores_whole() {
    for version in VERSIONS {
        let (mut weir, mut before) = unpacked(version);
        fs::remove_dir_all(weir.data()).unwrap();
        for path in before["after_backup"].take().as_array().unwrap() {
            before["replies"].as_object_mut().unwrap().remove(path.as_str().unwrap());
        }
        weir.command(&["restore", "backup.tar"]);
        weir.start();
        assert_whole(version, &weir, &before);
    }
}
