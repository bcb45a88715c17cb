use serde_json::json;
use weir_format::record::{Input, Message};
use weir_model::reading::ValueType;
use weir_model::time::SECOND;
use weir_model::unit::Unit;
use weir_pipeline::Counts;
use weir_rules::Target;

use crate::support::{post, readings, rejected_lines, rulebook, run};

#[test]
fn paths_filters_quality_and_units_make_readings() {
    let mut rules = rulebook(json!({
        "dataset": "w", "where": { "event": ["reading", "up"] }, "time": { "from": "ts", "format": "epoch_ms" },
        "tags": { "meter": "device.id", "site": { "value": "x" } },
        "fields": { "total": { "from": "r[1].v", "unit": "L", "scale": 0.1 }, "n": "count" },
        "quality": { "from": "status", "bad": ["fault", 3], "estimated": ["guess"] },
    }));
    let targets = [
        ("total", Some(Unit::parse("m3").unwrap()), None),
        ("n", None, Some(ValueType::Integer)),
    ];
    rules.targets.insert(
        "w".to_owned(),
        targets
            .into_iter()
            .map(|(name, unit, value_type)| {
                (
                    name.to_owned(),
                    Target {
                        unit,
                        value_type,
                        defined: true,
                        ..Target::default()
                    },
                )
            })
            .collect(),
    );
    let scratch = run(&rules, &post("s", r#"
        {"event":"reading","ts":1000,"device":{"id":7},"r":[0,{"v":412000}],"count":9007199254740993}
        {"event":"up","ts":"2000","device":"{\"id\":7}","r":[0,{"v":"30"}],"status":"{alarm, FAULT}","count":null}
        {"event":"join","ts":3000}
        {"event":"up","ts":4000,"device":{"id":7},"r":[0,{"v":"lots"}],"count":2,"status":"guess"}
        {"event":"up","ts":5000,"device":{"id":7},"count":2.5}"#.replace("        ", "").as_str()));
    assert_eq!(
        readings(&scratch),
        [
            "w.n{meter=7,site=x} 1970-01-01T00:00:01Z Integer(9007199254740993)",
            "w.n{meter=7,site=x} 1970-01-01T00:00:04Z Integer(2) estimated",
            "w.total{meter=7,site=x} 1970-01-01T00:00:01Z Float(41.2)",
            "w.total{meter=7,site=x} 1970-01-01T00:00:02Z Float(0.003) bad",
        ]
    );
    assert_eq!(
        scratch.counts,
        Counts {
            accepted: 4,
            rejected: 2,
            skipped_messages: 1,
            ..Counts::default()
        }
    );
    assert_eq!(rejected_lines(&scratch), [5, 6]);
}

#[test]
fn the_envelope_gives_tags_and_a_time() {
    let rules = rulebook(
        json!({ "dataset": "d", "tags": { "k": "$key", "h": "$header.Site", "t": "$topic.1", "leak": "$header.authorization" } }),
    );
    let headers = vec![("site", &b"north"[..]), ("Authorization", b"Bearer x")];
    let message = Message {
        key: b"m7",
        headers,
        stamp: Some(60 * SECOND),
        payload: br#"{"a":1,"b":{"c":true},"s":"on"}"#,
        ..Message::default()
    };
    let scratch = run(
        &rules,
        &Input {
            topic: "bms.water".into(),
            ..Input::of("s", &message)
        },
    );
    let at = "{h=north,k=m7,t=water} 1970-01-01T00:01:00Z";
    assert_eq!(
        readings(&scratch),
        [
            format!("d.a{at} Float(1.0)"),
            format!("d.b_c{at} Boolean(true)"),
            format!("d.s{at} Text(\"on\")")
        ]
    );
    assert_eq!(scratch.counts.untimed_messages, 1);
}

#[test]
fn each_walks_arrays_and_object_keys() {
    let rules = rulebook(
        json!({ "dataset": "d", "each": "points", "time": "at", "fields": { "v": { "from": "now", "name": "$name" } } }),
    );
    let scratch = run(
        &rules,
        &post(
            "s",
            r#"{"at":"2026-01-01T01:00:00+01:00","points":{"fan":{"now":1},"pump":{"now":2,"at":"2026-01-02T00:00Z"}}}"#,
        ),
    );
    assert_eq!(
        readings(&scratch),
        [
            "d.fan{} 2026-01-01T00:00:00Z Float(1.0)",
            "d.pump{} 2026-01-02T00:00:00Z Float(2.0)"
        ]
    );
}

#[test]
fn times_are_read_in_their_format_and_zone() {
    let dublin = json!({ "from": "t", "format": "%d/%m/%Y %H:%M", "timezone": "Europe/Dublin" });
    for (time, message, expected) in [
        (
            json!({ "from": "t", "format": "epoch_s" }),
            r#""t":1700000000.123"#,
            "2023-11-14T22:13:20.123Z",
        ),
        (
            json!({ "from": "t", "format": "epoch_ns" }),
            r#""t":1700000000000000001"#,
            "2023-11-14T22:13:20.000000001Z",
        ),
        (
            dublin.clone(),
            r#""t":"01/07/2026 12:00""#,
            "2026-07-01T11:00:00Z",
        ),
        (
            dublin.clone(),
            r#""t":"25/10/2026 01:30""#,
            "2026-10-25T00:30:00Z",
        ),
        (
            dublin.clone(),
            r#""t":"29/03/2026 01:30""#,
            "does not exist",
        ),
        (dublin, r#""t":"2026-07-01""#, "is not like"),
        (
            json!({ "from": ["d", "t"], "timezone": "UTC" }),
            r#""d":"2026-07-01","t":"09:30""#,
            "2026-07-01T09:30:00Z",
        ),
        (
            json!({ "from": ["d", "t"] }),
            r#""d":"2026-07-01T00:00:00Z","t":"2026-07-02T00:00:00Z""#,
            "2026-07-01T00:00:00Z",
        ),
        (json!("t"), r#""t":"2026-07-01 12:00:00""#, "has no offset"),
        (json!("t"), r#""t":1700000000"#, "epoch_s"),
        (
            json!({ "from": "t", "format": "epoch_s" }),
            r#""t":1700000000000"#,
            "over a year",
        ),
    ] {
        let scratch = run(
            &rulebook(json!({ "dataset": "d", "time": time })),
            &post("s", &format!("{{{message},\"v\":1}}")),
        );
        let outcome: Vec<String> = readings(&scratch)
            .into_iter()
            .chain(scratch.rejects.iter().map(|reject| reject.reason.clone()))
            .collect();
        assert!(
            outcome.len() == 1 && outcome[0].contains(expected),
            "{message}: {outcome:?}"
        );
    }
}

#[test]
fn an_object_an_array_and_lines_are_all_messages_and_a_bad_one_stands_alone() {
    let rules = rulebook(json!({ "dataset": "d", "time": { "from": "t", "format": "epoch_s" } }));
    let deep = format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    for (payload, accepted, rejected) in [
        ("{\n  \"t\": 1,\n  \"v\": 1\n}\n", 1, vec![]),
        ("[{\"t\":1,\"v\":1},\n{\"t\":2,\"v\":1},\n7]", 2, vec![3]),
        (
            "{\"t\":1,\"v\":1}\r\n{\"t\":2,\"v\":\r\n{\"t\":3,\"v\":1}\r\nnot json\r\n\r\n{\"t\":4,\"v\":1}",
            3,
            vec![2, 4],
        ),
        ("{\n  \"t\": 1,\n  \"v\": oops\n}\n", 0, vec![1]),
        (&format!("{deep}\n{{\"t\":1,\"v\":1}}"), 1, vec![1]),
    ] {
        let scratch = run(&rules, &post("s", payload));
        assert_eq!(
            (scratch.counts.accepted, rejected_lines(&scratch)),
            (accepted, rejected),
            "{:.60}",
            payload
        );
    }
}

#[test]
fn a_message_of_an_earlier_release_keeps_the_time_that_it_had() {
    let stored = |source: &str, payload: &str| {
        let message = Message {
            payload: payload.as_bytes(),
            lenient_times: true,
            ..Message::default()
        };
        Input::of(source, &message)
    };
    let rules = rulebook(json!({ "dataset": "d", "time": "at" }));
    assert_eq!(
        readings(&run(&rules, &stored("s", r#"{"v":1}"#))),
        ["d.v{} 2026-12-01T00:00:00Z Float(1.0)"]
    );
    assert_eq!(rejected_lines(&run(&rules, &post("s", r#"{"v":1}"#))), [1]);
    assert_eq!(
        readings(&run(&rules, &stored("", "m v=1 1000000000"))),
        ["m.v{} 1970-01-01T00:00:01Z Float(1.0)"]
    );
    assert_eq!(
        readings(&run(&rules, &post("", "m v=1 1000000000"))),
        ["m.v{} 2001-09-09T01:46:40Z Float(1.0)"]
    );
}
