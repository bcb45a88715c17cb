//! How a variable's dimensions divide into space, time and layers.

use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DatasetOptions};

use super::NetCdf;
use super::array::Array;
use super::calendar::Clock;
use super::roles::{self, Companion};
use crate::earth::{Axis, Crs, Geometry, Layout};
use crate::model::Window;

/// The size in degrees that is taken for a grid of one cell.
const LONE_CELL: f64 = 0.25;

pub struct Shape {
    pub own: Companion,
    lengths: Vec<usize>,
    /// The dimensions of the rows and of the columns.
    pub sides: [Option<usize>; 2],
    pub geometry: Geometry,
    /// Longitudes and latitudes, if the cells are scattered.
    pub positions: Option<[Companion; 2]>,
    pub time: Option<(Companion, Clock)>,
    /// GHRSST's seconds from the file's time to each pixel's.
    pub lag: Option<Companion>,
}

impl Shape {
    fn outer_axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.lengths.len()).filter(|axis| !self.sides.contains(&Some(*axis)))
    }

    pub fn layer_axes(&self) -> impl Iterator<Item = usize> {
        self.outer_axes().filter(|axis| self.time.as_ref().is_none_or(|it| !it.0.axes.contains(&Some(*axis))))
    }

    pub fn planes(&self) -> usize {
        self.outer_axes().fold(1, |planes, axis| self.lengths[axis].saturating_mul(planes))
    }

    /// A plane's index along each dimension.
    pub fn place(&self, plane: u64) -> Vec<usize> {
        let (mut place, mut rest) = (vec![0; self.lengths.len()], plane as usize);
        for axis in self.outer_axes().rev() {
            (place[axis], rest) = (rest % self.lengths[axis], rest / self.lengths[axis]);
        }
        place
    }

    pub fn window(&self) -> Window {
        Window { rows: 0..self.geometry.height, columns: 0..self.geometry.width }
    }

    pub fn has_pixel_times(&self) -> bool {
        self.time.iter().flat_map(|it| &it.0.axes).any(|axis| axis.is_some() && self.sides.contains(axis))
    }
}

type Placed = ([Option<usize>; 2], Geometry);

impl NetCdf {
    pub(super) fn shape(&self, at: usize) -> Result<Shape, String> {
        let variable = &self.arrays[at];
        let lengths: Vec<usize> = variable.dimensions.iter().map(|it| it.1).collect();
        if lengths.contains(&0) {
            return Err("it is empty".to_owned());
        }
        let find = |plays: fn(&Array) -> bool| {
            roles::companion(&self.arrays, variable, |array| array.is_numeric() && plays(array))
        };
        let time = find(roles::is_time).map(|time| {
            let array = &self.arrays[time.array];
            Clock::parse(array.text("units"), array.text("calendar")).map(|clock| (time, clock))
        });
        let (time, lag) = (time.transpose()?, find(|array| array.name() == "sst_dtime"));
        let angles = find(roles::is_longitude).zip(find(roles::is_latitude));
        let spans = angles.as_ref().map(|(lon, lat)| (lon.spans(variable), lat.spans(variable)));
        let mut positions = None;
        let (sides, geometry) = match (angles, spans) {
            (Some((lon, lat)), Some((x, y))) if x.len().max(y.len()) < 2 && (x != y || x.is_empty()) => {
                ([y.first().copied(), x.first().copied()], self.rectangle(&lon, &lat)?)
            }
            (angles, spans) => match (self.projected(variable)?, angles, spans) {
                (Some(placed), ..) => placed,
                (None, Some((lon, lat)), Some((x, y))) if x == y && x.len() <= 2 => {
                    let sides = [x.first().copied(), x.get(1).copied()];
                    let [height, width] = sides.map(|side| side.map_or(1, |axis| lengths[axis]));
                    let timed =
                        time.iter().flat_map(|it| it.0.axes.iter().flatten()).any(|axis| x.contains(axis));
                    let swath = timed || lag.is_some() || self.says_it_is_a_swath();
                    let layout = Layout::Scattered { swath, key: self.arrays[lat.array].path.clone() };
                    positions = Some([lon, lat]);
                    (sides, Geometry { width, height, layout })
                }
                _ => {
                    return Err(
                        "it has no latitudes and longitudes, and no projection that GDAL knows; add them"
                            .to_owned(),
                    );
                }
            },
        };
        let own = Companion { array: at, axes: (0..lengths.len()).map(Some).collect() };
        Ok(Shape { own, lengths, sides, geometry, positions, time, lag })
    }

