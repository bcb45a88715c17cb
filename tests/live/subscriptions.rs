use serde_json::{Value, json};

use super::subscriber::Subscriber;
use super::{DAY, HOUR, START, now};
use crate::dataspace::{ADMIN, guarded, read, token};
use crate::support::{Weir, wait_for};

fn fresh<'a>(weir: &'a Weir, query: &'a str) -> impl Fn() -> Value + 'a {
    move || weir.get(&format!("/api/v1/series?{query}"))
}

#[test]
fn a_late_reading_and_a_delete_send_only_the_buckets_concerned() {
    let weir = Weir::started(&[]);
    weir.write(
        &(0..48)
            .map(|hour| format!("m v=1 {}\n", START + hour * HOUR))
            .collect::<String>(),
    );
    weir.seal();
    let query = "dataset=m&every=1h&agg=sum&epoch=s";
    let mut subscriber = Subscriber::open(&weir, query, "");
    subscriber.comes_to("at first", fresh(&weir, query));
    weir.write(&format!("m v=4 {}\nm v=1 {START}", START + 5 * HOUR + 1));
    subscriber.comes_to("late", fresh(&weir, query));
    weir.command(&[
        "delete",
        "m",
        "--from",
        "2025-01-07T23:00:00Z",
        "--to",
        "2025-02-01",
    ]);
    subscriber.comes_to("deleted", fresh(&weir, query));
    assert_eq!(subscriber.names(), ["snapshot", "upsert", "delete"]);
    let series = |event: usize| &subscriber.seen[event].1["series"][0];
    assert_eq!(
        (&series(1)["time"], &series(1)["sum"]),
        (&json!([START + 5 * HOUR]), &json!([5.0]))
    );
    assert_eq!(series(2)["time"], json!([START + 47 * HOUR]));
}

#[test]
fn nothing_is_missed_between_the_snapshot_and_the_changes() {
    let weir = Weir::started(&["--seal-every", "100ms"]);
    weir.write("m v=0 0");
    let mut subscribers = std::thread::scope(|scope| {
        scope.spawn(|| {
            for second in 1..300 {
                weir.write(&format!("m,n={} v={second} {second}", second % 40));
            }
        });
        let at = |count| {
            wait_for(|| weir.count("m"), |written| *written >= count);
            Subscriber::open(&weir, "dataset=m", "")
        };
        [10, 60, 120, 180, 240].map(at)
    });
    for subscriber in &mut subscribers {
        subscriber.comes_to("", fresh(&weir, "dataset=m"));
    }
    assert!(
        subscribers
            .iter()
            .all(|it| it.state.len() == 300 && !it.names()[1..].contains(&"snapshot"))
    );
}

#[test]
fn buckets_that_slide_out_of_the_range_are_deleted() {
    let weir = Weir::started(&[]);
    weir.write(&format!("m v=1 {}\nm v=2 {}", now(), now() + 60));
    let mut subscriber = Subscriber::open(
        &weir,
        "dataset=m&from=now-2s&every=1s&agg=count&epoch=s",
        "",
    );
    let from = || {
        chrono::DateTime::from_timestamp(now() - 2, 0)
            .unwrap()
            .format("%FT%TZ")
    };
    let look = || {
        subscriber.comes_to("", || {
            weir.get(&format!(
                "/api/v1/series?dataset=m&every=1s&agg=count&epoch=s&from={}",
                from()
            ))
        });
        subscriber.names().contains(&"delete")
    };
    wait_for(look, |deleted| *deleted);
}

#[test]
fn a_reader_that_stalls_holds_up_nothing_and_then_gets_a_snapshot() {
    let weir = Weir::started(&["--max-subscribers", "2"]);
    // The first snapshot is more than a connection buffers.
    weir.write(
        &(0..200)
            .map(|time| format!("m v=\"{}\" {time}\n", "x".repeat(60_000)))
            .collect::<String>(),
    );
    let counts = "dataset=m&agg=count";
    let mut stalled = Subscriber::open(&weir, "dataset=m", "");
    let mut lively = Subscriber::open(&weir, counts, "");
    let (status, refusal) = weir.try_get("/api/v1/subscribe?dataset=m");
    assert!(
        status == 503
            && refusal["error"]
                .as_str()
                .unwrap()
                .contains("--max-subscribers"),
        "{refusal}"
    );
    for time in 200..205 {
        weir.write(&format!("m v=\"\" {time}"));
        lively.comes_to("", fresh(&weir, counts));
    }
    // More than the log of changes keeps.
    weir.write(
        &(0..110_000)
            .map(|index| format!("other,n={index} v=1 0\n"))
            .collect::<String>(),
    );
    weir.write("m v=\"last\" 999");
    lively.comes_to("", fresh(&weir, counts));
    stalled.comes_to("", fresh(&weir, "dataset=m"));
    assert_eq!(
        stalled
            .names()
            .iter()
            .filter(|name| **name == "snapshot")
            .count(),
        2,
        "{:?}",
        stalled.names()
    );
}

