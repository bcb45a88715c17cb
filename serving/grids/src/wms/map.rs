//! GetMap.

use weir_http::GridReply;
use weir_model::time::{Nanos, Span, Zone, parse_instant};
use weir_query::{Error, HeldVariable, Params, Result, Snapshot};
use weir_rules::Formula;

use super::ramp::{RAMPS, jpeg, palette, png, shade};
use super::{Fault, JPEG, LONGEST_SIDE, PNG, coded};
use crate::collections::{Collection, Collections};
use crate::request::{Frame, Scan, Selection, bounds, invalid, numbers};
use weir_grids::earth::{BoundingBox, Crs};
use weir_grids::model::Labels;

/// A larger layer's extremes are those of a sample of its cells.
const MOST_CELLS_FOR_A_RANGE: usize = 1 << 21;
const RANGES_KEPT: usize = 10_000;

#[derive(Debug, thiserror::Error)]
enum StyleError {
    #[error("{text:?} is not a colour; write it like 0xFFFFFF")]
    Colour { text: String },
    #[error("{text:?} is not a range; write LOW,HIGH")]
    Range { text: String },
}

fn colour(text: &str) -> Result<u32, StyleError> {
    let digits = text.strip_prefix("0x");
    let colour = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
    colour.ok_or_else(|| StyleError::Colour {
        text: text.to_owned(),
    })
}

fn scale_range(text: &str) -> Result<[f64; 2], StyleError> {
    match numbers(text).as_deref() {
        Some(&[low, high]) if low < high => Ok([low, high]),
        _ => Err(StyleError::Range {
            text: text.to_owned(),
        }),
    }
}

fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::Invalid(format!("{name} is missing; GetMap of WMS 1.3.0 needs it")))
}

fn frame(params: &Params) -> Result<Frame, Fault> {
    let crs = required(
        "CRS",
        params.one("CRS", Crs::named).map_err(coded("InvalidCRS"))?,
    )?;
    let mut corners = required("BBOX", params.one("BBOX", bounds)?)?;
    let is_east_first = params.all("CRS").concat().eq_ignore_ascii_case("CRS:84");
    if !is_east_first && crs.has_north_first().map_err(invalid)? {
        corners = [corners[1], corners[0], corners[3], corners[2]];
    }
    let side = |name| required(name, params.number(name, 1..=LONGEST_SIDE)?);
    Ok(Frame::filling(
        crs,
        corners,
        side("WIDTH")?,
        side("HEIGHT")?,
    ))
}

/// One variable, at one time and in one layer.
struct Picture<'a> {
    collection: &'a Collection<'a>,
    formula: Formula,
    time: Option<Nanos>,
    chosen: Labels,
}

