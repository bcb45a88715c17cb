//! A source is pointed from dataset `a` to `b`, whose readings then come from `a`'s raw chunks.

use serde_json::json;

use super::erase::{assert_gone, job};
use crate::support::Weir;

fn source(dataset: &str) -> String {
    format!(
        "[sources.s]
         dataset = '{dataset}'
         time = {{ from = 't', format = 'epoch_s' }}
         tags.who = 'who'
         fields.v = {{ type = 'float' }}
         fields.w = {{ type = 'float' }}"
    )
}

/// The same, with other values of the tag.
fn by_meter(dataset: &str) -> String {
    source(dataset).replace("tags.who = 'who'", "tags.who = 'meter'")
}

/// One message, with two meters.
fn fed() -> Weir {
    let weir = Weir::started(&[]);
    weir.apply(&source("a"));
    let items = r#"[{"t": 1700000000, "who": "Zq7a", "meter": "m1", "v": 1, "w": 3},
                    {"t": 1700000000, "who": "other", "meter": "m2", "v": 2, "w": 4}]"#;
    weir.post("/api/v1/sources/s/messages", items);
    weir
}

fn move_source(weir: &Weir) {
    weir.apply(&source("b"));
    job(weir, "reprocess a");
    job(weir, "reprocess b");
}

#[test]
fn a_drop_brings_back_nothing_that_its_deletes_hid_elsewhere() {
    let weir = fed();
    job(&weir, "delete a --where who=Zq7a");
    move_source(&weir);
    job(&weir, "drop a");
    job(&weir, "reprocess b");
    assert_eq!(weir.column("dataset=b&field=v", "value"), json!([2.0]));
    assert_gone(&weir, &["Zq7"]);
}

#[test]
fn an_erase_keeps_nothing_for_a_dropped_dataset() {
    let weir = fed();
    move_source(&weir);
    job(&weir, "drop a");
    job(&weir, "erase b --where who=Zq7a");
    assert_gone(&weir, &["Zq7"]);
    assert_eq!(weir.column("dataset=b&field=v", "value"), json!([2.0]));
}

#[test]
fn a_replaced_message_stays_with_its_dataset_through_a_rollback() {
    let weir = fed();
    move_source(&weir);
    job(&weir, "erase b w");
    job(&weir, "rollback b");
    job(&weir, "rollback a");
    assert_eq!([weir.count("a"), weir.count("b")], [0, 2]);
    weir.command(&["verify"]);
}

#[test]
fn a_reprocess_takes_turns_with_the_deletes_of_the_dataset_that_it_reads_from() {
    let weir = fed();
    weir.apply(&source("b"));
    // The verify keeps the delete waiting, so that the reprocess would start before it.
    for request in [
        json!({ "kind": "verify", "dataset": "a" }),
        json!({ "kind": "delete", "dataset": "a", "tags": { "who": ["Zq7a"] } }),
    ] {
        assert_eq!(weir.try_post("/api/v1/jobs", request.to_string()).0, 202);
    }
    let request = json!({ "kind": "reprocess", "dataset": "b" });
    let (_, reprocess) = weir.try_post("/api/v1/jobs", request.to_string());
    weir.get(&format!("/api/v1/jobs/{}?wait=1m", reprocess["id"]));
    assert_eq!(weir.column("dataset=b&field=v", "value"), json!([2.0]));
    weir.command(&["verify"]);
}

#[test]
fn an_erased_reading_is_in_no_report_of_the_dataset_that_it_came_from() {
    for command in ["erase b --where who=Zq7a", "drop b"] {
        let weir = fed();
        weir.apply(&source("b"));
        job(&weir, "reprocess b");
        assert!(job(&weir, "reprocess a").to_string().contains("Zq7a"));
        weir.command(&["remove", "source", "s"]);
        job(&weir, command);
        assert_eq!(weir.get("/api/v1/jobs/2")["report"], json!(null));
        assert_gone(&weir, &["Zq7"]);
    }
}

#[test]
fn a_correction_stays_with_a_reading_that_was_moved_and_then_lost_its_message() {
    let weir = fed();
    job(
        &weir,
        "correct a v 2023-11-14T22:13:20Z 8 --where who=other --note Zq8misread",
    );
    weir.apply(&by_meter("a"));
    job(&weir, "reprocess a");
    for command in ["erase a --where who=m1", "erase a w", "reprocess a"] {
        job(&weir, command);
        let traced = job(&weir, "trace a v 2023-11-14T22:13:20Z");
        assert_eq!(traced["arrivals"][0]["status"], "corrected");
        assert_eq!(traced["arrivals"][0]["edits"][0]["note"], "Zq8misread");
        assert_eq!(weir.column("dataset=a&field=v", "value"), json!([8.0]));
    }
    job(&weir, "erase a --where who=m2");
    assert_gone(&weir, &["Zq8"]);
}

#[test]
fn an_erase_of_the_old_dataset_leaves_the_delete_that_hides_a_moved_reading() {
    let weir = fed();
    weir.write("a,who=third v=9 1");
    job(&weir, "delete a --where who=Zq7a");
    weir.apply(&by_meter("b"));
    job(&weir, "reprocess a");
    job(&weir, "reprocess b");
    job(&weir, "erase a --where who=Zq7a");
    job(&weir, "reprocess b");
    assert_eq!(weir.count("b"), 2);
    assert_eq!(weir.column("dataset=b&field=v", "value"), json!([2.0]));
}

#[test]
fn a_drop_erases_a_deleted_reading_that_no_dataset_reads_at_the_time() {
    let weir = Weir::started(&[]);
    weir.apply(&source("a"));
    let lines = r#"{"t": 1700000000, "who": "Zq7a", "v": 1, "w": 3}
                   {"t": 1700000000, "at": 1700000000, "who": "other", "v": 2, "w": 4}"#;
    weir.post("/api/v1/sources/s/messages", lines);
    job(&weir, "delete a --where who=Zq7a");
    // These rules reject the deleted line.
    weir.apply(&source("b").replace("from = 't'", "from = 'at'"));
    job(&weir, "reprocess a");
    job(&weir, "reprocess b");
    job(&weir, "drop a");
    weir.apply(&source("b"));
    job(&weir, "reprocess b");
    assert_eq!(weir.count("b"), 2);
    assert_eq!(weir.column("dataset=b&field=v", "value"), json!([2.0]));
    assert_gone(&weir, &["Zq7"]);
}
