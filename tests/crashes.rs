//! `kill -9` at random moments, under load, while seals and compactions are under way.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::broker::{PATIENCE, Topic};
use crate::support::{Weir, http, wait_for};
use rdkafka::producer::{BaseRecord, Producer};

const LINES: u64 = 50;

/// Numbered writes until told to stop. Gives whether each was acknowledged.
///
/// The lines have no time, so a write that was replayed as new would show up as a second reading.
fn write_until(done: &AtomicBool, url: &Mutex<String>, writer: usize) -> Vec<bool> {
    let client = http();
    let mut acknowledged = Vec::new();
    while !done.load(Ordering::Relaxed) {
        let lines: String = (0..LINES)
            .map(|line| format!("w{writer},line={line} number={}i\n", acknowledged.len()))
            .collect();
        let request = client
            .post(format!("{}/write", url.lock().unwrap()))
            .body(lines);
        acknowledged.push(
            request
                .send()
                .is_ok_and(|response| response.status() == 204),
        );
        std::thread::sleep(Duration::from_millis(2));
    }
    acknowledged
}

/// Gives how many records were produced. Each instant is written twice, and the second must win.
fn produce_until(done: &AtomicBool, topic: &Topic) -> i64 {
    let producer = topic.producer(&[]);
    let mut second = 0;
    while !done.load(Ordering::Relaxed) {
        for _ in 0..20 {
            second += 1;
            for line in [
                format!("m v=-1 {second}"),
                format!("m v={second} {second}"),
                format!("bad{second}"),
            ] {
                producer
                    .send(
                        BaseRecord::<(), _>::to(&topic.name)
                            .partition(second as i32 % 3)
                            .payload(&line),
                    )
                    .unwrap();
            }
        }
        producer.flush(PATIENCE).unwrap();
    }
    second
}

pub fn survives_kills(seed: u64, arguments: &[&str], with_kafka: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut weir = Weir::started(
        &[
            arguments,
            &["--seal-every", "100ms", "--hot-memory", "2MiB"],
        ]
        .concat(),
    );
    let topic = with_kafka.then(|| Topic::created(3));
    topic.as_ref().map(|topic| weir.apply(&topic.source()));
    let done = &AtomicBool::new(false);
    let url = &Mutex::new(weir.url.clone());
    let (acknowledged, produced) = std::thread::scope(|scope| {
        let writers = [0, 1].map(|writer| scope.spawn(move || write_until(done, url, writer)));
        let producer = topic
            .as_ref()
            .map(|topic| scope.spawn(move || produce_until(done, topic)));
        let kills = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for _ in 0..12 {
                std::thread::sleep(Duration::from_millis(random.u64(100..1000)));
                weir.kill();
                // Once more during recovery.
                weir.spawn("serve");
                std::thread::sleep(Duration::from_millis(random.u64(..60)));
                weir.crash_and_restart();
                url.lock().unwrap().clone_from(&weir.url);
            }
        }));
        done.store(true, Ordering::Relaxed);
        kills.unwrap();
        (
            writers.map(|writer| writer.join().unwrap()),
            producer.map(|producer| producer.join().unwrap()),
        )
    });
    for (writer, acknowledged) in acknowledged.iter().enumerate() {
        let mut found: BTreeMap<u64, u64> = BTreeMap::new();
        for series in weir.series(&format!("dataset=w{writer}&epoch=ns")) {
            for number in series["value"].as_array().unwrap() {
                *found.entry(number.as_u64().unwrap()).or_default() += 1;
            }
        }
        assert!(
            found.len() > 24,
            "seed {seed}: too few writes got through to show anything"
        );
        for (number, acknowledged) in (0..).zip(acknowledged) {
            let lines = found.get(&number).copied().unwrap_or(0);
            assert!(
                lines == LINES || (lines == 0 && !acknowledged),
                "seed {seed}: write {number} of writer {writer} has {lines} lines"
            );
        }
    }
    if let Some(produced) = produced {
        let all =
            || weir.try_get("/api/v1/series?dataset=m&agg=sum").1["series"][0]["sum"][0].as_f64();
        wait_for(all, |sum| {
            *sum == Some((produced * (produced + 1) / 2) as f64)
        });
        assert_eq!(weir.count("m"), produced as u64);
        // Readings hide a record that is read twice, and rejects do not.
        let rejects = wait_for(
            || {
                (
                    weir.seal(),
                    weir.status()["deep"]["rejects"].as_i64().unwrap(),
                )
                    .1
            },
            |rejects| *rejects >= produced,
        );
        assert_eq!(rejects, produced, "seed {seed}");
    }
}

#[test]
fn http_writes_survive_kills() {
    survives_kills(3, &[], false);
}
