//! Nothing watches nothing in silence, and no member of a group blinds an alert to the others.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::dataspace::{guarded, read, token};
use crate::support::{Weir, wait_for};

const HOUR: i64 = 3600;
/// 2025-01-06T00:00:00Z.
const START: i64 = 1_736_121_600;
const WATER: &str = "datasets.water.fields.total = { kind = 'counter', unit = 'L' }";
const SITE_LEAK: &str = "alerts.leak = { rule = 'continuous_flow', select.dataset = 'water', quiet = '2 L', by = 'all' }";

/// Hourly readings of a register that rises by `rate` an hour. `key` ends with the field.
fn register(key: &str, hours: RangeInclusive<i64>, rate: i64) -> String {
    let line = |hour| format!("{key}={} {}\n", 1000 + rate * hour, START + hour * HOUR);
    hours.map(line).collect()
}

fn backtest(weir: &Weir, alert: &str) -> Vec<Value> {
    let reply = weir.post(&format!("/api/v1/alerts/{alert}/backtest"), "");
    reply["episodes"].as_array().unwrap().clone()
}

/// Waits until the only episode is as wanted.
#[track_caller]
fn only_episode(weir: &Weir, wanted: impl Fn(&Value) -> bool) -> Value {
    let all = wait_for(
        || weir.get("/api/v1/episodes")["episodes"].clone(),
        |all| all[0].is_object() && all[1].is_null() && wanted(&all[0]),
    );
    all[0].clone()
}

/// The series that an episode's query gives.
fn drawn(weir: &Weir, episode: &Value) -> Vec<Value> {
    let pairs: Vec<(String, String)> = serde_json::from_value(episode["query"].clone()).unwrap();
    let pairs = pairs.iter().map(|(name, value)| format!("{name}={value}"));
    weir.series(&Vec::from_iter(pairs).join("&"))
}

#[track_caller]
fn status_comes_to_warn(weir: &Weir, expected: &Value) {
    wait_for(
        || weir.status()["warnings"].clone(),
        |warnings| warnings == expected,
    );
}

#[test]
fn apply_and_status_name_what_matches_no_series() {
    let weir = Weir::started(&[]);
    weir.write("water,meter=library total=1 1");
    let definitions = "
        points.a = { dataset = 'watr' }
        points.b = { dataset = 'water', tags.metre = 'library' }
        points.c = { dataset = 'water', tags.meter = 'libary' }
        points.d = { dataset = 'water', tags.meter = 'gym' }
        points.right = { dataset = 'water', tags.meter = 'library' }
        points.spare = {}
        views.daily = { select = { dataset = 'water', field = 'totl' }, every = '1d', agg = 'max' }
        alerts.high = { rule = 'threshold', select.dataset = 'watr', above = 1 }
        alerts.jobs = { rule = 'job_failed' }
        alerts.off = { rule = 'threshold', select.dataset = 'watr', above = 1, enabled = false }
        alerts.some = { rule = 'threshold', select.field = ['total', 'totals'], above = 9 }";
    let mut expected = json!([
        r#"point a matches no series yet: there is no dataset "watr"; did you mean "water"?"#,
        r#"point b matches no series yet: there is no tag "metre"; did you mean "meter"?"#,
        r#"point c matches no series yet: no series has "libary" as its meter; did you mean "library"?"#,
        "point d matches no series yet",
        "points that have no dataset, and so match no series yet: spare",
        r#"view daily matches no series yet: there is no field "totl"; did you mean "total"?"#,
        r#"alert high matches no series yet: there is no dataset "watr"; did you mean "water"?"#,
        r#"alert some matches only some of its names: there is no field "totals"; did you mean "total"?"#,
    ]);
    let dry_run = weir.post("/api/v1/apply?dry_run=true", definitions);
    assert_eq!(dry_run["warnings"], expected);
    assert_eq!(weir.status()["warnings"], json!([]));
    assert_eq!(weir.apply(definitions)["warnings"], expected);
    status_comes_to_warn(&weir, &expected);

    assert_eq!(weir.apply("entities.hall = {}")["warnings"], Value::Null);
    weir.write("water,meter=gym total=1 1");
    expected.as_array_mut().unwrap().remove(3);
    status_comes_to_warn(&weir, &expected);
}

