//! Cleaning rules, computed fields and periods, which must act alike on a file and on a message.

use serde_json::{Value, json};
use weir_format::record::{Input, Message};
use weir_model::time::SECOND;
use weir_rules::{Mapping, Target};

use crate::support::{apply, post, readings, rulebook, run};

const FILE: &str = "t,id,a,b\n60,m1,2,1\n120,m1,,1\n180,x,50,-999\n240,m1,4,9\n240,m1,6,1\n";

fn source(clean: Value) -> Value {
    json!({ "dataset": "d", "format": "csv", "time": { "from": "t", "format": "epoch_s" }, "tags": { "id": "id" }, "fields": { "a": {}, "b": {} }, "clean": [clean] })
}

#[test]
fn each_rule_rejects_flags_clamps_or_replaces() {
    for (clean, field, expected, rejected) in [
        (json!({ "field": "a", "max": 10 }), "a", "2|4|6", vec![4]),
        (
            json!({ "field": "a", "max": 10, "action": "flag" }),
            "a",
            "2|50 bad|4|6",
            vec![],
        ),
        (
            json!({ "field": "a", "min": 3, "max": 10, "action": "clamp" }),
            "a",
            "3 estimated|10 estimated|4|6",
            vec![],
        ),
        (
            json!({ "field": "a", "max": 10, "action": "replace", "value": 0 }),
            "a",
            "2|0 estimated|4|6",
            vec![],
        ),
        (json!({ "missing": [-999] }), "b", "1|1|9|1", vec![]),
        (
            json!({ "missing": [-999], "action": "reject" }),
            "b",
            "1|1|9|1",
            vec![4],
        ),
        (
            json!({ "field": "a", "required": true }),
            "b",
            "1|-999|9|1",
            vec![3],
        ),
        (
            json!({ "field": "a", "required": true, "action": "flag" }),
            "b",
            "1|1 bad|-999|9|1",
            vec![],
        ),
        (
            json!({ "tag": "id", "pattern": "m[0-9]" }),
            "a",
            "2|4|6",
            vec![4],
        ),
        (
            json!({ "field": "b", "check": "b <= a" }),
            "b",
            "1|1|-999|1",
            vec![5],
        ),
        (json!({ "unique": true }), "a", "2|50|4", vec![6, 6]),
        (
            json!({ "field": "b", "unique": true }),
            "b",
            "1|-999|9",
            vec![3, 6],
        ),
        (
            json!({ "field": "a", "fill": "previous" }),
            "a",
            "2|2 estimated|50|4|6",
            vec![],
        ),
        (
            json!({ "field": "a", "fill": "min" }),
            "a",
            "2|2 estimated|50|4|6",
            vec![],
        ),
        (
            json!({ "field": "a", "fill": "max" }),
            "a",
            "2|6 estimated|50|4|6",
            vec![],
        ),
        (
            json!({ "field": "a", "fill": "mean" }),
            "a",
            "2|4 estimated|50|4|6",
            vec![],
        ),
    ] {
        let read = apply(FILE.as_bytes(), source(clean.clone())).unwrap();
        let values = read
            .readings
            .iter()
            .filter(|line| line.starts_with(field))
            .map(|line| line.splitn(3, ' ').last().unwrap());
        assert_eq!(
            (values.collect::<Vec<_>>().join("|"), &read.rejected_lines),
            (expected.to_owned(), &rejected),
            "{clean}"
        );
        let posted = run(&rulebook(source(clean.clone())), &post("s", FILE));
        assert_eq!(
            (posted.counts.accepted as usize, posted.rejects.len()),
            (read.readings.len(), rejected.len()),
            "{clean}"
        );
    }
}

#[test]
fn known_asks_the_catalog() {
    let with_catalog = |clean| {
        let mut rules = rulebook(source(clean));
        rules.targets.insert(
            "d".to_owned(),
            [(
                "a".to_owned(),
                Target {
                    defined: true,
                    ..Target::default()
                },
            )]
            .into_iter()
            .collect(),
        );
        rules.tag_values.insert(
            "d".to_owned(),
            [("id".to_owned(), ["m1".to_owned()].into_iter().collect())]
                .into_iter()
                .collect(),
        );
        run(&rules, &post("s", FILE)).counts
    };
    let fields = with_catalog(json!({ "known": true }));
    let tags = with_catalog(json!({ "tag": "id", "known": true }));
    assert_eq!(
        (
            fields.accepted,
            fields.rejected,
            tags.accepted,
            tags.rejected_messages
        ),
        (4, 5, 7, 1)
    );
}

