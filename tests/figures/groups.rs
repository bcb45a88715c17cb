//! A group's figures are all of the group, and count each flow once.

use serde_json::{Value, json};

use crate::analysts::{
    HOUR, MINUTE, START, assert_close, assert_series, in_every_layer, lines, range, refused,
};
use crate::support::Weir;

#[test]
fn the_peak_and_mean_rate_of_a_site_are_of_its_total() {
    let definitions = "datasets.site.fields.total = { kind = 'counter', unit = 'kWh' }
        views.demand = { select.dataset = 'site', every = '1y', agg = ['peak', 'time_mean'], by = 'all', horizon = '80y' }";
    let mut all = lines("site,meter=a total", 30 * MINUTE, &[100.0, 101.0, 106.0]);
    all += &lines("site,meter=b total", 30 * MINUTE, &[50.0, 54.0, 55.0]);
    in_every_layer(definitions, &all, |weir, layer| {
        let query = format!("dataset=site&by=all&{}", range(START, START + HOUR));
        let site = json!({ "consumption": [11], "time_mean": [11], "peak": [12], "units": { "time_mean": "kW", "peak": "kW" } });
        assert_series(
            weir,
            &format!("{query}&agg=consumption,time_mean,peak"),
            site,
            layer,
        );
        assert_series(
            weir,
            &format!("{query}&agg=peak&window=1h"),
            json!({ "peak": [11] }),
            layer,
        );
        assert_series(
            weir,
            &format!("{query}&agg=peak&every=30m"),
            json!({ "peak": [10, 12] }),
            layer,
        );
        assert_series(
            weir,
            "dataset=site&tag.meter=a&agg=peak",
            json!({ "peak": [10] }),
            layer,
        );
        assert_series(
            weir,
            "view=demand&to=2026-01-01&from=2025-01-01",
            json!({ "peak": [12], "time_mean": [11] }),
            layer,
        );
        assert!(refused(weir, "dataset=site&agg=mean&window=1h").contains("agg=peak"));
    });
}

const BUILDING: &str = "
    datasets.board.fields = { main = { kind = 'counter', unit = 'kWh' }, kitchen = { kind = 'counter', unit = 'kWh' }, tap = { kind = 'counter', unit = 'L' } }
    datasets.lift.fields.use = { kind = 'interval', duration = '1h', unit = 'Wh' }
    [entities]
    hall.type = 'building'
    main.part_of = 'hall'
    kitchen = { part_of = 'hall', submeter_of = 'main' }
    lift = { part_of = 'hall', submeter_of = 'main' }
    [points]
    main = { dataset = 'board', field = 'main', entity = 'main', class = 'Energy_Sensor' }
    kitchen = { dataset = 'board', field = 'kitchen', entity = 'kitchen', class = 'Energy_Sensor' }
    tap = { dataset = 'board', field = 'tap', entity = 'kitchen', class = 'Water_Usage_Sensor' }
    lift = { dataset = 'lift', field = 'use', entity = 'lift', class = 'Energy_Sensor' }";

fn readings() -> String {
    format!(
        "board main=100,kitchen=20,tap=7 {START}\nboard main=110,kitchen=23,tap=9 {}\nlift use=2000 {START}",
        START + HOUR
    )
}

fn totals(weir: &Weir, query: &str) -> Value {
    let row = |series: &Value| {
        json!([
            series["dataset"],
            series["field"],
            series["consumption"][0],
            series["unit"]
        ])
    };
    weir.series(&format!("agg=consumption&{query}"))
        .iter()
        .map(row)
        .collect()
}

#[test]
fn a_sub_meter_is_left_out_in_whichever_field_or_dataset() {
    in_every_layer(BUILDING, &readings(), |weir, layer| {
        let expected = json!([["board", "main", 10, "kWh"], ["board", "tap", 2, "L"]]);
        for query in [
            "by=entity.building",
            "entity=hall&by=all",
            "by=class,entity.building",
        ] {
            assert_close(
                &totals(weir, query),
                &expected,
                &format!("{layer}: {query}"),
            );
        }
    });
}

#[test]
fn a_class_is_pooled_across_fields_datasets_kinds_and_units() {
    in_every_layer(BUILDING, &readings(), |weir, layer| {
        let query = "point=kitchen&point=lift&by=class";
        assert_close(
            &totals(weir, query),
            &json!([["board,lift", "kitchen,use", 5, "kWh"]]),
            layer,
        );
        let expected = json!({ "tags": { "class": "Energy_Sensor" }, "consumption": [5000] });
        assert_series(
            weir,
            &format!("{query}&agg=consumption&unit=Wh"),
            expected,
            layer,
        );
    });
}
