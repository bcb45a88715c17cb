//! Steps, states and directions.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::analysts::{
    DAY, HOUR, MINUTE, START, assert_series, in_every_layer, lines, range, refused,
};
use crate::support::Weir;

fn changes(key: &str, changes: &[(i64, &str)]) -> String {
    let line =
        |(minute, value): &(i64, &str)| format!("{key}={value} {}\n", START + minute * MINUTE);
    changes.iter().map(line).collect()
}

#[test]
fn hours_and_starts_work_on_states_as_they_are() {
    let mut all = String::new();
    let spellings = [
        ("flag", "false", "true"),
        ("word", "\"off\"", "\"ON\""),
        ("valve", "\"closed\"", "\"open\""),
        ("number", "0", "1"),
    ];
    for (field, off, on) in spellings {
        all += &changes(
            &format!("pump {field}"),
            &[(0, off), (10, on), (25, off), (40, on), (60, off)],
        );
    }
    in_every_layer("datasets.pump.title = 'Pump'", &all, |weir, layer| {
        for (field, ..) in spellings {
            let query = format!("dataset=pump&field={field}&agg=hours,starts,integral");
            let expected = json!({ "hours": [35.0 / 60.0], "starts": [2], "integral": [35.0 / 60.0], "coverage": [1] });
            assert_series(weir, &query, expected, layer);
            // A start on a bucket's edge belongs to it, whatever the range.
            let query = format!(
                "{query}&every=10m&{}",
                range(START + 40 * MINUTE, START + HOUR)
            );
            assert_series(weir, &query, json!({ "starts": [1, 0] }), layer);
        }
        for field in ["flag", "word"] {
            let query = format!("dataset=pump&field={field}&agg=integral");
            assert_series(weir, &query, json!({ "integral": [35.0 / 60.0] }), layer);
        }
    });
}

#[test]
fn unavailable_ends_a_step_of_words_or_of_numbers() {
    let gone = "\"unavailable\"";
    let mut all = changes(
        "home heat",
        &[(0, "\"on\""), (15, gone), (45, "\"on\""), (60, "\"off\"")],
    );
    all += &changes("home power", &[(0, "4"), (15, gone), (45, "8"), (60, "0")]);
    in_every_layer(
        "datasets.home.fields.power.kind = 'step'",
        &all,
        |weir, layer| {
            let heat = json!({ "hours": [0.5], "starts": [0], "coverage": [0.5] });
            assert_series(
                weir,
                "dataset=home&field=heat&agg=hours,starts",
                heat,
                layer,
            );
            let power = json!({ "integral": [3], "coverage": [0.5] });
            assert_series(weir, "dataset=home&field=power&agg=integral", power, layer);
        },
    );
}

#[test]
fn a_pump_whose_log_ends_in_january_has_not_run_all_year() {
    let mut all = changes(
        "plant pump",
        &[
            (0, "false"),
            (60, "true"),
            (61 * 60, "false"),
            (615 * 60, "true"),
        ],
    );
    all += &changes("plant temperature", &[(684 * 60, "20")]);
    in_every_layer("datasets.plant.title = 'Plant'", &all, |weir, layer| {
        let year = range(START, START + 365 * DAY);
        let expected = json!({ "hours": [129], "integral": [129], "coverage": [684.0 / 8760.0] });
        assert_series(
            weir,
            &format!("dataset=plant&field=pump&agg=hours,integral&{year}"),
            expected,
            layer,
        );
        assert_series(
            weir,
            "dataset=plant&field=pump&agg=hours",
            json!({ "hours": [129] }),
            layer,
        );
    });
}

#[test]
fn a_mean_of_directions_is_circular() {
    let definitions = "[datasets.wind.fields]
        dir = { kind = 'direction', unit = 'deg' }
        north.kind = 'direction'
        opposed.kind = 'direction'";
    let mut all = lines("wind dir", 10 * MINUTE, &[350.0, 10.0, 30.0]);
    all += &lines("wind north", 10 * MINUTE, &[350.0, 10.0]);
    all += &lines("wind opposed", 2 * HOUR, &[90.0, 270.0]);
    in_every_layer(definitions, &all, |weir, layer| {
        let query = |field: &str| format!("dataset=wind&field={field}&agg=mean,time_mean");
        assert_series(
            weir,
            &query("dir"),
            json!({ "mean": [10], "time_mean": [10] }),
            layer,
        );
        assert_series(
            weir,
            &query("north"),
            json!({ "mean": [0], "time_mean": [0] }),
            layer,
        );
        assert_series(
            weir,
            &query("opposed"),
            json!({ "mean": [null], "time_mean": [null] }),
            layer,
        );
        let radians = json!({ "mean": [10_f64.to_radians()], "time_mean": [10_f64.to_radians()] });
        assert_series(weir, &(query("dir") + "&unit=rad"), radians, layer);
        assert!(refused(weir, "dataset=wind&field=dir&agg=median").contains("circle"));
    });
}

#[test]
fn a_relative_start_is_rounded_down_to_its_bucket() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.m.fields.total.kind = 'counter'");
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs() as i64;
    weir.write(&format!(
        "m total=1000 {}\nm total=1240 {now}",
        now - 10 * DAY
    ));
    let days = &weir.series("dataset=m&agg=consumption&every=1d&from=now-7d")[0];
    assert!(
        (days["consumption"][0].as_f64().unwrap() - 24.0).abs() < 1e-6,
        "{days}"
    );
}
