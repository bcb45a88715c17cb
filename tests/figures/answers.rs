//! An answer shows its times on the local clock, and a misspelt name never passes for an empty selection.

use std::io::Cursor;

use arrow::datatypes::{DataType, TimeUnit};
use arrow::ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use reqwest::Method;
use serde_json::{Value, json};

use crate::dataspace::{ask, guarded, read, token};
use crate::support::{Weir, wait_for};

/// Midnight in London on 1 June 2025, which is 23:00 on 31 May in UTC.
const JUNE: i64 = 1_748_732_400;
const JUNE_IN_LONDON: &str = "2025-06-01T00:00:00+01:00";
const JUNE_IN_UTC: &str = "2025-05-31T23:00:00Z";
const JULY_IN_LONDON: &str = "2025-07-01T00:00:00+01:00";
const MONTHLY: &str = "dataset=water&every=1mo&agg=consumption&to=2025-07-01";
const MONTHLY_TABLE: &str =
    r#"series('water', 'total', every => '1mo', agg => 'consumption', "to" => '2025-07-01')"#;

/// A meter in London that uses 1 m3 in each of June's 720 hours.
fn london() -> Weir {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.water = { timezone = 'Europe/London', fields.total = { kind = 'counter', unit = 'm3' } }",
    );
    let lines: String = (0..=720)
        .map(|hour| {
            format!(
                "water,meter=a total={} {}\n",
                100 + hour,
                JUNE + hour * 3600
            )
        })
        .collect();
    weir.write(&lines);
    weir
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

/// The first cell of each row of a table, or of CSV.
fn first_column(table: &str) -> Vec<&str> {
    let rows = table.lines().skip(1);
    rows.map(|row| row.split([' ', ',']).next().unwrap())
        .collect()
}

#[test]
fn junes_use_in_london_is_labelled_the_first_of_june() {
    let weir = london();
    weir.apply(
        "views.monthly = { select.dataset = 'water', every = '1mo', agg = 'consumption', horizon = '80y' }
         queries.june.series = { dataset = 'water', every = '1mo', agg = 'consumption', to = '2025-07-01' }",
    );
    let csv = format!(
        "time,dataset,field,meter,unit,consumption,coverage,flags\n{JUNE_IN_LONDON},water,total,a,m3,720.0,1.0,\n"
    );
    for command in [
        "query water --every 1mo --agg consumption --to 2025-07-01",
        "query --view monthly --from 2025-06-01 --to 2025-07-01",
        "run june",
    ] {
        let table = weir.command(&words(command));
        assert_eq!(first_column(&table), [JUNE_IN_LONDON], "{command}");
        let streamed = format!("{command} --format csv");
        assert_eq!(weir.command(&words(&streamed)), csv, "{command}");
    }
    for command in ["query water --latest", "query water --latest --format csv"] {
        let table = weir.command(&words(command));
        assert_eq!(first_column(&table), [JULY_IN_LONDON], "{command}");
    }
}

#[test]
fn json_stays_in_utc_and_names_the_zone() {
    let weir = london();
    let shown = |series: &Value| json!([series["timezone"], series["time"]]);
    assert_eq!(
        shown(&weir.series(MONTHLY)[0]),
        json!(["Europe/London", [JUNE_IN_UTC]])
    );
    assert_eq!(
        shown(&weir.series("dataset=water&tz=Asia/Tokyo&agg=count")[0]),
        json!(["Asia/Tokyo", [JUNE_IN_UTC]])
    );
    assert_eq!(
        shown(&weir.get("/api/v1/latest?dataset=water")["series"][0]),
        json!(["Europe/London", ["2025-06-30T23:00:00Z"]])
    );
    let printed = weir.command(&words("query water --agg count --json"));
    assert!(printed.contains(JUNE_IN_UTC), "{printed}");
}

#[test]
fn epoch_gives_integers_in_any_zone() {
    let weir = london();
    for command in [
        "query water --agg count --epoch s",
        "query water --agg count --epoch s --format csv",
    ] {
        let table = weir.command(&words(command));
        assert_eq!(first_column(&table), [JUNE.to_string()], "{command}");
    }
}

