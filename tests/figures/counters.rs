//! A register's faults are judged by its neighbours and its pace, whether it is read hourly or monthly.

use serde_json::json;

use crate::analysts::{
    DAY, HOUR, START, assert_close, assert_series, in_every_layer, lines, list, range, refused,
};
use crate::support::Weir;

const MONTH: i64 = 30 * DAY;
const REPLACED: &str =
    "replacements = [{ at = '2025-01-01T02:30:00Z', final = 8002, initial = 0 }]";

/// Readings, the seconds between them, and settings; then the total and its flags.
type Case = (
    &'static [f64],
    i64,
    &'static str,
    f64,
    &'static [&'static str],
);

#[rustfmt::skip]
const WORKED: &[Case] = &[
    (&[41000.0, 42000.0, 430_000.0, 44000.0, 45000.0], MONTH, "", 4000.0, &["estimated", "glitch"]),
    (&[41000.0, 42000.0, 4300.0, 44000.0, 45000.0], MONTH, "", 4000.0, &["estimated", "glitch"]),
    (&[-9999.0, 80000.0, 80001.0, 80002.0], HOUR, "", 2.0, &["rebased"]),
    (&[80000.0, 80001.0, -9999.0, -9999.0, 80004.0], DAY, "", 4.0, &["estimated", "glitch"]),
    (&[80000.0, 0.0, 0.0, 80003.0], DAY, "", 3.0, &["estimated", "glitch"]),
    (&[800.0, 801.0, 802.0, 52000.0, 52001.0, 52002.0], HOUR, "", 4.0, &["rebased"]),
    (&[798.0, 800.0, 802.0, 804.0, 429_496_729.5], HOUR, "", 6.0, &["provisional"]),
    (&[802.0, 804.0, 429_496_729.5], HOUR, "", 2.0, &["provisional"]),
    (&[2310.8, 2310.9, 2311.9, 2310.91, 2311.0], HOUR, "", 0.2, &["glitch"]),
    (&[550.0, 553.0, 556.0, 856.0, 859.0, 862.0], HOUR, "", 312.0, &[]),
    (&[550.0, 553.0, 556.0, 956.0, 959.0, 962.0], HOUR, "", 412.0, &["suspect"]),
    (&[550.0, 553.0, 556.0, 856.0, 1156.0, 1159.0], HOUR, "", 609.0, &[]),
    (&[0.0, 0.0, 0.002, 0.004, 0.15, 0.31], HOUR, "", 0.31, &[]),
    (&[1000.0, 1010.0, 5.0, 10.0], HOUR, "", 15.0, &["provisional", "rebased"]),
    (&[99990.0, 99999.0, 106_999.0, 6.0, 12.0], HOUR, "modulus = 100000", 22.0, &["glitch", "provisional", "rollover"]),
    (&[45000.0, 44990.0, 44980.0, 44970.0, 44975.0], HOUR, "net = true", -25.0, &[]),
    (&[45000.0, 44990.0, 44980.0, 44970.0, 44975.0], HOUR, "", 0.0, &["backwards"]),
    (&[45000.0, 44990.0, 44980.0, 0.0, 44970.0, 44975.0], HOUR, "net = true", -25.0, &["glitch"]),
    (&[0.0, -3.0, 0.0, 4.0, 0.0, 0.0], HOUR, "net = true\nresets = true", 1.0, &["reset"]),
    (&[0.0, 5.0, 0.0, 7.0, 0.0], DAY / 2, "resets = true", 12.0, &["reset"]),
    (&[100.0, 0.0, 0.0, 103.0, 0.0, 0.0, 106.0], HOUR, "", 6.0, &["glitch"]),
    (&[5000.0, 5300.0, 5600.0, 0.0, 6200.0, 6500.0], MONTH, "net = true", 1500.0, &["estimated", "glitch"]),
    (&[8000.0, 8001.0, 0.0, 0.5, 1.5], HOUR, REPLACED, 2.0, &["provisional", "rebased", "replaced"]),
    (&[45000.0, 45300.0, 45400.0, 54200.0, 45000.0, 44700.0], MONTH, "net = true", -300.0, &["estimated", "glitch"]),
    (&[48000.0, 49000.0, 48990.0, 51000.0], MONTH, "", 3000.0, &["estimated", "glitch"]),
    (&[5400.0, 5500.0, 0.0, 0.0], DAY, "", 100.0, &["rebased", "suspect"]),
    (&[20.0, 25.0, 8.0, 22.0], DAY, "resets = true", 27.0, &["estimated", "reset"]),
];

#[test]
fn each_worked_register_gives_its_total() {
    let mut definitions = String::new();
    let mut all = String::new();
    for (index, (values, apart, settings, ..)) in WORKED.iter().enumerate() {
        definitions += &format!("[datasets.m.fields.case{index}]\nkind = 'counter'\n{settings}\n");
        all += &lines(&format!("m case{index}"), *apart, values);
    }
    in_every_layer(&definitions, &all, |weir, layer| {
        for (index, (values, _, settings, total, flags)) in WORKED.iter().enumerate() {
            let query = format!("dataset=m&field=case{index}&agg=consumption");
            let expected = json!({ "consumption": [total], "flags": [flags] });
            assert_series(
                weir,
                &query,
                expected,
                &format!("{layer}: {values:?} {settings}"),
            );
        }
    });
}

