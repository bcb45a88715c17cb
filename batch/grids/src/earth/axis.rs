//! The centres of a grid's columns or rows.

use serde::{Deserialize, Serialize};

use super::EarthError;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// They rise or fall, perhaps unevenly.
    pub centres: Vec<f64>,
    /// The mean distance between them.
    pub step: f64,
}

impl Axis {
    /// `lone_step` is the size of a cell that has no neighbour.
    pub fn new(
        mut centres: Vec<f64>,
        is_longitude: bool,
        lone_step: f64,
    ) -> Result<Axis, EarthError> {
        if is_longitude {
            for at in 1..centres.len() {
                centres[at] -= ((centres[at] - centres[at - 1]) / 360.0).round() * 360.0;
            }
        }
        let ordered = centres.is_sorted_by(|a, b| a < b) || centres.is_sorted_by(|a, b| a > b);
        let step = match centres[..] {
            [only] if only.is_finite() => lone_step,
            [first, .., last] if ordered && (last - first).is_finite() => {
                (last - first).abs() / (centres.len() - 1) as f64
            }
            _ => return Err(EarthError::UnorderedAxis),
        };
        Ok(Axis { centres, step })
    }

    /// `count` cells from `edge`. A negative size falls.
    pub fn even(edge: f64, size: f64, count: usize) -> Axis {
        Axis {
            centres: (0..count)
                .map(|at| edge + (at as f64 + 0.5) * size)
                .collect(),
            step: size.abs(),
        }
    }

    /// The lower and the upper.
    pub fn edges(&self) -> [f64; 2] {
        let (first, last) = match self.centres[..] {
            [first, second, ..] => {
                let end = &self.centres[self.centres.len() - 2..];
                (
                    first - (second - first) / 2.0,
                    end[1] + (end[1] - end[0]) / 2.0,
                )
            }
            _ => (
                self.centres[0] - self.step / 2.0,
                self.centres[0] + self.step / 2.0,
            ),
        };
        [first.min(last), first.max(last)]
    }

    pub fn is_even(&self) -> bool {
        self.centres
            .windows(2)
            .all(|pair| ((pair[1] - pair[0]).abs() / self.step - 1.0).abs() < 0.01)
    }

    /// The cells on either side of a coordinate, and the share of the second in it.
    pub fn between(&self, mut at: f64, is_longitude: bool) -> Option<(usize, usize, f64)> {
        let [low, high] = self.edges();
        let last = self.centres.len() - 1;
        if is_longitude && !(low..=high).contains(&at) {
            at = low + (at - low).rem_euclid(360.0);
        }
        let circles = is_longitude && high - low > 360.0 - 1e-3;
        if !(circles && at.is_finite() || (low..=high).contains(&at)) {
            return None;
        }
        let rises = self.centres[0] < self.centres[last];
        let after = self
            .centres
            .partition_point(|centre| (*centre < at) == rises);
        let gap = 360.0 - (self.centres[last] - self.centres[0]).abs();
        Some(match after {
            0 if circles && gap > 0.0 => (0, last, (at - self.centres[0]).abs() / gap),
            0 => (0, 0, 0.0),
            _ if after <= last => {
                let from = self.centres[after - 1];
                let to = self.centres[after];
                (after - 1, after, (at - from) / (to - from))
            }
            _ if circles && gap > 0.0 => (last, 0, (at - self.centres[last]).abs() / gap),
            _ => (last, last, 0.0),
        })
    }

    pub fn nearest(&self, at: f64, is_longitude: bool) -> Option<usize> {
        self.between(at, is_longitude)
            .map(|(one, other, share)| if share < 0.5 { one } else { other })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_longitude_is_the_one_that_a_search_finds() {
        let apart = |a: f64, b: f64| crate::earth::wrapped(a - b).abs();
        for (first, step, count) in [
            (0, 10, 36),
            (-180, 10, 36),
            (350, -10, 36),
            (330, 10, 7),
            (20, -10, 5),
        ] {
            let written = (0..count)
                .map(|at| f64::from((first + at * step) % 360))
                .collect();
            let axis = Axis::new(written, true, 1.0).unwrap();
            for lon in (-400..400).map(|lon| f64::from(lon) + 0.3) {
                let expected = axis
                    .centres
                    .iter()
                    .position(|centre| apart(*centre, lon) < 5.0);
                assert_eq!(
                    axis.nearest(lon, true),
                    expected,
                    "{lon} from {first} by {step}"
                );
            }
        }
    }
}
