//! Datasets, the catalog and the series API as SQL tables.

use serde_json::{Value, json};

use super::{
    DAY, HOUR, START, answer, assert_close, assert_rows, in_every_layer, lines, list, stamp,
};
use crate::support::Weir;

const CAMPUS: &str = "
[datasets.water]
title = 'Water meters'
timezone = 'Europe/Dublin'
fields.total = { kind = 'counter', unit = 'm3', modulus = 1000 }

[datasets.weather]
title = 'Weather'
timezone = 'UTC'
fields.temp = { kind = 'sample', unit = 'degC' }
";

/// Two days of two meters, of which the first turns over, and of the weather.
fn campus() -> String {
    [
        lines("water,meter=north total", DAY, &[990.0, 996.0, 4.0]),
        lines("water,meter=south total", DAY, &[10.0, 11.0, 13.0]),
        lines("weather temp", 12 * HOUR, &[2.0, 4.0, 7.0, 9.0]),
    ]
    .concat()
}

#[test]
fn a_table_has_a_row_wherever_any_field_has_a_reading() {
    let all = format!(
        "rooms,room=lab,floor=1 temp=20.5,co2=400i,occupied=true {START}
rooms,room=lab,floor=1 co2=450i {}
rooms,room=hall temp=18,note=\"door open\" {START}",
        START + HOUR
    );
    in_every_layer("datasets.rooms.title = 'Rooms'", &all, |weir, layer| {
        let expected = json!({
            "columns": ["time", "floor", "room", "co2", "note", "occupied", "temp"],
            "rows": [
                ["2025-01-01T00:00:00Z", null, "hall", null, "door open", null, 18.0],
                ["2025-01-01T00:00:00Z", "1", "lab", 400, null, true, 20.5],
                ["2025-01-01T01:00:00Z", "1", "lab", 450, null, null, null],
            ],
        });
        assert_close(
            &answer(weir, "SELECT * FROM rooms ORDER BY room, time"),
            &expected,
            layer,
        );
        for (statement, rows) in [
            (
                "SELECT temp FROM rooms WHERE room = 'lab' ORDER BY time",
                json!([[20.5], [null]]),
            ),
            (
                "SELECT count(*), count(temp), count(co2) FROM rooms",
                json!([[3, 2, 2]]),
            ),
            (
                "SELECT room, count(*) FROM rooms GROUP BY room ORDER BY room",
                json!([["hall", 1], ["lab", 2]]),
            ),
            (
                "SELECT room FROM rooms WHERE floor IS NULL",
                json!([["hall"]]),
            ),
            (
                "SELECT count(*) FROM rooms WHERE floor <> '1'",
                json!([[0]]),
            ),
            ("SELECT count(*) FROM rooms WHERE floor = ''", json!([[0]])),
            ("SELECT co2 FROM rooms WHERE temp IS NULL", json!([[450]])),
            (
                "SELECT co2 FROM rooms WHERE room = 'hall' OR co2 > 420 ORDER BY room",
                json!([[null], [450]]),
            ),
            (
                "SELECT co2 FROM rooms WHERE time > '2025-01-01T00:00:00Z'",
                json!([[450]]),
            ),
            (
                "SELECT count(*) FROM rooms WHERE time <= '2025-01-01T00:00:00Z'",
                json!([[2]]),
            ),
            (
                "SELECT co2 FROM rooms ORDER BY time DESC LIMIT 1",
                json!([[450]]),
            ),
            (
                "SELECT count(temp), avg(temp) FROM rooms WHERE room = 'attic'",
                json!([[0, null]]),
            ),
        ] {
            assert_rows(weir, statement, rows, layer);
        }
    });
}

#[test]
fn a_field_with_numbers_and_text_is_two_columns() {
    let all = format!(
        "pump speed=1450 {START}\npump speed=\"fault\" {}",
        START + 1
    );
    in_every_layer("datasets.pump.title = 'Pump'", &all, |weir, layer| {
        let rows = json!([[1450, null], [null, "fault"]]);
        assert_rows(
            weir,
            "SELECT speed, speed_text FROM pump ORDER BY time",
            rows,
            layer,
        );
    });
}

#[test]
fn a_bad_reading_replaces_a_sealed_one_and_is_null() {
    let weir = Weir::started(&[]);
    weir.apply("sources.s = { dataset = 'air', time = 'at', fields.co2 = {}, quality = 'q' }");
    weir.write(&lines("air co2", HOUR, &[400.0, 500.0, 600.0]));
    weir.seal();
    weir.post(
        "/api/v1/sources/s/messages",
        r#"{"at": "2025-01-01T01:00:00Z", "co2": 9999, "q": "bad"}"#,
    );
    for layer in ["sealed and hot", "compacted"] {
        assert_rows(
            &weir,
            "SELECT co2 FROM air ORDER BY time",
            json!([[400], [null], [600]]),
            layer,
        );
        assert_rows(
            &weir,
            "SELECT count(*), count(co2), sum(co2) FROM air",
            json!([[3, 2, 1000]]),
            layer,
        );
        let hourly =
            "SELECT date_trunc('hour', time), count(co2), max(co2) FROM air GROUP BY 1 ORDER BY 1";
        let rows = json!([
            [stamp(START), 1, 400],
            [stamp(START + HOUR), 0, null],
            [stamp(START + 2 * HOUR), 1, 600]
        ]);
        assert_rows(&weir, hourly, rows, layer);
        weir.seal();
        weir.compact();
    }
}

