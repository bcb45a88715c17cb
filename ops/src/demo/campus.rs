//! A simulated campus: five buildings, each with a water meter, a power meter and three rooms.
//!
//! The library has had a leak for five days, and three weeks ago the science block's water meter
//! read zero for half an hour.

use std::f64::consts::TAU;
use std::fmt::Write;

use chrono::{DateTime, Datelike, Timelike};
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, SECOND, Span};

const LEAK_LITRES_A_MINUTE: f64 = 3.0;

struct Building {
    name: &'static str,
    /// Litres a minute.
    peak_flow: f64,
    /// kW.
    peak_power: f64,
    residential: bool,
}

const BUILDINGS: [Building; 5] = [
    Building {
        name: "arts",
        peak_flow: 9.0,
        peak_power: 60.0,
        residential: false,
    },
    Building {
        name: "library",
        peak_flow: 14.0,
        peak_power: 95.0,
        residential: false,
    },
    Building {
        name: "residence",
        peak_flow: 30.0,
        peak_power: 70.0,
        residential: true,
    },
    Building {
        name: "science",
        peak_flow: 22.0,
        peak_power: 240.0,
        residential: false,
    },
    Building {
        name: "sports",
        peak_flow: 26.0,
        peak_power: 110.0,
        residential: false,
    },
];

/// Water meters send JSON, as a building-management system would. The rest send line protocol.
#[derive(Default)]
pub struct Messages {
    pub json: String,
    pub lines: String,
}

pub struct Campus {
    random: fastrand::Rng,
    last: Nanos,
    leak_since: Nanos,
    pub glitch: Span,
    /// One for each building.
    registers: [Registers; 5],
}

struct Registers {
    litres: f64,
    /// kWh.
    energy: f64,
}

/// How busy a building is, from 0 to 1.
fn occupancy(hour: f64, weekend: bool, residential: bool) -> f64 {
    let hump =
        |middle: f64, half_width: f64| (1.0 - ((hour - middle) / half_width).powi(2)).max(0.0);
    match (residential, weekend) {
        (true, _) => (hump(8.0, 2.0) + hump(20.0, 3.5) + 0.3 * hump(14.0, 6.0)).min(1.0),
        (false, true) => 0.2 * hump(14.0, 4.0),
        (false, false) => hump(13.5, 6.5),
    }
}

impl Campus {
    pub fn new(start: Nanos, now: Nanos) -> Campus {
        let mut random = fastrand::Rng::with_seed(7);
        let glitch = now - now % DAY - 21 * DAY + 14 * HOUR;
        Campus {
            registers: std::array::from_fn(|_| Registers {
                litres: random.f64() * 2e7,
                energy: random.f64() * 9e5,
            }),
            random,
            last: start,
            leak_since: now - 5 * DAY,
            glitch: Span {
                start: glitch,
                end: glitch + 30 * MINUTE,
            },
        }
    }

    /// Moves on to `time`, and adds what every sensor then says.
    pub fn read(&mut self, time: Nanos, out: &mut Messages) {
        let minutes = (time - self.last) as f64 / MINUTE as f64;
        self.last = time;
        let local = DateTime::from_timestamp_nanos(time).with_timezone(&chrono_tz::Europe::Dublin);
        let hour = f64::from(local.num_seconds_from_midnight()) / 3600.0;
        let winter = (f64::from(local.ordinal()) / 365.0 * TAU).cos();
        let second = time / SECOND;
        for (building, Registers { litres, energy }) in
            BUILDINGS.into_iter().zip(&mut self.registers)
        {
            let Building {
                name,
                peak_flow,
                peak_power,
                residential,
            } = building;
            let mut noise = |size: f64| (self.random.f64() - 0.5) * size;
            let busy = occupancy(hour, local.weekday().number_from_monday() > 5, residential);
            let leak = if name == "library" && time >= self.leak_since {
                LEAK_LITRES_A_MINUTE
            } else {
                0.0
            };
            let flow = peak_flow * busy * (1.0 + noise(0.8)) + leak;
            let demand = peak_power * (0.25 + 0.06 * winter + 0.65 * busy + noise(0.06));
            *litres += flow * minutes;
            *energy += demand * minutes / 60.0;
            let shown = if name == "science" && self.glitch.contains(time) {
                0.0
            } else {
                *litres
            };
            let meter = format!(r#""meter":{{"id":"{name}-main","building":"{name}"}}"#);
            writeln!(
                out.json,
                r#"{{{meter},"ts":{second},"litres":{shown:.0},"flow":{flow:.2}}}"#
            )
            .ok();
            writeln!(
                out.lines,
                "power,building={name} demand={demand:.1},energy={energy:.1} {second}"
            )
            .ok();
            for room in 1..=3 {
                let people = busy * (0.4 + 0.2 * f64::from(room));
                let temperature = 19.0 - 1.2 * winter + 3.0 * people + noise(0.4);
                let humidity = 46.0 - 5.0 * winter + 9.0 * people + noise(2.0);
                let co2 = 430.0 + 850.0 * people + noise(40.0);
                let fields =
                    format!("temperature={temperature:.1},humidity={humidity:.0},co2={co2:.0}");
                writeln!(
                    out.lines,
                    "rooms,building={name},room={room}01 {fields} {second}"
                )
                .ok();
            }
        }
    }
}
