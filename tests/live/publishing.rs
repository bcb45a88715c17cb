use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{DAY, now};
use crate::support::broker::Topic;
use crate::support::{Weir, wait_for};

fn publish(topic: &Topic) -> String {
    format!(
        "publish.kafka = {{ brokers = '{}', topic = '{}' }}",
        topic.brokers, topic.name
    )
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn a_compacted_topic_of_a_view_holds_its_buckets() {
    let weir = Weir::started(&[]);
    let topic = Topic::created(2);
    let time = now() - DAY;
    weir.apply(&format!(
        "entities = {{ a.type = 'building', b.type = 'building' }}\npoints.p = {{ dataset = 'm', entity = 'a' }}
        views.v = {{ select.dataset = 'm', every = '1d', agg = 'sum', by = 'entity.building', horizon = '2d', {} }}",
        publish(&topic)
    ));
    let comes_to = |expected: Value| {
        let compacted = || {
            let last = BTreeMap::from_iter(topic.records()).into_values();
            Value::from_iter(
                last.filter(|row| row["sum"].is_number())
                    .map(|row| json!([row["tags"]["building"], row["sum"]])),
            )
        };
        wait_for(compacted, |seen| *seen == expected);
    };
    weir.write(&format!("m v=1 {time}"));
    comes_to(json!([["a", 1.0]]));
    weir.write(&format!("m v=5 {time}"));
    comes_to(json!([["a", 5.0]]));
    weir.apply("points.p = { dataset = 'm', entity = 'b' }");
    comes_to(json!([["b", 5.0]]));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn cleaned_readings_are_published_at_least_once_across_an_outage_and_a_crash() {
    let mut weir = Weir::started(&[]);
    let topic = Topic::created(1);
    let dataset = |publish: &str| format!("datasets.m = {{ fields.v.unit = 'm3', {publish} }}\n");
    weir.apply(
        "[sources.s]\ndataset = 'm'\ntime = { from = 't', format = 'epoch_s' }\nfields.v.unit = 'L'
        clean = [{ field = 'v', min = 0, action = 'reject' }]",
    );
    let send = |weir: &Weir, t: i64, v: i64| {
        drop(weir.post(
            "/api/v1/sources/s/messages",
            &json!({ "t": t, "v": v }).to_string(),
        ))
    };
    send(&weir, 0, 9000);
    weir.apply(&dataset(&publish(&topic)));
    send(&weir, 1, 1000);
    send(&weir, 2, -1);
    let first = wait_for(|| topic.records(), |records| !records.is_empty())
        .remove(0)
        .1;
    let time = "1970-01-01T00:00:01Z";
    assert_eq!(
        first,
        json!({ "dataset": "m", "field": "v", "tags": {}, "time": time, "value": 1.0, "unit": "m3", "quality": "good" })
    );

    // Nothing listens on the port of a listener that has closed.
    let dead = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let unreachable = publish(&topic)
        .replace(topic.brokers, &dead)
        .replace(" }", ", properties.message.timeout.ms = 200 }");
    weir.apply(&dataset(&unreachable));
    send(&weir, 3, 3000);
    weir.seal();
    send(&weir, 4, 4000);
    wait_for(
        || weir.command(&["status"]),
        |status| status.contains("publish  of m is failing"),
    );
    weir.crash_and_restart();
    weir.post("/api/v1/apply?replace=true", &dataset(&publish(&topic)));
    send(&weir, 5, 5000);
    let values = || {
        Vec::from_iter(
            topic
                .records()
                .into_iter()
                .map(|(_, row)| row["value"].as_f64().unwrap()),
        )
    };
    wait_for(values, |values| {
        [1.0, 3.0, 4.0, 5.0]
            .iter()
            .all(|value| values.contains(value))
    });
}
