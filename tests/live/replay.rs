//! A backtest and a live replay of the same readings give the same episodes, for every rule.

use super::{DAY, HOUR, START, as_backtested, now};
use crate::support::Weir;

const DEFINITIONS: &str = "
    datasets.w = { timezone = 'Europe/Dublin', fields.total = { kind = 'counter', unit = 'L' } }
    entities = { main.type = 'meter', sub = { type = 'meter', submeter_of = 'main' } }
    points.main = { dataset = 'w', tags.n = 'main', entity = 'main' }
    points.sub = { dataset = 'w', tags.n = 'sub', entity = 'sub' }
    [alerts]
    threshold = { rule = 'threshold', select.dataset = 'w', agg = 'consumption', every = '1h', above = 90, clear = 20, for = '2h' }
    continuous = { rule = 'continuous_flow', select.dataset = 'w', quiet = '2 L', by = 'all' }
    night = { rule = 'night_flow', select.dataset = 'w', floor = '5 L/h' }
    stagnation = { rule = 'stagnation', select.dataset = 'w', volume = '0.05 m3', days = 2 }
    balance = { rule = 'balance', select = { dataset = 'w', tags.n = 'main' }, share = '10%' }
    unusual = { rule = 'unusual_day', select.dataset = 'w' }";

/// Seventy days in batches. A leak and an empty building come and go, and the register has glitches and gaps.
fn batches(random: &mut fastrand::Rng) -> Vec<String> {
    let mut main = 5000;
    let mut sub = 0;
    let mut batches = vec![String::new()];
    let leak = random.i64(25..35);
    let empty = random.i64(50..60);
    for time in (0..70 * DAY).step_by(HOUR as usize / 2) {
        let day = time / DAY;
        let hour = time % DAY / HOUR;
        let used = if (8..18).contains(&hour) && !(empty..empty + 4).contains(&day) {
            random.i64(10..60)
        } else {
            0
        };
        main += used;
        if (leak..leak + 9).contains(&day) {
            main += 6;
        }
        sub += used;
        let shown = if random.u16(..500) == 0 { 0 } else { main };
        if !(day % 17 == 5 && hour < 9) {
            *batches.last_mut().unwrap() += &format!(
                "w,n=main total={shown} {0}\nw,n=sub total={sub} {0}\n",
                START + time
            );
        }
        if random.u8(..40) == 0 && !batches[batches.len() - 1].is_empty() {
            batches.push(String::new());
        }
    }
    batches
}

#[test]
fn a_backtest_and_a_live_replay_give_the_same_episodes() {
    let seeds = std::env::var("WEIR_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut weir = Weir::started(&[]);
        let mut random = fastrand::Rng::with_seed(seed);
        weir.apply(DEFINITIONS);
        let mut batches = batches(&mut random);
        // In order with an even seed, and with some batches late with an odd one.
        if seed % 2 == 1 {
            for index in 0..batches.len() - 9 {
                let delay = if random.u8(..5) == 0 {
                    random.usize(1..9)
                } else {
                    0
                };
                batches.swap(index, index + delay);
            }
        }
        for (index, batch) in batches
            .iter()
            .enumerate()
            .filter(|(_, batch)| !batch.is_empty())
        {
            weir.write(batch);
            match index {
                20 => weir.seal(),
                30 => weir.crash_and_restart(),
                // Waiting for one rule gives the others time to see each stage too.
                _ if index % 2 == 0 => drop(as_backtested(&weir, "threshold")),
                _ => {}
            }
        }
        for alert in [
            "threshold",
            "continuous",
            "night",
            "stagnation",
            "balance",
            "unusual",
        ] {
            assert!(as_backtested(&weir, alert) > 0, "{alert}");
        }
    }
}

/// The last reading lies ahead, since a live rule waits by the clock before it takes a series for silent.
#[test]
fn the_same_holds_for_the_gaps_that_silence_finds() {
    let weir = Weir::started(&[]);
    weir.apply("alerts.silence = { rule = 'silence', select.dataset = 'w', for = '3h' }");
    let mut random = fastrand::Rng::with_seed(1);
    let mut hours = Vec::from_iter(0..200);
    random.shuffle(&mut hours);
    weir.write(&format!("w v=1 {}", now() + HOUR));
    for some in hours[..60].chunks(6) {
        weir.write(
            &some
                .iter()
                .map(|hour| format!("w v=1 {}\n", START + hour * HOUR))
                .collect::<String>(),
        );
        assert!(as_backtested(&weir, "silence") > 1);
    }
}
