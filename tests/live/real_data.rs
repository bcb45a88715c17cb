use super::as_backtested;
use crate::support::Weir;

#[test]
#[ignore = "needs WEIR_TEST_DATA"]
fn real_meters_give_the_same_episodes_live_as_backtested() {
    let file = std::fs::File::open(format!(
        "{}/meters/daiad_swm_trialA.csv.gz",
        crate::support::setting("WEIR_TEST_DATA")
    ));
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file.unwrap())).unwrap();
    let mut readings = Vec::new();
    for row in text.lines().filter(|row| row.starts_with(['0', 'd'])) {
        let cells: Vec<&str> = row.split(';').collect();
        let time = chrono::NaiveDateTime::parse_from_str(cells[1], "%d/%m/%Y %H:%M:%S")
            .unwrap()
            .and_utc()
            .timestamp();
        readings.push((
            time,
            format!("w,meter={} total={} {time}\n", cells[0], cells[2]),
        ));
    }
    readings.sort_by_key(|(time, _)| *time);
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.w.fields.total = { kind = 'counter', unit = 'L' }
        alerts.leak = { rule = 'continuous_flow', select.dataset = 'w', quiet = '2 L' }
        alerts.night = { rule = 'night_flow', select.dataset = 'w', floor = '2 L/h' }",
    );
    for batch in readings.chunks(2000) {
        weir.write(
            &batch
                .iter()
                .map(|(_, line)| line.as_str())
                .collect::<String>(),
        );
    }
    assert!(as_backtested(&weir, "leak") > 0);
    assert!(as_backtested(&weir, "night") > 0);
}
