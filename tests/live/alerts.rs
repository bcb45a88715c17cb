use serde_json::json;

use super::{HOUR, START, episodes, in_states, now};
use crate::dataspace::{ask, guarded, read, token};
use crate::support::broker::Topic;
use crate::support::{Weir, wait_for};

const LEAK: &str = "datasets.water.fields.total = { kind = 'counter', unit = 'm3' }
    alerts.leak = { rule = 'continuous_flow', select.dataset = 'water', quiet = '2 L' }";

/// Hourly readings of a register that rises by 10 L an hour.
fn leaking(meter: &str, hours: impl IntoIterator<Item = i64>) -> String {
    let line = |hour| {
        format!(
            "water,meter={meter} total={} {}\n",
            500.0 + hour as f64 / 100.0,
            START + hour * HOUR
        )
    };
    hours.into_iter().map(line).collect()
}

#[test]
fn an_episode_keeps_its_id_and_its_notes_through_a_crash_and_a_late_reading() {
    let mut weir = Weir::started(&[]);
    weir.apply(LEAK);
    weir.write(&leaking("a", 5..=35));
    let episode = in_states(&weir, &["open"]).remove(0);
    assert_eq!(
        (&episode["start"], &episode["raised"]),
        (
            &json!("2025-01-06T05:00:00Z"),
            &json!("2025-01-07T05:00:00Z")
        )
    );
    assert!(
        (episode["evidence"]["loss_per_day"].as_f64().unwrap() - 0.24).abs() < 1e-9,
        "{episode}"
    );
    let pairs: Vec<(String, String)> = serde_json::from_value(episode["query"].clone()).unwrap();
    let drawn = pairs
        .iter()
        .map(|(name, value)| format!("{name}={value}&"))
        .collect::<String>();
    assert_eq!(
        weir.column(&drawn, "consumption").as_array().unwrap().len(),
        31
    );

    let id = episode["id"].as_str().unwrap();
    weir.command(&["acknowledge", id, "--note", "plumber called"]);
    weir.crash_and_restart();
    weir.write(&leaking("a", 0..5));
    let moved = wait_for(
        || episodes(&weir, ""),
        |all| all[0]["start"] == "2025-01-06T00:00:00Z",
    );
    assert_eq!(
        (moved.len(), &moved[0]["id"], &moved[0]["state"]),
        (1, &json!(id), &json!("acknowledged"))
    );
    assert_eq!(moved[0]["history"][1]["note"], "plumber called");

    weir.command(&["resolve", id, "--note", "new washer"]);
    assert!(weir.refusal(&["resolve", id]).contains("already"));
    weir.write(&format!("water,meter=a total=500.35 {}", START + 36 * HOUR));
    let ended = wait_for(
        || episodes(&weir, ""),
        |all| all[0]["end"] == "2025-01-07T11:00:00Z",
    );
    assert_eq!(ended[0]["state"], "resolved");
    assert!(
        weir.command(&["alerts", "--state", "resolved"])
            .contains("about 0.24 m3 a day")
    );
}

#[test]
fn a_correction_withdraws_an_episode_on_the_record() {
    let weir = Weir::started(&[]);
    weir.apply(LEAK);
    weir.write(&leaking("a", 0..=30));
    let id = in_states(&weir, &["open"])[0]["id"].clone();
    weir.write(&format!("water,meter=a total=500.14 {}", START + 15 * HOUR));
    assert_eq!(
        in_states(&weir, &["withdrawn"])[0]["history"][1]["note"],
        "a late or corrected reading"
    );
    weir.write(&leaking("a", [15]));
    assert_eq!(in_states(&weir, &["open"])[0]["id"], id);
    weir.command(&[
        "delete",
        "water",
        "--from",
        "2025-01-01",
        "--to",
        "2026-01-01",
    ]);
    in_states(&weir, &["withdrawn"]);
}

