//! The parameters of a request for an array.

use weir_core::pipeline::Formula;
use weir_core::time::{Buckets, Every, Nanos, Span, Zone, parse_instant, parse_zone};
use weir_serving::{Error, Params, Result, array_params};

use crate::earth::{BoundingBox, Bounds, Crs, Polygon, around};
use crate::model::Labels;
use crate::output::Format;

#[derive(Clone, Copy, PartialEq)]
pub enum Resample {
    Nearest,
    Bilinear,
    Average,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregate {
    Mean,
    Min,
    Max,
    Sum,
    Count,
}

pub enum Place {
    Everywhere,
    Box(Crs, Bounds),
    Point(f64, f64),
    Polygon(Polygon),
}

pub struct Request {
    pub formula: Formula,
    /// `None` for an expression.
    pub variable: Option<String>,
    pub place: Place,
    pub span: Span,
    pub chosen: Labels,
    pub crs: Option<Crs>,
    pub resolution: Option<[f64; 2]>,
    pub resample: Resample,
    pub aggregate: Option<Aggregate>,
    pub buckets: Option<Buckets>,
    pub format: Format,
}

/// Finite numbers with commas between them.
pub fn numbers(text: &str) -> Option<Vec<f64>> {
    text.split(',').map(|part| part.trim().parse().ok().filter(|number: &f64| number.is_finite())).collect()
}

pub fn bounds(text: &str) -> Result<Bounds, String> {
    match numbers(text).as_deref() {
        Some(&[west, south, east, north]) if west < east && south < north => Ok([west, south, east, north]),
        _ => {
            Err(format!("{text:?} is not a box; write the lower corner and then the upper, as four numbers"))
        }
    }
}

impl Place {
    fn parse(params: &Params) -> Result<Place> {
        let crs = params.one("bbox_crs", Crs::named)?.unwrap_or_else(Crs::degrees);
        let area = params.one("bbox", |text| match crs.geographic {
            true => BoundingBox::parse(text).and_then(|area| Crs::degrees().bounds(area)),
            false => bounds(text),
        })?;
        let point = params.one("point", |text| match numbers(text).as_deref() {
            Some(&[lon, lat]) if lon.abs() <= 360.0 && lat.abs() <= 90.0 => Ok(Place::Point(lon, lat)),
            _ => Err(format!("{text:?} is not a point; write longitude,latitude, such as -9.06,53.28")),
        })?;
        let polygon = params.one("polygon", Polygon::parse)?.map(Place::Polygon);
        let mut given = [area.map(|bounds| Place::Box(crs, bounds)), point, polygon].into_iter().flatten();
        match (given.next(), given.next()) {
            (place, None) => Ok(place.unwrap_or(Place::Everywhere)),
            _ => Err(Error::Invalid("give only one of bbox, point and polygon".to_owned())),
        }
    }

    pub fn area(&self) -> Result<Option<BoundingBox>, String> {
        Ok(match self {
            Place::Everywhere => None,
            Place::Box(crs, bounds) => Some(crs.extent(*bounds)?),
            Place::Point(lon, lat) => Some(around([*lon, *lat, lon + 1e-9, *lat])),
            Place::Polygon(polygon) => Some(around(polygon.bounds())),
        })
    }

    pub fn gives_series(&self) -> bool {
        matches!(self, Place::Point(..) | Place::Polygon(_))
    }
}

impl Request {
    pub fn parse(params: Params, now: Nanos) -> Result<Request> {
        let params = params.only(&array_params().iter().map(String::as_str).collect::<Vec<_>>())?;
        let refuse = |reason: &str| Err(Error::Invalid(reason.to_owned()));
        let variable = params.text("variable")?;
        let formula = match (&variable, params.one("expr", Formula::parse)?) {
            (Some(name), None) => Formula::of(name),
            (None, Some(formula)) => formula,
            _ => return refuse("give either variable or expr; /api/v1/grids lists the variables"),
        };
        let zone = params.one("tz", parse_zone)?.unwrap_or(Zone::UTC);
        let instant = |name| params.one(name, |text| parse_instant(text, zone, now));
        let mut chosen = Labels::new();
        for (name, dimension) in
            params.pairs().iter().filter_map(|(name, _)| Some((name, name.strip_prefix("dim.")?)))
        {
            chosen.extend(params.text(name)?.map(|value| (dimension.to_owned(), value)));
        }
        let resolution = params.one("resolution", |text| match numbers(text).as_deref() {
            Some(&[x, y]) if x > 0.0 && y > 0.0 => Ok([x, y]),
            Some(&[both]) if both > 0.0 => Ok([both; 2]),
            _ => Err(format!("{text:?} is not the size of a cell; write a number above zero, or X,Y")),
        })?;
        let (nearest, bilinear, average) = (Resample::Nearest, Resample::Bilinear, Resample::Average);
        let resample = params
            .choice("resample", &[("nearest", nearest), ("bilinear", bilinear), ("average", average)])?;
        let aggregates = [
            ("mean", Aggregate::Mean),
            ("min", Aggregate::Min),
            ("max", Aggregate::Max),
            ("sum", Aggregate::Sum),
            ("count", Aggregate::Count),
        ];
        let request = Request {
            formula,
            variable,
            place: Place::parse(&params)?,
            span: Span {
                start: instant("from")?.unwrap_or(Nanos::MIN),
                end: instant("to")?.unwrap_or(Nanos::MAX),
            },
            chosen,
            crs: params.one("crs", Crs::named)?,
            resolution,
            resample: resample.unwrap_or(nearest),
            aggregate: params.choice("agg", &aggregates)?,
            buckets: params.one("every", Every::parse)?.map(|every| Buckets { every, zone }),
            format: params.choice("format", &Format::NAMES)?.unwrap_or(Format::Json),
        };
        if request.buckets.is_some() && request.aggregate.is_none() {
            return refuse("every needs an aggregate; add one, such as agg=mean");
        }
        if request.place.gives_series() && request.format == Format::GeoTiff {
            return refuse("a time series is not an image; use format=csv, or give a bbox");
        }
        Ok(request)
    }
}
