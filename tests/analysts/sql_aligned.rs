//! `aligned(...)`: each field by its kind on a regular clock, whether or not the kind was declared.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    DAY, HOUR, MINUTE, START, answer, assert_close, assert_rows, at, in_every_layer, lines, stamp,
};
use crate::dataspace::{ask, guarded, token};
use crate::real_data::{path, text};
use crate::support::Weir;

const PLANT: &str = "
[datasets.ahu.fields]
total = { kind = 'counter', unit = 'kWh' }
wind.kind = 'direction'
ceiling = { kind = 'step', unit = 'degC' }
";

/// Line protocol for values at so many minutes from the start.
fn changes(key: &str, values: &[(i64, &str)]) -> String {
    let line =
        |(minutes, value): &(i64, &str)| format!("{key}={value} {}\n", START + minutes * MINUTE);
    values.iter().map(line).collect()
}

fn plant() -> String {
    let poll = 10 * MINUTE;
    [
        changes(
            "ahu,unit=a fan",
            &[(-1440, "true"), (14, "false"), (25, "true")],
        ),
        changes("ahu,unit=a status", &[(-1440, "1"), (14, "0"), (25, "1")]),
        changes(
            "ahu,unit=a setpoint",
            &[(-2880, "18"), (-1440, "20"), (13, "21")],
        ),
        changes("ahu,unit=a ceiling", &[(-1440, "10"), (12, "20")]),
        changes("ahu,unit=a mode", &[(-1440, "\"heat\""), (22, "\"cool\"")]),
        lines("ahu,unit=a supply", poll, &[20.0, 22.0, 26.0, 26.0, 20.0]),
        lines(
            "ahu,unit=a total",
            poll,
            &[100.0, 101.0, 103.0, 106.0, 110.0],
        ),
        lines("ahu,unit=a wind", poll, &[350.0, 10.0, 30.0, 30.0, 50.0]),
        lines("ahu,unit=b supply", poll, &[10.0; 5]),
        lines("ahu,unit=b total", poll, &[50.0, 51.0, 52.0, 53.0, 54.0]),
    ]
    .concat()
}

const TABLE: &str = "aligned('ahu', every => '10m', \"from\" => '2025-01-01')";

#[test]
fn each_field_follows_its_kind_and_states_hold_from_before_the_range() {
    in_every_layer(PLANT, &plant(), |weir, layer| {
        let time = |step: i64| stamp(START + step * 10 * MINUTE);
        let expected = json!({
            "columns": ["time", "unit", "ceiling", "fan", "mode", "setpoint", "status", "supply", "total", "wind"],
            "rows": [
                [time(0), "a", 10.0, true, "heat", 20.0, 1.0, 21.0, 1.0, 0.0],
                [time(1), "a", 18.0, false, "heat", 20.7, 0.0, 24.0, 2.0, 20.0],
                [time(2), "a", 20.0, false, "cool", 21.0, 0.0, 26.0, 3.0, 30.0],
                [time(3), "a", 20.0, true, "cool", 21.0, 1.0, 23.0, 4.0, 40.0],
                [time(4), "a", 20.0, true, "cool", 21.0, 1.0, 20.0, null, 50.0],
            ],
        });
        let all = format!("SELECT * FROM {TABLE} WHERE unit = 'a' ORDER BY time");
        assert_close(&answer(weir, &all), &expected, layer);
        for (columns, condition, rows) in [
            (
                "time",
                "fan AND abs(supply - setpoint) > 1.5",
                json!([[time(3)]]),
            ),
            ("count(*)", "status = 1", json!([[3]])),
            ("count(*)", "true", json!([[10]])),
            (
                "count(*), count(fan)",
                "unit IN ('b', 'c')",
                json!([[5, 0]]),
            ),
            // A condition on time chooses whole steps.
            (
                "total",
                "unit = 'a' AND time > '2025-01-01 00:05Z' AND time < '2025-01-01 00:15Z'",
                json!([[2.0]]),
            ),
            ("count(*)", "time > '2026-01-01'", json!([[0]])),
        ] {
            let statement = format!("SELECT {columns} FROM {TABLE} WHERE {condition}");
            assert_rows(weir, &statement, rows, layer);
        }
        assert_rows(
            weir,
            "SELECT * FROM aligned('ahu', field => ARRAY['fan', 'supply', 'total'], every => interval '10 minutes',
                \"by\" => 'all', \"from\" => '2025-01-01', \"to\" => '2025-01-01T00:20:00Z') ORDER BY time",
            json!([[time(0), true, 15.5, 2.0], [time(1), false, 17.0, 3.0]]),
            layer,
        );
    });
}