    fn says_it_is_a_swath(&self) -> bool {
        let text = |name| self.attributes.text(name).to_lowercase();
        [text("cdm_data_type"), text("featureType")].iter().any(|kind| kind == "swath")
            || ["l1", "l2"].iter().any(|level| text("processing_level").starts_with(level))
    }

    fn rectangle(&self, lon: &Companion, lat: &Companion) -> Result<Geometry, String> {
        let (x, y) = (self.coordinates(&self.arrays[lon.array])?, self.coordinates(&self.arrays[lat.array])?);
        let steps = x.windows(2).chain(y.windows(2)).map(|pair| (pair[1] - pair[0]).abs());
        let lone = steps.reduce(f64::min).unwrap_or(LONE_CELL);
        if y.iter().any(|lat| lat.abs() > 90.01) {
            return Err("its latitudes are not in degrees from -90 to 90".to_owned());
        }
        Ok(Geometry::of_axes(Crs::degrees(), Axis::new(x, true, lone)?, Axis::new(y, false, lone)?))
    }

    fn crs(&self, variable: &Array, mapping: &Array) -> Option<Crs> {
        let text =
            ["crs_wkt", "spatial_ref"].iter().map(|name| mapping.text(name)).find(|text| !text.is_empty());
        let written = text.and_then(|text| SpatialRef::from_wkt(text).ok());
        // GDAL knows how CF spells each projection's parameters.
        let spelt = || {
            let name = format!("NETCDF:\"{}\":/{}", self.path.display(), variable.path);
            let options = DatasetOptions { allowed_drivers: Some(&["netCDF"]), ..DatasetOptions::default() };
            Dataset::open_ex(name, options).ok()?.spatial_ref().ok()
        };
        Crs::of(&written.or_else(spelt)?)
    }

    fn projected(&self, variable: &Array) -> Result<Option<Placed>, String> {
        let along = |axis| roles::companion(&self.arrays, variable, |array| roles::is_projected(array, axis));
        let is_mapping = |array: &Array| {
            ["grid_mapping_name", "crs_wkt", "spatial_ref"].iter().any(|name| !array.text(name).is_empty())
        };
        let mapping = roles::companion(&self.arrays, variable, is_mapping).map(|it| &self.arrays[it.array]);
        let (Some(x), Some(y), Some(mapping)) = (along("x"), along("y"), mapping) else { return Ok(None) };
        // A rotated pole counts as geographic, and comes with positions of its own.
        let is_rotated = mapping.text("grid_mapping_name").starts_with("rotated");
        let crs = self.crs(variable, mapping).filter(|_| !is_rotated && x.axes != y.axes);
        let Some(crs) = crs else { return Ok(None) };
        let axis = |of: &Companion, is_longitude| {
            let array = &self.arrays[of.array];
            let metres = match array.text("units") {
                _ if crs.geographic => None,
                "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => Some(1000.0),
                "m" | "meter" | "meters" | "metre" | "metres" => Some(1.0),
                "rad" | "radian" | "radians" => mapping.attributes.number("perspective_point_height"),
                _ => None,
            };
            let scale = metres.map_or(1.0, |metres| (metres / crs.metres_per_unit() * 1e9).round() / 1e9);
            let centres = self.coordinates(array)?.into_iter().map(|centre| centre * scale).collect();
            Axis::new(centres, is_longitude, LONE_CELL / crs.degrees_per_unit)
        };
        let (columns, rows) = (axis(&x, crs.geographic)?, axis(&y, false)?);
        Ok(Some(([y.axes[0], x.axes[0]], Geometry::of_axes(crs, columns, rows))))
    }
}
