//! What an earlier Weir stored opens whole. A fixture is never made again: each release adds its
//! own, with `tests/fixtures/record/run`.
//!
//! Each holds a server's `--data`, and `replies.json`: what some routes gave before it ended, which
//! of them show the writes after its last seal, and a token.
//!
//! | Fixture | Its server | Also holds |
//! |---|---|---|
//! | `folder` | Was killed | `backup.tar`, made before the unsealed writes |
//! | `keyspace` | Had `--store`, and stopped cleanly | `keyspace.cql` |
//! | `journal` | Had `--store` and `--journal`, and was killed | `keyspace.cql`, and `broker`: Kafka's files |

use std::fs::{self, File};
use std::path::Path;

use scylla::client::session_builder::SessionBuilder;
use serde_json::Value;

use crate::support::broker::Topic;
use crate::support::{Weir, repository, service, setting, unique, wait_for};

const FOLDERS: [&str; 2] = ["version-1", "04d4f78/folder"];
const KEYSPACES: [&str; 1] = ["04d4f78/keyspace"];
const JOURNALS: [&str; 1] = ["04d4f78/journal"];

const CASSANDRA: &str = "127.0.0.1:19042";
const STORED_BROKER: &str = "127.0.0.1:19292";

fn unpack(fixture: &str, folder: &Path) {
    let file = File::open(repository().join(format!("tests/fixtures/{fixture}.tar.gz"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(file))
        .unpack(folder)
        .unwrap();
}

pub fn unpacked(fixture: &str) -> (Weir, Value) {
    let weir = Weir::new(&[]);
    unpack(fixture, weir.folder.path());
    let replies = fs::read(weir.folder.path().join("replies.json")).unwrap();
    (weir, serde_json::from_slice(&replies).unwrap())
}

/// Loads the fixture's rows into a new keyspace, and gives the server that as its store.
fn load_keyspace(weir: &mut Weir) {
    let keyspace = unique("test");
    let statements = fs::read_to_string(weir.folder.path().join("keyspace.cql")).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let session = SessionBuilder::new()
            .known_node(CASSANDRA)
            .build()
            .await
            .unwrap();
        let replication = "{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}";
        let create = format!("CREATE KEYSPACE {keyspace} WITH replication = {replication}");
        session.query_unpaged(create, ()).await.unwrap();
        session.use_keyspace(&keyspace, false).await.unwrap();
        for statement in statements.lines() {
            session.query_unpaged(statement, ()).await.unwrap();
        }
    });
    weir.arguments
        .push(format!("--store=cassandra://{CASSANDRA}/{keyspace}"));
}

/// The reply byte for byte, but for the `timezone` of each series or episode if the recorded release gave none.
fn without_added_keys(reply: String, recorded: &str) -> String {
    const TIMEZONE: &str = r#","timezone":""#;
    let gains_zones = [r#"{"series":"#, r#"{"episodes":"#]
        .iter()
        .any(|opening| recorded.starts_with(*opening));
    if !gains_zones || recorded.contains(TIMEZONE) {
        return reply;
    }
    let mut parts = reply.split(TIMEZONE);
    let mut kept = parts.next().unwrap().to_owned();
    for part in parts {
        let (_, after_zone) = part.split_once('"').unwrap();
        kept.push_str(after_zone);
    }
    kept
}

/// The format version in the header of a folder's head.
pub fn head_format(weir: &Weir) -> u8 {
    fs::read(weir.data().join("store/head")).unwrap()[14]
}

pub fn assert_whole(fixture: &str, weir: &Weir, before: &Value) {
    let check = || {
        let replies = before["replies"].as_object().unwrap();
        assert!(replies.len() > 5);
        for (path, recorded) in replies {
            // Release 04d4f78 rounded the least and the greatest of large integers.
            let recorded = recorded.as_str().unwrap();
            let recorded = recorded.replace("1.8446744073709552e19", &u64::MAX.to_string());
            let reply = without_added_keys(weir.text(path), &recorded);
            assert!(reply == recorded, "{fixture}, {path}");
        }
        let token = before["token"].as_str().unwrap();
        assert!(
            weir.command(&["query", "m", "--latest", "--token", token])
                .contains("cents")
        );
    };
    check();
    weir.command(&["verify"]);
    weir.seal();
    weir.compact();
    check();
}

#[test]
fn the_data_of_each_format_version_opens_whole() {
    for fixture in FOLDERS {
        let (mut weir, before) = unpacked(fixture);
        assert_eq!(head_format(&weir), 1);
        weir.start();
        assert!(weir.log().contains("migrating from format 1"));
        assert_eq!(head_format(&weir), 2);
        assert_whole(fixture, &weir, &before);
        weir.crash_and_restart();
        assert!(!weir.log().contains("migrating"));
    }
}

#[test]
fn the_backup_of_each_format_version_restores_whole() {
    for fixture in FOLDERS {
        let (mut weir, mut before) = unpacked(fixture);
        fs::remove_dir_all(weir.data()).unwrap();
        for path in before["after_backup"].take().as_array().unwrap() {
            before["replies"]
                .as_object_mut()
                .unwrap()
                .remove(path.as_str().unwrap());
        }
        weir.command(&["restore", "backup.tar"]);
        assert_eq!(head_format(&weir), 2);
        weir.start();
        assert!(!weir.log().contains("migrating"));
        assert_whole(fixture, &weir, &before);
    }
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn the_keyspace_of_each_release_opens_whole() {
    for fixture in KEYSPACES {
        let (mut weir, before) = unpacked(fixture);
        load_keyspace(&mut weir);
        weir.start();
        // The migration has not settled, so the head still lists a root of format 1.
        weir.crash_and_restart();
        assert!(!weir.log().contains("migrating"));
        assert_whole(fixture, &weir, &before);
    }
}

#[test]
#[ignore = "needs Kafka and Cassandra: run ops/test"]
fn the_kafka_journal_of_each_release_is_replayed_whole() {
    let broker = Path::new(&setting("WEIR_CACHE")).join("services/kafka-stored");
    for fixture in JOURNALS {
        service("reset", "kafka-stored");
        unpack(fixture, &broker);
        fs::rename(broker.join("broker"), broker.join("data")).unwrap();
        service("up", "kafka-stored");
        let (mut weir, before) = unpacked(fixture);
        load_keyspace(&mut weir);
        weir.arguments
            .push(format!("--journal=kafka://{STORED_BROKER}/journal"));
        weir.start();
        assert_whole(fixture, &weir, &before);

        // The source goes on from its stored position, after the 20 records that it had read.
        let topic = Topic {
            brokers: STORED_BROKER,
            name: "readings".to_owned(),
        };
        topic.kcat(&[], b"fed v=20 20\n");
        wait_for(|| weir.count("fed"), |count| *count == 21);
        let raw = weir.command(&["trace", "fed", "v", "1970-01-01T00:00:15Z"]);
        assert!(raw.contains("served") && !raw.contains("replaced"), "{raw}");
        weir.stop();
    }
    service("reset", "kafka-stored");
}
