//! A test for each of Weir's guarantees, named after it.

use std::fmt::Write;

use serde_json::json;
use weir_format::record::Record;
use weir_format::{HEADER_BYTES, Magic, log};

use crate::support::broker::{BROKER, Topic};
use crate::support::model::Model;
use crate::support::{Weir, new_keyspace, wait_for};

/// Two days before Dublin's clocks went back in 2025.
const START: i64 = 1_761_264_000;

pub const SOURCE: &str = r#"
[sources.s]
dataset = "d"
time = { from = "t", format = "epoch_s" }
tags = { site = "site", meter = "meter" }
fields.v = {}
quality = "q"
"#;

/// Sends readings that are late, repeated and corrected, as line protocol or as JSON with a quality.
pub fn send_some(weir: &Weir, model: &mut Model, random: &mut fastrand::Rng) {
    let mut body = String::new();
    let as_json = random.u8(..3) == 0;
    let pick = |random: &mut fastrand::Rng| {
        [
            ("meter", ["a", "b", "c"][random.usize(..3)]),
            ("site", ["x", "y"][random.usize(..2)]),
        ]
    };
    // A long run of one series fills blocks and grids. Scattered readings fall into and between them.
    let run = !as_json && random.u8(..4) == 0;
    let run_tags = pick(random);
    let run_start = START + random.i64(0..400) * 900;
    for index in 0..if run { 17_000 } else { random.i64(1..120) } {
        let (tags, time) = if run {
            (run_tags, run_start + index)
        } else {
            (pick(random), START + random.i64(0..400) * 900)
        };
        let [(_, meter), (_, site)] = tags;
        if as_json {
            let value = f64::from(random.i32(-50..50)) / 4.0;
            let quality = *random
                .choice(&["good", "good", "estimated", "bad"])
                .unwrap();
            writeln!(
                body,
                "{}",
                json!({ "t": time, "site": site, "meter": meter, "v": value, "q": quality })
            )
            .unwrap();
            model.put("v", &tags, time, json!(value), quality);
            continue;
        }
        let mut fields = Vec::new();
        for field in &["v", "w"][..if run { 1 } else { random.usize(1..3) }] {
            let (value, suffix) = match if run { 0 } else { random.u8(..8) } {
                5 => (json!(random.i32(-9..9)), "i"),
                6 => (json!(random.bool()), ""),
                7 => (json!(["on", "off"][random.usize(..2)]), ""),
                _ => (json!(random.f64() * 1e3), ""),
            };
            fields.push(format!("{field}={value}{suffix}"));
            model.put(field, &tags, time, value, "good");
        }
        let key = if random.bool() {
            format!("site={site},meter={meter}")
        } else {
            format!("meter={meter},site={site}")
        };
        writeln!(body, "d,{key} {} {time}", fields.join(",")).unwrap();
    }
    weir.post(
        if as_json {
            "/api/v1/sources/s/messages"
        } else {
            "/write?precision=s"
        },
        &body,
    );
}

fn equals_the_model(seed: u64, arguments: &[&str]) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = Model::default();
    let mut weir = Weir::started(arguments);
    weir.apply(SOURCE);
    for step in 0..36 {
        send_some(&weir, &mut model, &mut random);
        match random.u8(..12) {
            0..4 => weir.seal(),
            4 => weir.compact(),
            5 => weir.crash_and_restart(),
            6 => {
                weir.stop();
                weir.start();
            }
            7 => drop(weir.apply(&format!("[datasets.other{step}]"))),
            _ => {}
        }
        model.check(
            &weir,
            "d",
            &mut random,
            &format!("seed {seed}, step {step}, {arguments:?}"),
        );
    }
}

