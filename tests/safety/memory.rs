//! The process keeps to `--memory`, and a query to `--query-memory`.

use std::io::{Read, Write};
use std::net::TcpStream;

use arrow::ipc::reader::StreamReader;
use serde_json::json;

use crate::support::{Weir, http, wait_for};

const WINDOW: &str = "SELECT sum(value) OVER () FROM generate_series(1, 2000000) value LIMIT 1";

#[test]
fn the_defaults_follow_the_budget_and_its_use_is_shown() {
    let weir = Weir::started(&["--memory", "256MiB"]);
    let status = weir.status();
    assert_eq!(status["memory"]["limit_bytes"], 256 << 20);
    assert_eq!(status["hot_budget_bytes"], 32 << 20);
    assert!(status["memory"]["used_bytes"].as_u64().unwrap() > 0);
    let metrics = weir.text("/metrics");
    assert!(metrics.contains("\nweir_memory_budget_bytes 268435456\n"));
    assert!(weir.command(&["status"]).contains("\nmemory   "));
    assert_eq!(weir.try_post("/write", vec![b'#'; (8 << 20) + 1]).0, 413);
}

#[test]
fn settings_that_cannot_fit_are_refused_with_the_remedy() {
    let refused = |arguments: &[&str], words: &str| {
        let exit = Weir::new(arguments).try_start().unwrap_err();
        assert!(exit.contains(words), "{exit:?}");
    };
    refused(&["--memory", "1MiB"], "needs at least 64.0 MiB; raise it");
    refused(&["--memory", "1000TiB"], "its cgroup allows only");
    refused(
        &["--memory", "256MiB", "--hot-memory", "128MiB"],
        "lower one of them, or raise --memory",
    );
}

#[test]
fn what_datafusion_does_not_count_is_held_to_the_query_limit() {
    let weir = Weir::started(&["--query-memory", "8MiB"]);
    for statement in [
        WINDOW,
        "SELECT array_agg(value) OVER () FROM generate_series(1, 3000) value LIMIT 1",
        "SELECT length(repeat(repeat('x', 10000), 2000))",
        "SELECT max(length(repeat(value::text, 1000))) FROM generate_series(1000, 9000) value",
        "SELECT max(length(replace(repeat(value::text, 9), '1', repeat('x', 10000)))) \
         FROM generate_series(1111111, 1111999) value",
        "SELECT max(length(t) + b.value) \
         FROM (SELECT repeat(value::text, 5000) AS t FROM generate_series(1, 2) value ORDER BY t LIMIT 2) a \
         JOIN generate_series(1, 9000) b(value) ON t > b.value::text",
    ] {
        let (status, reply) = weir.try_post("/api/v1/sql", statement);
        assert_eq!(status, 400, "{statement}: {reply}");
        let error = reply["error"].as_str().unwrap();
        assert!(error.ends_with("raise --query-memory"), "{error}");
    }
    // These hold little at a time, though far more passes through them.
    for (statement, answer) in [
        (
            "SELECT sum(length(repeat('x', 5000) || value::text)) FROM generate_series(1000, 9999) value",
            9000 * 5004,
        ),
        (
            "SELECT max(n) FROM (SELECT row_number() OVER () AS n FROM generate_series(1, 400000))",
            400_000,
        ),
    ] {
        let reply = weir.post("/api/v1/sql", statement);
        assert_eq!(reply["rows"], json!([[answer]]));
    }
}

#[test]
fn the_wire_gives_the_code_for_want_of_memory() {
    let weir = Weir::started(&["--query-memory", "8MiB"]);
    let mut wire = TcpStream::connect(format!("127.0.0.1:{}", weir.pg_port())).unwrap();
    let mut exchange = |kind: &str, body: &str| {
        let length = (body.len() as u32 + 4).to_be_bytes();
        let message = [kind.as_bytes(), &length[..], body.as_bytes()].concat();
        wire.write_all(&message).unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"Z\0\0\0\x05I") {
            let mut byte = [0];
            wire.read_exact(&mut byte).unwrap();
            reply.extend(byte);
        }
        String::from_utf8_lossy(&reply).into_owned()
    };
    exchange("", "\0\x03\0\0user\0weir\0database\0weir\0\0");
    let reply = exchange("Q", &format!("{WINDOW}\0"));
    assert!(reply.contains("\0C53200\0"), "{reply:?}");
}

#[test]
fn queries_that_do_not_fit_together_are_answered_or_told_to_try_again() {
    let weir = Weir::started(&["--memory", "256MiB"]);
    let statement = "SELECT sum(n) FROM \
        (SELECT value * 2, count(*) AS n FROM generate_series(1, 400000) value GROUP BY 1)";
    let url = format!("{}/api/v1/sql?format=csv", weir.url);
    let is_answered = || {
        let reply = http().post(&url).body(statement).send().unwrap();
        if reply.status() == 503 {
            assert_eq!(reply.headers()["retry-after"], "1");
            assert!(reply.text().unwrap().contains("raise --memory"));
            return false;
        }
        assert_eq!(reply.text().unwrap(), "sum(n)\n400000\n");
        true
    };
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(is_answered);
        }
        weir.write("m v=1 1");
        weir.seal();
        assert_eq!(weir.count("m"), 1);
    });
    wait_for(
        || weir.status()["memory"]["reserved_bytes"].clone(),
        |reserved| *reserved == 0,
    );
    assert!(is_answered());
}

#[test]
fn batches_of_long_texts_are_cut_by_their_bytes() {
    let weir = Weir::started(&["--query-memory", "2MiB"]);
    let text = "x".repeat(16 << 10);
    let lines = (0..256).map(|second| format!("notes t=\"{text}\" {second}"));
    weir.write(&Vec::from_iter(lines).join("\n"));
    let sql = format!("{}/api/v1/sql?format=arrow", weir.url);
    let series = format!("{}/api/v1/series?dataset=notes&format=arrow", weir.url);
    for request in [
        http().post(sql).body("SELECT * FROM notes"),
        http().get(series),
    ] {
        let batches = StreamReader::try_new(request.send().unwrap(), None).unwrap();
        let rows = Vec::from_iter(batches.map(|batch| batch.unwrap().num_rows()));
        assert_eq!(rows, [64; 4]);
    }
    // JSON holds a series whole.
    assert_eq!(weir.try_get("/api/v1/series?dataset=notes").0, 400);
}

#[test]
fn the_readings_that_a_counter_holds_count_as_query_memory() {
    let weir = Weir::started(&["--query-memory", "1MiB"]);
    weir.apply("[datasets.water.fields.total]\nkind = 'counter'");
    let lines = (0..40_000).map(|second| format!("water total={second} {second}"));
    weir.write(&Vec::from_iter(lines).join("\n"));
    let (status, reply) = weir.try_get("/api/v1/series?dataset=water&agg=consumption");
    assert_eq!(status, 400, "{reply}");
    assert!(reply.to_string().contains("--query-memory"), "{reply}");
}
