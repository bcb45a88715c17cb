//! `weir sql` reads its statement from anywhere, and stores a result once or on a schedule.

mod erased;

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use super::{DAY, HOUR, START, answer, list};
use crate::support::{Weir, wait_for};

const DAILY: &str = "SELECT time::date AS day, room, max(temp) AS top FROM rooms GROUP BY 1, 2";
const NEW_YEAR: &str = "2025-01-01T00:00:00Z";

fn with_rooms() -> Weir {
    let weir = Weir::started(&[]);
    weir.apply("datasets.rooms.fields.temp.unit = 'degC'");
    weir.write(&format!(
        "rooms,room=lab temp=20.5,co2=450i,door=\"open\" {START}\nrooms,room=lab temp=22.5 {}\nrooms,room=hall temp=18.5 {START}",
        START + 60
    ));
    weir
}

#[track_caller]
fn rows(weir: &Weir, statement: &str) -> Value {
    answer(weir, statement)["rows"].clone()
}

#[track_caller]
fn store(weir: &Weir, statement: &str, dataset: &str, flags: &[&str]) -> Value {
    let arguments = [&["sql", statement, "--json", "--into", dataset], flags].concat();
    serde_json::from_str(&weir.command(&arguments)).unwrap()
}

fn tops(weir: &Weir, dataset: &str) -> Value {
    let statement = format!("SELECT top FROM {dataset} ORDER BY room");
    weir.try_post("/api/v1/sql", statement).1["rows"].clone()
}

fn lab_arrivals(weir: &Weir, dataset: &str) -> Vec<Value> {
    let path = format!("/api/v1/trace?dataset={dataset}&field=top&time={NEW_YEAR}&tag.room=lab");
    list(&weir.get(&path)["arrivals"]).to_vec()
}

#[test]
fn a_statement_comes_from_a_file_or_standard_input() {
    let weir = Weir::started(&[]);
    let text = "\u{feff}-- The answer\r\nSELECT 42 AS n; /* done */\r\n";
    weir.file("a.sql", text);
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    weir.file("wide.sql", wide);
    for file in ["a.sql", "wide.sql"] {
        assert_eq!(
            weir.command(&["sql", "-f", file, "--format", "csv"]),
            "n\n42\n"
        );
    }
    for dash in [&["-"][..], &[]] {
        let output = Command::new(env!("CARGO_BIN_EXE_weir"))
            .args(["sql", "--url", &weir.url, "--format", "csv"])
            .args(dash)
            .stdin(File::open(weir.folder.path().join("a.sql")).unwrap())
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"n\n42\n");
    }
    assert!(
        weir.refusal(&["sql", "-f", "absent.sql"])
            .contains("absent.sql")
    );

    assert!(
        weir.refusal(&["sql", "a.sql"])
            .contains("weir sql -f a.sql")
    );

    let statement = "SELECT timestamptz '2025-01-01 00:00Z' AS time";
    let shown = weir.command(&["sql", statement, "--tz", "-05:00"]);
    assert!(shown.contains("2024-12-31T19:00:00-05:00"), "{shown}");
}

#[test]
fn a_result_is_stored_exactly_and_every_rebuild_keeps_it() {
    let mut weir = Weir::started(&[]);
    weir.post(
        "/write?precision=ns",
        "odd,k=a u=18446744073709551615u,b=true,t=\"007\" 1735689600123456789",
    );
    let statement = r#"SELECT *, 9223372036854775807 AS i, 0.1::float8 + 0.2::float8 AS f, NULL::float8 AS absent,
        E'a "b"\n c ' AS note, 7 AS floor FROM odd"#;
    store(
        &weir,
        statement,
        "copied",
        &["--field", "note", "--tag", "floor"],
    );
    let expected = json!({
        "columns": ["time", "floor", "k", "b", "f", "i", "note", "t", "u"],
        "rows": [["2025-01-01T00:00:00.123456789Z", "7", "a", true, 0.1 + 0.2, i64::MAX, "a \"b\"\n c ", "007", u64::MAX]],
    });
    assert_eq!(answer(&weir, "SELECT * FROM copied"), expected);
    weir.crash_and_restart();
    weir.command(&["verify", "copied"]);
    weir.command(&["reprocess", "copied"]);
    assert_eq!(answer(&weir, "SELECT * FROM copied"), expected);
}