#[test]
fn policies_apply_in_mid_stream_and_before_a_view_is_pooled() {
    let weir = guarded(&[]);
    weir.apply(
        "entities = { a.type = 'building', b.type = 'building' }
        points.a = { dataset = 'm', tags.n = 'a', entity = 'a' }
        points.b = { dataset = 'm', tags.n = 'b', entity = 'b' }
        views.all = { select.dataset = 'm', every = '1d', agg = 'sum', by = 'all', horizon = '3d' }
        policies.tenant = { allow = ['read'], select.entity = 'a' }",
    );
    let tenant = token(&weir, &["t", "--policy", "tenant"]);
    let time = now() - DAY;
    weir.write(&format!("m,n=a v=1 {time}\nm,n=b v=20 {time}"));
    let queries = ["dataset=m", "dataset=m&every=1d&agg=sum", "view=all"];
    let mut subscribers = queries.map(|query| Subscriber::open(&weir, query, &tenant));
    let mut expect = |total: f64| {
        for (subscriber, query) in subscribers.iter_mut().zip(queries) {
            subscriber.comes_to(query, || {
                read(&weir, &tenant, &format!("/api/v1/series?{query}"))
            });
            let numbers = subscriber
                .state
                .values()
                .flat_map(|row| row.values())
                .filter_map(Value::as_f64);
            assert_eq!(numbers.sum::<f64>(), total, "{query}");
        }
    };
    expect(1.0);
    weir.write(&format!("m,n=a v=2 {time}\nm,n=b v=30 {time}"));
    expect(2.0);
    weir.apply("policies.tenant = { allow = ['read'], select.entity = 'b' }");
    expect(30.0);
    weir.command(&["token", "revoke", "t", "--token", ADMIN]);
    assert!(
        subscribers
            .iter_mut()
            .all(|subscriber| subscriber.error().contains("revoked"))
    );
}

#[test]
fn a_view_reads_only_what_has_changed_and_is_a_table() {
    let weir = Weir::started(&[]);
    let start = now() / HOUR * HOUR - 50 * HOUR;
    let mut definitions = "entities.a.type = 'building'\nentities.b.type = 'building'
        views.by-building = { select.dataset = 'm', every = '1h', agg = 'sum', by = 'entity.building', horizon = '7d' }\n"
        .to_owned();
    for n in 0..20 {
        definitions +=
            &format!("points.p{n} = {{ dataset = 'm', tags.n = '{n}', entity = 'a' }}\n");
        weir.write(
            &(0..48)
                .map(|hour| format!("m,n={n} v=1 {}\n", start + hour * HOUR))
                .collect::<String>(),
        );
    }
    weir.apply(&definitions);
    let sql = "SELECT building, sum(sum) FROM \"by-building\" GROUP BY 1 ORDER BY 1";
    let look = || {
        let totals = weir.post("/api/v1/sql", sql)["rows"].clone();
        (
            totals,
            weir.get("/api/v1/views/by-building")["status"]["summaries_read"]
                .as_u64()
                .unwrap(),
        )
    };
    // Twice, since the first may come before the last write's announcement.
    look();
    let (totals, at_first) = look();
    assert_eq!(totals, json!([["a", 960.0]]));
    weir.write(&format!("m,n=3 v=2 {start}"));
    let (totals, corrected) = look();
    assert!(
        totals == json!([["a", 961.0]]) && corrected - at_first <= 40,
        "{totals} {at_first} {corrected}"
    );
    weir.apply("points.p3 = { dataset = 'm', tags.n = '3', entity = 'b' }");
    let (totals, moved) = look();
    assert!(
        totals == json!([["a", 912.0], ["b", 49.0]]) && moved - corrected <= 40,
        "{totals} {corrected} {moved}"
    );

    assert!(
        weir.command(&[
            "query",
            "--view",
            "by-building",
            "--where",
            "building=b",
            "--from",
            "now-4h"
        ])
        .contains("sum")
    );
    assert!(
        weir.refusal(&["query", "--view", "by-buildin"])
            .contains("by-building")
    );
    assert!(
        weir.command(&["sql", "SELECT table_name FROM information_schema.tables"])
            .contains("by-building")
    );
    weir.file(
        "bad.toml",
        "views.v = { select.dataset = 'm', every = '1h', agg = 'avg' }",
    );
    assert!(
        weir.refusal(&["apply", "bad.toml"])
            .contains("views.v: agg")
    );
    weir.command(&["remove", "view", "by-building"]);
    assert_eq!(weir.try_get("/api/v1/series?view=by-building").0, 404);
}