#[test]
fn warnings_are_bounded_and_go_to_standard_error() {
    let weir = Weir::started(&[]);
    weir.apply(WATER);
    let point = |n| format!("points.p{n} = {{ dataset = 'water', tags.meter = 'm{n}' }}\n");
    weir.file("points.toml", (10..40).map(point).collect::<String>());
    let mut expected = String::new();
    for n in 10..20 {
        expected += &format!("weir: warning: point p{n} matches no series yet\n");
    }
    expected += "weir: warning: more points that match no series yet: 20; weir points --unbound lists them\n";
    for command in [&["apply", "points.toml"][..], &["status"]] {
        let output = wait_for(
            || weir.try_command(command),
            |output| output.stderr == expected.as_bytes(),
        );
        assert!(output.status.success());
        assert!(!String::from_utf8_lossy(&output.stdout).contains("warning"));
    }
}

#[test]
fn an_unfit_series_is_named_and_stops_no_pooled_alert() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.water.fields.total.kind = 'counter'
         points.a = { dataset = 'water', field = 'total', tags.meter = 'a', unit = 'L' }",
    );
    weir.write(&register("water,meter=a total", 0..=30, 10));
    weir.write(&register("water,meter=b total", 0..=30, 10));
    weir.write("water,meter=a note=\"new\" 1");
    let applied = weir.apply(&SITE_LEAK.replace("by =", "unit = 'L', by ="));
    let expected = json!([
        "alert leak leaves out water.note{meter=a}: it holds text; select only fields of numbers",
        "alert leak leaves out water.total{meter=b}: cannot give water.total{meter=b} in L: it has no unit; declare one under [datasets.water.fields.total]",
    ]);
    assert_eq!(applied["warnings"], expected);
    status_comes_to_warn(&weir, &expected);
    let episode = only_episode(&weir, |episode| episode["state"] == "open");
    assert_eq!(episode["evidence"]["loss_per_day"], 240.0);

    let applied = weir.apply(
        "alerts.sum = { rule = 'threshold', select = { dataset = 'water', field = 'total', tags.meter = 'a' }, agg = 'sum', above = 1 }",
    );
    assert_eq!(
        applied["warnings"],
        json!([
            r#"alert sum leaves out water.total{meter=a}: water.total is of kind "counter", and a sum of its running totals means nothing; use agg=consumption"#
        ])
    );
    wait_for(
        || weir.get("/api/v1/alerts/sum")["status"]["error"].to_string(),
        |error| error.contains("every series is left out"),
    );
}

#[test]
fn one_member_without_data_does_not_blind_a_pooled_alert() {
    let weir = Weir::started(&[]);
    weir.apply(&format!("{WATER}\n{SITE_LEAK}"));
    weir.write(&register("water,meter=dead total", 0..=3, 5));
    weir.write(&register("water,meter=leaking total", 0..=30, 10));
    let episode = only_episode(&weir, |episode| episode["state"] == "open");
    assert_eq!(
        episode["summary"],
        "water.total{} had no quiet hour in 30 hours, a loss of about 240 L a day, with 1 of its series missing"
    );
    assert_eq!(episode["evidence"]["missing_series"], 1.0);

    weir.write(&format!(
        "water,meter=leaking total=1300 {}",
        START + 31 * HOUR
    ));
    let ended = only_episode(&weir, |episode| episode["state"] == "ended");
    assert_eq!(ended["end"], "2025-01-07T06:00:00Z");
}