#[test]
fn without_a_kind_a_silent_sensor_is_unknown_and_a_silent_setpoint_holds() {
    let slow: Vec<f64> = (0..9).map(|index| f64::from(index * 6)).collect();
    let all = [
        changes(
            "room temp",
            &[
                (0, "20"),
                (30, "20"),
                (60, "20"),
                (90, "20"),
                (120, "20"),
                (300, "26"),
            ],
        ),
        changes("room setpoint", &[(0, "19"), (30, "21.3")]),
        changes(
            "room outside",
            &[(-540, "-18"), (-360, "-12"), (-180, "-6")],
        ),
        lines("room outside", 3 * HOUR, &slow),
    ];
    in_every_layer(
        "datasets.room.title = 'Room'",
        &all.concat(),
        |weir, layer| {
            let table = |more: &str| {
                format!(
                    "aligned('room', every => '1h', \"from\" => '2025-01-01T02:00:00Z', \"to\" => '2025-01-01T06:00:00Z'{more})"
                )
            };
            assert_rows(
                weir,
                &format!(
                    "SELECT temp, setpoint = 21.3, outside FROM {} ORDER BY time",
                    table("")
                ),
                json!([
                    [20.0, true, 5.0],
                    [null, true, 7.0],
                    [null, true, 9.0],
                    [26.0, true, 11.0]
                ]),
                layer,
            );
            for (fill, rows) in [
                ("previous", json!([[20.0], [20.0], [20.0], [26.0]])),
                ("linear", json!([[20.0], [22.0], [24.0], [26.0]])),
            ] {
                let table = table(&format!(", fill => '{fill}'"));
                assert_rows(
                    weir,
                    &format!("SELECT temp FROM {table} ORDER BY time"),
                    rows,
                    layer,
                );
            }
        },
    );
}

#[test]
fn a_sensor_that_misses_beats_gives_its_mean_and_is_unknown_once_dead() {
    let hours = (0..48).filter(|hour| hour % 3 != 2);
    let line = |hour: i64| format!("air co2={} {}\n", 400 + hour % 24 * 40, START + hour * HOUR);
    let all = hours.map(line).collect::<String>() + &format!("air other=5 {}", START + 210 * DAY);
    in_every_layer("datasets.air.title = 'Air'", &all, |weir, layer| {
        // The first silence holds, since no beat is known yet.
        assert_rows(
            weir,
            "SELECT co2 FROM aligned('air', every => '1d') WHERE co2 IS NOT NULL ORDER BY time",
            json!([[840.0 - 80.0 / 24.0], [840.0]]),
            layer,
        );
    });
}

#[test]
fn later_readings_leave_earlier_steps_alone() {
    let weir = Weir::started(&[]);
    weir.write(&lines("zone setpoint", 3 * DAY, &[20.0, 22.0, 19.0, 21.0]));
    weir.write(&lines("zone stage", 100 * MINUTE, &[1.0, 0.0]));
    let statement = "SELECT count(setpoint), sum(setpoint), sum(stage) FROM aligned('zone', every => '1h', \"to\" => '2025-01-08')";
    let expected = json!([[168, 3480.0, 2.0]]);
    assert_rows(&weir, statement, expected.clone(), "before");
    let line = |index: i64| {
        let time = START + 9 * DAY + index * 5 * MINUTE;
        format!("zone setpoint={},stage=2 {time}\n", 20 + index % 7)
    };
    weir.write(&(1..=220).map(line).collect::<String>());
    assert_rows(&weir, statement, expected.clone(), "after");
    weir.seal();
    assert_rows(&weir, statement, expected, "sealed");
}