#[test]
fn a_result_is_traced_overwritten_and_undone() {
    let weir = with_rooms();
    let first = store(&weir, DAILY, "daily", &[]);
    assert_eq!(first["fields"]["top"]["unit"], "degC");
    assert_eq!(tops(&weir, "daily"), json!([[18.5], [22.5]]));
    let trace = weir.command(&["trace", "daily", "top", NEW_YEAR, "--where", "room=lab"]);
    for shown in [trace, weir.command(&["jobs"])] {
        assert!(shown.contains(DAILY) && shown.contains("local"), "{shown}");
    }
    assert_eq!(store(&weir, DAILY, "daily", &[])["unchanged"], true);
    assert_eq!(lab_arrivals(&weir, "daily").len(), 1);

    weir.write(&format!("rooms,room=lab temp=30.5 {}", START + 120));
    let refusal = weir.refusal(&["sql", DAILY, "--into", "daily"]);
    assert!(
        refusal.contains("1 stored value") && refusal.contains("--overwrite"),
        "{refusal}"
    );
    let second = store(&weir, DAILY, "daily", &["--overwrite"]);
    assert_eq!(second["changed"], 1);
    assert_eq!(tops(&weir, "daily"), json!([[18.5], [30.5]]));
    weir.command(&["import", "--undo", &second["id"].to_string()]);
    assert_eq!(tops(&weir, "daily"), json!([[18.5], [22.5]]));
    weir.command(&["import", "--undo", &first["id"].to_string()]);
    assert_eq!(weir.count("daily"), 0);
}

#[test]
fn an_erase_takes_out_a_statement_that_names_what_it_erases() {
    let weir = with_rooms();
    let statement = "SELECT time, room, temp AS top FROM rooms WHERE room IN ('lab', 'hall')";
    store(&weir, statement, "both", &[]);
    weir.command(&["erase", "both", "--where", "room=hall"]);
    let left = lab_arrivals(&weir, "both");
    assert_eq!(
        (&left[0]["value"], &left[0]["statement"]),
        (&json!(20.5), &Value::Null)
    );
    assert!(!weir.command(&["jobs"]).contains("hall"));
    weir.command(&["verify", "both"]);

    let id = store(&weir, DAILY, "daily", &[])["id"].to_string();
    assert!(
        weir.command(&["erase", "daily", "top"])
            .contains("files: 1 removed")
    );
    weir.refusal(&["import", "--undo", &id]);
}

#[test]
fn whole_tables_keep_their_tags_fields_and_units() {
    let weir = with_rooms();
    let original = weir.series("dataset=rooms");
    for (dataset, statement) in [
        ("wide", "SELECT * FROM rooms"),
        ("long", "SELECT * FROM series('rooms')"),
    ] {
        store(&weir, statement, dataset, &[]);
        let copy = weir.series(&format!("dataset={dataset}"));
        assert_eq!(copy.len(), original.len(), "{statement}");
        for (copy, original) in copy.iter().zip(&original) {
            for key in ["field", "tags", "unit", "time"] {
                assert_eq!(copy[key], original[key], "{statement}");
            }
        }
    }
    let buckets =
        "SELECT * FROM series('rooms', 'temp', every => '1d', agg => ARRAY['max', 'count'])";
    let report = store(&weir, buckets, "daily", &[]);
    assert_eq!(report["fields"]["temp_max"]["unit"], "degC");
    assert_eq!(report["fields"]["temp_count"]["unit"], Value::Null);
    let found = rows(
        &weir,
        "SELECT room, temp_max, temp_count FROM daily WHERE temp_count > 0 ORDER BY 1",
    );
    assert_eq!(found, json!([["hall", 18.5, 1], ["lab", 22.5, 2]]));
}

#[test]
fn values_are_converted_to_the_unit_of_their_field() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.water.fields.total = { unit = 'm3', sent_unit = 'L' }");
    let statement = "SELECT date '2025-01-01' AS day, 1500 AS total";
    store(&weir, statement, "water", &["--unit", "total=L"]);
    let statement = "SELECT date '2025-01-02' AS day, 2.5 AS total";
    let refusal = weir.refusal(&["sql", statement, "--into", "water"]);
    assert!(refusal.contains("--unit total=m3"), "{refusal}");
    store(&weir, statement, "water", &["--unit", "total=m3"]);
    assert_eq!(
        rows(&weir, "SELECT total FROM water ORDER BY time"),
        json!([[1.5], [2.5]])
    );
}