#[test]
fn a_member_that_is_a_little_late_is_waited_for() {
    let weir = Weir::started(&[]);
    weir.apply(&format!("{WATER}\n{SITE_LEAK}"));
    weir.write(&register("water,meter=prompt total", 0..=31, 10));
    weir.write(&register("water,meter=late total", 0..=30, 5));
    assert_eq!(
        backtest(&weir, "leak")[0]["evidence"],
        json!({ "hours": 30.0, "lowest_hour": 15.0, "loss_per_day": 360.0, "unit": "L" })
    );
}

#[test]
fn a_total_without_a_member_never_raises_a_rule_about_too_little() {
    let weir = Weir::started(&[]);
    weir.apply(&format!(
        "{WATER}
         [alerts]
         stale = {{ rule = 'stagnation', select.dataset = 'water', volume = 50, by = 'all' }}
         low = {{ rule = 'threshold', select.dataset = 'water', agg = 'consumption', every = '1h', below = 5, by = 'all' }}
         slow = {{ rule = 'threshold', select.dataset = 'water', agg = 'time_mean', every = '1h', below = 5, by = 'all' }}"
    ));
    weir.write(&register("water,meter=busy total", 0..=24, 10));
    weir.write(&register("water,meter=idle total", 0..=144, 0));
    let counts = || ["stale", "low", "slow"].map(|alert| backtest(&weir, alert).len());
    assert_eq!(counts(), [0, 0, 0]);

    let idle = register("water,meter=busy total", 25..=144, 0);
    weir.write(&idle.replace("=1000", "=1240"));
    assert_eq!(counts(), [1, 1, 1]);
}

#[test]
fn a_leak_is_sized_from_its_whole_hours_and_dated_in_its_zone() {
    let weir = Weir::started(&[]);
    weir.apply(&format!(
        "{WATER}\ndatasets.water.timezone = 'Europe/Paris'\n{SITE_LEAK}"
    ));
    weir.write(&format!("water total=1009 {START}\n"));
    weir.write(&register("water total", 1..=30, 12));
    let episode = only_episode(&weir, |episode| episode["state"] == "open");
    assert_eq!(
        episode["evidence"],
        json!({ "hours": 30.0, "lowest_hour": 12.0, "loss_per_day": 288.0, "unit": "L" })
    );
    assert_eq!(episode["start"], "2025-01-06T00:00:00Z");
    for command in [&["alerts"][..], &["backtest", "leak"]] {
        let printed = weir.command(command);
        assert!(printed.contains("2025-01-06T01:00:00+01:00"), "{printed}");
    }
}

#[test]
fn a_new_reading_sends_no_notice_of_the_weeks_before_it() {
    let weir = Weir::started(&[]);
    weir.apply(WATER);
    let line = |hour: i64| {
        let total = 1000 + 10 * hour.min(30);
        format!("water total={total} {}\n", START + hour * HOUR)
    };
    weir.write(&(0..240).map(line).collect::<String>());
    // It never answers, so any notice stays pending.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let keys = format!(
        "horizon = '2d', notify.webhook = 'http://{}', by =",
        silent.local_addr().unwrap()
    );
    weir.apply(&SITE_LEAK.replace("by =", &keys));
    let status = || weir.get("/api/v1/alerts/leak")["status"].clone();
    wait_for(status, |status| status["series"] == 1);
    weir.write(&line(240));
    only_episode(&weir, |episode| episode["state"] == "ended");
    assert_eq!(status()["pending"], 0);
}