#[test]
fn a_gap_never_raises_a_flow_rule() {
    let weir = Weir::started(&[]);
    weir.apply(&format!(
        "{LEAK}\ndatasets.water.fields.daily = {{ kind = 'interval', duration = '1d', unit = 'm3' }}"
    ));
    weir.write(&leaking("seldom", (0..200).step_by(6)));
    weir.write(&leaking("broken", (0..200).filter(|hour| hour % 20 < 17)));
    weir.write(&leaking("days", (0..200).step_by(24)).replace("total", "daily"));
    weir.write(&leaking("real", 0..30));
    assert_eq!(
        in_states(&weir, &["open"])[0]["tags"],
        json!({ "meter": "real" })
    );
    assert!(
        weir.command(&[
            "backtest",
            "leak",
            "--from",
            "2025-01-01",
            "--to",
            "2025-02-01"
        ])
        .contains("1 episode in 4 series\n2 had only gaps")
    );
    weir.file("wider.toml", LEAK.replace("quiet", "max_gap = '6h', quiet"));
    assert!(
        weir.command(&["backtest", "leak", "--with", "wider.toml"])
            .contains("3 episodes in 4 series\n1 had only gaps")
    );
}

#[test]
fn a_sub_meters_gap_raises_no_balance() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.w.fields.total.kind = 'counter'\nentities = { main = {}, sub.submeter_of = 'main' }
        points.main = { dataset = 'w', tags.n = 'main', entity = 'main' }\npoints.sub = { dataset = 'w', tags.n = 'sub', entity = 'sub' }
        alerts.b = { rule = 'balance', select = { dataset = 'w', tags.n = 'main' }, share = 0.1 }",
    );
    let line = |n, hour: i64| {
        format!(
            "w,n={n} total={} {}\n",
            hour / 24 * 10 + (hour % 24 - 8).clamp(0, 10),
            START + hour * HOUR
        )
    };
    weir.write(&(0..=96).map(|hour| line("main", hour)).collect::<String>());
    weir.write(
        &(0..=96)
            .filter(|hour| !(33..54).contains(hour))
            .map(|hour| line("sub", hour))
            .collect::<String>(),
    );
    assert_eq!(
        weir.command(&["backtest", "b"]),
        "no episodes in 1 series\n"
    );
}

#[test]
fn a_wrong_clock_a_missing_unit_or_a_held_value_hides_no_episode() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.m.fields = { t.unit = 'degC', held = { kind = 'step', unit = 'degC' } }");
    weir.write(&format!(
        "m t=99 {}\nm t=20 {}\nm battery=1 {0}\nm held=99 {}",
        now() - 5,
        now() + 7000 * HOUR,
        now() - 5 * HOUR
    ));
    weir.apply(
        "alerts.now = { rule = 'threshold', select = { dataset = 'm', field = 't' }, above = 30 }
        alerts.long = { rule = 'threshold', select.dataset = 'm', above = 30, for = '2h', unit = 'degC' }
        views.v = { select.dataset = 'm', every = '1s', agg = 'mean', horizon = '1h' }",
    );
    let found = in_states(&weir, &["open", "open"]);
    assert_eq!([&found[0]["field"], &found[1]["field"]], ["t", "held"]);
    assert!(weir.series("view=v")[0]["time"].as_array().unwrap().len() < 7300);
}

#[test]
fn a_mean_is_judged_only_once_its_bucket_is_over() {
    let weir = Weir::started(&[]);
    weir.apply(
        "alerts.mean = { rule = 'threshold', select.dataset = 'm', agg = 'mean', every = '1s', above = 30 }
        alerts.yearly = { rule = 'threshold', select.dataset = 'm', agg = 'mean', every = '100y', above = 30 }",
    );
    weir.write(&format!("m v=35 {}", now() + 1));
    assert_eq!(in_states(&weir, &["open"])[0]["alert"], "mean");
}

