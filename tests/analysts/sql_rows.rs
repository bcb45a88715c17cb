//! A dataset's rows in SQL equal a naive model, and its summaries equal its rows.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{HOUR, START, answer, assert_close, in_every_layer, range, stamp};
use crate::support::Weir;

/// By room and time: a slow wave, a whole number too large for a float, and a note.
type Model = BTreeMap<(&'static str, i64), (Option<f64>, Option<i64>, Option<String>)>;

const LARGE: i64 = 1 << 53;

/// Each room's fields keep their own pace, but for those of `alike`.
fn write(weir: &Weir, model: &mut Model, random: &mut Rng, steps: impl Iterator<Item = i64>) {
    let mut lines = String::new();
    for step in steps {
        for room in ["alike", "apart", "notes"] {
            let time = START + step * 20;
            let mut has = |odds| room == "alike" || (room == "apart" && random.u8(..odds) == 0);
            let wave = has(2).then(|| ((step as f64 / 3000.0).sin() * 400.0).round() / 4.0);
            let large = has(50).then(|| {
                if room == "apart" {
                    LARGE / 4 + step
                } else {
                    step
                }
            });
            let note = (has(90) || step % 700 == 0).then(|| format!("n{}", random.u8(..)));
            let mut row = model.get(&(room, time)).cloned().unwrap_or_default();
            let fields = [
                wave.map(|wave| format!("wave={}", row.0.insert(wave))),
                large.map(|large| format!("large={}i", row.1.insert(large))),
                note.map(|note| format!("note=\"{}\"", row.2.insert(note))),
            ];
            let fields: Vec<String> = fields.into_iter().flatten().collect();
            if !fields.is_empty() {
                lines += &format!("rooms,room={room} {} {time}\n", fields.join(","));
                model.insert((room, time), row);
            }
        }
    }
    weir.write(&lines);
}

fn compare(weir: &Weir, model: &Model, random: &mut Rng, layer: &str) {
    let from = START + random.i64(0..20 * HOUR);
    let level = random.i32(-99..99);
    let to = from + random.i64(HOUR..100 * HOUR);
    let level = f64::from(level);
    let within = format!("time >= '{}' AND time < '{}'", stamp(from), stamp(to));
    type Passes<'a> = &'a dyn Fn(Option<f64>, Option<i64>) -> bool;
    let conditions: [(String, Passes); 4] = [
        ("true".to_owned(), &|_, _| true),
        (format!("wave >= {level}"), &|wave, _| {
            wave.is_some_and(|wave| wave >= level)
        }),
        (
            format!("wave < {level} AND large > 9000.5"),
            &|wave, large| wave.is_some_and(|wave| wave < level) && large > Some(9000),
        ),
        ("(wave IS NULL OR large = 5)".to_owned(), &|wave, large| {
            wave.is_none() || large == Some(5)
        }),
    ];
    for (condition, passes) in conditions {
        let rows = model
            .iter()
            .filter(|((_, time), row)| (from..to).contains(time) && passes(row.0, row.1));
        let expected: Value = rows
            .map(|((room, time), row)| json!([room, stamp(*time), row.1, row.2]))
            .collect();
        let statement = format!(
            "SELECT room, time, large, note FROM rooms WHERE {within} AND {condition} ORDER BY 1, 2"
        );
        assert!(
            answer(weir, &statement)["rows"] == expected,
            "{layer}: {statement}"
        );
    }

    for keys in [
        "room",
        "upper(room), date_trunc('hour', time)",
        "room, time::date, extract(hour from time)",
    ] {
        for columns in [
            "count(*), count(wave), count(note), avg(wave)",
            "min(time), max(time), max(wave), avg(large)::text",
            "min(large)::text, max(large)::text, sum(large)::text, min(note)",
            "first(note, time), last(large, time)::text, first(wave, time)",
            "last(wave, time), last(note, time), max(time)",
        ] {
            for within in [within.as_str(), "true"] {
                let statement = |more: &str| {
                    format!(
                        "SELECT {keys}, {columns} FROM rooms WHERE {within} {more} GROUP BY {keys} ORDER BY {keys}"
                    )
                };
                assert_summaries_equal_rows(weir, &statement, layer);
            }
        }
    }
    for direction in ["ASC", "DESC"] {
        let statement = |more: &str| {
            format!(
                "SELECT DISTINCT ON (room) room, time, wave, large, note FROM rooms WHERE {within} {more} ORDER BY room, time {direction}"
            )
        };
        assert_summaries_equal_rows(weir, &statement, layer);
    }
}

/// `statement` takes more conditions, after its last.
fn assert_summaries_equal_rows(weir: &Weir, statement: &dyn Fn(&str) -> String, layer: &str) {
    let summed = statement("");
    let read = statement("AND random() < 2");
    let is_summed = |statement: &str| {
        let plan = answer(weir, &format!("EXPLAIN {statement}"));
        plan.to_string().contains("Summaries")
    };
    assert!(is_summed(&summed) && !is_summed(&read), "{summed}");
    assert_close(
        &answer(weir, &summed),
        &answer(weir, &read),
        &format!("{layer}: {summed}"),
    );
}

#[test]
fn fields_of_any_pace_and_type_line_up_in_every_layer() {
    let weir = Weir::started(&[]);
    let mut model = Model::new();
    let mut random = Rng::with_seed(5);
    write(&weir, &mut model, &mut random, 0..20_000);
    compare(&weir, &model, &mut random, "hot");
    weir.seal();
    write(&weir, &mut model, &mut random, (12_000..23_000).step_by(37));
    compare(&weir, &model, &mut random, "sealed and hot");
    weir.seal();
    weir.compact();
    compare(&weir, &model, &mut random, "compacted");
}

#[test]
fn the_series_api_and_sql_give_the_same_exact_integers() {
    const READINGS: i64 = 3000;
    // A float holds none of the first, and each of the second but not their sum.
    for base in [(1 << 60) + 1, (1 << 42) + 1] {
        let mut values = vec![1; READINGS as usize];
        for (step, value) in (0..).zip(&mut values) {
            // Only a few are the largest, so that the sum still fits in 64 bits.
            if base < LARGE || step % (READINGS - 1) == 0 {
                *value = base + 2 * step;
            }
        }
        values[1] += 1;
        let lines: String = (0..)
            .zip(&values)
            .map(|(step, value): (i64, _)| format!("pulses total={value}i {}\n", START + step))
            .collect();
        let expected: [(&str, &str, i64); 5] = [
            ("sum", "sum(total)", values.iter().sum()),
            ("min", "min(total)", *values.iter().min().unwrap()),
            ("max", "max(total)", *values.iter().max().unwrap()),
            ("first", "first(total, time)", values[0]),
            ("last", "last(total, time)", values[values.len() - 1]),
        ];
        in_every_layer("datasets.pulses.title = 'Pulses'", &lines, |weir, layer| {
            for (aggregate, call, exact) in expected {
                let span = range(START, START + 2 * HOUR);
                let query = format!("dataset=pulses&agg={aggregate}&every=1h&fill=previous&{span}");
                let figure = if exact > LARGE {
                    json!(exact)
                } else {
                    json!(exact as f64)
                };
                assert_eq!(
                    weir.series(&query)[0][aggregate],
                    json!([figure, figure]),
                    "{layer}: {query}"
                );
                for condition in ["true", "random() < 2"] {
                    let statement = format!("SELECT {call}::text FROM pulses WHERE {condition}");
                    let rows = json!([[exact.to_string()]]);
                    assert_eq!(
                        answer(weir, &statement)["rows"],
                        rows,
                        "{layer}: {statement}"
                    );
                }
            }
        });
    }
}
