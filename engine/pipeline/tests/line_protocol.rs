use std::collections::BTreeMap;

use influxdb_line_protocol::{FieldValue, parse_lines};
use weir_model::reading::Value;
use weir_model::tags::Tags;
use weir_rules::Rulebook;

use crate::support::{post, readings, rejected_lines, rulebook, run};

fn name(random: &mut fastrand::Rng, specials: &[&str]) -> String {
    let parts = (0..random.usize(..3)).map(|_| {
        *random
            .choice([&["a", "b", "é", "\\x"], specials].concat().iter())
            .unwrap()
    });
    format!("n{}", parts.collect::<String>())
}

fn line(random: &mut fastrand::Rng, quotes: bool) -> String {
    let mut line = name(random, &["\\ ", "\\,", "="]);
    let escapes = ["\\ ", "\\,", "\\="];
    for tag in 0..random.usize(..3) {
        line += &format!(
            ",{}{tag}={}",
            name(random, &escapes),
            name(random, &escapes)
        );
    }
    for field in 0..random.usize(1..4) {
        let value = match random.u8(..7) {
            0 => format!("{}i", random.i64(..)),
            1 => format!("{}u", random.u64(..)),
            2 => (*random.choice(&["t", "F", "true", "False", "TRUE"]).unwrap()).to_owned(),
            3 if quotes => format!(
                "\"{}\"",
                name(random, &[" ", ",", "=", "\\\"", "\\\\", "\n"])
            ),
            4 => format!(
                "{:e}",
                (random.f64() - 0.5) * 10_f64.powi(random.i32(-30..30))
            ),
            _ => format!("{:.*}", random.usize(..18), (random.f64() - 0.5) * 1e4),
        };
        line += &format!(
            "{}{}{field}={value}",
            if field == 0 { ' ' } else { ',' },
            name(random, &escapes)
        );
    }
    line + &format!(
        " {}",
        random.i64(-1_700_000_000_000_000_000..1_700_000_000_000_000_000) >> random.u8(..64)
    )
}

#[test]
fn lines_are_read_as_the_reference_parser_reads_them() {
    // The second rulebook changes nothing, and sends every line through the mapper.
    let mapped = rulebook(serde_json::json!({ "format": "line", "fields": { "*": {} } }));
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: String = (0..6000)
            .map(|_| line(&mut random, seed % 2 == 0) + "\n")
            .collect();
        let mut expected = BTreeMap::new();
        for line in parse_lines(&text).map(Result::unwrap) {
            let mut tags: Vec<_> = line
                .series
                .tag_set
                .iter()
                .flatten()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect();
            for (field, value) in &line.field_set {
                let value = match value {
                    FieldValue::F64(number) => Value::Float(*number),
                    FieldValue::I64(number) => Value::Integer(*number),
                    FieldValue::U64(number) => Value::Unsigned(*number),
                    FieldValue::Boolean(truth) => Value::Boolean(*truth),
                    FieldValue::String(text) => Value::Text(text.as_str().into()),
                };
                let series = (
                    line.series.measurement.to_string(),
                    Tags::new(&mut tags).unwrap(),
                    field.to_string(),
                    matches!(value, Value::Text(_)),
                );
                expected.insert((series, line.timestamp.unwrap()), value);
            }
        }
        for source in ["", "s"] {
            // The reference reads every timestamp as nanoseconds.
            let mut input = post(source, &text);
            input.precision = Some(weir_model::time::Precision::parse("ns").unwrap());
            let scratch = run(&mapped, &input);
            assert_eq!(scratch.rejects, [], "seed {seed}");
            let mut found = BTreeMap::new();
            for (dataset, key, readings) in scratch.series() {
                found.extend(readings.iter().map(|reading| {
                    (
                        (
                            (
                                dataset.clone(),
                                key.tags.clone(),
                                key.field.to_string(),
                                key.text,
                            ),
                            reading.time,
                        ),
                        reading.value,
                    )
                }));
            }
            assert_eq!(
                found
                    .iter()
                    .zip(&expected)
                    .find(|(found, expected)| found != expected),
                None,
                "seed {seed}"
            );
            assert_eq!(found.len(), expected.len(), "seed {seed}");
        }
    }
}

#[test]
fn spelling_that_does_not_matter_does_not_matter() {
    let text = "\u{feff}# comment\r\n\r\n  m,b=2,a=1,c=  x=1,y=NaN,z=-inf   5  \r\nm,a=1,b=2 x=2 5\nm,a=1,b=2 x=3";
    let scratch = run(&Rulebook::default(), &post("", text));
    assert_eq!(
        readings(&scratch),
        [
            "m.x{a=1,b=2} 1970-01-01T00:00:00.000000005Z Float(2.0)",
            "m.x{a=1,b=2} 2026-12-01T00:00:00Z Float(3.0)"
        ]
    );
    assert_eq!(
        (scratch.counts.untimed_messages, scratch.rejects.len()),
        (1, 0)
    );
}

#[test]
fn a_bad_line_stores_nothing_and_names_its_cause() {
    for (line, cause) in [
        ("m", "no fields"),
        ("m,a x=1", "tag \"a\" has no value"),
        ("m,a=1,a=2 x=1", "twice"),
        (",a=1 x=1", "dataset has no name"),
        ("m,room=Living Room x=1", "field \"Room\" has no value"),
        ("m x=1,y=abc", "field \"y\": \"abc\" is not a value"),
        ("m x=1,y=", "is not a value"),
        ("m x=9223372036854775808i", "is not a value"),
        ("m x=1,y=\"open", "never ends"),
        ("m x=1 y=2", "is not a timestamp"),
        ("m x=1 99999999999999999999", "is not a timestamp"),
        ("m x=1 1900000000000000000", "over a year after"),
        ("m x=1 -3000000000000000000", "before 1900"),
    ] {
        let scratch = run(
            &Rulebook::default(),
            &post("", &format!("good x=1 1\n{line}\ngood x=1 2")),
        );
        assert_eq!(
            (scratch.counts.accepted, rejected_lines(&scratch)),
            (2, vec![2]),
            "{line}"
        );
        assert!(
            scratch.rejects[0].reason.contains(cause),
            "{line}: {}",
            scratch.rejects[0].reason
        );
    }
}

#[test]
fn line_numbers_hold_across_pieces_and_quoted_line_breaks() {
    let text = "m x=1 1\n".repeat(100_000) + "bad\nm s=\"two\nlines\" 1\nbad\n";
    assert_eq!(
        rejected_lines(&run(&Rulebook::default(), &post("", &text))),
        [100_001, 100_004]
    );
}
