//! Weir's own parsers against the reference crates, on messages that are nearly right.

use crate::agreement;

fn number(random: &mut fastrand::Rng) -> String {
    const ODD: [&str; 16] = [
        "-0",
        "01",
        "1.",
        ".5",
        "+1",
        "1e3",
        "1.5E-2",
        "1e999",
        "-",
        "0.0",
        "-0.0",
        "1.2.3",
        "NaN",
        "9223372036854775807",
        "9223372036854775808",
        "-9223372036854775808",
    ];
    match random.u8(..8) {
        0 => (*random.choice(&ODD).unwrap()).to_owned(),
        1 => (random.i64(..) >> random.u8(..64)).to_string(),
        _ => format!(
            "{:.*}",
            random.usize(..9),
            (random.f64() - 0.2) * 10_f64.powi(random.i32(0..8))
        ),
    }
}

fn message(random: &mut fastrand::Rng, second: usize) -> Vec<u8> {
    const OTHERS: [&str; 11] = [
        "null",
        "true",
        "false",
        "7",
        r#""x""#,
        r#""""#,
        r#""é""#,
        r#""a\"b""#,
        r#""12""#,
        r#""{\"c\":1}""#,
        "[1]",
    ];
    let mut value = |usual: &str| match random.u8(..12) {
        0 => (*random.choice(&OTHERS).unwrap()).to_owned(),
        _ if usual.is_empty() => number(random),
        _ => usual.to_owned(),
    };
    let t = value(&second.to_string());
    let at = value(&format!("\"2026-01-01T00:00:{second:02}Z\""));
    let [id, a, b, c, d] = [r#""x""#, "", "", "", ""].map(value);
    let mut bytes = format!(
        r#"{{"id": {id},"a":{a} ,"b":{b},"in":{{"c":{c}}},"more":{{"d":[{d}]}},"at":{at},"t":{t}}}"#
    )
    .into_bytes();
    if random.u8(..10) == 0 {
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
    }
    bytes
}

#[test]
fn a_template_reads_json_as_serde_json_does() {
    let rules = agreement::sources();
    for seed in 0..150 {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let messages: Vec<Vec<u8>> = (0..60).map(|second| message(&mut random, second)).collect();
        agreement::json_is_read_alike_alone_and_together(
            &rules,
            &Vec::from_iter(messages.iter().map(Vec::as_slice)),
        );
    }
}

#[test]
fn numbers_in_lines_are_those_of_the_reference_parser() {
    let rules = agreement::sources();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let line = format!(
            "m,a=b x={},y={} 1700000000",
            number(&mut random),
            number(&mut random)
        );
        agreement::a_line_has_the_numbers_that_the_reference_finds(&rules, line.as_bytes());
    }
}
