//! Editing a definition, changing a unit or taking a repair back leaves no figure wrong in silence.

use serde_json::{Value, json};

use crate::stored::unpacked;
use crate::support::Weir;

const WATER: &str = "
[datasets.water]
timezone = 'Europe/Dublin'
keywords = ['billing', 'estates']
position = { lat = 'y', lon = 'x' }
fields.total = { kind = 'counter', unit = 'L', modulus = 100000, resets = true }
";

fn exported(weir: &Weir, dataset: &str) -> Value {
    weir.get("/api/v1/export?format=json")["datasets"][dataset].clone()
}

fn replace(weir: &Weir, toml: &str) -> Value {
    weir.post("/api/v1/apply?replace=true", toml)
}

fn values(weir: &Weir, dataset: &str) -> Value {
    weir.column(&format!("dataset={dataset}"), "value")
}

fn post(weir: &Weir, messages: &str) -> Value {
    weir.post("/api/v1/sources/s/messages", messages)
}

/// Source `s`, which feeds dataset `d`, with these further keys.
fn source(keys: &str) -> String {
    format!("[sources.s]\ndataset = 'd'\ntime = {{ from = 't', format = 'epoch_s' }}\n{keys}")
}

#[test]
fn a_one_line_edit_keeps_the_rest_of_a_dataset() {
    let weir = Weir::started(&[]);
    weir.apply(WATER);
    weir.file(
        "edit.toml",
        "[datasets.water]\ntitle = 'Mains'\nkeywords = []\nposition.lat = 'north'\nfields.total.resets = false",
    );
    assert_eq!(
        weir.command(&["apply", "edit.toml"]),
        r#"updated dataset water
  fields.total.resets: true -> false
  keywords: ["billing","estates"] -> (none)
  position.lat: "y" -> "north"
  title: (none) -> "Mains"
catalog version 2
"#
    );
    assert_eq!(
        exported(&weir, "water"),
        json!({
            "title": "Mains", "timezone": "Europe/Dublin", "position": { "lat": "north", "lon": "x" },
            "fields": { "total": { "kind": "counter", "unit": "L", "modulus": 100_000.0, "resets": false } },
        })
    );
    weir.apply(r#"{"datasets": {"water": {"position": null}}}"#);
    assert_eq!(exported(&weir, "water")["position"], Value::Null);
    assert_eq!(
        weir.get("/api/v1/audit")["entries"][0]["changes"],
        json!([{ "kind": "dataset", "name": "water", "action": "updated" }])
    );
}

#[test]
fn replace_and_put_drop_what_they_leave_out_and_name_it() {
    let weir = Weir::started(&[]);
    let whole = "datasets.d = { title = 'D', timezone = 'Asia/Tokyo' }";
    weir.apply(whole);
    weir.file("title.toml", "datasets.d.title = 'D'");
    assert_eq!(
        weir.command(&["apply", "title.toml", "--replace"]),
        "updated dataset d\n  timezone: \"Asia/Tokyo\" -> (none)\ncatalog version 2\n"
    );
    weir.apply(whole);
    let put = weir.http.put(format!("{}/api/v1/datasets/d", weir.url));
    let reply: Value = put.body(r#"{"title":"D"}"#).send().unwrap().json().unwrap();
    assert_eq!(
        reply["changes"][0]["keys"],
        json!([{ "key": "timezone", "before": "Asia/Tokyo", "after": null }])
    );

    weir.apply(&source("tags.meter = 'id'"));
    assert_eq!(
        weir.apply(&source(""))["changes"][0]["keys"],
        json!([{ "key": "tags.meter.from", "before": "id", "after": null }])
    );
}

#[test]
fn a_preview_merges_as_apply_does() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.d.fields.v.max = 10");
    weir.write("d v=-1 1\nd v=5 2\nd v=11 3");
    weir.file("min.toml", "datasets.d.fields.v.min = 0");
    let preview = weir.command(&["reprocess", "d", "--preview", "--with", "min.toml"]);
    assert!(preview.contains("1 changed, 2 unchanged"), "{preview}");
}

#[test]
fn litres_stay_litres_after_the_unit_changes_however_they_arrive() {
    let mut weir = Weir::started(&[]);
    weir.apply("datasets.d.fields.v = { unit = 'L', type = 'integer' }");
    weir.apply(&source(""));
    weir.write("d v=2000 1");
    let reply = weir.apply("datasets.d.fields.v.unit = 'm3'");
    assert_eq!(reply["needs_reprocess"], json!([]));
    assert_eq!(exported(&weir, "d")["fields"]["v"]["sent_unit"], "L");

    weir.write("d v=2500 2\nd v=3000i 3\nd v=3500 4");
    post(&weir, r#"[{"t":5,"v":4000},{"t":6,"v":"4500"}]"#);
    weir.file("bare.csv", "time,v\n2026-01-01T00:00:00Z,5000\n");
    weir.command(&["import", "bare.csv", "--dataset", "d"]);
    weir.file("labelled.csv", "time,v (m3)\n2026-01-02T00:00:00Z,6\n");
    weir.command(&["import", "labelled.csv", "--dataset", "d"]);
    let right = json!([2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0]);
    assert_eq!(values(&weir, "d"), right);
    weir.crash_and_restart();
    weir.command(&["verify"]);
    weir.command(&["reprocess", "d"]);
    assert_eq!(values(&weir, "d"), right);
}

#[test]
fn the_sent_unit_survives_a_replacement_and_a_time_without_a_unit() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.d.fields.v.unit = 'L'");
    weir.write("d v=2000 1");
    replace(&weir, "datasets.d.fields.v.unit = 'm3'");
    let again = replace(&weir, "datasets.d.fields.v.unit = 'm3'");
    assert_eq!(again["changes"][0]["action"], "unchanged");
    weir.write("d v=3000 2");
    replace(&weir, "[datasets.d]");
    weir.write("d v=4000 3");
    weir.apply("datasets.d.fields.v.unit = 'm3'");
    weir.write("d v=5000 4");
    assert_eq!(values(&weir, "d"), json!([2.0, 3.0, 4.0, 5.0]));
}

#[test]
fn a_wrong_sent_unit_is_corrected_by_a_reprocess() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.d.fields.v.unit = 'L'");
    weir.write("d v=2 1");
    let reply = weir.apply("datasets.d.fields.v = { unit = 'm3', sent_unit = 'm3' }");
    assert_eq!(reply["needs_reprocess"], json!(["d"]));
    weir.write("d v=3 2");
    weir.command(&["reprocess", "d"]);
    assert_eq!(values(&weir, "d"), json!([2.0, 3.0]));
}

