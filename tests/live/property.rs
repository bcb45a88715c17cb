//! Each view, and what each subscriber has accumulated, equals a fresh query after any mix of changes.

use serde_json::json;

use super::subscriber::{Subscriber, difference, rows};
use super::{DAY, HOUR, now};
use crate::support::Weir;

/// A view's name, its keys, and the query that it stands for.
const VIEWS: [(&str, &str, &str); 4] = [
    (
        "use",
        "select.field = 'total', agg = 'consumption', by = 'entity.building'",
        "field=total&agg=consumption&by=entity.building",
    ),
    (
        "dense",
        "select.field = 'total', agg = 'consumption', by = 'entity.building', per = 'area_m2'",
        "field=total&agg=consumption&by=entity.building&per=area_m2",
    ),
    (
        "loss",
        "select = { field = 'total', tags.meter = 'm0' }, agg = 'balance'",
        "field=total&tag.meter=m0&agg=balance",
    ),
    (
        "warmth",
        "select.field = 'heat', agg = 'count,mean,stddev,first,last,p90,time_mean', by = 'all'",
        "field=heat&agg=count,mean,stddev,first,last,p90,time_mean&by=all",
    ),
];

const QUERIES: [&str; 7] = [
    "dataset=d",
    "entity=a&field=total",
    "field=total&every=3h&agg=consumption,max",
    "field=heat&every=1h&agg=time_mean,min&by=entity.building",
    "field=heat&every=6h&agg=mean&fill=linear",
    "field=total&agg=consumption&by=all",
    "field=slot&every=1d&agg=consumption&tz=Asia/Kolkata",
];

struct World {
    weir: Weir,
    random: fastrand::Rng,
    /// Ten days ago, at midnight.
    start: i64,
}

impl World {
    fn stamp(&mut self) -> String {
        let time = self.start + self.random.i64(0..6 * DAY);
        chrono::DateTime::from_timestamp(time, 0)
            .unwrap()
            .format("%FT%TZ")
            .to_string()
    }

    /// Late readings, corrections and faults of the register.
    fn write(&mut self) {
        let meter = self.random.u8(..4);
        let mut lines = String::new();
        let first = self.random.i64(0..240);
        let stride = self.random.i64(1..4);
        for slot in (0..self.random.i64(1..16)).map(|index| first + index * stride) {
            let outlier = self.random.choice([0, 5000, 900 + slot]).unwrap();
            let total = if self.random.u8(..8) == 0 {
                outlier
            } else {
                1000 + 3 * slot
            };
            let heat = self.random.u8(15..25);
            lines += &format!(
                "d,meter=m{meter} total={total},heat={heat},slot={heat} {}\n",
                self.start + slot * HOUR / 2
            );
        }
        self.weir.post("/api/v1/sources/s/messages", &lines);
    }

    fn place(&mut self, meter: u8) {
        let mut building = || self.random.choice(["a", "b"]).unwrap();
        let first = building();
        let second = building();
        let moved = self.stamp();
        let part_of = match self.random.bool() {
            true => json!(first),
            false => json!([{ "entity": first, "to": moved }, { "entity": second, "from": moved }]),
        };
        let mut entity = json!({ "type": "meter", "part_of": part_of });
        if meter > 0 && self.random.bool() {
            entity["submeter_of"] = "m0".into();
        }
        self.weir
            .apply(&json!({ "entities": { format!("m{meter}"): entity } }).to_string());
    }