fn timed(key: &str, readings: &[(i64, f64)]) -> String {
    let line = |(second, value): &(i64, f64)| format!("{key}={value} {}\n", START + second);
    readings.iter().map(line).collect()
}

#[test]
fn a_dip_in_a_daily_total_is_not_a_reset() {
    let noon = 12 * HOUR;
    #[rustfmt::skip]
    let readings = [
        (0, 0.0), (noon, 10.0), (noon + 15, 9.8), (noon + 30, 10.05), (DAY - 60, 16.0),
        (DAY, 0.0), (DAY + noon, 8.0), (DAY + noon + 30, 0.0), (DAY + noon + 60, 8.1), (2 * DAY - 60, 14.0),
        (2 * DAY, 0.0),
    ];
    let definitions = "datasets.solar.fields.yield = { kind = 'counter', resets = true }";
    in_every_layer(
        definitions,
        &timed("solar yield", &readings),
        |weir, layer| {
            let query = format!(
                "dataset=solar&agg=consumption&every=1d&{}",
                range(START, START + 2 * DAY)
            );
            assert_series(weir, &query, json!({ "consumption": [16, 14] }), layer);
        },
    );
}

#[test]
fn a_misread_digit_does_not_hide_the_days_after_it() {
    let afternoon = 14 * HOUR;
    #[rustfmt::skip]
    let readings = [
        (0, 2310.8), (afternoon, 2310.9), (afternoon + 300, 2311.9), (afternoon + 600, 2310.91),
        (DAY, 2311.0), (2 * DAY, 2311.2), (3 * DAY, 2311.4),
    ];
    let definitions = "datasets.gas.fields.total.kind = 'counter'";
    in_every_layer(
        definitions,
        &timed("gas total", &readings),
        |weir, layer| {
            let query = format!(
                "dataset=gas&agg=consumption&every=1d&{}",
                range(START, START + 3 * DAY)
            );
            let expected = json!({ "consumption": [0.2, 0.2, 0.2], "flags": [["glitch"], [], []] });
            assert_series(weir, &query, expected, layer);
        },
    );
}

/// The range decides which readings are fetched, so each day is asked for alone and among all the others.
#[test]
fn a_day_is_the_same_in_any_range_of_a_register_with_long_dropouts() {
    let mut random = fastrand::Rng::with_seed(16);
    let mut values = Vec::new();
    let mut dark_until = 0;
    for hour in 0..200 * 24 {
        if hour > dark_until + 2 && hour < 190 * 24 && random.u16(..200) == 0 {
            dark_until = hour + random.i32(1..7 * 24);
        }
        values.push(if hour < dark_until {
            0.0
        } else {
            f64::from(80_000 + hour)
        });
    }
    let definitions = "datasets.m.fields.total.kind = 'counter'";
    in_every_layer(
        definitions,
        &lines("m total", HOUR, &values),
        |weir, layer| {
            let days = |from: i64, to: i64| {
                let range = range(START + from * DAY, START + to * DAY);
                weir.column(
                    &format!("dataset=m&agg=consumption&every=1d&{range}"),
                    "consumption",
                )
            };
            let all = days(0, 199);
            assert_close(&all, &json!(vec![24.0; 199]), layer);
            for day in (0..199).step_by(3) {
                assert_close(
                    &days(day, day + 1)[0],
                    &list(&all)[day as usize],
                    &format!("{layer}, day {day}"),
                );
            }
        },
    );
}

#[test]
fn no_day_of_a_dropout_that_outlasts_the_window_is_without_a_flag() {
    let value = |day: i32| {
        if (10..70).contains(&day) {
            0.0
        } else {
            f64::from(80_000 + 5 * day)
        }
    };
    let all = lines("m total", DAY, &Vec::from_iter((0..90).map(value)));
    in_every_layer(
        "datasets.m.fields.total.kind = 'counter'",
        &all,
        |weir, layer| {
            let days = &weir.series("dataset=m&agg=consumption&every=1d")[0];
            for day in 0..89 {
                let is_flagged = days["flags"][day] != json!([]);
                assert_eq!(is_flagged, (9..70).contains(&day), "{layer}, day {day}");
                let used = days["consumption"][day].as_f64().unwrap_or(0.0);
                assert_eq!(
                    used,
                    if is_flagged { 0.0 } else { 5.0 },
                    "{layer}, day {day}"
                );
            }
        },
    );
}

#[test]
fn the_sum_of_a_counter_is_refused() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.m.fields.total.kind = 'counter'");
    weir.write(&format!("m total=18000000,rain=2 {START}"));
    assert!(refused(&weir, "dataset=m&field=total&agg=sum").contains("agg=consumption"));
    assert_series(
        &weir,
        "dataset=m&agg=sum",
        json!({ "field": "rain", "sum": [2] }),
        "the other fields",
    );
}
