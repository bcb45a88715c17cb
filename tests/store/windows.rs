//! Segments keep to windows of event time, so that retention drops them whole.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::support::{Weir, wait_for};

const DAY: u64 = 86_400;

fn now() -> u64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap().as_secs()
}

fn segments(weir: &Weir) -> u64 {
    weir.status()["deep"]["segments"].as_u64().unwrap()
}

fn retention_jobs(weir: &Weir) -> usize {
    let reply = weir.get("/api/v1/jobs");
    let jobs = reply["jobs"].as_array().unwrap();
    jobs.iter().filter(|job| job["kind"] == "retention").count()
}

#[test]
fn a_century_of_one_meter_compacts_to_one_segment() {
    let weir = Weir::started(&[]);
    weir.write(&String::from_iter(
        (-18_250..18_250).map(|day| format!("m v=1 {}\n", day * DAY as i64)),
    ));
    weir.seal();
    weir.write("m v=2 0");
    weir.seal();
    weir.compact();
    assert_eq!((segments(&weir), weir.count("m")), (1, 36_500));
}

#[test]
fn a_correction_survives_the_cut_of_its_segment_into_windows() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.m.retention = '100d'");
    let times = [60, 30, 1].map(|days| now() - days * DAY);
    weir.write(&String::from_iter(
        times.map(|time| format!("m v=1 {time}\n")),
    ));
    weir.seal();
    weir.write(&format!("m v=2 {}", times[1]));
    weir.seal();
    weir.compact();
    assert_eq!(segments(&weir), 3);
    assert_eq!(weir.column("dataset=m", "value"), json!([1.0, 2.0, 1.0]));
}

#[test]
fn wrong_clocks_cost_their_own_segments_and_no_job_after_each_seal() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.m.retention = '30d'");
    let start = now();
    let seal = |round: u64| {
        let present = start + round;
        let future = present + 300 * DAY;
        weir.write(&format!(
            "m,clock=past v=1 {round}\nm,clock=right v=1 {present}\nm,clock=future v=1 {future}"
        ));
        weir.seal();
    };
    seal(1);
    wait_for(|| weir.count("m"), |count| *count == 2);
    assert_eq!((segments(&weir), retention_jobs(&weir)), (2, 1));
    seal(2);
    assert_eq!(segments(&weir), 5);
    assert_eq!(weir.status()["compacted"]["merges"], 0);

    // Upkeep looks at retention before it merges, so by the first merge it has seen these strays.
    for round in 3..=10 {
        seal(round);
    }
    wait_for(|| segments(&weir), |segments| *segments < 29);
    assert_eq!((weir.count("m"), retention_jobs(&weir)), (29, 1));
    weir.compact();
    assert_eq!(weir.count("m"), 20);
    weir.command(&["verify"]);
}

#[test]
fn a_large_seal_keeps_a_stray_apart_without_a_retention() {
    let weir = Weir::started(&[]);
    let mut lines =
        String::from_iter((0..1000).map(|meter| format!("m,d={meter} v=1 1700000000\n")));
    lines.push_str("m,d=7 v=1 5\n");
    weir.write(&lines);
    weir.seal();
    assert_eq!((segments(&weir), weir.count("m")), (2, 1001));
}

#[test]
fn compact_removes_the_expired_part_of_a_segment() {
    let weir = Weir::started(&[]);
    let floor = now() - 30 * DAY;
    weir.write(&format!("m v=1 {}\nm v=2 {}", floor - 600, floor + 3600));
    weir.seal();
    weir.apply("datasets.m.retention = '30d'");
    weir.compact();
    assert_eq!(weir.column("dataset=m", "value"), json!([2.0]));
    weir.command(&["verify"]);
}

#[test]
fn the_merges_of_many_datasets_share_their_commits() {
    let weir = Weir::started(&[]);
    let head_version = || {
        let head = std::fs::read(weir.data().join("store/head")).unwrap();
        u64::from_le_bytes(head[..8].try_into().unwrap())
    };
    let before = head_version();
    for value in [1, 2] {
        let lines = (0..40).map(|number| format!("m{number} v={value} {value}\n"));
        weir.write(&String::from_iter(lines));
        weir.seal();
    }
    weir.compact();
    // Two seals, one round of raw chunks, and one of segments.
    assert_eq!(head_version() - before, 4);
    assert_eq!(segments(&weir), 40);
    assert_eq!(weir.status()["deep"]["raw_chunks"], 40);
    assert_eq!(weir.column("dataset=m39", "value"), json!([1.0, 2.0]));
    weir.command(&["verify"]);
}
