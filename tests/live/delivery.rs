use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use rdkafka::Offset;
use serde_json::{Value, json};

use super::{START, in_states};
use crate::support::broker::Topic;
use crate::support::{Weir, wait_for};

/// A webhook of the test's own, with each request's headers and body, and whether it was taken.
#[derive(Default)]
struct Hook {
    failing: AtomicBool,
    requests: Mutex<Vec<(HeaderMap, Value, bool)>>,
}

impl Hook {
    fn serve() -> (Arc<Hook>, String, tokio::runtime::Runtime) {
        let hook = Arc::new(Hook::default());
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let own = hook.clone();
        let take = async move |headers: HeaderMap, axum::Json(body): axum::Json<Value>| {
            let taken = !own.failing.load(SeqCst);
            own.requests.lock().unwrap().push((headers, body, taken));
            if taken {
                StatusCode::OK
            } else {
                StatusCode::BAD_GATEWAY
            }
        };
        runtime.spawn(
            axum::serve(
                listener,
                axum::Router::new().route("/hook", axum::routing::post(take)),
            )
            .into_future(),
        );
        (hook, url, runtime)
    }

    /// What was taken, with repeats removed by their ids.
    fn taken(&self) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        let mut bodies: Vec<Value> = requests
            .iter()
            .filter(|(_, _, taken)| *taken)
            .map(|(_, body, _)| body.clone())
            .collect();
        bodies.dedup_by_key(|body| body["id"].clone());
        bodies
    }
}

const HOT: &str = "rule = 'threshold', select.dataset = 'm', agg = 'max', above = 25, clear = 22";

#[test]
fn a_webhook_is_retried_across_a_crash_in_order_and_under_one_id() {
    let (hook, url, _runtime) = Hook::serve();
    let mut weir = Weir::new(&[]);
    weir.environment = vec![
        ("WEIR_SECRET_HOOK", url.clone()),
        ("WEIR_SECRET_KEY", "Bearer hush".to_owned()),
    ];
    weir.start();
    hook.failing.store(true, SeqCst);
    weir.write(&format!("m v=40 {START}\nm v=20 {}", START + 60));
    weir.apply(&format!(
        "alerts.hot = {{ {HOT}, notify = {{ webhook.env = 'WEIR_SECRET_HOOK', headers.Authorization.env = 'WEIR_SECRET_KEY' }} }}"
    ));
    // This one is history, and is not sent.
    in_states(&weir, &["ended"]);
    weir.write(&format!("m v=30 {}", START + 120));
    wait_for(|| hook.requests.lock().unwrap().len(), |tries| *tries >= 2);
    let status = weir.get("/api/v1/alerts/hot");
    assert!(
        status["status"]["delivery_error"]
            .as_str()
            .unwrap()
            .contains("502"),
        "{status}"
    );
    weir.write(&format!("m v=24 {}\nm v=21 {}", START + 180, START + 240));
    weir.crash_and_restart();
    hook.failing.store(false, SeqCst);
    let taken = wait_for(|| hook.taken(), |taken| taken.len() == 2);
    assert_eq!(
        [&taken[0]["event"], &taken[1]["event"]],
        ["raised", "ended"]
    );
    assert_eq!(
        taken[0]["text"],
        "hot raised: m.v{} went above 25, and reached 30"
    );
    assert_eq!(taken[1]["episode"]["end"], "2025-01-06T00:04:00Z");
    let (headers, first, _) = hook.requests.lock().unwrap()[0].clone();
    assert_eq!(
        (
            &first["id"],
            &json!(headers["idempotency-key"].to_str().unwrap())
        ),
        (&taken[0]["id"], &taken[0]["id"])
    );
    assert_eq!(headers["authorization"], "Bearer hush");
    let told = [weir.log(), weir.command(&["export"]), status.to_string()].concat();
    assert!(!told.contains("hush") && !told.contains(&url));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn failed_jobs_and_stopped_sources_notify_like_any_alert() {
    let (hook, url, _runtime) = Hook::serve();
    let mut weir = Weir::started(&[]);
    let notices = Topic::created(1);
    let feed = Topic::created(1);
    let notify = format!(
        "notify = {{ webhook = '{url}', kafka = {{ brokers = '{}', topic = '{}' }} }}",
        notices.brokers, notices.name
    );
    weir.apply(&format!(
        "{}[alerts]\njobs = {{ rule = 'job_failed', {notify} }}\nsources = {{ rule = 'source_stopped', {notify} }}",
        feed.source()
    ));
    feed.send(0, 0..5);
    wait_for(|| weir.count("m"), |count| *count == 5);
    weir.stop();
    feed.send(0, 5..10);
    feed.expire_before(Offset::Offset(8));
    weir.start();
    in_states(&weir, &["open"]);
    weir.command(&["skip", "k"]);
    in_states(&weir, &["ended"]);
    wait_for(|| hook.taken().len(), |taken| *taken == 2);
    weir.file("bad.csv", "no,time\nin,this");
    weir.refusal(&["import", "bad.csv", "--dataset", "d"]);
    let taken = wait_for(|| hook.taken(), |taken| taken.len() == 3);
    assert!(
        taken[0]["text"]
            .as_str()
            .unwrap()
            .contains("offsets 5 to 7"),
        "{taken:?}"
    );
    assert!(
        taken[2]["text"]
            .as_str()
            .unwrap()
            .starts_with("jobs raised: import job 1 failed"),
        "{taken:?}"
    );
    let records = wait_for(|| notices.records(), |records| records.len() == 3);
    assert!(
        taken
            .iter()
            .all(|notice| records.iter().any(|(_, value)| value == notice)),
        "{records:?}"
    );
}
