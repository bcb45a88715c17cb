//! Wide scans, which are sifted by rank and read side by side, against the rows that were written.

use serde_json::json;

use crate::support::Weir;

#[test]
fn a_filtered_scan_gives_the_rows_that_a_naive_one_does() {
    let weir = Weir::started(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = Vec::new();
    for device in 0..6 {
        let mut level = 0;
        for time in 0..17_000 {
            level += random.i32(-3..4);
            // Decimals, thirds that are stored as ranks, and in one device a field with gaps.
            let third =
                (device != 3 || time % 5 != 0).then(|| f64::from(random.i32(-20..20)) / 3.0);
            rows.push((
                device,
                time,
                f64::from(level) / 10.0,
                third,
                random.i64(0..9),
            ));
        }
    }
    let line = |(device, time, a, b, c): &(i32, i32, f64, Option<f64>, i64)| {
        format!(
            "m,device={device} a={a},c={c}i{} {time}\n",
            b.map_or(String::new(), |b| format!(",b={b}"))
        )
    };
    weir.write(&rows.iter().map(line).collect::<String>());
    weir.seal();
    for (low, high, from) in [
        (0.0, 1.0, 0),
        (-2.5, -6.0, 100),
        (1e9, 0.0, 0),
        (-1e9, 1e9, 16_500),
        (0.0, 0.0, 0),
    ] {
        let passing = || {
            rows.iter()
                .filter(|row| row.2 > low && row.3.is_some_and(|b| b <= high) && row.1 >= from)
        };
        let sum = passing()
            .map(|row| row.4 * i64::from(row.0))
            .reduce(|a, b| a + b);
        let expected = json!([[passing().count(), sum, passing().map(|row| row.1).max()]]);
        let sql = format!(
            "SELECT count(*), sum(c * device::int), max(extract(epoch FROM time))::int FROM m \
             WHERE a > {low:?} AND b <= {high:?} AND time >= '{}'",
            weir_model::time::rfc3339(i64::from(from) * 1_000_000_000)
        );
        assert_eq!(weir.post("/api/v1/sql", &sql)["rows"], expected, "{sql}");
    }
    let ends = "SELECT first_value(b ORDER BY time), last_value(b ORDER BY time) FROM m WHERE device = '3'";
    assert_eq!(
        weir.post("/api/v1/sql", ends)["rows"],
        json!([[null, rows[4 * 17_000 - 1].3]])
    );
}

#[test]
fn many_series_are_answered_in_order_whatever_the_cores() {
    let weir = Weir::started(&[]);
    weir.write(&String::from_iter(
        (0..300).map(|device| format!("m,device={device:03} v={device} 1\n")),
    ));
    let expected = Vec::from_iter((0..300).map(|device| json!([f64::from(device)])));
    assert_eq!(
        Vec::from_iter(
            weir.series("dataset=m&agg=sum")
                .iter()
                .map(|series| series["sum"].clone())
        ),
        expected
    );
    assert_eq!(
        weir.post(
            "/api/v1/sql",
            "SELECT sum(v) FROM m GROUP BY device ORDER BY device"
        )["rows"],
        json!(expected)
    );
}
