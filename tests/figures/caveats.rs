//! A figure that ordinary data would make wrong is right, or has a flag.

use serde_json::json;

use crate::analysts::{DAY, HOUR, START, assert_series, in_every_layer, lines, range};

#[test]
fn a_series_that_moves_follows_the_calendar_of_each_place() {
    // The range is from Wednesday 1 January to Tuesday 14 January.
    let definitions = "
        datasets.water.fields.use = { kind = 'interval', duration = '1d' }
        entities.office = { type = 'building', holidays = ['2025-01-01', '2025-01-10'] }
        entities.club = { type = 'building', working_days = ['sat'], holidays = ['2025-01-02'] }
        entities.spare.part_of = [{ entity = 'office', to = '2025-01-08T15:00' }, { entity = 'club', from = '2025-01-08T15:00' }]
        points.spare-use = { dataset = 'water', field = 'use', entity = 'spare' }";
    let dates: Vec<f64> = (1..=14).map(f64::from).collect();
    let all = lines("water use", DAY, &dates);
    in_every_layer(definitions, &all, |weir, layer| {
        let query = format!(
            "dataset=water&agg=consumption&profile=day_type&{}",
            range(START, START + 14 * DAY)
        );
        // The office works on the 2nd, 3rd, 6th, 7th and 8th, and the club on the 11th.
        let expected = json!({ "consumption": [37, 68], "days": [6, 8] });
        assert_series(weir, &query, expected, layer);
    });
}

#[test]
fn a_peak_of_a_meter_that_is_read_less_often_than_its_window_is_estimated() {
    let definitions = "
        [datasets.site.fields]
        total = { kind = 'counter', unit = 'kWh' }
        use = { kind = 'interval', duration = '1h', unit = 'kWh' }";
    let mut all = lines("site total", HOUR, &[100.0, 104.0, 104.0, 110.0]);
    all += &lines("site use", HOUR, &[4.0, 0.0, 6.0]);
    in_every_layer(definitions, &all, |weir, layer| {
        for field in ["total", "use"] {
            let query = format!(
                "dataset=site&field={field}&every=1h&{}",
                range(START, START + 3 * HOUR)
            );
            let spread = json!({ "peak": [4, 0, 6], "flags": [["estimated"], [], ["estimated"]] });
            assert_series(weir, &format!("{query}&agg=peak"), spread, layer);
            let measured = json!({ "peak": [4, 0, 6], "flags": [[], [], []] });
            assert_series(
                weir,
                &format!("{query}&agg=peak&window=1h"),
                measured,
                layer,
            );
            let used = json!({ "consumption": [4, 0, 6], "flags": [[], [], []] });
            assert_series(weir, &format!("{query}&agg=consumption"), used, layer);
        }
    });
}