#[test]
fn a_source_gives_the_unit_of_its_values() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.water.fields.total.unit = 'm3'
         sources.s = { dataset = 'water', sql = \"SELECT date '2025-01-01' AS day, 1500 AS total\", columns.units.total = 'L' }",
    );
    wait_for(|| weir.count("water"), |count| *count == 1);
    assert_eq!(rows(&weir, "SELECT total FROM water"), json!([[1.5]]));
}

#[test]
fn columns_of_series_and_aligned_keep_a_unit_that_is_not_selected() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.elec.fields.kwh = { kind = 'counter', unit = 'kWh' }
         datasets.bills.fields.consumption.unit = 'kWh'",
    );
    weir.write(&format!(
        "elec,meter=m kwh=1000 {START}\nelec,meter=m kwh=1250 {}",
        START + DAY
    ));
    let statement = "SELECT time, meter, consumption FROM series('elec', 'kwh', every => '1d', agg => 'consumption', unit => 'MWh', \"to\" => '2025-01-02')";
    store(&weir, statement, "bills", &[]);
    assert_eq!(
        rows(&weir, "SELECT consumption FROM bills"),
        json!([[250.0]])
    );
    let report = store(
        &weir,
        "SELECT * FROM aligned('elec', every => '1d')",
        "days",
        &[],
    );
    assert_eq!(report["fields"]["kwh"]["unit"], "kWh");
}

#[test]
fn days_are_cut_in_the_zone_that_they_are_stamped_in() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.days.timezone = 'America/New_York'");
    weir.write(&format!(
        "doors,floor=3 n=1i {START}\ndoors,floor=3 n=2i {}",
        START + 6 * HOUR
    ));
    let statement = "SELECT time::date, floor::int, max(n) AS n FROM doors GROUP BY 1, 2";
    store(&weir, statement, "days", &[]);
    assert_eq!(
        rows(&weir, "SELECT time, floor, n FROM days ORDER BY time"),
        json!([
            ["2024-12-31T05:00:00Z", 3, 1],
            ["2025-01-01T05:00:00Z", 3, 2]
        ])
    );
}

#[test]
fn a_local_time_is_read_in_tz_or_else_in_the_datasets_zone() {
    let weir = Weir::started(&[]);
    store(
        &weir,
        "SELECT date '2025-01-01' AS day, 1 AS n",
        "india",
        &["--tz", "+05:30"],
    );
    store(
        &weir,
        "SELECT timestamp '2025-01-02 12:00' AS noon, 2 AS n",
        "india",
        &[],
    );
    assert_eq!(
        rows(&weir, "SELECT * FROM india ORDER BY n"),
        json!([["2024-12-31T18:30:00Z", 1], ["2025-01-02T06:30:00Z", 2]])
    );
}

#[test]
fn a_result_that_cannot_be_stored_whole_is_refused() {
    let weir = with_rooms();
    for (statement, cause) in [
        ("SELECT time, temp FROM rooms", "same time and tags"),
        ("SELECT room, temp FROM rooms", "no column of times"),
        (
            "SELECT time AS a, time AS b, temp FROM rooms",
            "several columns of times",
        ),
        (
            "SELECT time, avg(temp) FROM rooms GROUP BY 1",
            "add AS NAME",
        ),
        ("SELECT time, temp AS a, co2 AS a FROM rooms", "two columns"),
        ("SELECT time, room FROM rooms", "--field"),
        ("SELECT * FROM rooms WHERE temp > 99", "no rows"),
        (
            "SELECT CASE WHEN temp > 20 THEN time END AS time, room, temp FROM rooms",
            "has no time",
        ),
        ("SELECT time, room, 'NaN'::float8 AS v FROM rooms", "NaN"),
        (
            "SELECT time, room, temp, interval '1 hour' AS span FROM rooms",
            "\"span\"",
        ),
        (
            "SELECT now() AS time, 1 AS n UNION ALL SELECT timestamptz '2200-01-01', 2",
            "nothing was stored",
        ),
        ("DELETE FROM rooms", "one SELECT"),
    ] {
        let refusal = weir.refusal(&["sql", statement, "--into", "out", "--overwrite"]);
        assert!(refusal.contains(cause), "{statement}: {refusal}");
    }
    let refusal = weir.refusal(&["sql", DAILY, "--into", "out", "--tag", "rom"]);
    assert!(refusal.contains("did you mean \"room\""), "{refusal}");
    store(&weir, DAILY, "out", &["--dry-run"]);
    assert_eq!(weir.count("out"), 0);
    assert!(!weir.command(&["export"]).contains("out"));

    weir.apply("views.hourly = { select.dataset = 'rooms', every = '1h', agg = 'max' }");
    let refusal = weir.refusal(&["sql", DAILY, "--into", "hourly"]);
    assert!(refusal.contains("is a view"), "{refusal}");
}

