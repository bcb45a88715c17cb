//! SQL over a real store, with no server.

#[path = "../../query/tests/support.rs"]
mod support;

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::json;
use weir_query::{Error, Parameters, Result};

use support::Fixture;

/// 2026-01-01T00:00:00Z, in seconds.
const START: i64 = 1_767_225_600;
const DAY: i64 = 86_400;

const FIRST_DAY: &str = "\
rooms,room=lab temp=20,co2=450i 1767225600
rooms,room=lab temp=22 1767229200
rooms,room=hall temp=18 1767225600
";
const SECOND_DAY: &str = "rooms,room=lab temp=25,co2=900i 1767312000\n";

/// The first day is sealed, and the second is hot.
fn rooms() -> Fixture {
    let fixture = Fixture::new();
    fixture.write(FIRST_DAY);
    fixture.seal();
    fixture.write(SECOND_DAY);
    fixture
}

/// The rows of an answer, each as its cells with spaces between.
fn run(fixture: &Fixture, text: &str, values: &Parameters) -> Result<Vec<String>> {
    let snapshot = Arc::new(fixture.snapshot());
    let work = || -> Result<Vec<String>> {
        let mut rows = Vec::new();
        for batch in weir_sql::run(&snapshot, text, values, None)?
            .typed()
            .batches
        {
            rows.extend(spell(&batch?));
        }
        Ok(rows)
    };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(weir_sql::STACK_BYTES);
        builder.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn spell(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let formatter = ArrayFormatter::try_new(column, &options).unwrap();
        for (index, row) in rows.iter_mut().enumerate() {
            row.push(formatter.value(index).to_string());
        }
    }
    rows.iter().map(|row| row.join(" ")).collect()
}

