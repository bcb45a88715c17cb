//! Seeded readings of each kind, with the faults that real sensors and meters have.

use fastrand::Rng;
use serde_json::json;

use super::{HOUR, at};
use crate::support::Weir;

/// Each has one field, `v`, and a source of its own name.
pub struct Dataset {
    pub name: &'static str,
    settings: &'static str,
    /// The curve aggregates whose buckets add up.
    pub totals: &'static [&'static str],
}

const LEVEL: &[&str] = &["integral", "hdd", "cdd"];
const METER: &[&str] = &["consumption", "integral"];

pub static DATASETS: [Dataset; 8] = [
    Dataset {
        name: "samples",
        settings: "kind = 'sample', unit = 'kW'",
        totals: LEVEL,
    },
    Dataset {
        name: "steps",
        settings: "kind = 'step', unit = 'kW'",
        totals: LEVEL,
    },
    Dataset {
        name: "short_steps",
        settings: "kind = 'step', unit = 'kW', max_gap = '30m'",
        totals: LEVEL,
    },
    Dataset {
        name: "amounts",
        settings: "kind = 'interval', unit = 'kWh', duration = '15m'",
        totals: METER,
    },
    Dataset {
        name: "plain_counters",
        settings: "kind = 'counter', unit = 'm3'",
        totals: METER,
    },
    Dataset {
        name: "rated_counters",
        settings: "kind = 'counter', unit = 'm3', modulus = 1000, max_rate = 20, max_gap = '2h', \
                   replacements = [{ at = '2025-03-29T12:00:00Z', final = 990.0, initial = 0.5 }]",
        totals: METER,
    },
    Dataset {
        name: "resetting_counters",
        settings: "kind = 'counter', resets = true",
        totals: METER,
    },
    Dataset {
        name: "net_counters",
        settings: "kind = 'counter', net = true",
        totals: METER,
    },
];

#[derive(Clone, Copy)]
pub struct Reading {
    pub meter: &'static str,
    pub time: i64,
    pub value: f64,
    pub quality: &'static str,
}

/// Two days before Dublin's clocks go forward.
pub fn spring() -> i64 {
    at("2025-03-28T00:00:00Z")
}

/// Two days before they go back.
pub fn autumn() -> i64 {
    at("2025-10-24T00:00:00Z")
}

impl Dataset {
    pub fn define(&self, weir: &Weir) {
        let name = self.name;
        let settings = self.settings;
        weir.apply(&format!(
            "[datasets.{name}]
             timezone = 'Europe/Dublin'
             fields.v = {{ {settings} }}
             [sources.{name}]
             dataset = '{name}'
             time = {{ from = 't', format = 'epoch_s' }}
             tags = {{ meter = 'meter' }}
             fields.v = {{}}
             quality = 'q'"
        ));
    }

    pub fn send(&self, weir: &Weir, readings: &[Reading]) {
        let message = |one: &Reading| json!({ "t": one.time, "meter": one.meter, "v": one.value, "q": one.quality });
        let body = json!(readings.iter().map(message).collect::<Vec<_>>()).to_string();
        let reply = weir.post(&format!("/api/v1/sources/{}/messages", self.name), &body);
        assert_eq!(reply["accepted"], readings.len(), "{reply}");
    }

    /// Asks for every curve aggregate that the kind has.
    pub fn query(&self) -> String {
        let base = if self.totals == LEVEL { "&base=20" } else { "" };
        format!(
            "dataset={}&epoch=s&agg=count,time_mean,{}{base}",
            self.name,
            self.totals.join(",")
        )
    }

    /// About `pace` seconds apart. The number of faults does not grow with `count`, so that a long series
    /// has clean stretches, which summaries can stand for.
    pub fn readings(
        &self,
        random: &mut Rng,
        meter: &'static str,
        start: i64,
        count: usize,
        pace: i64,
    ) -> Vec<Reading> {
        let mut time = start;
        let mut readings = Vec::new();
        let mut register = 900.0_f64;
        let mut level = 20.0_f64;
        // What a faulty meter shows in place of its register, and for how many more readings.
        let mut shown = 0.0;
        let mut remaining = 0;
        for _ in 0..count {
            let mut elapsed = if self.name == "amounts" {
                900
            } else {
                random.i64(1..2 * pace)
            };
            let mut quality = "good";
            match random.usize(..count / 2) {
                0 => elapsed += random.i64(HOUR..30 * HOUR),
                1 => quality = "bad",
                2 => quality = "estimated",
                3 => (shown, remaining) = (0.0, random.u8(1..5)),
                4 => (shown, remaining) = (register + 5000.0, random.u8(1..5)),
                5 => (shown, remaining) = (register - 0.125, 1),
                6 => register = if random.bool() { 0.0 } else { register + 400.0 },
                _ => {}
            }
            time += elapsed;
            register +=
                (random.f64() * 10.0 * elapsed as f64 / HOUR as f64 * 1024.0).round() / 1024.0;
            if self.name == "rated_counters" {
                register %= 1000.0;
            }
            level = (level + f64::from(random.i8(-2..=2)) / 4.0).clamp(10.0, 30.0);
            let value = if !self.name.ends_with("counters") {
                level
            } else if remaining > 0 {
                remaining -= 1;
                shown
            } else {
                register
            };
            readings.push(Reading {
                meter,
                time,
                value,
                quality,
            });
        }
        readings
    }
}