#[test]
fn datasets_join_with_each_other_and_with_series() {
    in_every_layer(CAMPUS, &campus(), |weir, layer| {
        assert_rows(
            weir,
            "SELECT w.total, o.temp FROM water w LEFT JOIN weather o ON o.time = w.time
             WHERE w.meter = 'south' ORDER BY w.time",
            json!([[10, 2], [11, 7], [13, null]]),
            layer,
        );
        assert_rows(
            weir,
            "WITH daily AS (SELECT date_trunc('day', time) AS bucket, avg(temp) AS temp FROM weather GROUP BY 1)
             SELECT s.time, d.temp, sum(s.consumption)
             FROM series('water', 'total', every => '1d', agg => 'consumption') s JOIN daily d ON d.bucket = s.time
             GROUP BY 1, 2 ORDER BY 1",
            json!([["2025-01-01T00:00:00Z", 3, 7], ["2025-01-02T00:00:00Z", 8, 10]]),
            layer,
        );
    });
}

#[test]
fn the_series_function_gives_what_the_series_api_does() {
    in_every_layer(CAMPUS, &campus(), |weir, layer| {
        let statement = r#"SELECT * FROM series('water', 'total', every => '1d', agg => 'consumption,count',
            "from" => '2025-01-01', "to" => '2025-01-04', "tag.meter" => 'north') ORDER BY time"#;
        let expected = json!({
            "columns": ["time", "dataset", "field", "meter", "unit", "consumption", "count", "coverage", "flags"],
            "rows": [
                ["2025-01-01T00:00:00Z", "water", "total", "north", "m3", 6, 1, 1, ""],
                ["2025-01-02T00:00:00Z", "water", "total", "north", "m3", 8, 1, 1, "provisional,rollover"],
                ["2025-01-03T00:00:00Z", "water", "total", "north", "m3", null, 1, 0, ""],
            ],
        });
        assert_close(&answer(weir, statement), &expected, layer);

        let api = weir
            .series("dataset=water&field=total&every=6h&agg=consumption&by=all&unit=L")
            .remove(0);
        let row = |index: usize| {
            json!([
                api["time"][index],
                api["consumption"][index],
                api["coverage"][index]
            ])
        };
        assert_rows(
            weir,
            r#"SELECT time, consumption, coverage
               FROM series('water', 'total', every => '6h', agg => 'consumption', "by" => 'all', unit => 'L')
               ORDER BY time"#,
            (0..list(&api["time"]).len()).map(row).collect::<Value>(),
            layer,
        );
    });
}

#[test]
fn the_catalog_is_two_tables() {
    in_every_layer(CAMPUS, &campus(), |weir, layer| {
        assert_rows(
            weir,
            "SELECT name, title, timezone, series FROM weir.datasets ORDER BY name",
            json!([
                ["water", "Water meters", "Europe/Dublin", 2],
                ["weather", "Weather", "UTC", 1]
            ]),
            layer,
        );
        assert_rows(
            weir,
            "SELECT d.title, p.field, p.kind, p.unit, count(*)
             FROM weir.points p JOIN weir.datasets d ON d.name = p.dataset GROUP BY 1, 2, 3, 4 ORDER BY 1",
            json!([["Water meters", "total", "counter", "m3", 2], ["Weather", "temp", "sample", "degC", 1]]),
            layer,
        );
        assert_rows(
            weir,
            "SELECT dataset FROM weir.points WHERE tags LIKE '%north%'",
            json!([["water"]]),
            layer,
        );
    });
}

#[test]
fn a_mistake_is_an_error_that_names_it() {
    let weir = Weir::started(&[]);
    weir.apply(CAMPUS);
    weir.write(&campus());
    for (statement, expected, cause) in [
        ("SELECT * FROM watr", 404, "watr"),
        ("SELECT totl FROM water", 400, "totl"),
        ("SELEC 1", 400, "SELEC"),
        (
            "SELECT * FROM series('water', 'total', evry => '1d', agg => 'max')",
            400,
            "evry",
        ),
        (
            "SELECT * FROM series('weather', 'temp', agg => 'consumption')",
            400,
            "kind = \"counter\"",
        ),
        (
            "SELECT time_bucket(INTERVAL '1 day', time, 'Mars/Olympus') FROM water",
            400,
            "Mars/Olympus",
        ),
    ] {
        let (status, reply) = weir.try_post("/api/v1/sql", statement);
        assert_eq!(status, expected, "{statement}: {reply}");
        assert!(
            reply["error"].as_str().unwrap().contains(cause),
            "{statement}: {reply}"
        );
        assert_eq!(reply["message"], reply["error"]);
    }
}

#[test]
fn the_command_prints_a_table_or_csv() {
    let weir = Weir::started(&[]);
    weir.write(&campus());
    let statement =
        "SELECT meter, count(total) AS readings FROM water GROUP BY meter ORDER BY meter";
    let table = weir.command(&["sql", statement]);
    let words: Vec<Vec<&str>> = table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        words,
        [["meter", "readings"], ["north", "3"], ["south", "3"]]
    );
    assert_eq!(
        weir.command(&["sql", statement, "--format", "csv"]),
        "meter,readings\nnorth,3\nsouth,3\n"
    );
    assert!(
        weir.refusal(&["sql", "SELECT * FROM watr"])
            .contains("watr")
    );
}
