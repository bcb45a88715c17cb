//! A register becomes use, through each fault that real meters have.

use serde_json::json;

use super::{DAY, HOUR, START, assert_close, assert_series, in_every_layer, lines, range};
use crate::support::Weir;

const REPLACED: &str =
    "replacements = [{ at = '2025-01-01T01:30:00Z', final = 553.4, initial = 0.5 }]";

/// Hourly readings and settings; then the total, its coverage and its flags.
type Case = (
    &'static [f64],
    &'static str,
    f64,
    f64,
    &'static [&'static str],
);

/// Each series ends within a day of its fall, so a fall that is not a glitch is still provisional.
const WORKED: &[Case] = &[
    (
        &[549.73, 0.0, 0.0, 549.73, 549.9],
        "",
        0.17,
        1.0,
        &["glitch"],
    ),
    (&[215.6, 215.7, 215.6, 215.6, 215.8], "", 0.2, 1.0, &[]),
    (
        &[5_688_566.0, 5_213_928.0, 5_688_570.0],
        "",
        4.0,
        1.0,
        &["glitch"],
    ),
    (
        &[100.0, 9_999_999.0, 101.0, 102.0],
        "",
        2.0,
        1.0,
        &["glitch"],
    ),
    (
        &[100.0, 101.0, 900.0, 901.0, 102.0, 103.0],
        "",
        3.0,
        1.0,
        &["glitch"],
    ),
    (
        &[99_990.0, 99_998.0, 3.0, 10.0],
        "modulus = 100000",
        20.0,
        1.0,
        &["provisional", "rollover"],
    ),
    (
        &[99_990.0, 0.0, 99_991.0],
        "modulus = 100000",
        1.0,
        1.0,
        &["glitch"],
    ),
    (
        &[1000.0, 1010.0, 5.0, 10.0],
        "max_rate = 20",
        20.0,
        1.0,
        &["provisional", "reset"],
    ),
    (
        &[1000.0, 1010.0, 5.0, 10.0],
        "",
        15.0,
        2.0 / 3.0,
        &["provisional", "rebased"],
    ),
    (
        &[550.0, 553.0, 8000.0, 8001.0],
        "max_rate = 20",
        4.0,
        2.0 / 3.0,
        &["rebased"],
    ),
    (&[550.0, 553.1, 2.0, 3.0], REPLACED, 5.9, 1.0, &["replaced"]),
    (
        &[8.0, 10.0, 0.0, 3.0, 6.0, 9.0, 12.0],
        "resets = true",
        14.0,
        1.0,
        &["reset"],
    ),
];

fn check_cases(cases: &[Case]) {
    let mut definitions = String::new();
    let mut all = String::new();
    for (index, (values, settings, ..)) in cases.iter().enumerate() {
        definitions +=
            &format!("[datasets.water.fields.case{index}]\nkind = 'counter'\n{settings}\n");
        all += &lines(&format!("water case{index}"), HOUR, values);
    }
    in_every_layer(&definitions, &all, |weir, layer| {
        for (index, (values, settings, total, coverage, flags)) in cases.iter().enumerate() {
            let range = range(START, START + (values.len() as i64 - 1) * HOUR);
            assert_series(
                weir,
                &format!("dataset=water&field=case{index}&agg=consumption&{range}"),
                json!({ "consumption": [total], "coverage": [coverage], "flags": [flags] }),
                &format!("{layer}: {values:?} {settings}"),
            );
        }
    });
}

#[test]
fn each_worked_counter_gives_its_total() {
    check_cases(WORKED);
}

#[test]
fn net_jitter_and_max_gap_change_what_a_step_means() {
    check_cases(&[
        (&[100.0, 104.0, 90.0, 93.0], "net = true", -7.0, 1.0, &[]),
        (&[100.0, 104.0, 101.0, 102.0], "jitter = 5", 4.0, 1.0, &[]),
        (&[100.0, 104.0], "max_gap = '30m'", 4.0, 1.0, &["estimated"]),
    ]);
}

#[test]
fn use_across_a_long_silence_is_spread_evenly_and_flagged() {
    let all = lines("water total", 3 * DAY, &[100.0, 130.0])
        + &format!("water total=134 {}", START + 4 * DAY);
    in_every_layer(
        "datasets.water.fields.total.kind = 'counter'",
        &all,
        |weir, layer| {
            let expected = json!({
                "consumption": [null, 10, 10, 10, 4, null],
                "coverage": [0, 1, 1, 1, 1, 0],
                "flags": [[], ["estimated"], ["estimated"], ["estimated"], [], []],
            });
            assert_series(
                weir,
                "dataset=water&agg=consumption&every=1d&from=2024-12-31&to=2025-01-06",
                expected,
                layer,
            );
        },
    );
}

#[test]
fn a_later_reading_settles_a_sealed_provisional_fall() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.water.fields.total.kind = 'counter'");
    weir.write(&lines(
        "water,meter=back total",
        HOUR,
        &[1000.0, 1010.0, 5.0],
    ));
    weir.write(&lines(
        "water,meter=gone total",
        HOUR,
        &[1000.0, 1010.0, 5.0],
    ));
    weir.seal();
    let query = |meter: &str| {
        format!(
            "dataset=water&tag.meter={meter}&agg=consumption&every=1h&{}",
            range(START, START + 2 * HOUR)
        )
    };
    let open = json!({ "consumption": [10, null], "coverage": [1, 0], "flags": [[], ["provisional", "rebased"]] });
    assert_series(&weir, &query("back"), open, "before");

    weir.write(&format!("water,meter=back total=1016 {}", START + 3 * HOUR));
    weir.write(&format!("water,meter=gone total=9 {}", START + 27 * HOUR));
    let glitch = json!({ "consumption": [10, 3], "coverage": [1, 1], "flags": [[], ["glitch"]] });
    assert_series(&weir, &query("back"), glitch, "after");
    let rebased =
        json!({ "consumption": [10, null], "coverage": [1, 0], "flags": [[], ["rebased"]] });
    assert_series(&weir, &query("gone"), rebased, "after");
}

#[test]
fn a_recorded_replacement_applies_at_once_to_the_meter_that_it_names() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.water.fields.total.kind = 'counter'");
    for meter in ["a", "b", "c"] {
        weir.write(&lines(
            &format!("water,meter={meter},site=x total"),
            HOUR,
            &[550.0, 553.1, 2.0, 3.0],
        ));
    }
    weir.seal();
    let totals = || {
        let series = weir.series("dataset=water&agg=consumption");
        json!(
            series
                .iter()
                .map(|one| &one["consumption"][0])
                .collect::<Vec<_>>()
        )
    };
    assert_close(&totals(), &json!([4.1, 4.1, 4.1]), "before");
    weir.apply(
        "[datasets.water.fields.total]
         kind = 'counter'
         replacements = [
             { tags = { meter = 'a' }, at = '2025-01-01T01:30:00Z', final = 553.4, initial = 0.5 },
             { tags = { meter = 'b' }, at = '2025-01-01T01:30:00Z', initial = 0.5 },
         ]",
    );
    assert_close(&totals(), &json!([5.9, 5.6, 4.1]), "after");
}
