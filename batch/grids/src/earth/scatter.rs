//! Cells that each have their own position: a swath, a curved grid, a reduced Gaussian one.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Footprint, around};

/// Longitudes and latitudes, unless a CRS goes with them. NaN is nowhere.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Points {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

type Vector = [f64; 3];

fn vector(lon: f64, lat: f64) -> Vector {
    let (sin_lon, cos_lon) = lon.to_radians().sin_cos();
    let (sin_lat, cos_lat) = lat.to_radians().sin_cos();
    [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat]
}

fn chord(one: Vector, other: Vector) -> f64 {
    (0..3)
        .map(|axis| (one[axis] - other[axis]).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// The lowest and the highest.
fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| {
        [low.min(value), high.max(value)]
    })
}

impl FromIterator<(f64, f64)> for Points {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(points: I) -> Points {
        let (x, y) = points.into_iter().unzip();
        Points { x, y }
    }
}

impl Points {
    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        self.x.iter().copied().zip(self.y.iter().copied())
    }

    /// The distance in degrees that nine in ten neighbours are within, which leaves out a swath's gaps.
    pub fn spacing(&self, width: usize) -> f64 {
        let at = |cell: usize| vector(self.x[cell], self.y[cell]);
        let typical = |apart: usize| {
            let cells = (apart..self.x.len()).step_by((self.x.len() / 4096) | 1);
            let mut chords: Vec<f64> = cells
                .map(|cell| chord(at(cell), at(cell - apart)))
                .collect();
            chords.retain(|chord| *chord > 0.0);
            chords.sort_by(f64::total_cmp);
            chords
                .get(chords.len() * 9 / 10)
                .map(|chord| chord.to_degrees())
        };
        [1, width]
            .into_iter()
            .filter_map(typical)
            .reduce(f64::max)
            .unwrap_or(0.25)
    }

    pub fn footprint(&self, width: usize) -> Option<Footprint> {
        let longitudes_from = |start: f64| {
            range(
                self.x
                    .iter()
                    .map(|lon| (lon - start).rem_euclid(360.0) + start),
            )
        };
        let signed = longitudes_from(-180.0);
        let positive = longitudes_from(0.0);
        let signed_is_narrower = signed[1] - signed[0] <= positive[1] - positive[0] + 1e-6;
        let [west, east] = if signed_is_narrower { signed } else { positive };
        let [south, north] = range(self.y.iter().copied());
        let spacing = self.spacing(width);
        let sideways = spacing / south.abs().max(north.abs()).to_radians().cos().max(1e-9);
        let bounds = [
            west - sideways,
            south - spacing,
            east + sideways,
            north + spacing,
        ];
        (west <= east && south <= north).then(|| Footprint::new(around(bounds), spacing))
    }
}

/// Finds the nearest of many points on the sphere, through cubes as large as the reach.
pub struct Nearest {
    reach: f64,
    cubes: HashMap<[i32; 3], Vec<(usize, Vector)>>,
}

impl Nearest {
    pub fn new(points: &Points, reach_in_degrees: f64) -> Nearest {
        let mut nearest = Nearest {
            reach: reach_in_degrees.to_radians().max(1e-8),
            cubes: HashMap::default(),
        };
        for (at, (lon, lat)) in points.iter().enumerate() {
            if !(lon + lat).is_finite() {
                continue;
            }
            let point = vector(lon, lat);
            let cube = point.map(|coordinate| nearest.cube(coordinate));
            nearest.cubes.entry(cube).or_default().push((at, point));
        }
        nearest
    }

    fn cube(&self, coordinate: f64) -> i32 {
        (coordinate / (2.0 * self.reach)).floor() as i32
    }

    pub fn to(&self, lon: f64, lat: f64) -> Option<usize> {
        let point = vector(lon, lat);
        let mut nearest = None;
        let mut shortest = self.reach;
        let [xs, ys, zs] = point.map(|coordinate| {
            self.cube(coordinate - self.reach)..=self.cube(coordinate + self.reach)
        });
        for x in xs {
            for cube in ys.clone().flat_map(|y| zs.clone().map(move |z| [x, y, z])) {
                for (at, other) in self.cubes.get(&cube).into_iter().flatten() {
                    let apart = chord(point, *other);
                    if apart < shortest {
                        shortest = apart;
                        nearest = Some(*at);
                    }
                }
            }
        }
        nearest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_point_is_the_one_that_a_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut anywhere = || (random.f64() * 720.0 - 360.0, random.f64() * 180.0 - 90.0);
        let points: Points = (0..500).map(|_| anywhere()).collect();
        let nearest = Nearest::new(&points, 6.0);
        for (lon, lat) in (0..500).map(|_| anywhere()) {
            let chords = points
                .iter()
                .map(|(x, y)| chord(vector(x, y), vector(lon, lat)))
                .enumerate();
            let within = chords.filter(|(_, chord)| *chord < 6f64.to_radians());
            assert_eq!(
                nearest.to(lon, lat),
                within.min_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
            );
        }
    }
}
