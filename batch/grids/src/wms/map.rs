//! GetMap.

use weir_core::pipeline::Formula;
use weir_core::time::{Nanos, Span, Zone, parse_instant};
use weir_serving::{Error, GridReply, HeldVariable, Params, Result, Snapshot};

use super::ramp::{RAMPS, jpeg, palette, png, shade};
use super::{Fault, JPEG, LONGEST_SIDE, PNG, coded};
use crate::Service;
use crate::crawler::Collection;
use crate::earth::{BoundingBox, Crs};
use crate::model::Labels;
use crate::request::{Frame, Selection, Sweep, bounds, numbers};

/// A larger layer's extremes are those of a sample of its cells.
const MOST_CELLS_FOR_A_RANGE: usize = 1 << 21;
const RANGES_KEPT: usize = 10_000;

fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::Invalid(format!("{name} is missing; GetMap of WMS 1.3.0 needs it")))
}

fn frame(params: &Params) -> Result<Frame, Fault> {
    let crs = required("CRS", params.one("CRS", Crs::named).map_err(coded("InvalidCRS"))?)?;
    let mut corners = required("BBOX", params.one("BBOX", bounds)?)?;
    if !params.all("CRS").concat().eq_ignore_ascii_case("CRS:84")
        && crs.has_north_first().map_err(Error::Invalid)?
    {
        corners = [corners[1], corners[0], corners[3], corners[2]];
    }
    let side = |name| required(name, params.number(name, 1..=LONGEST_SIDE)?);
    Ok(Frame::filling(crs, corners, side("WIDTH")?, side("HEIGHT")?))
}

/// One variable, at one time and in one layer.
struct Picture<'a> {
    collection: &'a Collection<'a>,
    formula: Formula,
    time: Option<Nanos>,
    chosen: Labels,
}

impl<'a> Picture<'a> {
    fn new(collection: &'a Collection, variable: &HeldVariable, params: &Params) -> Result<Picture<'a>> {
        let wanted = params.one("TIME", |text| match text {
            "current" => Ok(Nanos::MAX),
            _ => parse_instant(text, Zone::UTC, collection.snapshot.now),
        })?;
        let time =
            variable.times.iter().copied().min_by_key(|time| time.abs_diff(wanted.unwrap_or(Nanos::MAX)));
        let mut chosen = Labels::new();
        for name in variable.dimensions.keys() {
            chosen.extend(
                params.text(&format!("DIM_{}", name.to_uppercase()))?.map(|value| (name.clone(), value)),
            );
        }
        let mut picture = Picture { collection, formula: Formula::of(&variable.name), time, chosen };
        // What is not chosen is taken from the first plane, so that the labels are those of one that exists.
        if let Some(part) = picture.select(None)?.parts.first() {
            picture.chosen = part.variable.layers[part.planes[0].layer].clone();
        }
        Ok(picture)
    }

    fn select(&self, area: Option<BoundingBox>) -> Result<Selection<'a>> {
        let span = self.time.map_or(Span::ALL, |time| Span::through(time, time));
        Selection::new(self.collection, &self.formula, area, span, &self.chosen)
    }

    fn sweep(&self, selection: &Selection, frame: &Frame, mut each: impl FnMut(usize, &[f64])) -> Result<()> {
        let sweep = Sweep { collection: self.collection, selection, formula: &self.formula, bilinear: false };
        sweep.over(frame, [1, 1], |slot, first, values| {
            if slot == 0 {
                each(first, values);
            }
        })
    }

    /// `None` if it has no values.
    fn extremes(&self) -> Result<Option<[f64; 2]>> {
        let (ranges, selection) = (&self.collection.index.ranges, self.select(None)?);
        let key = (self.formula.names()[0].clone(), self.time, self.chosen.clone());
        if let Some(known) = ranges.lock().get(&key).copied().or(selection.parts.is_empty().then_some(None)) {
            return Ok(known);
        }
        let (mut frame, mut range) = (Frame::native(&selection, None)?, [f64::NAN; 2]);
        let skip = (frame.cells() as f64 / MOST_CELLS_FOR_A_RANGE as f64).sqrt().ceil().max(1.0) as usize;
        for axis in [&mut frame.x, &mut frame.y] {
            axis.centres = axis.centres.iter().copied().step_by(skip).collect();
        }
        self.sweep(&selection, &frame, |_, values| {
            range = values.iter().fold(range, |[low, high], value| [low.min(*value), high.max(*value)]);
        })?;
        let (range, mut ranges) = ((!range[0].is_nan()).then_some(range), ranges.lock());
        if ranges.len() >= RANGES_KEPT {
            ranges.clear();
        }
        ranges.insert(key, range);
        Ok(range)
    }
}

pub fn draw(service: &Service, snapshot: &Snapshot, params: &Params) -> Result<GridReply, Fault> {
    let layer = required("LAYERS", params.text("LAYERS")?)?;
    let (name, variable) = layer.split_once('/').unwrap_or((&layer, ""));
    let collection = service.open_collection(snapshot, name).map_err(coded("LayerNotDefined"))?;
    let variable =
        collection.index.holding.variables.iter().find(|held| held.name == variable).ok_or_else(|| {
            let reason =
                format!("there is no layer {layer:?}; ask for one at a time, of those in GetCapabilities");
            coded("LayerNotDefined")(Error::NotFound(reason))
        })?;
    let ramp = params.choice("STYLES", &RAMPS).map_err(coded("StyleNotDefined"))?.unwrap_or(RAMPS[0].1);
    let format =
        params.choice("FORMAT", &[(PNG, PNG), (JPEG, JPEG)]).map_err(coded("InvalidFormat"))?.unwrap_or(PNG);
    let colour = params.one("BGCOLOR", |text| {
        let digits = text.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
        digits.ok_or_else(|| format!("{text:?} is not a colour; write it like 0xFFFFFF"))
    })?;
    let clear = params.all("TRANSPARENT").concat().eq_ignore_ascii_case("true");
    let given = params.one("COLORSCALERANGE", |text| match numbers(text).as_deref() {
        Some(&[low, high]) if low < high => Ok([low, high]),
        _ => Err(format!("{text:?} is not a range; write LOW,HIGH")),
    })?;
    let frame = frame(params)?;
    let picture = Picture::new(&collection, variable, params).map_err(coded("InvalidDimensionValue"))?;
    let range = if given.is_some() { given } else { picture.extremes()? };
    let ([west, east], [south, north]) = (frame.x.edges(), frame.y.edges());
    let selection = picture.select(frame.crs.extent([west, south, east, north]).ok())?;
    let mut shades = vec![0; frame.cells()];
    if !selection.parts.is_empty() {
        picture.sweep(&selection, &frame, |first, values| {
            shades[first..]
                .iter_mut()
                .zip(values)
                .for_each(|(to, value)| *to = shade(*value, range.unwrap_or_default()));
        })?;
    }
    let (size, palette) = ((frame.width(), frame.y.centres.len()), palette(ramp, colour.unwrap_or(0xffffff)));
    let body = match format {
        PNG => png(&shades, size, &palette, clear).map_err(|fault| fault.to_string()),
        _ => jpeg(&shades, size, &palette).map_err(|fault| fault.to_string()),
    };
    let mut headers = vec![("content-type", format.to_owned())];
    headers.extend(range.map(|[low, high]| ("x-weir-range", format!("{low},{high}"))));
    Ok(GridReply { headers, body: body.map_err(Error::Internal)? })
}
