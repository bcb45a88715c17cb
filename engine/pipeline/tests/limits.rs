//! Whatever is sent, the pipeline keeps within its limits and goes on with the next line.

use weir_format::record::{Input, Message};
use weir_model::registry::SeriesLimit;
use weir_pipeline::{Piece, Scratch};
use weir_rules::Rulebook;

use crate::support::{ARRIVAL, post, readings, rejected_lines, rulebook, run};

#[test]
fn past_the_series_limit_new_series_are_rejected_and_the_others_flow() {
    let mut scratch = Scratch::new(SeriesLimit {
        series: 2,
        ..SeriesLimit::NONE
    });
    scratch.take(
        &Rulebook::default(),
        &Piece::whole(
            &post("", "m,d=a x=1,y=1,z=1 1\nm,d=b x=1 1\nm,d=a y=2 2"),
            ARRIVAL,
        ),
    );
    assert_eq!(
        (
            scratch.counts.accepted,
            scratch.counts.rejected,
            rejected_lines(&scratch)
        ),
        (3, 2, vec![1, 2])
    );
    assert!(scratch.rejects[0].reason.contains("--max-series"));
}

#[test]
fn past_the_dataset_limit_only_new_datasets_are_rejected() {
    let mut scratch = Scratch::new(SeriesLimit {
        datasets: 1,
        ..SeriesLimit::NONE
    });
    scratch.take(
        &Rulebook::default(),
        &Piece::whole(&post("", "a v=1 1\nb v=1 1\na,d=x v=1 1"), ARRIVAL),
    );
    assert_eq!(
        (scratch.counts.accepted, rejected_lines(&scratch)),
        (2, vec![2])
    );
}

/// Unbounded, each of these would take gigabytes or hours.
#[test]
fn a_small_message_cannot_ask_for_vast_work() {
    let long = "a".repeat(4000);
    let zeros = "0,".repeat(200_000);
    for (rules, message, cause) in [
        (
            serde_json::json!({}),
            format!("{{\"{long}\":[{zeros}0]}}"),
            "too long names",
        ),
        (
            serde_json::json!({ "each": "l", "fields": { "s": {} } }),
            format!("{{\"s\":\"{}\",\"l\":[{zeros}0]}}", long.repeat(250)),
            "repeat too much",
        ),
        (
            serde_json::json!({}),
            "{\"a\":[\n".repeat(100_000),
            "not JSON",
        ),
        (
            serde_json::json!({ "time": { "from": "t", "format": "%Y-%m-%d", "timezone": "UTC" } }),
            r#"{"t":"+262142-12-31 EST"}"#.to_owned(),
            "four digits",
        ),
    ] {
        let mut rules = rules;
        rules["dataset"] = "d".into();
        let scratch = run(&rulebook(rules), &post("s", &message));
        assert!(
            scratch.rejects[0].reason.contains(cause),
            "{cause}: {}",
            scratch.rejects[0].reason
        );
    }
    let lines = "junk\n{\"v\":1}{\"w\":1}\n".repeat(50);
    assert_eq!(
        run(
            &rulebook(serde_json::json!({ "dataset": "d" })),
            &post("s", &lines)
        )
        .counts
        .accepted,
        100
    );
}

#[test]
fn a_flood_of_bad_lines_is_counted_whole_and_listed_in_part() {
    let scratch = run(&Rulebook::default(), &post("", &"junk\n".repeat(5000)));
    assert_eq!(
        (scratch.counts.rejected_messages, scratch.rejects.len()),
        (5000, 1001)
    );
    assert!(scratch.rejects[1000].reason.starts_with("4000 more"));
}

#[test]
fn damaged_input_never_panics_and_never_spoils_the_next_line() {
    let json = rulebook(
        serde_json::json!({ "dataset": "d", "time": { "from": "t", "format": "epoch_s" }, "each": "a" }),
    );
    let cases = [
        (
            "",
            r#"m\ x,a=b\,c f=1.5,g=-2i,s="é\"x",t=true 1700000000"#,
            "last f=1 1",
        ),
        (
            "s",
            r#"{"t":1.5,"a":[{"x":[1,{"y":"é"}]}]}"#,
            r#"{"t":0,"last":1}"#,
        ),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for (source, sample, last) in cases.into_iter().cycle().take(20_000) {
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            let byte = *random.choice(b" ,=\\\"\n\r{}[]:-e.9\0\xff").unwrap();
            match random.u8(..3) {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, byte),
                _ => bytes.truncate(at + 1),
            }
        }
        bytes.extend(format!("\n{last}").bytes());
        let scratch = run(
            &json,
            &Input::of(
                source,
                &Message {
                    payload: &bytes,
                    ..Message::default()
                },
            ),
        );
        assert!(
            readings(&scratch).iter().any(|line| line.contains("last")),
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}
