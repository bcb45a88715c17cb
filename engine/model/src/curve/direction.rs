//! Angles, such as a wind's direction. Their mean is that of their unit vectors, so 350° and 10° give 0°.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::ledger::seconds;
use super::levels::{Level, level};
use super::{Flags, Ledger, Stretch};
use crate::summary::Point;
use crate::time::{Nanos, Span};

/// Opposite directions leave this share of their weight, by rounding alone.
const CANCELLED: f64 = 1e-9;

/// A weighted sum of unit vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    east: f64,
    north: f64,
    weight: f64,
}

impl Heading {
    pub fn of(degrees: f64, weight: f64) -> Heading {
        let (east, north) = degrees.to_radians().sin_cos();
        Heading {
            east: east * weight,
            north: north * weight,
            weight,
        }
    }

    /// From 0 up to 360. NaN if there are no directions, or they cancel out.
    pub fn degrees(self) -> f64 {
        if self.east.hypot(self.north) <= CANCELLED * self.weight {
            return f64::NAN;
        }
        // Rounded, or north would be 359.99999999999994 as often as 0.
        let degrees = (self.east.atan2(self.north).to_degrees() * 1e9).round() / 1e9;
        degrees.rem_euclid(360.0) + 0.0
    }
}

impl AddAssign for Heading {
    fn add_assign(&mut self, other: Heading) {
        self.east += other.east;
        self.north += other.north;
        self.weight += other.weight;
    }
}

pub(super) fn walk<S: Stretch>(
    mut next: impl FnMut() -> Result<Option<S>, S::Error>,
    max_gap: Nanos,
    ledger: &mut Ledger,
) -> Result<(), S::Error> {
    let mut before: Level = None;
    while let Some(stretch) = next()? {
        let slice = stretch.load()?;
        for (to, flags) in slice
            .range
            .filter_map(|index| level(&slice.readings, index))
        {
            if let Some((from, more)) = before.replace((to, flags))
                && to.time.saturating_sub(from.time) <= max_gap
            {
                turn(from, to, flags | more, ledger);
            }
        }
    }
    Ok(())
}

/// Enters a steady turn, the short way round.
fn turn(from: Point, to: Point, flags: Flags, ledger: &mut Ledger) {
    let span = Span {
        start: from.time,
        end: to.time,
    };
    let angle = (to.value - from.value + 180.0).rem_euclid(360.0) - 180.0;
    let per_second = angle / seconds(span);
    ledger.each(span, |tally, part| {
        let length = seconds(part);
        let middle = seconds(Span {
            end: part.start,
            ..span
        }) + length / 2.0;
        // The area under a turning vector points at its middle, and is shorter the further it turns.
        let half_turn = (per_second * length / 2.0).to_radians();
        let shortening = if half_turn == 0.0 {
            1.0
        } else {
            half_turn.sin() / half_turn
        };
        tally.heading += Heading::of(from.value + per_second * middle, length * shortening);
        tally.covered += part.end.saturating_sub(part.start);
        tally.flags |= flags;
    });
}