#[test]
fn each_time_has_the_offset_that_held_at_it() {
    let weir = Weir::started(&[]);
    // The start of 1970, and each side of the moment at which London's clocks went back in 2025.
    weir.post(
        "/write?precision=ms",
        "m v=1 0\nm v=2 1761438600000\nm v=3 1761442200000\nm v=4 1761442200250",
    );
    let in_utc = [
        "1970-01-01T00:00:00Z",
        "2025-10-26T00:30:00Z",
        "2025-10-26T01:30:00Z",
        "2025-10-26T01:30:00.250Z",
    ];
    let in_london = [
        "1970-01-01T01:00:00+01:00",
        "2025-10-26T01:30:00+01:00",
        "2025-10-26T01:30:00+00:00",
        "2025-10-26T01:30:00.250+00:00",
    ];
    let in_newfoundland = [
        "1969-12-31T20:30:00-03:30",
        "2025-10-25T22:00:00-02:30",
        "2025-10-25T23:00:00-02:30",
        "2025-10-25T23:00:00.250-02:30",
    ];
    // Its offset in 1970 was -00:44:30, which RFC 3339 cannot write.
    let in_liberia = [
        "1970-01-01T00:00:00Z",
        "2025-10-26T00:30:00+00:00",
        "2025-10-26T01:30:00+00:00",
        "2025-10-26T01:30:00.250+00:00",
    ];
    for (zone, times) in [
        ("UTC", in_utc),
        ("Europe/London", in_london),
        ("America/St_Johns", in_newfoundland),
        ("Africa/Monrovia", in_liberia),
    ] {
        let table = weir.command(&["query", "m", "--tz", zone]);
        assert_eq!(first_column(&table), times, "{zone}");
        let csv = weir.command(&["query", "m", "--tz", zone, "--format", "csv"]);
        assert_eq!(first_column(&csv), times, "{zone}");
    }
}

/// The type of the first column of an answer.
fn time_type(weir: &Weir, query: &str, format: &str) -> DataType {
    let url = format!("{}/api/v1/series?{query}&format={format}", weir.url);
    let body = weir.http.get(url).send().unwrap().bytes().unwrap();
    let schema = if format == "arrow" {
        let reader = StreamReader::try_new(Cursor::new(body), None).unwrap();
        reader.schema()
    } else {
        let reader = ParquetRecordBatchReaderBuilder::try_new(body).unwrap();
        reader.schema().clone()
    };
    schema.field(0).data_type().clone()
}

#[test]
fn arrow_and_parquet_carry_the_zone_that_the_series_share() {
    let weir = london();
    weir.apply("datasets.air.timezone = 'Asia/Tokyo'");
    weir.write(&format!("air temp=20 {JUNE}"));
    for (query, zone) in [
        (MONTHLY, "Europe/London"),
        ("field=temp", "Asia/Tokyo"),
        ("dataset=water&tag.meter=none", "Europe/London"),
        ("dataset=water&dataset=air", "UTC"),
        ("dataset=water&dataset=air&tz=Europe/Paris", "Europe/Paris"),
    ] {
        let expected = DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.into()));
        for format in ["arrow", "parquet"] {
            assert_eq!(time_type(&weir, query, format), expected, "{query}");
        }
    }
    let csv = weir.text("/api/v1/series?agg=count&format=csv");
    assert_eq!(
        first_column(&csv),
        ["2025-06-01T08:00:00+09:00", JUNE_IN_LONDON]
    );
}

#[test]
fn sql_keeps_buckets_in_the_zone_that_they_were_cut_in() {
    let weir = london();
    let of_series = format!("SELECT time FROM {MONTHLY_TABLE}");
    for statement in [
        of_series.as_str(),
        "SELECT time_bucket('1 month', time, 'Europe/London') AS b, count(total) FROM water GROUP BY 1 ORDER BY 1 LIMIT 1",
        "SELECT min(date_trunc('month', time, 'europe/london')) FROM water",
    ] {
        let table = weir.command(&["sql", statement]);
        assert_eq!(first_column(&table), [JUNE_IN_LONDON], "{statement}");
        let csv = weir.command(&["sql", statement, "--format", "csv"]);
        assert_eq!(first_column(&csv), [JUNE_IN_LONDON], "{statement}");
        let json = weir.post("/api/v1/sql", statement);
        assert_eq!(json["rows"][0][0], JUNE_IN_UTC, "{statement}");
    }
    let dated = format!(
        "SELECT time::date, consumption FROM {MONTHLY_TABLE} WHERE extract(month FROM time) = 6"
    );
    assert_eq!(
        weir.post("/api/v1/sql", &dated)["rows"],
        json!([["2025-06-01", 720.0]])
    );
    let of_table = weir.command(&["sql", "SELECT min(time) FROM water"]);
    assert_eq!(first_column(&of_table), [JUNE_IN_UTC]);
}