#[test]
fn a_new_unit_converts_the_settings_that_were_in_the_old_one() {
    let weir = Weir::started(&[]);
    weir.apply(WATER);
    weir.apply("datasets.water.fields.total.max = 99000");
    let reply = weir.apply(
        "datasets.water.fields.total.unit = 'm3'
         sources.s = { dataset = 'water', clean = [{ min = 1 }] }",
    );
    assert_eq!(reply["warnings"], Value::Null);
    let field = &exported(&weir, "water")["fields"]["total"];
    assert_eq!(
        json!([field["modulus"], field["max"]]),
        json!([100.0, 99.0])
    );
    let reply = weir.apply("datasets.water.fields.total.unit = 'L'");
    assert_eq!(
        reply["warnings"],
        json!([
            "the cleaning rules of source s have numbers for total that were in m3, and are now in L; restate them"
        ])
    );
}

#[test]
fn a_new_unit_changes_the_result_of_no_expression() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.d.fields = { a.unit = 'L', twice.unit = 'L' }");
    weir.apply(&source("fields.a = {}\nfields.twice.expr = 'a * 2'"));
    weir.apply("datasets.d.fields.a.unit = 'm3'");
    post(&weir, r#"{"t":1,"a":2000}"#);
    weir.apply("datasets.d.fields.twice.unit = 'm3'");
    post(&weir, r#"{"t":2,"a":3000}"#);
    assert_eq!(values(&weir, "d&field=twice"), json!([4.0, 6.0]));
}

#[test]
fn a_points_unit_is_the_first_unit_of_its_field() {
    let weir = Weir::started(&[]);
    let point =
        |unit: &str| format!("points.p = {{ dataset = 'd', field = 'v', unit = '{unit}' }}\n");
    weir.apply(&point("L"));
    weir.write("d v=2000 1");
    let relabelled = weir.post("/api/v1/apply?dry_run=true", &point("m3"));
    let warning = relabelled["warnings"][0].as_str().unwrap();
    assert!(warning.contains("without being converted"), "{warning}");

    weir.apply(&(point("m3") + "datasets.d.fields.v.unit = 'm3'"));
    weir.write("d v=3000 2");
    assert_eq!(values(&weir, "d"), json!([2.0, 3.0]));
}

#[test]
fn markers_and_values_out_of_range_are_bad_however_they_arrive() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.d.fields.v = { unit = 'm3', sent_unit = 'L', missing = [9999, 'ERR'], min = 0, max = 50 }",
    );
    weir.apply(&source("fields.v = { scale = 10, unit = 'L' }"));
    weir.write("d v=1000 1\nd v=9999 2\nd v=9999i 3\nd v=50000 4\nd v=51000 5\nd v=-1 6");
    post(
        &weir,
        r#"[{"t":7,"v":200},{"t":8,"v":9999},{"t":9,"v":"err"},{"t":10,"v":6000}]"#,
    );
    let rows = ["3000", "9999", "ERR", "70000", "4000"]
        .into_iter()
        .zip(1..);
    let rows: Vec<String> = rows
        .map(|(value, day)| format!("2026-01-0{day}T00:00:00Z,{value}"))
        .collect();
    weir.file("rows.csv", format!("time,v\n{}\n", rows.join("\n")));
    weir.command(&["import", "rows.csv", "--dataset", "d"]);
    let by_lines = ["good", "bad", "bad", "good", "bad", "bad"];
    let by_json = ["good", "bad", "bad", "bad"];
    let by_import = ["good", "bad", "bad", "bad", "good"];
    let qualities = [&by_lines[..], &by_json[..], &by_import[..]].concat();
    assert_eq!(weir.column("dataset=d", "quality"), json!(qualities));
    assert_eq!(weir.column("dataset=d&agg=sum", "sum"), json!([60.0]));
    weir.command(&["verify"]);
}

