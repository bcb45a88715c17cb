//! The parameters of `/series` that the model does not cover.

use serde_json::json;

use crate::support::Weir;

#[test]
fn tags_select_by_any_of_and_by_absence() {
    let weir = Weir::started(&[]);
    weir.write("m,a=1,b=x v=1 1\nm,a=2,b=x v=2 1\nm,a=3 v=4,w=9 1\nn,a=1 v=8 1");
    let sums = |selection: &str| {
        weir.series(&format!("{selection}&field=v&agg=sum&by=all"))
            .iter()
            .map(|one| one["sum"][0].as_f64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(sums("dataset=m&tag.a=1&tag.a=3&tag.a=1"), [5.0]);
    assert_eq!(sums("dataset=m&tag.a=1&tag.a=3&tag.b=x"), [1.0]);
    assert_eq!(sums("dataset=m&tag.b="), [4.0]);
    assert_eq!(sums("dataset=n&dataset=m&tag.a=1"), [1.0, 8.0]);
    assert!(sums("dataset=m&tag.a=9").is_empty());
}

#[test]
fn a_filled_bucket_does_not_depend_on_the_range() {
    let weir = Weir::started(&[]);
    weir.write("m v=8 0\nm v=12 1800\nm v=30 14400\nm v=50 16200");
    weir.seal();
    let means = |fill: &str, from: &str, to: &str| {
        weir.column(
            &format!(
                "dataset=m&every=1h&agg=mean&fill={fill}&from=1970-01-01T{from}&to=1970-01-01T{to}"
            ),
            "mean",
        )
    };
    assert_eq!(
        means("null", "00:00", "06:00"),
        json!([10.0, null, null, null, 40.0, null])
    );
    assert_eq!(
        means("previous", "00:00", "06:00"),
        json!([10.0, 10.0, 10.0, 10.0, 40.0, 40.0])
    );
    assert_eq!(
        means("linear", "00:00", "06:00"),
        json!([10.0, 17.5, 25.0, 32.5, 40.0, null])
    );
    assert_eq!(means("previous", "02:00", "04:00"), json!([10.0, 10.0]));
    assert_eq!(means("linear", "02:00", "04:00"), json!([25.0, 32.5]));
    assert_eq!(
        means("linear", "00:15", "04:15"),
        json!([12.0, 17.5, 25.0, 32.5, 30.0])
    );
}

#[test]
fn a_changed_unit_applies_at_once_to_hot_and_deep_readings() {
    let weir = Weir::started(&[]);
    weir.write("m v=0 0");
    weir.apply("datasets.m.fields.v.unit = 'degC'");
    weir.write(
        &(1..100)
            .map(|second| format!("m v={second}i,w=1 {second}\n"))
            .collect::<String>(),
    );
    weir.apply("datasets.m.fields.v.unit = 'degF'");
    weir.write("m v=100 100");
    for step in [Weir::seal, Weir::compact, |_: &Weir| {}] {
        let series = &weir.series("dataset=m&field=v&agg=min,max,mean")[0];
        assert_eq!(
            json!([series["unit"], series["min"], series["max"], series["mean"]]),
            json!(["degF", [32.0], [212.0], [122.0]])
        );
        assert_eq!(
            weir.get("/api/v1/latest?dataset=m&field=v&unit=Cel")["series"][0]["value"],
            json!([100.0])
        );
        step(&weir);
    }
    for (query, cause) in [
        ("field=v&unit=kWh", "m.v{} in kWh"),
        ("field=w&unit=K", "has no unit"),
        ("unit=gallon", "US or imperial"),
    ] {
        let (status, reply) = weir.try_get(&format!("/api/v1/series?dataset=m&{query}"));
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(cause),
            "{reply}"
        );
    }
}

#[test]
fn thinning_keeps_the_peaks() {
    let weir = Weir::started(&[]);
    let value = |second| {
        [(1234, 900), (7777, -900)]
            .iter()
            .find(|peak| peak.0 == second)
            .map_or(second % 7, |peak| peak.1)
    };
    weir.write(
        &(0..10_000)
            .map(|second| format!("m v={}i {second}\n", value(second)))
            .collect::<String>(),
    );
    let series = &weir.series("dataset=m&max_points=101&epoch=s")[0];
    let numbers = |name: &str| {
        series[name]
            .as_array()
            .unwrap()
            .iter()
            .map(|number| number.as_i64().unwrap())
            .collect::<Vec<_>>()
    };
    let times = numbers("time");
    let values = numbers("value");
    assert!(
        (90..=101).contains(&times.len())
            && times.is_sorted()
            && times.contains(&1234)
            && times.contains(&7777)
    );
    assert_eq!(values, times.into_iter().map(value).collect::<Vec<_>>());
    assert_eq!(
        weir.series("dataset=m&max_points=10000"),
        weir.series("dataset=m")
    );
}

#[test]
fn csv_is_one_long_table_in_which_text_stays_text() {
    let weir = Weir::started(&[]);
    weir.write("m,a=-1,unit=x v=-1.5 0\nm,b=@x\\,y v=\"=1+\\\"2\\\"\" 3600");
    let expected = "time,dataset,field,a,b,tag.unit,unit,value\n1970-01-01T00:00:00Z,m,v,-1,,x,,-1.5\n1970-01-01T01:00:00Z,m,v,,\"'@x,y\",,,\"'=1+\"\"2\"\"\"\n";
    assert_eq!(weir.text("/api/v1/series?dataset=m&format=csv"), expected);
    let buckets = weir.text("/api/v1/series?dataset=m&tag.a=-1&to=1970-01-01T02:00&every=1h&agg=count,max&by=all&epoch=s&format=csv");
    assert_eq!(
        buckets,
        "time,dataset,field,unit,count,max\n0,m,v,,1,-1.5\n3600,m,v,,0,\n"
    );
}

#[test]
fn a_large_answer_is_refused_as_json_and_streamed_as_csv() {
    let weir = Weir::started(&["--max-points", "200000"]);
    weir.write(
        &(0..200_001)
            .map(|second| format!("m v={second} {second}\n"))
            .collect::<String>(),
    );
    for query in [
        "",
        "&every=1ms&agg=mean",
        "&from=1900-01-01&every=1ns&agg=mean",
    ] {
        let (status, reply) = weir.try_get(&format!("/api/v1/series?dataset=m{query}"));
        assert!(
            status == 400
                && reply["error"]
                    .as_str()
                    .unwrap()
                    .contains("limited to 200000"),
            "{reply}"
        );
    }
    assert_eq!(
        weir.column("dataset=m&from=1970-01-01T00:00:01Z", "value")
            .as_array()
            .unwrap()
            .len(),
        200_000
    );
    let csv = weir.text("/api/v1/series?dataset=m&format=csv&every=1s&agg=max");
    assert_eq!(
        (csv.lines().count(), csv.lines().last()),
        (200_002, Some("1970-01-03T07:33:20Z,m,v,,200000.0"))
    );
    assert!(
        weir.text("/api/v1/series?dataset=m&format=csv&every=1us&agg=max")
            .contains("--query-memory")
    );
}

#[test]
fn a_query_sees_whole_writes_only() {
    let weir = Weir::started(&["--workers", "4", "--seal-every", "50ms"]);
    let write = |round: usize| {
        weir.write(
            &(0..64)
                .map(|device| format!("m,d={device} v={round} {round}\n"))
                .collect::<String>(),
        )
    };
    write(0);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 1..300 {
                write(round);
            }
        });
        while !writer.is_finished() {
            assert_eq!(weir.count("m") % 64, 0);
            let latest = weir.get("/api/v1/latest?dataset=m")["series"]
                .as_array()
                .unwrap()
                .clone();
            assert!(
                latest.len() == 64
                    && latest
                        .iter()
                        .all(|series| series["value"] == latest[0]["value"])
            );
        }
    });
    assert_eq!(weir.count("m"), 300 * 64);
}