impl<'a> Picture<'a> {
    fn new(
        collection: &'a Collection,
        variable: &HeldVariable,
        params: &Params,
    ) -> Result<Picture<'a>> {
        let wanted = params.one("TIME", |text| match text {
            "current" => Ok(Nanos::MAX),
            _ => parse_instant(text, Zone::UTC, collection.snapshot.now),
        })?;
        let time = variable
            .times
            .iter()
            .copied()
            .min_by_key(|time| time.abs_diff(wanted.unwrap_or(Nanos::MAX)));
        let mut chosen = Labels::new();
        for name in variable.dimensions.keys() {
            if let Some(value) = params.text(&format!("DIM_{}", name.to_uppercase()))? {
                chosen.push((name.clone(), value));
            }
        }
        let mut picture = Picture {
            collection,
            formula: Formula::of(&variable.name),
            time,
            chosen,
        };
        // What is not chosen is taken from the first plane, so that the labels are those of one that exists.
        if let Some(part) = picture.select(None)?.parts.first() {
            picture.chosen = part.variable.layers[part.planes[0].layer].clone();
        }
        Ok(picture)
    }

    fn select(&self, area: Option<BoundingBox>) -> Result<Selection<'a>> {
        let span = self
            .time
            .map_or(Span::ALL, |time| Span::through(time, time));
        Selection::new(self.collection, &self.formula, area, span, &self.chosen)
    }

    fn scan(
        &self,
        selection: &Selection,
        frame: &Frame,
        mut each: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let scan = Scan {
            collection: self.collection,
            selection,
            formula: &self.formula,
            bilinear: false,
        };
        scan.over(frame, [1, 1], |slot, first, values| {
            if slot == 0 {
                each(first, values);
            }
        })
    }

    /// `None` if it has no values.
    fn extremes(&self) -> Result<Option<[f64; 2]>> {
        let ranges = &self.collection.index.ranges;
        let selection = self.select(None)?;
        let key = (
            self.formula.names()[0].clone(),
            self.time,
            self.chosen.clone(),
        );
        if let Some(known) = ranges.lock().get(&key) {
            return Ok(*known);
        }
        if selection.parts.is_empty() {
            return Ok(None);
        }
        let mut frame = Frame::native(&selection, None)?;
        let mut range = [f64::NAN; 2];
        let skip = (frame.cells() as f64 / MOST_CELLS_FOR_A_RANGE as f64)
            .sqrt()
            .ceil()
            .max(1.0) as usize;
        for axis in [&mut frame.x, &mut frame.y] {
            axis.centres = axis.centres.iter().copied().step_by(skip).collect();
        }
        self.scan(&selection, &frame, |_, values| {
            range = values.iter().fold(range, |[low, high], value| {
                [low.min(*value), high.max(*value)]
            });
        })?;
        let range = if range[0].is_nan() { None } else { Some(range) };
        let mut ranges = ranges.lock();
        if ranges.len() >= RANGES_KEPT {
            ranges.clear();
        }
        ranges.insert(key, range);
        Ok(range)
    }
}

pub fn draw(
    collections: &Collections,
    snapshot: &Snapshot,
    params: &Params,
) -> Result<GridReply, Fault> {
    let layer = required("LAYERS", params.text("LAYERS")?)?;
    let (name, variable) = layer.split_once('/').unwrap_or((&layer, ""));
    let collection = collections
        .open(snapshot, name)
        .map_err(coded("LayerNotDefined"))?;
    let variable = collection
        .index
        .holding
        .variables
        .iter()
        .find(|held| held.name == variable)
        .ok_or_else(|| {
            let reason = format!(
                "there is no layer {layer:?}; ask for one at a time, of those in GetCapabilities"
            );
            coded("LayerNotDefined")(Error::NotFound(reason))
        })?;
    let ramp = params
        .choice("STYLES", &RAMPS)
        .map_err(coded("StyleNotDefined"))?
        .unwrap_or(RAMPS[0].1);
    let format = params
        .choice("FORMAT", &[(PNG, PNG), (JPEG, JPEG)])
        .map_err(coded("InvalidFormat"))?
        .unwrap_or(PNG);
    let background = params.one("BGCOLOR", colour)?.unwrap_or(0xffffff);
    let clear = params
        .all("TRANSPARENT")
        .concat()
        .eq_ignore_ascii_case("true");
    let given = params.one("COLORSCALERANGE", scale_range)?;
    let frame = frame(params)?;
    let picture =
        Picture::new(&collection, variable, params).map_err(coded("InvalidDimensionValue"))?;
    let range = if given.is_some() {
        given
    } else {
        picture.extremes()?
    };
    let [west, east] = frame.x.edges();
    let [south, north] = frame.y.edges();
    let selection = picture.select(frame.crs.extent([west, south, east, north]).ok())?;
    let mut shades = vec![0; frame.cells()];
    if !selection.parts.is_empty() {
        picture.scan(&selection, &frame, |first, values| {
            for (pixel, value) in shades[first..].iter_mut().zip(values) {
                *pixel = shade(*value, range.unwrap_or_default());
            }
        })?;
    }
    let size = (frame.width(), frame.y.centres.len());
    let palette = palette(ramp, background);
    let body = match format {
        PNG => png(&shades, size, &palette, clear)
            .map_err(|fault| Error::Internal(fault.to_string()))?,
        _ => jpeg(&shades, size, &palette).map_err(|fault| Error::Internal(fault.to_string()))?,
    };
    let mut headers = vec![("content-type", format.to_owned())];
    if let Some([low, high]) = range {
        headers.push(("x-weir-range", format!("{low},{high}")));
    }
    Ok(GridReply { headers, body })
}
