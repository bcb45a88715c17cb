//! Each aggregate comes in the unit that it names.

use serde_json::json;

use super::{HOUR, START, assert_series, in_every_layer, lines, refused};
use crate::support::Weir;

const PLANT: &str = "
[datasets.plant.fields]
power.unit = 'kW'
flow.unit = 'L/min'
temp.unit = 'degC'
water = { kind = 'counter', unit = 'm3' }
energy = { kind = 'counter', unit = 'kWh' }
";

fn two_hours() -> String {
    let fields = [
        ("power", [2.0, 4.0, 6.0]),
        ("flow", [50.0, 50.0, 50.0]),
        ("temp", [10.0, 20.0, 30.0]),
        ("water", [100.0, 101.0, 103.0]),
        ("energy", [0.0, 4.0, 10.0]),
    ];
    fields
        .map(|(field, values)| lines(&format!("plant {field}"), HOUR, &values))
        .concat()
}

#[test]
fn an_integral_and_a_rate_have_the_matching_unit() {
    in_every_layer(PLANT, &two_hours(), |weir, layer| {
        for (query, expected) in [
            (
                "field=power&agg=integral",
                json!({ "integral": [8], "unit": "kWh", "units": null }),
            ),
            (
                "field=power&agg=time_mean,max",
                json!({ "time_mean": [4], "unit": "kW", "units": null }),
            ),
            (
                "field=flow&agg=integral",
                json!({ "integral": [6], "unit": "m3" }),
            ),
            (
                "field=water&agg=consumption,integral",
                json!({ "integral": [3], "unit": "m3", "units": null }),
            ),
            (
                "field=water&agg=time_mean",
                json!({ "time_mean": [1.5], "unit": "m3/h" }),
            ),
            (
                "field=energy&agg=time_mean",
                json!({ "time_mean": [5], "unit": "kW" }),
            ),
            (
                "field=power&agg=max,integral",
                json!({ "max": [6], "integral": [8], "unit": "kW", "units": { "integral": "kWh" } }),
            ),
        ] {
            assert_series(weir, &format!("dataset=plant&{query}"), expected, layer);
        }
    });
}

#[test]
fn curve_aggregates_convert_to_the_unit_asked_for() {
    in_every_layer(PLANT, &two_hours(), |weir, layer| {
        for (query, expected) in [
            (
                "field=water&agg=consumption&unit=L",
                json!({ "consumption": [3000], "unit": "L" }),
            ),
            (
                "field=energy&agg=consumption&unit=MJ",
                json!({ "consumption": [36], "unit": "MJ" }),
            ),
            (
                "field=temp&agg=time_mean&unit=degF",
                json!({ "time_mean": [68], "unit": "degF" }),
            ),
        ] {
            assert_series(weir, &format!("dataset=plant&{query}"), expected, layer);
        }
    });
}

#[test]
fn counter_settings_stay_in_the_fields_unit_when_another_is_asked_for() {
    let definitions = "datasets.water.fields.total = { kind = 'counter', unit = 'm3', modulus = 1000, max_rate = 20 }";
    in_every_layer(
        definitions,
        &lines("water total", HOUR, &[990.0, 998.0, 3.0, 10.0]),
        |weir, layer| {
            assert_series(
                weir,
                "dataset=water&agg=consumption&unit=L",
                json!({ "consumption": [20_000] }),
                layer,
            );
        },
    );
}

#[test]
fn a_register_stored_in_two_units_is_one_counter() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.water.fields.total = { kind = 'counter', unit = 'L' }");
    weir.write(&lines("water total", HOUR, &[5000.0, 6000.0, 8000.0]));
    weir.seal();
    weir.apply("datasets.water.fields.total = { unit = 'm3', sent_unit = 'm3' }");
    weir.write(&format!("water total=11 {}", START + 3 * HOUR));
    for layer in ["sealed and hot", "compacted"] {
        let expected = json!({ "consumption": [6], "unit": "m3", "flags": [[]] });
        assert_series(&weir, "dataset=water&agg=consumption", expected, layer);
        weir.seal();
        weir.compact();
    }
}

#[test]
fn mixed_dimensions_and_bare_gallons_are_refused() {
    let weir = Weir::started(&[]);
    weir.apply(PLANT);
    weir.write(&two_hours());
    let error = refused(
        &weir,
        "dataset=plant&field=energy&field=water&agg=consumption&unit=kWh",
    );
    assert!(error.contains("plant.water"), "{error}");
    let error = refused(
        &weir,
        "dataset=plant&field=water&agg=consumption&unit=gallon",
    );
    assert!(error.contains("US or imperial"), "{error}");
}