#[test]
fn one_answer() {
    for (seed, workers) in (0..).zip(["1", "2", "4"]) {
        equals_the_model(seed, &["--workers", workers]);
        equals_the_model(seed + 10, &["--workers", workers, "--hot-memory", "64KiB"]);
    }
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn one_answer_on_cassandra() {
    equals_the_model(20, &["--store", &new_keyspace()]);
}

#[test]
#[ignore = "needs Kafka and Cassandra: run ops/test"]
fn nothing_acknowledged_is_lost_and_nothing_counts_twice() {
    crate::crashes::survives_kills(1, &[], true);
    crate::crashes::survives_kills(2, &["--store", &new_keyspace()], true);
}

#[test]
fn late_is_normal() {
    let weir = Weir::started(&[]);
    weir.write("m v=1 0\nm v=3 86400");
    weir.seal();
    weir.write("m v=5 60\nm v=7 -2000000000");
    assert_eq!(
        weir.column("dataset=m&from=1970-01-01&every=1d&agg=sum", "sum"),
        json!([6.0, 3.0])
    );
    assert_eq!(weir.column("dataset=m", "time")[0], "1906-08-16T20:26:40Z");
    assert_eq!(
        weir.get("/api/v1/latest?dataset=m")["series"][0]["value"],
        json!([3.0])
    );
}

#[test]
fn the_later_arrival_wins() {
    let weir = Weir::started(&["--workers", "4"]);
    // Long enough to be cut into pieces for different workers, each of which writes every instant.
    let lines: String = (0..100_000)
        .map(|index| format!("m v={} {}\n", index / 100, index % 100))
        .collect();
    weir.write(&lines);
    let extremes = || {
        ["count", "min", "max"].map(|name| {
            weir.column("dataset=m&agg=count,min,max", name)[0]
                .as_f64()
                .unwrap()
        })
    };
    assert_eq!(extremes(), [100.0, 999.0, 999.0]);
    weir.seal();
    weir.write("m v=1 50\nm v=NaN 51");
    for step in [Weir::seal, Weir::compact, |_: &Weir| {}] {
        assert_eq!(extremes(), [100.0, 1.0, 999.0]);
        step(&weir);
    }
}

#[test]
fn raw_is_kept_so_mistakes_can_be_repaired() {
    let weir = Weir::started(&[]);
    let rules = |unit: &str, zone: &str| {
        let time = format!("{{ from = 'at', format = '%F %R', timezone = '{zone}' }}");
        format!(
            "datasets.d.fields.v.unit = 'm3'\nsources.s = {{ dataset = 'd', time = {time}, fields.v.unit = '{unit}' }}"
        )
    };
    let served = || {
        weir.series("dataset=d")
            .iter()
            .map(|series| json!([series["time"], series["value"]]))
            .next()
            .unwrap()
    };
    weir.apply(&rules("m3", "Europe/Dublin"));
    let wrong_rules = weir.command(&["export"]);
    let messages = r#"[{"at":"2026-07-01 12:00","v":500},{"at":"2026-03-29 01:30","v":250}]"#;
    assert_eq!(
        weir.post("/api/v1/sources/s/messages", messages)["rejected_messages"],
        1
    );
    let wrong = json!([["2026-07-01T11:00:00Z"], [500.0]]);

    weir.file("right.toml", rules("L", "UTC"));
    let preview = weir.command(&["reprocess", "d", "--preview", "--with", "right.toml"]);
    assert!(
        preview.contains("2 added, 1 removed, 0 changed, 0 unchanged; rejects went from 1 to 0"),
        "{preview}"
    );
    weir.command(&["apply", "right.toml"]);
    assert_eq!(served(), wrong);
    weir.command(&["reprocess", "d"]);
    assert_eq!(
        served(),
        json!([
            ["2026-03-29T01:30:00Z", "2026-07-01T12:00:00Z"],
            [0.25, 0.5]
        ])
    );
    assert_eq!(weir.get("/api/v1/rejects")["rejects"], json!([]));

    weir.command(&["rollback", "d"]);
    assert_eq!((served(), weir.command(&["export"])), (wrong, wrong_rules));
    assert!(weir.refusal(&["rollback", "d"]).contains("no reprocess"));
}

#[test]
fn the_raw_archive_has_messages_as_they_came_less_their_credentials() {
    let mut weir = Weir::started(&[]);
    weir.apply(SOURCE);
    let messages = [
        "{\"t\": 1,   \"v\": 1, \"unmapped\": 2}",
        "not JSON",
        "{\"t\":1,\"v\":3}",
    ];
    for message in messages {
        let request = weir
            .http
            .post(format!("{}/api/v1/sources/s/messages", weir.url))
            .header("x-site", "north")
            .bearer_auth("hunter2");
        request
            .body(message)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
        weir.seal();
    }
    weir.compact();
    weir.stop();
    let objects = std::fs::read_dir(weir.data().join("store/objects"))
        .unwrap()
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    let chunks: Vec<Vec<u8>> = objects
        .filter(|object| Magic::Raw.check(object).is_ok())
        .collect();
    assert_eq!(chunks.len(), 1);
    let items = log::items(
        &log::decode_frame(&chunks[0][HEADER_BYTES..])
            .unwrap()
            .into(),
    )
    .unwrap();
    assert_eq!(items.len(), messages.len());
    for (item, sent) in items.iter().zip(messages) {
        let record = Record::decode(item).unwrap();
        let kept = record.inputs()[0].iter().next().unwrap();
        assert_eq!(
            (kept.payload, kept.headers),
            (sent.as_bytes(), vec![("x-site", &b"north"[..])])
        );
    }
}

/// A preview, a post, a replay under other workers, an import, Kafka and a reprocess agree, though
/// the rules changed in between.
#[test]
#[ignore = "needs Kafka: run ops/test"]
fn one_pipeline() {
    let mut weir = Weir::started(&["--workers", "1", "--max-series", "3"]);
    weir.apply(SOURCE);
    let messages = "{\"t\":1,\"v\":2,\"meter\":\"a\"}\n{\"t\":\"x\"}";
    let preview = weir.post("/api/v1/sources/s/preview", messages);
    assert_eq!(weir.count("d"), 0);
    weir.post("/api/v1/sources/s/messages", messages);
    assert_eq!(preview["series"], json!(weir.series("dataset=d")));
    let scaled = SOURCE.replace("fields.v = {}", "fields.v = { scale = 10 }");
    weir.apply(&scaled.replace("\"epoch_s\"", "\"epoch_s\", fallback = \"arrival\""));
    weir.post("/api/v1/sources/s/messages", "{\"v\":2,\"meter\":\"a\"}");
    weir.try_post(
        "/write",
        (0..30_000)
            .map(|meter| format!("d,meter=m{meter} v=1\n"))
            .collect::<String>(),
    );
    let answers = |weir: &Weir| (weir.series("dataset=d"), weir.get("/api/v1/rejects"));
    let before = answers(&weir);
    assert_eq!(
        (
            before.0.len(),
            &before.0[0]["value"],
            &before.0[2]["tags"]["meter"]
        ),
        (3, &json!([2.0, 20.0]), &json!("m1"))
    );
    weir.arguments[1] = "4".to_owned();
    weir.crash_and_restart();
    assert_eq!(answers(&weir), before);

    weir.arguments.truncate(2);
    weir.crash_and_restart();
    weir.apply(SOURCE);
    weir.file("messages.json", messages);
    weir.command(&[
        "import",
        "messages.json",
        "--source",
        "s",
        "--dataset",
        "imported",
    ]);
    assert_eq!(
        weir.column("dataset=imported", "value"),
        preview["series"][0]["value"]
    );

    // From Kafka under a wrong scale, and then under the rules that the preview had.
    let topic = Topic::created(1);
    let kafka = format!(
        "kafka = {{ brokers = '{BROKER}', topic = '{}' }}",
        topic.name
    );
    let right = SOURCE
        .replace("sources.s", "sources.k")
        .replace("\"d\"", "\"fed\"")
        + &kafka;
    let fed = || {
        let rejects = weir.get("/api/v1/rejects?dataset=fed");
        (
            weir.count("fed"),
            rejects["rejects"].as_array().map_or(0, Vec::len),
        )
    };
    weir.apply(&right.replace("fields.v = {}", "fields.v = { scale = 10 }"));
    topic.kcat(&[], messages.as_bytes());
    wait_for(|| weir.count("fed"), |count| *count == 1);
    wait_for(fed, |counts| *counts == (1, 1));
    assert_eq!(weir.column("dataset=fed", "value"), json!([20.0]));
    let as_previewed = || {
        let mut series = weir.series("dataset=fed");
        series[0]["dataset"] = json!("d");
        assert_eq!(json!(series), preview["series"]);
    };
    weir.apply(&right);
    weir.command(&["reprocess", "fed"]);
    as_previewed();
    topic.kcat(&[], messages.as_bytes());
    wait_for(fed, |counts| *counts == (1, 2));
    as_previewed();
}

#[test]
fn no_silent_partial_answer_and_missing_is_never_zero() {
    let mut weir = Weir::started(&[]);
    weir.write(
        &(0..500)
            .map(|second| format!("m v={} {second}\n", fastrand::Rng::with_seed(second).f64()))
            .collect::<String>(),
    );
    let empty = &weir.series("dataset=m&from=1970-01-02&to=1970-01-03&agg=count,sum,mean")[0];
    assert_eq!(
        json!([empty["count"], empty["sum"], empty["mean"]]),
        json!([[0], [null], [null]])
    );
    weir.stop();
    for path in std::fs::read_dir(weir.data().join("store/objects"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let mut bytes = std::fs::read(&path).unwrap();
        if Magic::Segment.check(&bytes).is_ok() {
            bytes[1000] ^= 1;
            std::fs::write(path, bytes).unwrap();
        }
    }
    weir.start();
    let (status, reply) = weir.try_get("/api/v1/series?dataset=m");
    assert!(
        status == 500 && reply["error"].as_str().unwrap().contains("damaged"),
        "{status} {reply}"
    );
}
