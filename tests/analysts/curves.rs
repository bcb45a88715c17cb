//! The aggregates of each kind's curve, alone and in groups, and percentiles.

use serde_json::json;

use super::{DAY, HOUR, MINUTE, START, assert_series, in_every_layer, lines, range, refused};
use crate::support::Weir;

const FIRST_HOUR: &str = "every=1h&from=2025-01-01T00:00:00Z&to=2025-01-01T01:00:00Z";
const FIRST_DAY: &str = "every=1d&from=2025-01-01&to=2025-01-02";
const TWO_DAYS: &str = "every=1d&from=2025-01-01&to=2025-01-03";

#[test]
fn a_step_is_weighted_by_how_long_it_held() {
    let definitions =
        "[datasets.room.fields]\nheld.kind = 'step'\ncut = { kind = 'step', max_gap = '30m' }";
    let changes = [(0, 20), (50, 26), (55, 20)].map(|(minute, value)| {
        format!(
            "room held={value},cut={value} {}\n",
            START + minute * MINUTE
        )
    });
    // The dataset goes on, so the last value holds.
    let all = changes.concat() + &format!("room other=0 {}", START + HOUR);
    in_every_layer(definitions, &all, |weir, layer| {
        let query = format!("dataset=room&agg=time_mean,mean&{FIRST_HOUR}");
        let held = json!({ "time_mean": [20.5], "mean": [22], "coverage": [1], "flags": [[]] });
        assert_series(weir, &format!("{query}&field=held"), held, layer);
        let cut = json!({ "time_mean": [20.75], "mean": [22], "flags": [[]] });
        assert_series(weir, &format!("{query}&field=cut"), cut, layer);
        assert_eq!(
            weir.column(&format!("{query}&field=cut"), "coverage"),
            json!([0.666_666_667]),
            "{layer}"
        );
    });
}

#[test]
fn two_litres_a_second_for_half_an_hour_are_3_6_cubic_metres() {
    let all = lines("pump flow", 30 * MINUTE, &[2.0, 2.0]);
    in_every_layer(
        "datasets.pump.fields.flow.unit = 'L/s'",
        &all,
        |weir, layer| {
            let expected = json!({ "integral": [3.6], "unit": "m3", "coverage": [0.5] });
            assert_series(
                weir,
                &format!("dataset=pump&agg=integral&{FIRST_HOUR}"),
                expected,
                layer,
            );
        },
    );
}

#[test]
fn use_across_midnight_is_shared_between_the_days() {
    let all = format!(
        "water total=100 {}\nwater total=106 {}",
        START + DAY - 1800,
        START + DAY + 1800
    );
    in_every_layer(
        "datasets.water.fields.total.kind = 'counter'",
        &all,
        |weir, layer| {
            let expected = json!({
                "time": ["2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"],
                "consumption": [3, 3],
                "integral": [3, 3],
                "time_mean": [6, 6],
                "coverage": [1.0 / 48.0, 1.0 / 48.0],
                "flags": [[], []],
            });
            assert_series(
                weir,
                &format!("dataset=water&agg=consumption,integral,time_mean&{TWO_DAYS}"),
                expected,
                layer,
            );
        },
    );
}

#[test]
fn an_interval_that_ends_at_midnight_belongs_to_the_day_before() {
    let weir = Weir::started(&[]);
    weir.apply(
        "[datasets.energy]
         fields.use.kind = 'interval'
         [sources.supplier]
         dataset = 'energy'
         time = 'at'
         fields.use = { duration = '30m', stamp = 'end' }",
    );
    let send = || {
        weir.post(
            "/api/v1/sources/supplier/messages",
            r#"{"at": "2025-01-02T00:00:00Z", "use": 7}"#,
        )
    };
    let check = |layer: &str| {
        let expected =
            json!({ "consumption": [7, null], "coverage": [1.0 / 48.0, 0], "flags": [[], []] });
        assert_series(
            &weir,
            &format!("dataset=energy&agg=consumption&{TWO_DAYS}"),
            expected,
            layer,
        );
    };
    send();
    check("hot");
    weir.seal();
    check("sealed");
    send();
    weir.seal();
    weir.compact();
    check("compacted");
}