fn rows(fixture: &Fixture, text: &str) -> Vec<String> {
    run(fixture, text, &Parameters::new()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn refusal(fixture: &Fixture, text: &str) -> Error {
    run(fixture, text, &Parameters::new()).expect_err(text)
}

#[test]
fn rows_are_the_same_whether_hot_or_sealed() {
    let query = "SELECT * FROM rooms ORDER BY room, time";
    let expected = [
        "2026-01-01T00:00:00Z hall NULL 18.0",
        "2026-01-01T00:00:00Z lab 450 20.0",
        "2026-01-01T01:00:00Z lab NULL 22.0",
        "2026-01-02T00:00:00Z lab 900 25.0",
    ];
    let fixture = Fixture::new();
    fixture.write(SECOND_DAY);
    fixture.write(FIRST_DAY);
    assert_eq!(rows(&fixture, query), expected);
    fixture.seal();
    assert_eq!(rows(&fixture, query), expected);
    assert_eq!(rows(&rooms(), query), expected);
}

#[test]
fn a_later_reading_replaces_a_sealed_one() {
    let fixture = rooms();
    fixture.write("rooms,room=hall temp=19 1767225600");
    assert_eq!(
        rows(&fixture, "SELECT temp FROM rooms WHERE room = 'hall'"),
        ["19.0"]
    );
    assert_eq!(
        rows(&fixture, "SELECT count(*), sum(temp) FROM rooms"),
        ["4 86.0"]
    );
}

#[test]
fn conditions_on_tags_time_and_values_keep_only_the_rows_that_pass() {
    let fixture = rooms();
    let cases: [(&str, &[&str]); 9] = [
        ("room = 'hall'", &["18.0"]),
        ("room LIKE 'l%'", &["20.0", "22.0", "25.0"]),
        ("room = ANY(ARRAY['hall', 'attic'])", &["18.0"]),
        ("time >= '2026-01-01T01:00:00Z'", &["22.0", "25.0"]),
        ("time < '2026-01-01T01:00:00Z'", &["18.0", "20.0"]),
        ("temp > 20 AND temp <= 22", &["22.0"]),
        ("co2 IS NULL", &["18.0", "22.0"]),
        ("room = 'hall' OR co2 > 500", &["18.0", "25.0"]),
        ("room = 'attic'", &[]),
    ];
    for (condition, expected) in cases {
        let query = format!("SELECT temp FROM rooms WHERE {condition} ORDER BY temp");
        assert_eq!(rows(&fixture, &query), expected, "{condition}");
    }
}

#[test]
fn an_offset_for_a_zone_has_the_sign_that_postgresql_gives_it() {
    let fixture = rooms();
    let noon = "'2026-01-01T12:00:00Z'::timestamptz";
    for (zone, midnight, hour) in [
        ("+10", "10", "2"),
        ("-02:00", "22", "14"),
        ("UTC+1", "1", "11"),
    ] {
        let query = format!(
            "SELECT extract(hour from date_trunc('day', {noon}, '{zone}') AT TIME ZONE 'UTC')::int, extract(hour from {noon} AT TIME ZONE '{zone}')::int"
        );
        assert_eq!(rows(&fixture, &query), [format!("{midnight} {hour}")]);
    }
}

#[test]
fn time_bucket_cuts_days_in_the_zone_given() {
    let fixture = rooms();
    let daily = |zone: &str| {
        let query = format!(
            "SELECT time_bucket('1 day', time, '{zone}'), avg(temp), last(co2, time) FROM rooms WHERE room = 'lab' GROUP BY 1 ORDER BY 1"
        );
        rows(&fixture, &query)
    };
    assert_eq!(
        daily("UTC"),
        [
            "2026-01-01T00:00:00Z 21.0 450",
            "2026-01-02T00:00:00Z 25.0 900"
        ]
    );
    assert_eq!(
        daily("Atlantic/Azores"),
        [
            "2025-12-31T00:00:00-01:00 20.0 450",
            "2026-01-01T00:00:00-01:00 23.5 900"
        ]
    );
}

/// Values are quarters, so that a sum is exact in any order. Later rounds overlap earlier ones.
fn random_meters(seed: u64) -> Fixture {
    let mut random = fastrand::Rng::with_seed(seed);
    let fixture = Fixture::new();
    for round in 0..3_i64 {
        let mut lines = String::new();
        for _ in 0..6000 {
            let meter = random.u8(0..3);
            let day = 4 * round + random.i64(0..5);
            let time = START + day * DAY + 60 * random.i64(0..1440);
            let flow = f64::from(random.i32(-400..400)) / 4.0;
            write!(lines, "meters,meter=m{meter} flow={flow}").unwrap();
            if random.bool() {
                write!(lines, ",pulses={}i", random.u8(..)).unwrap();
            }
            writeln!(lines, " {time}").unwrap();
        }
        fixture.write(&lines);
        if round < 2 {
            fixture.seal();
        }
    }
    fixture
}

#[test]
fn aggregates_from_summaries_equal_those_from_rows() {
    let aggregate_lists = [
        "count(*), count(pulses), sum(flow), avg(flow), min(flow), max(pulses)",
        "first(flow, time), last(pulses, time), min(time), max(time)",
    ];
    let range = "time >= '2026-01-02T03:07:00Z' AND time < '2026-01-12T11:00:00Z'";
    for seed in 0..3 {
        let fixture = random_meters(seed);
        for width in ["7 minutes", "1 hour", "1 day", "1 month"] {
            for aggregates in aggregate_lists {
                let over = |table: &str| {
                    format!(
                        "SELECT meter, time_bucket('{width}', time), {aggregates} FROM {table} WHERE {range} GROUP BY 1, 2 ORDER BY 1, 2"
                    )
                };
                let plan = |query: &str| rows(&fixture, &format!("EXPLAIN {query}")).concat();
                let from_summaries = over("meters");
                // An aggregate cannot be moved below a limit.
                let from_rows = over("(SELECT * FROM meters LIMIT 1000000) AS every_row");
                assert!(plan(&from_summaries).contains("Summaries: meters"));
                assert!(plan(&from_rows).contains("Readings: meters"));
                let expected = rows(&fixture, &from_rows);
                assert!(!expected.is_empty());
                assert_eq!(
                    rows(&fixture, &from_summaries),
                    expected,
                    "seed {seed}: {from_summaries}"
                );
            }
        }
    }
}

#[test]
fn a_parameter_is_a_value_and_never_sql() {
    let fixture = rooms();
    let query = "SELECT temp FROM rooms WHERE room = $room AND temp > $least ORDER BY temp";
    let given = |room: &str| {
        let values = Parameters::from([
            ("room".to_owned(), json!(room)),
            ("least".to_owned(), json!(21)),
        ]);
        run(&fixture, query, &values).unwrap()
    };
    assert_eq!(given("lab"), ["22.0", "25.0"]);
    assert!(given("lab' OR room <> '").is_empty());
    assert_eq!(
        refusal(&fixture, query).to_string(),
        "$room has no value; write it out, or save the query with that parameter"
    );
}

#[test]
fn statements_that_write_are_refused() {
    let fixture = rooms();
    let message = "SQL in Weir is read-only and reaches no file; use SELECT, and `weir sql --into` or `weir import` to add readings";
    for statement in [
        "DELETE FROM rooms",
        "INSERT INTO rooms (temp) VALUES (1)",
        "DROP TABLE rooms",
        "SELECT * INTO spare FROM rooms",
        "EXPLAIN ANALYZE UPDATE rooms SET temp = 0",
        "WITH changed AS (UPDATE rooms SET temp = 0 RETURNING temp) SELECT * FROM changed",
    ] {
        assert_eq!(
            refusal(&fixture, statement),
            Error::Invalid(message.to_owned()),
            "{statement}"
        );
    }
    assert_eq!(rows(&fixture, "SELECT count(*) FROM rooms"), ["4"]);
}

#[test]
fn two_statements_are_refused() {
    assert_eq!(
        refusal(&Fixture::new(), "SELECT 1; SELECT 2"),
        Error::Invalid("send one statement in a request; this one has 2".to_owned())
    );
}

#[test]
fn an_unknown_table_gets_a_suggestion() {
    assert_eq!(
        refusal(&rooms(), "SELECT * FROM room"),
        Error::NotFound(r#"there is no dataset "room"; did you mean "rooms"?"#.to_owned())
    );
}

#[test]
fn series_gives_consumption_across_a_rollover() {
    let fixture = Fixture::new();
    fixture.apply(
        r#"datasets.water.fields.total = { kind = "counter", unit = "m3", modulus = 1000 }"#,
    );
    for (day, total) in (0_i64..).zip([990, 998, 3, 9]) {
        let time = START + day * DAY;
        fixture.write(&format!("water,meter=m7 total={total} {time}"));
    }
    let query = r#"SELECT time, consumption FROM series('water', 'total', every => '1d', agg => 'consumption', "to" => '2026-01-04') ORDER BY time"#;
    assert_eq!(
        rows(&fixture, query),
        [
            "2026-01-01T00:00:00Z 8.0",
            "2026-01-02T00:00:00Z 5.0",
            "2026-01-03T00:00:00Z 6.0"
        ]
    );
}

#[test]
fn a_dataset_without_a_title_has_no_description() {
    let query = "SELECT c.relname, d.description FROM pg_class c LEFT JOIN pg_description d ON d.objoid = c.oid WHERE c.relname = 'rooms'";
    assert_eq!(rows(&rooms(), query), ["rooms NULL"]);
}

#[test]
fn a_finished_or_failed_query_lets_go_of_its_snapshot() {
    let fixture = rooms();
    rows(&fixture, "SELECT max(temp) FROM rooms");
    refusal(&fixture, "SELECT missing FROM rooms");
    assert_eq!(fixture.queries.running(), 0);
}