#[test]
fn hidden_series_change_no_column() {
    let weir = guarded(&[]);
    weir.apply(
        "entities.lib.type = 'building'
         points.lib = { dataset = 'lk', tags.b = 'lib', entity = 'lib' }
         policies.tenant = { allow = ['read'], select.entity = 'lib' }",
    );
    let tenant = token(&weir, &["tenant", "--policy", "tenant"]);
    let check = |context: &str| {
        for (statement, rows) in [
            ("SELECT n / 2 FROM lk", json!([[3]])),
            ("SELECT sum(n), max(n) / 2 FROM lk", json!([[7, 3]])),
            (
                "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'lk' AND column_name LIKE 'n%'",
                json!([["n", "bigint"]]),
            ),
        ] {
            let (_, reply) = ask(&weir, &tenant, Method::POST, "/api/v1/sql", statement);
            let body: Value = serde_json::from_str(reply.split_once('\n').unwrap().1).unwrap();
            assert_close(&body["rows"], &rows, &format!("{context}: {statement}"));
        }
    };
    for line in ["lk,b=lib n=7i", "lk,b=gym n=1.5", "lk,b=gym n=\"x\""] {
        weir.write(&format!("{line} {START}"));
        check(line);
    }
    weir.seal();
    check("sealed");
}

#[test]
fn a_step_ends_at_its_max_gap_and_at_a_bad_reading() {
    let all = [
        changes("pump speed", &[(0, "2i"), (40, "3i")]),
        changes(
            "pump running",
            &[(0, "1"), (10, "\"unavailable\""), (30, "0")],
        ),
    ];
    let definitions = "datasets.pump.fields.speed = { kind = 'step', max_gap = '20m' }";
    in_every_layer(definitions, &all.concat(), |weir, layer| {
        assert_rows(
            weir,
            "SELECT speed, running, running_text FROM aligned('pump', every => '10m') ORDER BY time",
            json!([
                [2.0, 1.0, null],
                [2.0, null, "unavailable"],
                [null, null, "unavailable"],
                [null, 0.0, null],
                [3.0, 0.0, null],
            ]),
            layer,
        );
    });
}

/// The value in force for the most seconds of a step, and of two that tie, the earlier.
fn longest(readings: &BTreeMap<i64, i64>, start: i64, end: i64) -> Option<i64> {
    let mut seconds: Vec<(i64, i64)> = Vec::new();
    for second in start..end {
        let Some((_, value)) = readings.range(..=second).next_back() else {
            continue;
        };
        match seconds.iter_mut().find(|(seen, _)| seen == value) {
            Some((_, count)) => *count += 1,
            None => seconds.push((*value, 1)),
        }
    }
    let (value, _) = seconds.into_iter().rev().max_by_key(|(_, count)| *count)?;
    Some(value)
}

#[test]
fn late_changes_match_a_naive_model_across_a_clock_change() {
    let seed = fastrand::u64(..);
    let mut random = fastrand::Rng::with_seed(seed);
    let weir = Weir::started(&[]);
    weir.apply("datasets.hall = { timezone = 'Europe/London', fields.mode.kind = 'step' }");
    let start = at("2025-10-26T00:00:00+01:00");
    weir.write(&format!("hall temp=20 {}", start + 2 * DAY));
    let mut model = BTreeMap::new();
    for round in 0..4 {
        let mut all = String::new();
        for _ in 0..30 {
            let time = start + random.i64(-24..160) * 10 * MINUTE;
            let mode = random.i64(0..4);
            model.insert(time, mode);
            all += &format!(
                "hall mode={mode}i,fan={},word=\"m{mode}\" {time}\n",
                mode > 1
            );
        }
        weir.write(&all);
        if round % 2 == 0 {
            weir.seal();
        }
        let fans: BTreeMap<i64, i64> = model
            .iter()
            .map(|(time, mode)| (*time, i64::from(*mode > 1)))
            .collect();
        let row = |hour: i64| {
            let from = start + hour * HOUR;
            let mode = longest(&model, from, from + HOUR);
            let fan = longest(&fans, from, from + HOUR).map(|fan| fan == 1);
            json!([stamp(from), mode, fan, mode.map(|mode| format!("m{mode}"))])
        };
        assert_rows(
            &weir,
            "SELECT time, mode, fan, word FROM aligned('hall', every => '1h', \"from\" => '2025-10-26', \"to\" => '2025-10-27') ORDER BY time",
            (0..25).map(row).collect(),
            &format!("seed {seed}, round {round}"),
        );
    }
}