#[test]
fn missing_half_hours_lower_the_coverage_and_are_not_made_up() {
    let slots = (0..48).filter(|slot| ![10, 30].contains(slot));
    let all: String = slots
        .map(|slot| format!("energy use={slot} {}\n", START + slot * 1800))
        .collect();
    in_every_layer(
        "datasets.energy.fields.use = { kind = 'interval', duration = '30m' }",
        &all,
        |weir, layer| {
            let expected = json!({
                "consumption": [1088],
                "integral": [1088],
                "time_mean": [1088.0 / 23.0],
                "coverage": [46.0 / 48.0],
            });
            assert_series(
                weir,
                &format!("dataset=energy&agg=consumption,integral,time_mean&{FIRST_DAY}"),
                expected,
                layer,
            );
            let query = format!(
                "dataset=energy&agg=consumption&every=15m&{}",
                range(START + 1800, START + 5400)
            );
            assert_series(
                weir,
                &query,
                json!({ "consumption": [0.5, 0.5, 1, 1], "coverage": [1, 1, 1, 1] }),
                layer,
            );
        },
    );
}

#[test]
fn degree_days_follow_the_curve_and_not_the_days_mean() {
    let definitions =
        "[datasets.air.fields]\nheld = { kind = 'step', unit = 'degC' }\nramp.max_gap = '1d'";
    let all = lines("air held", 12 * HOUR, &[10.0, 20.0]) + &lines("air ramp", DAY, &[11.5, 19.5]);
    in_every_layer(definitions, &all, |weir, layer| {
        let query = format!("dataset=air&agg=hdd,cdd&base=15.5&{FIRST_DAY}");
        let held = json!({ "hdd": [2.75], "cdd": [2.25], "coverage": [1] });
        assert_series(weir, &format!("{query}&field=held"), held, layer);
        assert_series(
            weir,
            &format!("{query}&field=ramp"),
            json!({ "hdd": [1], "cdd": [1] }),
            layer,
        );
    });
}

#[test]
fn samples_are_joined_across_short_gaps_only_and_never_extrapolated() {
    let samples = [(30, 10), (90, 22), (240, 30), (270, 40)]
        .map(|(minute, value)| format!("room temp={value} {}\n", START + minute * MINUTE));
    in_every_layer(
        "datasets.room.title = 'Room'",
        &samples.concat(),
        |weir, layer| {
            let query = format!(
                "dataset=room&agg=time_mean&every=1h&{}",
                range(START, START + 6 * HOUR)
            );
            let expected = json!({
                "time_mean": [13, 19, null, null, 35, null],
                "coverage": [0.5, 0.5, 0, 0, 0.5, 0],
            });
            assert_series(weir, &query, expected, layer);
        },
    );
}

#[test]
fn a_step_holds_until_now_and_no_longer_while_its_dataset_is_live() {
    in_every_layer(
        "datasets.valve.fields.open.kind = 'step'",
        &lines("valve open", 1, &[40.0]),
        |weir, layer| {
            weir.write("valve battery=3");
            let past = json!({ "time_mean": [40], "count": [0], "coverage": [1] });
            assert_series(
                weir,
                "dataset=valve&field=open&agg=time_mean,count&from=now-2d&to=now-1d",
                past,
                layer,
            );
            let future = json!({ "time_mean": [null], "coverage": [0] });
            assert_series(
                weir,
                "dataset=valve&field=open&agg=time_mean&from=now%2B1d&to=now%2B2d",
                future,
                layer,
            );
        },
    );
}

#[test]
fn a_bad_reading_ends_a_step_and_is_passed_over_by_the_other_kinds() {
    let weir = Weir::started(&[]);
    weir.apply(
        "[datasets.plant.fields]
         held.kind = 'step'
         total.kind = 'counter'
         [sources.plant]
         dataset = 'plant'
         time = { from = 't', format = 'epoch_s' }
         fields = { held.from = 'v', joined.from = 'v', total.from = 'v' }
         quality = 'q'",
    );
    let messages = [(0, 10, "good"), (15, 999, "bad"), (60, 20, "good")]
        .map(|(minute, value, quality)| json!({ "t": START + minute * MINUTE, "v": value, "q": quality }));
    weir.post(
        "/api/v1/sources/plant/messages",
        &json!(messages).to_string(),
    );
    for layer in ["hot", "sealed"] {
        for (field, mean, coverage) in [("held", 10, 0.25), ("joined", 15, 1.0), ("total", 10, 1.0)]
        {
            let query = format!("dataset=plant&field={field}&agg=time_mean&{FIRST_HOUR}");
            assert_series(
                &weir,
                &query,
                json!({ "time_mean": [mean], "coverage": [coverage] }),
                layer,
            );
        }
        weir.seal();
    }
}

