//! Why a file, or one variable in it, cannot be read. In each message, "it" is that file or variable.

use weir_pipeline::read::grid::NOT_A_GRID;

use crate::earth::EarthError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FileError {
    #[error("{cause}")]
    Io { cause: String },
    #[error("{}", NOT_A_GRID)]
    NotAGrid,
    #[error("it is damaged or cut short ({0}); fetch it again")]
    Damaged(#[from] Damage),
    #[error("it has changed")]
    Changed,
    #[error("it must be read {cells} values at a time, and the limit is {limit}; split it")]
    TooManyCells { cells: usize, limit: usize },
    #[error("its cells have no positions of their own")]
    NotScattered,
    #[error(transparent)]
    Earth(#[from] EarthError),

    // GeoTIFF
    #[error("it does not say where it is; give it a CRS and corners with gdal_translate")]
    NotGeoreferenced,
    #[error("its pixels are rotated; turn them north up with gdalwarp")]
    Rotated,

    // GRIB and BUFR
    #[error(transparent)]
    NulInKey(#[from] std::ffi::NulError),
    #[error("{key}: {cause}")]
    Key { key: String, cause: String },
    #[error("{key} is empty")]
    EmptyKey { key: String },
    #[error(
        "the message at byte {offset} cannot be decoded ({cause}); ecCodes may lack its tables"
    )]
    CannotUnpack { offset: u64, cause: Box<FileError> },
    #[error("ecCodes gives no positions for its grid of type {kind:?}; put it on a regular grid")]
    UnsupportedGrid { kind: String },
    #[error("its grid has no cells")]
    NoCells,

    // NetCDF
    #[error("it is empty")]
    Empty,
    #[error("it has more than {limit} times and levels; split the file")]
    TooManyPlanes { limit: usize },
    #[error("it has no latitudes and longitudes, and no projection that GDAL knows; add them")]
    NoCoordinates,
    #[error("its latitudes are not in degrees from -90 to 90")]
    LatitudeOutOfRange,
    #[error("its times are in {units:?}; write them like \"hours since 2024-01-01\"")]
    UnknownTimeUnits { units: String },
    #[error("its calendar {name:?} is not one of CF's; convert it to \"standard\"")]
    UnknownCalendar { name: String },
    #[error("its time {count} is not between the years 1678 and 2261")]
    TimeOutOfRange { count: f64 },
    #[error(
        "{year}-{month:02}-{day:02} of its calendar {calendar:?} is no real date; convert it to \"standard\""
    )]
    NoSuchDate {
        year: i64,
        month: i64,
        day: i64,
        calendar: String,
    },
}

/// What showed that a file is damaged.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("{cause}")]
    Library { cause: String },
    #[error("{0}")]
    InMessage(Box<FileError>),
    /// GDAL's own words name its functions and the server's paths.
    #[error("GDAL cannot decode it")]
    Gdal,
    #[error("the message at byte {offset} has no end")]
    UnendedMessage { offset: u64 },
    #[error("ecCodes cannot decode a message")]
    UndecodableMessage,
    #[error("a section does not fit its message")]
    SectionOverrun,
    #[error("a field has fewer values than its grid")]
    ShortField,
    #[error("it lacks its last {bytes} bytes")]
    Truncated { bytes: u64 },
    #[error("{path} is gone")]
    VariableGone { path: String },
}

impl FileError {
    pub fn io(cause: std::io::Error) -> FileError {
        FileError::Io {
            cause: cause.to_string(),
        }
    }

    /// Takes this failure to read a message as a sign that its file is damaged.
    pub fn into_damage(self) -> FileError {
        FileError::Damaged(Damage::InMessage(Box::new(self)))
    }
}

/// Takes a library's failure as a sign that the file is damaged.
pub fn damaged(cause: impl std::fmt::Display) -> FileError {
    FileError::Damaged(Damage::Library {
        cause: cause.to_string(),
    })
}