#[test]
fn a_definition_that_cannot_work_says_why() {
    let weir = Weir::started(&[]);
    for (keys, said) in [
        ("rule = 'nightflow'", "night_flow"),
        (
            "rule = 'silence', select.dataset = 'm'",
            "alerts.a.for: rule \"silence\" needs it",
        ),
        (
            "rule = 'night_flow', select.dataset = 'm', quiet = 1",
            "has no such setting; it takes select, share",
        ),
        (
            "rule = 'threshold', select.dataset = 'm'",
            "exactly one of above and below",
        ),
        (
            "rule = 'threshold', select.dataset = 'm', above = 5, clear = 6",
            "safe side",
        ),
        (
            "rule = 'continuous_flow', select.dataset = 'm', quiet = '2,5 L'",
            "not an amount",
        ),
        (
            "rule = 'continuous_flow', select.dataset = 'm', quiet = '2 gallon'",
            "gallon",
        ),
        (
            "rule = 'job_failed', notify.webhook = 'example.org'",
            "not a web address",
        ),
        (
            "rule = 'job_failed', notify = { webhook = 'https://example.org', headers.Authorization = 'x' }",
            "never stored",
        ),
        (
            "rule = 'job_failed', notify.webhook.env = 'HOME'",
            "WEIR_SECRET_",
        ),
    ] {
        let (status, reply) = weir.try_post("/api/v1/apply", format!("alerts.a = {{ {keys} }}"));
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(said),
            "{keys}: {reply}"
        );
    }
    weir.apply(&LEAK.replace("'2 L'", "'2 kWh'"));
    weir.write(&leaking("a", 0..30));
    let status = wait_for(
        || weir.get("/api/v1/alerts/leak")["status"].clone(),
        |status| status["error"].is_string(),
    );
    assert!(
        status["error"]
            .as_str()
            .unwrap()
            .contains("quiet does not fit water.total"),
        "{status}"
    );
    assert!(
        String::from_utf8(weir.try_command(&["alerts"]).stderr)
            .unwrap()
            .contains("measure different things")
    );
}

#[test]
fn silence_is_raised_by_the_clock_and_ended_by_a_reading() {
    let weir = Weir::started(&[]);
    weir.apply("alerts.quiet = { rule = 'silence', select.dataset = 'm', for = '1s' }");
    weir.write(&format!("m v=1 {}", now() - 10));
    in_states(&weir, &["open"]);
    weir.write(&format!("m v=1 {}", now() + HOUR));
    in_states(&weir, &["ended"]);
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn replaying_a_backlog_raises_no_silence() {
    let mut weir = Weir::started(&["--hot-memory", "1MiB"]);
    let topic = Topic::created(1);
    let end = now() + 600;
    weir.apply(&format!(
        "{}[alerts]\nquiet = {{ rule = 'silence', select.dataset = 'm', for = '2s' }}",
        topic.source()
    ));
    weir.kill();
    // The one series waits behind a long backlog of the other.
    topic.kcat(&[], format!("m,n=late v=1 {}\n", end - 5000).as_bytes());
    topic.send(0, end - 90_000..end);
    topic.kcat(
        &[],
        (end - 4999..end)
            .map(|time| format!("m,n=late v=1 {time}\n"))
            .collect::<String>()
            .as_bytes(),
    );
    weir.start();
    wait_for(|| weir.count("m"), |count| *count == 95_000);
    // This one is really silent, and shows that the rule has looked.
    weir.write(&format!("m,n=dead v=1 {}", end - 5000));
    assert_eq!(
        in_states(&weir, &["open"])[0]["tags"],
        json!({ "n": "dead" })
    );
}

#[test]
fn a_tenant_sees_and_acknowledges_only_its_own_episodes() {
    let weir = guarded(&[]);
    weir.apply(&format!(
        "{LEAK}\nentities.a.type = 'building'\npoints.a = {{ dataset = 'water', tags.meter = 'a', entity = 'a' }}
        policies.reader = {{ allow = ['read'], select.entity = 'a' }}
        policies.manager = {{ allow = ['read', 'write'], select.entity = 'a' }}"
    ));
    weir.write(&(leaking("a", 1..30) + &leaking("b", 0..30)));
    let all = in_states(&weir, &["open", "open"]);
    let [reader, manager] =
        ["reader", "manager"].map(|role| token(&weir, &[role, "--policy", role]));
    assert_eq!(
        read(&weir, &reader, "/api/v1/episodes")["episodes"],
        json!([all[0]])
    );
    let acknowledge = |token: &str, index: usize| {
        ask(
            &weir,
            token,
            reqwest::Method::POST,
            &format!(
                "/api/v1/episodes/{}/acknowledge",
                all[index]["id"].as_str().unwrap()
            ),
            "",
        )
        .0
    };
    assert_eq!(
        [
            acknowledge(&reader, 0),
            acknowledge(&manager, 1),
            acknowledge(&manager, 0)
        ],
        [403, 404, 200]
    );
    assert_eq!(
        episodes(&weir, "state=acknowledged")[0]["history"][1]["by"],
        "token manager"
    );
}