    fn settings(&mut self) {
        let mut one = |choices: &[&'static str]| *self.random.choice(choices).unwrap();
        let definitions = format!(
            "entities.a = {{ type = 'building', area_m2 = {} }}
            [datasets.d]
            timezone = '{}'
            fields.total = {{ kind = 'counter', unit = '{}', {} }}
            fields.heat = {{ kind = '{}', max_gap = '2h' }}
            fields.slot = {{ kind = 'interval', duration = '{}' }}",
            one(&["10", "20"]),
            one(&["UTC", "UTC", "Asia/Kathmandu"]),
            one(&["L", "L", "m3"]),
            one(&["resets = false", "max_rate = 50", "resets = true"]),
            one(&["sample", "step"]),
            one(&["30m", "5h"]),
        );
        self.weir.post("/api/v1/apply?replace=true", &definitions);
    }

    /// Says whether the server was restarted.
    fn change(&mut self) -> bool {
        match self.random.u8(..20) {
            0..=2 => {
                let meter = self.random.u8(..4);
                self.place(meter)
            }
            3 | 4 => self.settings(),
            5 => self.weir.seal(),
            6 => {
                let mut ends = [self.stamp(), self.stamp()];
                let meter = format!("meter=m{}", self.random.u8(1..4));
                ends.sort();
                let ends = if self.random.bool() {
                    ends
                } else {
                    ["2000-01-01".to_owned(), "now".to_owned()]
                };
                self.weir.try_command(&[
                    "delete", "d", "--from", &ends[0], "--to", &ends[1], "--where", &meter,
                ]);
            }
            7 => {
                let scale = self.random.u8(1..4);
                self.weir.apply(&format!("sources.s = {{ format = 'line', precision = 's', dataset = 'd', fields = {{ total = {{}}, slot = {{}}, heat.scale = {scale} }} }}"));
                self.weir.command(&["reprocess", "d"]);
                self.weir.compact();
            }
            8 => {
                self.weir.crash_and_restart();
                return true;
            }
            _ => self.write(),
        }
        false
    }
}

fn run(seed: u64) {
    let weir = Weir::started(&[]);
    let start = now() / DAY * DAY - 10 * DAY;
    let mut world = World {
        weir,
        random: fastrand::Rng::with_seed(seed),
        start,
    };
    world.settings();
    world.weir.apply("entities.b = { type = 'building', area_m2 = 7 }\nsources.s = { format = 'line', precision = 's', dataset = 'd' }");
    for meter in 0..4 {
        world.place(meter);
        world.weir.apply(&format!(
            "points.p{meter} = {{ dataset = 'd', tags.meter = 'm{meter}', entity = 'm{meter}' }}"
        ));
    }
    world.weir.post(
        "/api/v1/sources/s/messages",
        &format!("d,meter=m0 total=1,heat=1,slot=1 {}", start + DAY),
    );
    for (name, keys, _) in VIEWS {
        world.weir.apply(&format!(
            "views.{name} = {{ {keys}, every = '1d', tz = 'UTC', horizon = '8d' }}"
        ));
    }
    let subscribe = |weir: &Weir| {
        let all = QUERIES
            .map(str::to_owned)
            .into_iter()
            .chain(VIEWS.map(|(name, ..)| format!("view={name}")));
        all.map(|query| (Subscriber::open(weir, &query, ""), query))
            .collect::<Vec<_>>()
    };
    let mut subscribers = subscribe(&world.weir);
    let mut kinds = std::collections::BTreeSet::new();
    for step in 0..30 {
        // Several at once, so that they race with the upkeep of the first.
        let mut restarted = false;
        for _ in 0..world.random.u8(1..4) {
            restarted |= world.change();
        }
        if restarted {
            subscribers = subscribe(&world.weir);
        }
        let fresh = |query: &str| world.weir.get(&format!("/api/v1/series?{query}"));
        for (name, _, query) in VIEWS {
            let from = chrono::DateTime::from_timestamp(now() - 8 * DAY, 0)
                .unwrap()
                .format("%F");
            let expected = rows(&fresh(&format!("{query}&every=1d&tz=UTC&from={from}")));
            assert_eq!(
                difference(&rows(&fresh(&format!("view={name}"))), &expected),
                None,
                "seed {seed}, step {step}, {name}"
            );
        }
        for (subscriber, query) in &mut subscribers {
            subscriber.comes_to(&format!("seed {seed}, step {step}, {query}"), || {
                fresh(query)
            });
            kinds.extend(subscriber.names().into_iter().map(str::to_owned));
        }
    }
    assert_eq!(Vec::from_iter(kinds), ["delete", "snapshot", "upsert"]);
}

#[test]
fn views_and_subscribers_equal_a_fresh_query() {
    let seeds = std::env::var("WEIR_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        run(seed);
    }
}