#[test]
fn a_reprocess_applies_markers_to_history_and_a_rollback_takes_them_back() {
    let weir = Weir::started(&[]);
    let count = || weir.column("dataset=d&agg=count", "count");
    weir.write("d v=1 1\nd v=0 2");
    let reply = weir.apply("datasets.d.fields.v.missing = [0]");
    assert_eq!(reply["needs_reprocess"], json!(["d"]));
    assert_eq!(count(), json!([2]));
    weir.command(&["reprocess", "d"]);
    weir.write("d v=0 3");
    assert_eq!(count(), json!([1]));
    weir.command(&["rollback", "d"]);
    weir.write("d v=0 4");
    assert_eq!(count(), json!([4]));
}

#[test]
fn a_rollback_reaches_all_that_arrived_under_the_rules_that_it_takes_back() {
    let mut weir = Weir::started(&[]);
    weir.apply(&source("fields.v = {}"));
    post(&weir, r#"{"t":1,"v":1}"#);
    weir.apply(&source("fields.v.scale = 1000"));
    post(&weir, r#"{"t":2,"v":2}"#);
    weir.apply("datasets.d.fields.v.max = 1e9");
    weir.command(&["reprocess", "d"]);
    weir.apply("datasets.d.fields.other.unit = 'kW'");
    post(&weir, r#"{"t":3,"v":3}"#);
    weir.file("more.json", r#"{"t":4,"v":4}"#);
    weir.command(&["import", "more.json", "--source", "s"]);

    let said = weir.command(&["rollback", "d"]);
    assert!(
        said.contains("source s has its earlier rules again"),
        "{said}"
    );
    post(&weir, r#"{"t":5,"v":5}"#);
    let right = json!([1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(values(&weir, "d"), right);
    weir.crash_and_restart();
    weir.command(&["verify"]);

    weir.apply(&source("fields.v.scale = 7"));
    weir.command(&["reprocess", "d"]);
    weir.command(&["rollback", "d"]);
    assert_eq!(values(&weir, "d"), right);
    weir.command(&["verify"]);
}

#[test]
fn a_rollback_leaves_a_later_edit_in_force_and_says_so() {
    let weir = Weir::started(&[]);
    weir.apply(&source("fields.v = {}"));
    post(&weir, r#"{"t":1,"v":1}"#);
    weir.apply(&source("fields.v.scale = 1000"));
    weir.command(&["reprocess", "d"]);
    post(&weir, r#"{"t":2,"v":2}"#);
    weir.apply(&source("fields.v.scale = 10"));
    post(&weir, r#"{"t":3,"v":3}"#);
    let said = weir.command(&["rollback", "d"]);
    assert!(
        said.contains("source s was edited after the reprocess"),
        "{said}"
    );
    post(&weir, r#"{"t":4,"v":4}"#);
    assert_eq!(values(&weir, "d"), json!([1.0, 2.0, 30.0, 40.0]));
    weir.command(&["verify"]);
}

#[test]
fn a_rollback_takes_back_a_wrong_sent_unit() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.d.fields.v.unit = 'm3'");
    weir.write("d v=2 1");
    weir.apply("datasets.d.fields.v.sent_unit = 'L'");
    weir.command(&["reprocess", "d"]);
    weir.write("d v=3 2");
    weir.command(&["rollback", "d"]);
    weir.write("d v=4 3");
    assert_eq!(values(&weir, "d"), json!([2.0, 3.0, 4.0]));
    weir.command(&["verify"]);
}

const COUNTER: &str =
    "datasets.d.fields.v = { kind = 'counter', unit = 'L', modulus = 100000, max = 99999 }";

fn settings(weir: &Weir, keys: &[&str]) -> Value {
    let field = &exported(weir, "d")["fields"]["v"];
    keys.iter().map(|key| field[*key].clone()).collect()
}

#[test]
fn correcting_a_wrong_unit_keeps_the_numbers_of_the_settings() {
    let weir = Weir::started(&[]);
    weir.apply(COUNTER);
    weir.write("d v=99000 1");
    weir.apply("datasets.d.fields.v = { unit = 'm3', sent_unit = 'm3' }");
    weir.command(&["reprocess", "d"]);
    assert_eq!(
        settings(&weir, &["modulus", "max"]),
        json!([100_000.0, 99_999.0])
    );
    assert_eq!(values(&weir, "d"), json!([99_000.0]));
    assert_eq!(weir.column("dataset=d&agg=count", "count"), json!([1]));
}

#[test]
fn a_rollback_of_a_corrected_unit_restores_the_counter_settings() {
    let weir = Weir::started(&[]);
    weir.apply(COUNTER);
    weir.apply("datasets.d.fields.v = { max_rate = 500, jitter = 1 }");
    weir.write("d v=99000 1");
    weir.apply(
        "datasets.d.fields.v = { unit = 'm3', sent_unit = 'm3', modulus = 100000, max_rate = 7 }",
    );
    weir.command(&["reprocess", "d"]);
    weir.apply("datasets.d.fields.v.jitter = 2");
    weir.command(&["rollback", "d"]);
    assert_eq!(
        settings(&weir, &["unit", "modulus", "max", "max_rate", "jitter"]),
        json!(["L", 100_000.0, 99_999.0, 500.0, 2.0])
    );
    assert_eq!(values(&weir, "d"), json!([99_000.0]));
    weir.command(&["verify"]);
}

/// Its `flow` had 500 written to `volume` in L, and then 500 in m3, before Weir had `sent_unit`.
fn upgraded() -> Weir {
    let (mut weir, _) = unpacked("04d4f78/folder");
    weir.start();
    weir
}

#[test]
fn a_unit_that_an_earlier_release_changed_needs_a_sent_unit_to_change_again() {
    let weir = upgraded();
    weir.file("litres.toml", "datasets.flow.fields.volume.unit = 'L'");
    let said = weir.refusal(&["apply", "litres.toml"]);
    assert!(said.contains("keep m3, or give sent_unit"), "{said}");
    weir.command(&["reprocess", "flow"]);
    assert_eq!(values(&weir, "flow"), json!([0.5, 500.0]));

    weir.apply("datasets.flow.fields.volume = { unit = 'L', sent_unit = 'L' }");
    weir.command(&["reprocess", "flow"]);
    assert_eq!(values(&weir, "flow"), json!([500.0, 500.0]));
}

#[test]
fn a_rollback_takes_back_the_limits_of_a_field_whose_unit_an_earlier_release_changed() {
    let weir = upgraded();
    let count = || weir.column("dataset=flow&agg=count", "count");
    weir.apply("datasets.flow.fields.volume.max = 1");
    weir.command(&["reprocess", "flow"]);
    weir.write("flow volume=5 1");
    assert_eq!(count(), json!([1]));
    weir.command(&["rollback", "flow"]);
    assert_eq!(
        exported(&weir, "flow")["fields"]["volume"],
        json!({ "unit": "m3" })
    );
    assert_eq!(count(), json!([3]));
    assert_eq!(values(&weir, "flow"), json!([5.0, 0.5, 500.0]));
    weir.command(&["verify"]);
}

#[test]
fn a_message_without_its_time_is_rejected_unless_arrival_is_allowed() {
    let weir = Weir::started(&[]);
    weir.apply("sources.s = { dataset = 'd', time = 'at', fields.v = {} }");
    let reply = post(&weir, r#"{"ts":"2026-01-01T00:00:00Z","v":1}"#);
    assert_eq!(
        json!([reply["accepted"], reply["rejected_messages"]]),
        json!([0, 1])
    );
    let reason = reply["rejects"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("time.fallback"), "{reason}");

    weir.apply(
        "sources.s = { dataset = 'd', time = { from = 'at', fallback = 'arrival' }, fields.v = {} }",
    );
    assert_eq!(post(&weir, r#"{"v":2}"#)["untimed_messages"], 1);
    weir.command(&["reprocess", "d"]);
    assert_eq!(values(&weir, "d"), json!([1.0, 2.0]));

    weir.apply("sources.s = { dataset = 'lora', format = 'chirpstack' }");
    let reply = post(&weir, r#"{"devEUI":"0102030405060aff","object":{"t":7}}"#);
    assert_eq!(reply["accepted"], 1);
}

#[test]
fn a_timestamp_without_a_precision_is_known_by_its_size() {
    let mut weir = Weir::started(&[]);
    weir.post(
        "/write",
        "m v=1 1767225601\nm v=2 1767225602000\nm v=3 1767225603000000\nm v=4 1767225604000000000\nm v=5 0",
    );
    weir.post("/write?precision=ns", "m v=6 1000000000");
    let right = json!([
        0,
        1,
        1_767_225_601,
        1_767_225_602,
        1_767_225_603,
        1_767_225_604
    ]);
    assert_eq!(weir.column("dataset=m&epoch=s", "time"), right);
    weir.crash_and_restart();
    assert_eq!(weir.column("dataset=m&epoch=s", "time"), right);
    weir.command(&["verify"]);
}
