//! The parameters of a request for an array.

use weir_catalog::BoundingBoxError;
use weir_http::array_params;
use weir_model::time::{Buckets, Every, Nanos, Span, Zone, parse_instant, parse_zone};
use weir_query::{Error, Params, Result};
use weir_rules::Formula;

use weir_grids::earth::{BoundingBox, Bounds, Crs, EarthError, Polygon, around};
use weir_grids::model::Labels;

#[derive(Debug, thiserror::Error)]
pub enum ParamError {
    #[error(transparent)]
    BoxInDegrees(#[from] BoundingBoxError),
    #[error(transparent)]
    Earth(#[from] EarthError),
    #[error("{text:?} is not a box; write the lower corner and then the upper, as four numbers")]
    Corners { text: String },
    #[error("{text:?} is not a point; write longitude,latitude, such as -9.06,53.28")]
    Point { text: String },
    #[error("{text:?} is not the size of a cell; write a number above zero, or X,Y")]
    Resolution { text: String },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
    Arrow,
    NetCdf,
    GeoTiff,
}

const FORMATS: [(&str, Format); 5] = [
    ("json", Format::Json),
    ("csv", Format::Csv),
    ("arrow", Format::Arrow),
    ("netcdf", Format::NetCdf),
    ("geotiff", Format::GeoTiff),
];

const RESAMPLES: [(&str, Resample); 3] = [
    ("nearest", Resample::Nearest),
    ("bilinear", Resample::Bilinear),
    ("average", Resample::Average),
];

const AGGREGATES: [(&str, Aggregate); 5] = [
    ("mean", Aggregate::Mean),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("sum", Aggregate::Sum),
    ("count", Aggregate::Count),
];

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

pub enum Region {
    Everywhere,
    Box(Crs, Bounds),
    Point(f64, f64),
    Polygon(Polygon),
}

pub struct Request {
    pub formula: Formula,
    /// `None` for an expression.
    pub variable: Option<String>,
    pub region: Region,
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
    text.split(',')
        .map(|part| {
            part.trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
        })
        .collect()
}

pub fn bounds(text: &str) -> Result<Bounds, ParamError> {
    match numbers(text).as_deref() {
        Some(&[west, south, east, north]) if west < east && south < north => {
            Ok([west, south, east, north])
        }
        _ => Err(ParamError::Corners {
            text: text.to_owned(),
        }),
    }
}

fn bounds_in_degrees(text: &str) -> Result<Bounds, ParamError> {
    let area = BoundingBox::parse(text)?;
    Ok(Crs::degrees().bounds(area)?)
}

fn point(text: &str) -> Result<Region, ParamError> {
    match numbers(text).as_deref() {
        Some(&[lon, lat]) if lon.abs() <= 360.0 && lat.abs() <= 90.0 => Ok(Region::Point(lon, lat)),
        _ => Err(ParamError::Point {
            text: text.to_owned(),
        }),
    }
}

fn resolution(text: &str) -> Result<[f64; 2], ParamError> {
    match numbers(text).as_deref() {
        Some(&[x, y]) if x > 0.0 && y > 0.0 => Ok([x, y]),
        Some(&[both]) if both > 0.0 => Ok([both; 2]),
        _ => Err(ParamError::Resolution {
            text: text.to_owned(),
        }),
    }
}

impl Region {
    fn parse(params: &Params) -> Result<Region> {
        let crs = params
            .one("bbox_crs", Crs::named)?
            .unwrap_or_else(Crs::degrees);
        let area = if crs.geographic {
            params.one("bbox", bounds_in_degrees)?
        } else {
            params.one("bbox", bounds)?
        };
        let point = params.one("point", point)?;
        let polygon = params.one("polygon", Polygon::parse)?.map(Region::Polygon);
        let mut given = [area.map(|bounds| Region::Box(crs, bounds)), point, polygon]
            .into_iter()
            .flatten();
        match (given.next(), given.next()) {
            (region, None) => Ok(region.unwrap_or(Region::Everywhere)),
            _ => Err(Error::Invalid(
                "give only one of bbox, point and polygon".to_owned(),
            )),
        }
    }

    pub fn area(&self) -> Result<Option<BoundingBox>, EarthError> {
        Ok(match self {
            Region::Everywhere => None,
            Region::Box(crs, bounds) => Some(crs.extent(*bounds)?),
            Region::Point(lon, lat) => Some(around([*lon, *lat, lon + 1e-9, *lat])),
            Region::Polygon(polygon) => Some(around(polygon.bounds())),
        })
    }

    pub fn gives_series(&self) -> bool {
        matches!(self, Region::Point(..) | Region::Polygon(_))
    }
}

impl Request {
    pub fn parse(params: Params, now: Nanos) -> Result<Request> {
        let names = array_params();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let params = params.only(&names)?;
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
        for (name, _) in params.pairs() {
            if let Some(dimension) = name.strip_prefix("dim.")
                && let Some(value) = params.text(name)?
            {
                chosen.push((dimension.to_owned(), value));
            }
        }
        let resolution = params.one("resolution", resolution)?;
        let resample = params.choice("resample", &RESAMPLES)?;
        let request = Request {
            formula,
            variable,
            region: Region::parse(&params)?,
            span: Span {
                start: instant("from")?.unwrap_or(Nanos::MIN),
                end: instant("to")?.unwrap_or(Nanos::MAX),
            },
            chosen,
            crs: params.one("crs", Crs::named)?,
            resolution,
            resample: resample.unwrap_or(Resample::Nearest),
            aggregate: params.choice("agg", &AGGREGATES)?,
            buckets: params
                .one("every", Every::parse)?
                .map(|every| Buckets { every, zone }),
            format: params.choice("format", &FORMATS)?.unwrap_or(Format::Json),
        };
        if request.buckets.is_some() && request.aggregate.is_none() {
            return refuse("every needs an aggregate; add one, such as agg=mean");
        }
        if request.region.gives_series() && request.format == Format::GeoTiff {
            return refuse("a time series is not an image; use format=csv, or give a bbox");
        }
        Ok(request)
    }
}