#[test]
fn in_a_group_use_adds_up_and_levels_average() {
    let definitions =
        "[datasets.site.fields]\ntotal.kind = 'counter'\npower = { kind = 'step', unit = 'kW' }";
    let all = [
        lines("site,meter=a total", HOUR, &[10.0, 14.0, 20.0]),
        lines("site,meter=b total", HOUR, &[500.0, 0.0, 502.0]),
        lines("site,meter=c total", 30 * MINUTE, &[70.0, 80.0]),
        lines("site,meter=a power", DAY, &[10.0, 10.0]),
        format!("site,meter=b power=30 {}\n", START + DAY),
        format!("site,meter=b power=30 {}\n", START + 2 * DAY),
    ];
    in_every_layer(definitions, &all.concat(), |weir, layer| {
        let hours = range(START, START + 3 * HOUR);
        let meters = json!({
            "tags": {},
            "consumption": [15, 7, null],
            "coverage": [2.5 / 3.0, 2.0 / 3.0, 0],
            "flags": [["glitch"], ["glitch"], []],
        });
        assert_series(
            weir,
            &format!("dataset=site&field=total&agg=consumption&by=all&every=1h&{hours}"),
            meters,
            layer,
        );
        let levels = json!({
            "time_mean": [10, 20],
            "integral": [240, 960],
            "hdd": [5, 2.5],
            "cdd": [0, 7.5],
            "coverage": [0.5, 1],
        });
        let query = format!(
            "dataset=site&field=power&agg=time_mean,integral,hdd,cdd&base=15&by=all&{TWO_DAYS}"
        );
        assert_series(weir, &query, levels, layer);
    });
}

#[test]
fn an_aggregate_that_does_not_fit_the_kind_says_what_to_do() {
    let weir = Weir::started(&[]);
    weir.apply(
        "[datasets.site.fields]\ntotal.kind = 'counter'\nuse = { kind = 'interval', duration = '1h' }",
    );
    weir.write(&format!(
        "site total=1,use=2,temp=3 {START}\nsite total=5,use=6,temp=7 {}",
        START + HOUR
    ));
    for (query, cause) in [
        ("field=temp&agg=consumption", "kind = \"counter\""),
        ("field=temp&agg=hdd", "base"),
        ("field=temp&agg=cdd", "base"),
        ("field=total&agg=hdd&base=15", "total"),
        ("field=use&agg=cdd&base=15", "use"),
    ] {
        let error = refused(&weir, &format!("dataset=site&{query}"));
        assert!(error.contains(cause), "{query}: {error}");
    }
    let meters = weir.series("dataset=site&agg=consumption");
    assert_eq!(
        json!(meters.iter().map(|one| &one["field"]).collect::<Vec<_>>()),
        json!(["total", "use"])
    );

    weir.seal();
    weir.apply("datasets.site.fields.temp.kind = 'counter'");
    assert_series(
        &weir,
        "dataset=site&field=temp&agg=consumption",
        json!({ "consumption": [4] }),
        "declared",
    );
}

#[test]
fn percentiles_are_exact_and_pool_a_group() {
    let mut values: Vec<f64> = (1..=1000).map(f64::from).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut values);
    let all = lines("air,room=a co2", MINUTE, &values[..300])
        + &lines("air,room=b co2", MINUTE, &values[300..]);
    in_every_layer("datasets.air.title = 'Air'", &all, |weir, layer| {
        let expected = json!({
            "p0": [1, null],
            "p25": [250.75, null],
            "median": [500.5, null],
            "p95": [950.05, null],
            "p100": [1000, null],
            "coverage": null,
            "flags": null,
        });
        assert_series(
            weir,
            &format!("dataset=air&agg=p0,p25,median,p95,p100&by=all&{TWO_DAYS}"),
            expected,
            layer,
        );
    });
}
