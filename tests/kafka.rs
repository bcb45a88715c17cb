//! Kafka sources against a real broker, through each fault that a topic can have.

use std::process::Command;

use rdkafka::Offset;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::broker::{BROKER, PATIENCE, Topic};
use crate::support::{Weir, service, setting, wait_for};

fn reading(topic: &Topic) -> Weir {
    let weir = Weir::started(&[]);
    weir.apply(&topic.source());
    weir
}

fn source(weir: &Weir) -> Value {
    weir.get("/api/v1/sources/k")["status"].clone()
}

#[track_caller]
fn reaches(weir: &Weir, readings: u64) {
    wait_for(
        || (weir.count("m"), source(weir)),
        |(count, source)| *count == readings && source["lag"] == 0 && source["state"] == "running",
    );
}

#[track_caller]
fn says(weir: &Weir, state: &str, reason: &str) {
    wait_for(
        || source(weir),
        |source| {
            source["state"] == state
                && source["reason"]
                    .as_str()
                    .is_some_and(|said| said.contains(reason))
        },
    );
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn transaction_markers_are_not_loss_and_aborted_records_are_not_read() {
    let topic = Topic::created(1);
    let mut weir = reading(&topic);
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(PATIENCE).unwrap();
    for (start, commit) in [(0, true), (10, false), (20, true), (30, false)] {
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, 0, start..start + 10);
        if commit {
            producer.commit_transaction(PATIENCE)
        } else {
            producer.abort_transaction(PATIENCE)
        }
        .unwrap();
    }
    wait_for(|| topic.watermarks(0), |marks| *marks == Some((0, 44)));
    // A new process reports no lag until it has seen the present end of the topic.
    weir.crash_and_restart();
    reaches(&weir, 20);
    weir.kill();
    topic.expire_before(Offset::End);
    topic.send(0, 40..41);
    weir.start();
    reaches(&weir, 21);
    assert_eq!(weir.get("/api/v1/rejects")["rejects"], json!([]));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn the_gaps_of_a_compacted_topic_are_not_loss() {
    let topic = Topic::named(BROKER);
    topic.create(
        1,
        &[
            ("cleanup.policy", "compact"),
            ("segment.ms", "100"),
            ("min.cleanable.dirty.ratio", "0"),
        ],
    );
    topic.send(0, 0..100);
    let kept = || {
        Command::new("kcat")
            .args(["-C", "-e", "-q", "-b", BROKER, "-t", &topic.name])
            .output()
            .unwrap()
            .stdout
    };
    wait_for(
        || (topic.send(0, 100..101), String::from_utf8(kept()).unwrap()).1,
        |kept| !kept.contains("v=5 "),
    );
    let weir = reading(&topic);
    wait_for(
        || (weir.count("m"), source(&weir)),
        |(count, source)| {
            (1..=2).contains(count) && source["lag"] == 0 && source["state"] == "running"
        },
    );
    assert_eq!(weir.get("/api/v1/rejects")["rejects"], json!([]));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn expired_offsets_stop_the_source_until_an_operator_skips_them() {
    let topic = Topic::created(1);
    topic.send(0, 0..10);
    topic.expire_before(Offset::Offset(4));
    let mut weir = reading(&topic);
    reaches(&weir, 6);
    assert!(weir.refusal(&["skip", "k"]).contains("nothing to skip"));
    weir.stop();
    topic.send(0, 10..30);
    topic.expire_before(Offset::Offset(25));
    weir.start();
    says(&weir, "stopped", "offsets 10 to 24 of partition 0");
    assert_eq!(weir.count("m"), 6);
    weir.command(&["skip", "k"]);
    reaches(&weir, 11);
    weir.crash_and_restart();
    reaches(&weir, 11);
    assert!(
        weir.command(&["rejects"])
            .contains("skipped by an operator: offsets 10 to 24")
    );
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn what_was_served_survives_a_crash_after_the_broker_has_dropped_it() {
    let topic = Topic::created(1);
    let mut weir = Weir::started(&[]);
    weir.apply(&format!(
        "{}tags = {{ key = '$key', site = '$header.site' }}",
        topic.source()
    ));
    let producer = topic.producer(&[]);
    let headers = OwnedHeaders::new().insert(Header {
        key: "site",
        value: Some("north"),
    });
    producer
        .send(
            BaseRecord::to(&topic.name)
                .key("m7")
                .headers(headers)
                .timestamp(1_790_000_000_000)
                .payload("m v=1"),
        )
        .unwrap();
    producer
        .send(BaseRecord::<_, ()>::to(&topic.name).key("tombstone"))
        .unwrap();
    producer.flush(PATIENCE).unwrap();
    wait_for(
        || source(&weir),
        |source| source["untimed_messages"] == 1 && source["skipped_messages"] == 1,
    );
    weir.kill();
    topic.expire_before(Offset::End);
    weir.start();
    reaches(&weir, 1);
    let series = &weir.series("dataset=m&epoch=s")[0];
    assert_eq!(
        json!([series["time"], series["tags"]]),
        json!([[1_790_000_000], { "key": "m7", "site": "north" }])
    );
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn a_topic_that_is_made_again_is_read_from_its_start() {
    let topic = Topic::created(1);
    let mut weir = reading(&topic);
    topic.send(0, 0..10);
    reaches(&weir, 10);
    // With fewer records than before while Weir runs, and with more while it is down.
    topic.delete();
    topic.create(1, &[]);
    topic.send(0, 10..13);
    reaches(&weir, 13);
    weir.kill();
    topic.delete();
    topic.create(1, &[]);
    topic.send(0, 13..50);
    weir.start();
    reaches(&weir, 50);
    assert!(weir.command(&["rejects"]).contains("made again"));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn a_late_topic_new_partitions_and_a_broker_restart_need_no_restart_of_weir() {
    let services = |verb| service(verb, "kafka-spare");
    services("down");
    let topic = Topic::named("127.0.0.1:19192");
    let weir = reading(&topic);
    says(&weir, "waiting", "cannot read topic");
    services("up");
    says(&weir, "waiting", "does not exist yet");
    topic.create(1, &[]);
    topic.send(0, 0..10);
    reaches(&weir, 10);
    topic.grow_to(3);
    topic.send(2, 10..20);
    reaches(&weir, 20);
    services("down");
    says(&weir, "waiting", "127.0.0.1:19192");
    services("up");
    topic.send(1, 20..30);
    reaches(&weir, 30);
    assert_eq!(source(&weir)["accepted"], 30);
    services("down");
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn every_compression_is_read_and_a_bad_message_stalls_nothing() {
    let topic = Topic::created(1);
    let weir = reading(&topic);
    for (round, codec) in (0..).zip(["gzip", "snappy", "lz4", "zstd"]) {
        let lines: String = (0..200)
            .map(|line| format!("m v=1 {}\n", round * 200 + line))
            .collect();
        topic.kcat(
            &["-z", codec],
            &[b"\xff\xfe junk\n", lines.as_bytes()].concat(),
        );
    }
    reaches(&weir, 800);
    let rejects = weir.get("/api/v1/rejects?source=k")["rejects"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        rejects
            .iter()
            .map(|reject| reject["offset"].as_i64().unwrap())
            .collect::<Vec<_>>(),
        [603, 402, 201, 0]
    );
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn a_changed_rule_applies_at_once_and_a_removed_source_stops() {
    let topic = Topic::created(1);
    let weir = reading(&topic);
    topic.send(0, 1..2);
    reaches(&weir, 1);
    weir.apply(&format!("{}fields.v = {{ scale = 10 }}", topic.source()));
    topic.send(0, 2..3);
    reaches(&weir, 2);
    assert_eq!(weir.column("dataset=m", "value"), json!([1.0, 20.0]));
    weir.command(&["remove", "source", "k"]);
    topic.send(0, 3..4);
    assert_eq!(
        (weir.count("m"), weir.status()["sources"].clone()),
        (2, json!([]))
    );
    weir.apply(&topic.source());
    reaches(&weir, 3);
    assert_eq!(weir.column("dataset=m", "value"), json!([1.0, 2.0, 3.0]));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn tls_and_sasl_go_through_properties_and_the_secret_goes_nowhere() {
    let topic = Topic::created(1);
    topic.send(0, 0..5);
    let mut weir = Weir::new(&[]);
    weir.environment = vec![
        ("WEIR_SECRET_RIGHT", "weir-test-password".to_owned()),
        ("WEIR_SECRET_WRONG", "hunter2".to_owned()),
    ];
    weir.start();
    let secured = |secret: &str| {
        let login = "'security.protocol' = 'SASL_SSL', 'sasl.mechanism' = 'SCRAM-SHA-256', 'sasl.username' = 'weir'";
        let properties = format!(
            "{login}, 'sasl.password' = {{ env = 'WEIR_SECRET_{secret}' }}, 'ssl.ca.location' = '{}'",
            setting("WEIR_TEST_CA")
        );
        topic.source().replace(
            ":19092'",
            &format!(":19094', properties = {{ {properties} }}"),
        )
    };
    weir.apply(&secured("UNSET"));
    says(&weir, "stopped", "WEIR_SECRET_UNSET is not set");
    weir.apply(&secured("WRONG"));
    says(&weir, "waiting", "uthentication");
    weir.apply(&secured("RIGHT"));
    reaches(&weir, 5);
    let shown = [
        weir.log(),
        weir.command(&["export"]),
        weir.text("/api/v1/sources"),
    ]
    .concat();
    assert!(!shown.contains("hunter2") && !shown.contains("weir-test-password"));
    let (status, reply) = weir.try_post(
        "/api/v1/apply",
        secured("RIGHT").replace("sasl.username", "sasl.usrname"),
    );
    assert!(
        status == 400 && reply["error"].as_str().unwrap().contains("sasl.usrname"),
        "{reply}"
    );
}