#[test]
fn a_reader_gets_only_its_own_rows_and_columns() {
    let weir = guarded(&[]);
    weir.apply(PLANT);
    weir.apply(
        "entities.annex.type = 'building'
         points.annex = { dataset = 'ahu', tags.unit = 'b', entity = 'annex' }
         policies.tenant = { allow = ['read'], select.entity = 'annex' }",
    );
    weir.write(&plant());
    let tenant = token(&weir, &["tenant", "--policy", "tenant"]);
    let run = |arguments: &str| {
        let statement = format!("SELECT * FROM aligned('ahu', every => '1h'{arguments})");
        let (status, reply) = ask(&weir, &tenant, Method::POST, "/api/v1/sql", &statement);
        let body: Value = serde_json::from_str(reply.split_once('\n').unwrap().1).unwrap();
        (status, body)
    };
    for (arguments, tag, value) in [
        ("", "unit", "b"),
        (", \"by\" => 'entity.building'", "building", "annex"),
    ] {
        let expected = json!({
            "columns": ["time", tag, "supply", "total"],
            "rows": [[stamp(START), value, 10.0, 4.0]],
        });
        assert_close(&run(arguments).1, &expected, arguments);
    }
    assert_eq!(run(", field => 'fan'").0, 404);
}

#[test]
fn mistakes_and_limits_are_refused_by_name() {
    let weir = Weir::started(&["--max-points", "1000"]);
    weir.write(&plant());
    for (arguments, status, words) in [
        ("'ahu'", 400, "every => '5m'"),
        ("every => '5m'", 400, "one dataset"),
        ("'ahu', every => '5m', agg => 'max'", 400, "takes no agg"),
        ("'ahu', evry => '5m'", 400, "every"),
        ("'ahu', every => '5m', \"by\" => 'class'", 400, "by class"),
        ("'ahu', 'suply', every => '5m'", 404, "supply"),
        ("'ahu', every => '1s'", 400, "--max-points"),
    ] {
        let statement = format!("SELECT count(*) FROM aligned({arguments})");
        let (found, reply) = weir.try_post("/api/v1/sql", statement);
        assert_eq!(found, status, "{arguments}: {reply}");
        assert!(reply["error"].as_str().unwrap().contains(words), "{reply}");
    }
    assert_rows(
        &weir,
        "SELECT count(*) FROM aligned('ahu', every => '1s') WHERE unit = 'a' AND time >= '2025-01-01 00:39Z'
            AND time < '2025-01-01 00:40Z'",
        json!([[60]]),
        "narrowed by WHERE",
    );
}

#[test]
fn a_long_range_gives_every_step_once() {
    let weir = Weir::started(&[]);
    weir.write(&changes(
        "pump on",
        &[(0, "true"), (1500, "false"), (3000, "false")],
    ));
    assert_rows(
        &weir,
        "SELECT count(*), count(DISTINCT time), count(*) FILTER (WHERE \"on\"), count(\"on\")
         FROM aligned('pump', every => '1s')",
        json!([[180_001, 180_001, 90_000, 180_001]]),
        "three windows",
    );
}

#[test]
#[ignore = "needs WEIR_TEST_DATA: run ops/test"]
fn a_real_air_handler_needs_no_definitions() {
    const FILE: &str = "buildings/openfdd_ahu7.csv.gz";
    let weir = Weir::started(&[]);
    let file = path(FILE);
    weir.command(&[
        "import",
        file.to_str().unwrap(),
        "--dataset=ahu",
        "--timezone=UTC",
    ]);
    let mut fan = BTreeMap::new();
    for line in text(FILE).lines().skip(1) {
        let cells: Vec<&str> = line.split(',').collect();
        if let Ok(status) = cells[20].parse::<f64>() {
            let time = NaiveDateTime::parse_from_str(cells[0], "%F %T").unwrap();
            fan.insert(time.and_utc().timestamp(), status as i64);
        }
    }
    let step = 15 * MINUTE;
    let row = |index: i64| {
        let from = START + index * step;
        json!([longest(&fan, from, from + step)])
    };
    let table = "aligned('ahu', every => '15m', \"to\" => '2025-01-15')";
    let statement = format!("SELECT \"SF Sts\" FROM {table} ORDER BY time");
    assert_rows(&weir, &statement, (0..14 * 96).map(row).collect(), FILE);
    let statement = format!(
        "SELECT count(*) > 0 FROM {table} WHERE \"SF Sts\" = 1 AND abs(\"SAT\" - \"Eff SAT Sp\") > 2"
    );
    assert_rows(&weir, &statement, json!([[true]]), FILE);
}
