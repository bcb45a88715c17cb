//! Neither a statement nor its result keeps or brings back what was erased.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{NEW_YEAR, START, rows, store};
use crate::support::{Weir, wait_for};

fn write_flats(weir: &Weir) {
    weir.write(&format!(
        "water,flat=O'Neil total=41 {START}\nwater,flat=b total=17 {START}\nwater,flat=c total=5 {START}"
    ));
}

#[test]
fn a_rename_does_not_run_a_source_again() {
    let mut weir = Weir::started(&[]);
    write_flats(&weir);
    let fill = |weir: &Weir, dataset: &str| {
        weir.apply(&format!(
            "sources.once = {{ dataset = '{dataset}', sql = 'SELECT * FROM water' }}"
        ));
        wait_for(|| weir.count(dataset), |count| *count == 3);
    };
    fill(&weir, "first");
    weir.command(&["erase", "first", "--where", "flat=b"]);
    weir.command(&["rename", "first", "--to", "renamed"]);
    // A start makes the source look at its position at once.
    weir.crash_and_restart();
    wait_for(
        || weir.get("/api/v1/sources/once")["status"].to_string(),
        |status| status.contains("running"),
    );
    // Another dataset does run it, and only after any run for the renamed one.
    fill(&weir, "other");
    assert_eq!(weir.count("renamed"), 2);
}

#[test]
fn a_result_from_before_an_erase_or_a_drop_is_refused_even_after_a_restart() {
    let erase = json!({ "kind": "erase", "dataset": "water", "fields": ["total"] });
    for removal in [erase, json!({ "kind": "drop", "dataset": "water" })] {
        let mut weir = Weir::new(&[]);
        let folder = weir.folder.path().join("files");
        fs::create_dir(&folder).unwrap();
        weir.arguments = vec!["--attachments".to_owned(), folder.display().to_string()];
        weir.start();
        write_flats(&weir);
        weir.apply("datasets.plant.timezone = 'UTC'");
        weir.file("notes.txt", "notes");
        weir.command(&["attachment", "add", "plant", "notes.txt"]);
        // A verify that opens a pipe never ends, so the removal waits while the statement runs.
        let attached = fs::read_dir(folder)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        fs::remove_file(&attached).unwrap();
        let made = Command::new("mkfifo").arg(&attached).status();
        assert!(made.unwrap().success());
        let submit = |path: &str, body: String| {
            let (status, job) = weir.try_post(path, body);
            assert_eq!(status, 202, "{job}");
            job["id"].clone()
        };
        submit("/api/v1/jobs", json!({ "kind": "verify" }).to_string());
        submit("/api/v1/jobs", removal.to_string());
        let import = submit(
            "/api/v1/sql/into?dataset=copy",
            "SELECT * FROM water".to_owned(),
        );
        weir.kill();
        fs::remove_file(&attached).unwrap();
        fs::write(&attached, "notes").unwrap();

        weir.start();
        let job = weir.get(&format!("/api/v1/jobs/{import}?wait=1m"));
        assert!(job["error"].to_string().contains("run it again"), "{job}");
        assert_eq!([weir.count("water"), weir.count("copy")], [0, 0]);
        write_flats(&weir);
        store(&weir, "SELECT * FROM water", "copy", &[]);
        assert_eq!(weir.count("copy"), 3);
    }
}

#[test]
fn an_erase_finds_a_value_whose_apostrophe_the_statement_doubles() {
    let weir = Weir::started(&[]);
    write_flats(&weir);
    let statement = "SELECT * FROM water WHERE flat IN ('O''Neil', 'b')";
    store(&weir, statement, "copy", &[]);
    let trace = || weir.command(&["trace", "copy", "total", NEW_YEAR, "--where", "flat=b"]);
    assert!(trace().contains("Neil"));
    weir.command(&["erase", "copy", "--where", "flat=O'Neil"]);
    assert!(!trace().contains("Neil"));
    assert_eq!(rows(&weir, "SELECT flat FROM copy"), json!([["b"]]));
}

#[test]
fn an_erase_clears_a_failed_job_whose_statement_read_the_dataset() {
    let weir = Weir::started(&[]);
    write_flats(&weir);
    let statement = "SELECT time, total FROM Water WHERE flat <> 'O''Neil'";
    weir.refusal(&["sql", statement, "--into", "never"]);
    assert!(weir.command(&["jobs"]).contains("Neil"));
    weir.command(&["erase", "water", "--where", "flat=O'Neil"]);
    let job = weir.get("/api/v1/jobs/1");
    assert!(job["statement"].is_null(), "{job}");
    assert_eq!(job["error"], "its reason has been erased");
}