#[test]
fn thresholds_judge_peaks_hours_and_starts() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.power.fields.load.unit = 'kW'
         [alerts]
         demand = { rule = 'threshold', select.dataset = 'power', agg = 'peak', window = '1h', above = '50 kW' }
         long = { rule = 'threshold', select.dataset = 'pump', agg = 'hours', every = '1d', above = '30 min' }
         often = { rule = 'threshold', select.dataset = 'pump', agg = 'starts', every = '1d', above = 1 }",
    );
    let at = |minute: i64| START + minute * 60;
    for (minute, on) in [(0, 0), (10, 1), (25, 0), (40, 1), (60, 0)] {
        weir.write(&format!("pump running={on} {}", at(minute)));
    }
    let peak = |alert: &str| {
        backtest(&weir, alert)[0]["evidence"]["peak"]
            .as_f64()
            .unwrap()
    };
    assert!((peak("long") - 35.0 / 60.0).abs() < 1e-9);
    assert_eq!(peak("often"), 2.0);

    weir.write(&format!(
        "power load=90 {}\npower load=90 {}",
        at(0),
        at(10)
    ));
    assert!(backtest(&weir, "demand").is_empty());
    weir.write(&format!("power load=90 {}", at(60)));
    assert!((peak("demand") - 90.0).abs() < 1e-9);
    let episode = &backtest(&weir, "demand")[0];
    assert!(episode["query"].to_string().contains(r#"["window","1h"]"#));
}

#[test]
fn a_view_of_peaks_pools_a_class_across_datasets() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.a.fields.kwh = { kind = 'interval', duration = '30m', unit = 'kWh' }
         datasets.b.fields.energy = { kind = 'interval', duration = '30m', unit = 'kWh' }
         points.a = { dataset = 'a', class = 'Energy_Sensor' }
         points.b = { dataset = 'b', class = 'Energy_Sensor' }
         views.demand = { select.class = 'Energy_Sensor', every = '1d', agg = 'peak', by = 'class' }",
    );
    let peak = || {
        let days = weir.column("view=demand", "peak");
        days.as_array().unwrap().iter().find_map(Value::as_f64)
    };
    let midnight = (chrono::Utc::now().timestamp() / (24 * HOUR) - 1) * 24 * HOUR;
    let later = midnight + HOUR / 2;
    weir.write(&format!("a kwh=1 {midnight}\na kwh=5 {later}"));
    assert!((peak().unwrap() - 10.0).abs() < 1e-9);
    weir.write(&format!("b energy=4 {midnight}\nb energy=1 {later}"));
    assert!((peak().unwrap() - 12.0).abs() < 1e-9);
}

#[test]
fn a_class_keeps_its_episode_when_a_dataset_joins_and_shows_it_only_to_readers_of_both() {
    let weir = guarded(&[]);
    weir.apply(
        "datasets.east.fields.total = { kind = 'counter', unit = 'L' }
         datasets.west.fields.volume = { kind = 'counter', unit = 'L' }
         points.east = { dataset = 'east', class = 'Water_Usage_Sensor' }
         points.west = { dataset = 'west', class = 'Water_Usage_Sensor' }
         policies.east = { allow = ['read'], select.dataset = 'east' }
         policies.both = { allow = ['read'], select.dataset = ['east', 'west'] }
         alerts.leak = { rule = 'continuous_flow', select.class = 'Water_Usage_Sensor', by = 'class' }",
    );
    let [east, both] = ["east", "both"].map(|name| token(&weir, &[name, "--policy", name]));
    let seen_by = |token: &str| read(&weir, token, "/api/v1/episodes")["episodes"].clone();
    weir.write(&register("east total", 0..=30, 10));
    let first = only_episode(&weir, |episode| episode["state"] == "open");
    assert_eq!(seen_by(&east), json!([first]));

    weir.write(&register("west volume", 0..=30, 5));
    let pooled = only_episode(&weir, |episode| episode["dataset"] == "east,west");
    assert_eq!(pooled["id"], first["id"]);
    assert_eq!(pooled["history"], first["history"]);
    assert_eq!(pooled["evidence"]["lowest_hour"], 15.0);
    assert_eq!(seen_by(&east), json!([]));
    assert_eq!(seen_by(&both), json!([pooled]));
    assert_eq!(
        weir.get("/api/v1/episodes?dataset=west")["episodes"],
        json!([pooled])
    );
    let series = drawn(&weir, &pooled);
    assert_eq!(series.len(), 1);
    assert_eq!(series[0]["consumption"][0], 15.0);
}
