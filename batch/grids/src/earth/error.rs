//! Why cells, a box or a polygon cannot be put on the Earth.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EarthError {
    #[error(
        "its coordinates neither rise nor fall; sort the file by them, with longitudes from -180"
    )]
    UnorderedAxis,
    #[error("{name:?} is not a known CRS; give an EPSG code, such as EPSG:3857")]
    UnknownCrs { name: String },
    #[error("cannot use the CRS {crs}: {cause}")]
    UnusableCrs { crs: String, cause: String },
    #[error("cannot transform to {target}: {cause}")]
    NoTransform { target: String, cause: String },
    #[error("the box has no place in {target}; give a smaller bbox, or another crs")]
    BoxOutsideCrs { target: String },
    #[error("write WKT or GeoJSON in degrees, such as POLYGON((-9 53, -8 53, -8 54, -9 53))")]
    NotAPolygon,
}
