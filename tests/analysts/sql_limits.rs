//! SQL changes nothing, reaches no file, and stops at its limits.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{START, assert_rows};
use crate::support::{Weir, wait_for};

/// Forty thousand million pairs, in little memory.
const ENDLESS: &str = "SELECT max(a.v * b.v % 7) FROM ticks a CROSS JOIN ticks b";

fn with_ticks(arguments: &[&str]) -> Weir {
    let weir = Weir::started(arguments);
    weir.write(
        &(0..200_000)
            .map(|second| format!("ticks v={second} {second}\n"))
            .collect::<String>(),
    );
    weir
}

fn running(weir: &Weir) -> f64 {
    let metrics = weir.text("/metrics");
    metrics
        .lines()
        .find_map(|line| line.strip_prefix("weir_queries_running "))
        .unwrap()
        .parse()
        .unwrap()
}

/// The error of a statement that must be a 400.
#[track_caller]
fn refusal(weir: &Weir, statement: &str) -> String {
    let (status, reply) = weir.try_post("/api/v1/sql", statement.to_owned());
    assert_eq!(status, 400, "{statement}: {reply}");
    reply["error"].as_str().unwrap().to_owned()
}

#[test]
fn writes_and_definitions_are_refused() {
    let weir = Weir::started(&[]);
    weir.write(&format!("rooms temp=20 {START}"));
    for statement in [
        "INSERT INTO rooms SELECT * FROM rooms",
        "UPDATE rooms SET temp = 0",
        "DELETE FROM rooms",
        "TRUNCATE TABLE rooms",
        "DROP TABLE rooms",
        "ALTER TABLE rooms RENAME TO other",
        "CREATE TABLE other (n INT)",
        "CREATE TABLE other AS SELECT * FROM rooms",
        "CREATE VIEW other AS SELECT * FROM rooms",
        "CREATE SCHEMA other",
        "SELECT * INTO other FROM rooms",
        "EXPLAIN ANALYZE INSERT INTO rooms SELECT * FROM rooms",
        "SELECT 1; DROP TABLE rooms",
    ] {
        refusal(&weir, statement);
    }
    assert_rows(&weir, "SELECT temp FROM rooms", json!([[20]]), "afterwards");
    assert_eq!(weir.try_post("/api/v1/sql", "SELECT * FROM other").0, 404);
}

#[test]
fn no_file_is_read_or_written() {
    let weir = Weir::started(&[]);
    weir.write(&format!("rooms temp=20 {START}"));
    weir.file("private.csv", "word\nmarmalade\n");
    let private = weir.folder.path().join("private.csv");
    let copy = weir.folder.path().join("copy.csv");
    let source = private.display();
    let target = copy.display();
    for statement in [
        format!("COPY rooms TO '{target}'"),
        format!("COPY (SELECT 1) TO '{target}' STORED AS CSV"),
        format!("EXPLAIN ANALYZE COPY (SELECT 1) TO '{target}'"),
        format!("COPY rooms FROM '{source}'"),
        format!("CREATE EXTERNAL TABLE other STORED AS CSV LOCATION '{source}'"),
    ] {
        assert!(
            !refusal(&weir, &statement).contains("marmalade"),
            "{statement}"
        );
    }
    for statement in [
        "SELECT * FROM 'private.csv'".to_owned(),
        format!("SELECT * FROM '{source}'"),
        format!("SELECT * FROM read_csv('{source}')"),
    ] {
        let (status, reply) = weir.try_post("/api/v1/sql", statement.clone());
        assert!(
            matches!(status, 400 | 404) && !reply.to_string().contains("marmalade"),
            "{statement}: {reply}"
        );
    }
    assert!(!copy.exists());
}

#[test]
fn a_query_past_its_time_is_stopped_and_told_the_flag() {
    let weir = with_ticks(&["--query-timeout", "1s"]);
    let error = refusal(&weir, ENDLESS);
    assert!(error.contains("--query-timeout"), "{error}");
    wait_for(|| running(&weir), |queries| *queries == 0.0);
    wait_for(
        || weir.try_post("/api/v1/sql", "SELECT 1"),
        |(status, _)| *status == 200,
    );
}

#[test]
fn a_query_past_its_memory_is_stopped_and_told_the_flag() {
    let weir = with_ticks(&["--query-memory", "1MiB"]);
    for statement in [
        "SELECT time, v FROM ticks ORDER BY v % 1000, time",
        "SELECT count(*) FROM ticks a JOIN ticks b ON a.v = b.v + 1",
    ] {
        let error = refusal(&weir, statement);
        assert!(error.contains("--query-memory"), "{statement}: {error}");
    }
    assert_rows(&weir, "SELECT 1", json!([[1]]), "afterwards");
}

#[test]
fn a_query_stops_when_its_client_leaves() {
    let weir = with_ticks(&["--query-timeout", "1h"]);
    let address = weir.url.strip_prefix("http://").unwrap();
    let request = format!(
        "POST /api/v1/sql HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n{ENDLESS}",
        ENDLESS.len()
    );
    let mut client = TcpStream::connect(address).unwrap();
    client.write_all(request.as_bytes()).unwrap();
    wait_for(|| running(&weir), |queries| *queries == 1.0);
    assert_rows(
        &weir,
        "SELECT count(v) FROM ticks",
        json!([[200_000]]),
        "meanwhile",
    );
    drop(client);
    wait_for(|| running(&weir), |queries| *queries == 0.0);
}