#[test]
fn reports_and_episodes_show_readings_on_the_datasets_clock() {
    let weir = Weir::started(&[]);
    weir.file(
        "rooms.csv",
        "time,temp\n2025-06-01 00:00,20\n2025-06-01 00:01,35\n2025-06-01 00:02,20\n",
    );
    weir.file(
        "scaled.toml",
        "[sources.rooms]
         dataset = 'rooms'
         format = 'csv'
         time = { from = 'time', format = '%F %R', timezone = 'Europe/London' }
         fields.temp.scale = 2",
    );
    weir.file(
        "warm.toml",
        "alerts.warm = { rule = 'threshold', select.dataset = 'rooms', above = 30 }",
    );
    let import = "import rooms.csv --dataset rooms --timezone Europe/London";
    let dry_run = format!("{import} --dry-run");
    for (command, time) in [
        (dry_run.as_str(), JUNE_IN_LONDON),
        (import, JUNE_IN_LONDON),
        ("describe rooms", JUNE_IN_LONDON),
        ("preview rooms rooms.csv", JUNE_IN_LONDON),
        (
            "reprocess rooms --preview --with scaled.toml",
            JUNE_IN_LONDON,
        ),
        (
            "backtest warm --with warm.toml",
            "2025-06-01T00:01:00+01:00",
        ),
    ] {
        let shown = weir.command(&words(command));
        assert!(shown.contains(time), "{command}: {shown}");
        assert!(!shown.contains("2025-05-31"), "{command}: {shown}");
    }
    let traced = weir.command(&["trace", "rooms", "temp", JUNE_IN_LONDON]);
    assert!(traced.contains("served"), "{traced}");
}

#[test]
fn a_misspelt_field_or_tag_is_refused_with_the_nearest() {
    let weir = london();
    weir.apply("queries.typo.series = { dataset = 'water', field = 'totl' }");
    let no_field = r#"there is no field "totl"; did you mean "total"?"#;
    let no_tag = r#"there is no tag "metre"; did you mean "meter"?"#;
    let refusal = |(status, reply): (u16, Value)| (status, reply["error"].clone());
    for route in ["series?", "latest?", "latest?format=csv&", "subscribe?"] {
        for (selection, error) in [
            ("dataset=water&field=totl", no_field),
            ("field=total&field=totl", no_field),
            ("dataset=water&tag.metre=a", no_tag),
            ("tag.metre=", no_tag),
        ] {
            let path = format!("/api/v1/{route}{selection}");
            assert_eq!(refusal(weir.try_get(&path)), (404, json!(error)), "{path}");
        }
    }
    assert_eq!(
        refusal(weir.try_get("/api/v1/queries/typo/run")),
        (404, json!(no_field))
    );
    assert_eq!(
        refusal(weir.try_post("/api/v1/sql", "SELECT * FROM series('water', 'totl')")),
        (404, json!(no_field))
    );
}

#[test]
fn a_name_that_any_selected_dataset_has_or_declares_is_known() {
    let weir = london();
    weir.apply(
        "datasets.water.fields.flow.unit = 'L/s'
         sources.gas = { dataset = 'gas', tags.site = 'site', fields.volume = {} }",
    );
    weir.write(&format!("air,room=lab temp=20 {JUNE}"));
    for (selection, count) in [
        ("dataset=water&field=flow", 0),
        ("dataset=gas&field=volume&tag.site=north", 0),
        ("dataset=water&tag.meter=nobody", 0),
        ("dataset=water&tag.meter=", 0),
        ("dataset=water&dataset=air&field=temp", 1),
        ("tag.room=", 1),
    ] {
        for route in ["series", "latest"] {
            let reply = weir.get(&format!("/api/v1/{route}?{selection}"));
            let found = reply["series"].as_array().unwrap().len();
            assert_eq!(found, count, "{route}?{selection}");
        }
    }
    assert_eq!(
        weir.try_get("/api/v1/series?dataset=water&field=temp").0,
        404
    );
}