#[test]
fn fields_are_computed_from_fields_and_paths() {
    let computed = |expr: &str| {
        let rules = json!({ "dataset": "d", "fields": { "a": { "expr": "z * 2" }, "z": { "expr": expr }, "flow": { "from": "f", "scale": 10 } } });
        readings(&run(
            &rulebook(rules),
            &post("s", r#"{"f":1,"in":{"t":70},"out t":40,"mode":"heat"}"#),
        ))
        .into_iter()
        .find(|line| line.starts_with("d.a"))
    };
    for (expr, expected) in [
        ("(in.t - `out t`) * flow / 4", 75.0),
        ("1 + 2 * -3", -5.0),
        ("mode == 'heat' && !(flow < 5) ? max(1, 2) : 0", 2.0),
        ("false && absent", 0.0),
    ] {
        assert!(
            computed(expr)
                .unwrap()
                .ends_with(&format!("Float({:?})", expected * 2.0)),
            "{expr}"
        );
    }
    assert_eq!((computed("absent + 1"), computed("1 / 0")), (None, None));
}

#[test]
fn a_period_overrides_by_arrival_and_a_stamp_moves_to_the_start() {
    let rules = rulebook(json!({
        "dataset": "d", "fields": { "v": {}, "w": { "duration": "30m", "stamp": "end" } },
        "periods": [{ "arrived_from": "1970-01-02", "fields": { "v": { "scale": 1000 } } }],
    }));
    let at = |seconds: i64| {
        readings(&run(
            &rules,
            &Input::of(
                "s",
                &Message {
                    stamp: Some(seconds * SECOND),
                    payload: br#"{"v":1,"w":2}"#,
                    ..Message::default()
                },
            ),
        ))
    };
    assert_eq!(at(86_399)[0], "d.v{} 1970-01-01T23:59:59Z Float(1.0)");
    assert_eq!(
        at(86_400),
        [
            "d.v{} 1970-01-02T00:00:00Z Float(1000.0)",
            "d.w{} 1970-01-01T23:30:00Z Float(2.0)"
        ]
    );
}

#[test]
fn a_rule_that_cannot_work_is_refused_when_it_is_defined() {
    for (key, value, cause) in [
        ("clean", json!([{ "field": "a" }]), "tests nothing"),
        ("clean", json!([{ "pattern": "(" }]), "pattern"),
        (
            "clean",
            json!([{ "required": true, "action": "clamp" }]),
            "only a field's range",
        ),
        (
            "clean",
            json!([{ "min": 0, "action": "replace" }]),
            "value or fill",
        ),
        (
            "fields",
            json!({ "a": { "expr": "sqr(2)" } }),
            "did you mean \"sqrt\"?",
        ),
        (
            "fields",
            json!({ "a": { "expr": "(".repeat(100_000) } }),
            "over 200 parts",
        ),
        (
            "fields",
            json!({ "a": { "expr": "b" }, "b": { "expr": "a" } }),
            "circle",
        ),
        (
            "periods",
            json!([{ "arived_from": "2026-01-01", "arrived_to": "2027-01-01" }]),
            "did you mean \"arrived_from\"?",
        ),
    ] {
        let error = Mapping::compile(
            &serde_json::from_value(json!({ "dataset": "d", key: value })).unwrap(),
        )
        .unwrap_err()
        .to_string();
        assert!(error.contains(cause), "{cause}: {error:.200}");
    }
}

#[test]
fn nothing_is_computed_from_a_value_that_cleaning_took_out() {
    let clean = json!([{ "field": "t", "missing": [-999] }, { "field": "t", "max": 50, "action": "flag" }, { "field": "f", "min": 0 }]);
    let rules = rulebook(
        json!({ "dataset": "d", "fields": { "t": {}, "f": { "expr": "t * 2" } }, "clean": clean }),
    );
    let computed = |t: i32| {
        readings(&run(&rules, &post("s", &json!({ "t": t }).to_string())))
            .into_iter()
            .find(|line| line.starts_with("d.f"))
    };
    assert_eq!([computed(-999), computed(-1)], [None, None]);
    assert!(computed(60).unwrap().ends_with("Float(120.0) bad"));
}