#[test]
fn only_a_full_admin_stores_a_result_and_the_new_dataset_is_private() {
    let weir = with_rooms();
    weir.apply(
        "datasets.rooms.visibility = 'public'
         policies.analyst.allow = ['read', 'write']
         policies.rooms = { allow = ['read'], select.datasets = 'rooms' }",
    );
    let token = |name: &str| weir.command(&["token", "create", name, "--policy", name]);
    let analyst = token("analyst");
    let refusal = weir.refusal(&["--token", analyst.trim(), "sql", DAILY, "--into", "daily"]);
    assert!(refusal.contains("admin"), "{refusal}");
    weir.file(
        "daily.toml",
        format!("sources.daily = {{ dataset = 'daily', sql = '{DAILY}' }}"),
    );
    weir.refusal(&["--token", analyst.trim(), "apply", "daily.toml"]);
    assert_eq!(weir.count("daily"), 0);

    store(&weir, DAILY, "daily", &[]);
    weir.refusal(&[
        "--token",
        token("rooms").trim(),
        "sql",
        "SELECT * FROM daily",
    ]);
}

#[test]
fn a_source_repeats_a_statement_and_stores_only_results_that_differ() {
    let mut weir = with_rooms();
    weir.apply(&format!(
        "sources.daily = {{ dataset = 'daily', sql = '{DAILY}', every = '1s' }}"
    ));
    let reaches = |weir: &Weir, dataset: &str, lab: f64| {
        wait_for(
            || tops(weir, dataset),
            |found| *found == json!([[18.5], [lab]]),
        );
    };
    reaches(&weir, "daily", 22.5);
    let jobs = || list(&weir.get("/api/v1/jobs")["jobs"]).len();
    wait_for(jobs, |count| *count >= 3);
    let arrivals = lab_arrivals(&weir, "daily");
    assert_eq!(arrivals.len(), 1);
    assert_eq!(
        (&arrivals[0]["statement"], &arrivals[0]["by"]),
        (&json!(DAILY), &json!("source daily"))
    );

    // The second of these gives the very file that the first run gave.
    for temp in [30.5, 22.5] {
        weir.write(&format!("rooms,room=lab temp={temp} {}", START + 60));
        reaches(&weir, "daily", temp);
    }
    assert_eq!(lab_arrivals(&weir, "daily").len(), 3);

    weir.file("all.toml", weir.command(&["export"]));
    assert!(!weir.command(&["apply", "all.toml"]).contains("updated"));
    assert!(weir.refusal(&["drop", "daily"]).contains("source"));
    weir.command(&["rename", "daily", "--to", "days"]);
    weir.crash_and_restart();
    weir.write(&format!("rooms,room=lab temp=40.5 {START}"));
    reaches(&weir, "days", 40.5);
    weir.command(&["remove", "source", "daily"]);
    weir.command(&["verify", "days"]);
}

#[test]
fn a_source_is_checked_when_applied_and_shows_its_last_error() {
    let weir = Weir::started(&[]);
    for (keys, cause) in [
        ("sql = 'SELEC 1'", "sources.s.sql"),
        ("sql = 'SELECT 1; SELECT 2'", "one SELECT"),
        ("sql = 'SELECT 1', cron = 'often'", "cron"),
        ("sql = 'SELECT 1', tags.room = 'room'", "columns"),
        ("every = '1h'", "every"),
    ] {
        let source = format!("sources.s = {{ dataset = 'out', {keys} }}");
        let (status, reply) = weir.try_post("/api/v1/apply", source);
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(cause),
            "{keys}: {reply}"
        );
    }
    weir.apply(
        "sources.s = { dataset = 'out', sql = 'SELECT * FROM later', columns.tags = ['n'] }",
    );
    let status = || weir.get("/api/v1/sources/s")["status"].to_string();
    wait_for(status, |status| {
        status.contains("waiting") && status.contains("later")
    });
    weir.write(&format!("later n=1i,v=2.5 {START}"));
    wait_for(|| weir.count("out"), |count| *count == 1);
    assert_eq!(weir.column("dataset=out", "tags"), json!({ "n": "1" }));
    wait_for(status, |status| status.contains("running"));
}
