//! An answer does not depend on how the readings are split among blocks, segments and the hot index.

use fastrand::Rng;
use serde_json::json;

use super::generated::{DATASETS, Dataset, Reading, spring};
use super::{DAY, MINUTE, assert_close, range};
use crate::support::Weir;

/// Sends the readings in four lots, with a seal after each but the last. A few come a lot late, and of
/// those some come first with a wrong value.
fn send_in_lots(weir: &Weir, all: &[(&Dataset, Vec<Reading>)], random: &mut Rng) {
    let mut sends = Vec::new();
    for (dataset, readings) in all {
        let cuts = [(); 3].map(|()| random.usize(..readings.len()));
        let mut lots = vec![Vec::new(); 4];
        for (index, reading) in readings.iter().enumerate() {
            let lot = cuts.iter().filter(|cut| **cut <= index).count();
            let late = lot < 3 && random.usize(..readings.len()) < 2;
            if late && random.bool() {
                lots[lot].push(Reading {
                    value: 7777.0,
                    ..*reading
                });
            }
            lots[lot + usize::from(late)].push(*reading);
        }
        sends.push((dataset, lots));
    }
    for lot in 0..4 {
        for (dataset, lots) in sends.iter().filter(|(_, lots)| !lots[lot].is_empty()) {
            dataset.send(weir, &lots[lot]);
        }
        if lot < 3 {
            weir.seal();
        }
    }
}

/// Compares a server that holds everything hot with one that holds it in pieces.
fn compare(seed: u64, datasets: &[&Dataset], count: usize, pace: i64) {
    let mut random = Rng::with_seed(seed);
    let whole = Weir::started(&[]);
    let split = Weir::started(&[]);
    let mut all = Vec::new();
    let mut answers = Vec::new();
    for dataset in datasets {
        let readings = dataset.readings(&mut random, "a", spring(), count, pace);
        dataset.define(&whole);
        dataset.define(&split);
        dataset.send(&whole, &readings);
        all.push((*dataset, readings));
        let from = spring() + random.i64(0..3 * DAY);
        let part = range(from, from + random.i64(1..5 * DAY));
        for buckets in [
            "every=1h".to_owned(),
            "every=1d".to_owned(),
            "every=1y".to_owned(),
            format!("every=6h&{part}"),
            part,
        ] {
            let query = format!("{}&{buckets}", dataset.query());
            answers.push((json!(whole.series(&query)), query));
        }
    }
    let check = |layer: &str| {
        for (expected, query) in &answers {
            assert_close(
                &json!(split.series(query)),
                expected,
                &format!("seed {seed}, {layer}: {query}"),
            );
        }
    };
    send_in_lots(&split, &all, &mut random);
    check("sealed and hot");
    split.seal();
    check("sealed");
    split.compact();
    check("compacted");
}

#[test]
fn every_kind_gives_the_same_answer_however_it_was_sealed() {
    for seed in 0..4 {
        compare(seed, &DATASETS.each_ref(), 400, 20 * MINUTE);
    }
}

#[test]
fn a_series_of_several_blocks_gives_the_same_answer_however_it_was_sealed() {
    let names = ["samples", "steps", "rated_counters"];
    let datasets: Vec<&Dataset> = DATASETS
        .iter()
        .filter(|dataset| names.contains(&dataset.name))
        .collect();
    compare(100, &datasets, 18_000, MINUTE);
}