#[test]
fn a_hidden_name_is_refused_like_one_that_does_not_exist() {
    let weir = guarded(&[]);
    weir.apply(
        "datasets.air.fields.ozone.unit = 'ppm'
         entities.lab.type = 'room'
         points.lab = { dataset = 'air', tags.room = 'lab', entity = 'lab' }
         policies.tenant = { allow = ['read'], select.entity = 'lab' }",
    );
    weir.write("air,room=lab temp=20 0\nair,room=vault,guard=g1 radon=3 0\nother argon=1 0");
    let tenant = token(&weir, &["tenant", "--policy", "tenant"]);
    let refusal = |selection: &str| {
        let path = format!("/api/v1/series?{selection}");
        let (status, reply) = ask(&weir, &tenant, Method::GET, &path, "");
        assert_eq!(status, 404, "{path}: {reply}");
        let body: Value = serde_json::from_str(reply.split_once('\n').unwrap().1).unwrap();
        body["error"].clone()
    };
    for field in ["radon", "radn", "ozone", "argon"] {
        assert_eq!(
            refusal(&format!("field={field}")),
            format!("there is no field {field:?}; use one of temp")
        );
    }
    for tag in ["guard", "gaurd"] {
        assert_eq!(
            refusal(&format!("tag.{tag}=g1")),
            format!("there is no tag {tag:?}; use one of room")
        );
    }
    let elsewhere = read(&weir, &tenant, "/api/v1/series?field=temp&tag.room=vault");
    assert_eq!(elsewhere["series"], json!([]));
}

#[test]
fn a_view_and_an_alert_wait_for_a_field_that_has_not_come() {
    let weir = london();
    weir.apply(
        "views.flows = { select = { dataset = 'water', field = 'flow', tags.pipe = 'p' }, every = '1d', agg = 'max' }
         alerts.burst = { rule = 'threshold', select = { dataset = 'water', field = 'flow' }, above = 5 }",
    );
    assert!(weir.series("view=flows&tag.pipe=p").is_empty());

    let earlier = chrono::Utc::now().timestamp() - 3600;
    weir.write(&format!(
        "water,pipe=p flow=9 {earlier}\nwater,pipe=p flow=1 {}",
        earlier + 120
    ));
    let highest = weir.column("view=flows", "max");
    assert!(highest.as_array().unwrap().contains(&json!(9.0)));
    wait_for(
        || weir.get("/api/v1/episodes")["episodes"][0]["alert"].clone(),
        |alert| *alert == "burst",
    );
    let (status, reply) = weir.try_get("/api/v1/series?view=flows&tag.pip=p");
    assert_eq!(status, 404);
    assert_eq!(
        reply["error"],
        r#"the view has no tag "pip"; did you mean "pipe"?"#
    );
}

#[test]
fn the_command_and_sql_take_a_peaks_window() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.site.fields.total = { kind = 'counter', unit = 'kWh' }");
    weir.write("site total=100 0\nsite total=101 1800\nsite total=106 3600");
    for (window, peak) in [("30m", 10.0), ("1h", 6.0)] {
        let command = format!("query site --agg peak --window {window} --json");
        let reply: Value = serde_json::from_str(&weir.command(&words(&command))).unwrap();
        let statement =
            format!("SELECT peak FROM series('site', agg => 'peak', window => '{window}')");
        let rows = weir.post("/api/v1/sql", &statement)["rows"].clone();
        for found in [&reply["series"][0]["peak"][0], &rows[0][0]] {
            assert!((found.as_f64().unwrap() - peak).abs() < 1e-9, "{found}");
        }
    }
}

#[test]
fn the_command_warns_once_of_a_register_that_keeps_falling() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.solar.fields.total.kind = 'counter'");
    let lines: String = (0..)
        .zip([45000, 44990, 44980, 44970, 44975])
        .map(|(hour, total)| format!("solar,site=backwards total={total} {}\n", hour * 3600))
        .collect();
    weir.write(&lines);
    let warnings = || {
        ["", " --json", " --format csv"].map(|format| {
            let command = format!("query solar --every 1h --agg consumption{format}");
            let output = weir.try_command(&words(&command));
            assert!(output.status.success(), "{command}");
            String::from_utf8(output.stderr).unwrap()
        })
    };
    let warning = "weir: warning: the register of solar.total keeps falling; `net = true` on the field counts that as negative use\n";
    assert_eq!(warnings(), [warning; 3]);
    assert_eq!(
        weir.command(&words(
            "query solar --every 1h --agg consumption --format csv"
        )),
        weir.text("/api/v1/series?dataset=solar&every=1h&agg=consumption&format=csv")
    );

    weir.apply("datasets.solar.fields.total.net = true");
    assert_eq!(warnings(), [""; 3]);
}
