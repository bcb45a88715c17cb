//! What can be wrong with a dataset, a field, an entity or a point.

use weir_model::time::TimeError;
use weir_model::unit::UnitError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DateError {
    #[error("{text:?} would move with the clock; write a date such as 2026-03-29")]
    Relative { text: String },
    #[error("{text:?} has a time of day; write the date alone")]
    HasTimeOfDay { text: String },
    #[error("from ({from}) is after to ({to}); swap them")]
    Reversed { from: String, to: String },
    #[error(transparent)]
    Time(#[from] TimeError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DatasetError {
    #[error(
        "retention: it would keep nothing; give a duration, or leave it out to keep everything"
    )]
    ZeroRetention,
    #[error("visibility: an embargo needs an end; add embargo_until")]
    EndlessEmbargo,
    #[error("visibility: only a dataset can be embargoed; use \"listed\"")]
    EmbargoedCollection,
    #[error("topic: {topic:?} is not an ISO 19115 category; {remedy}")]
    UnknownTopic { topic: String, remedy: String },
    #[error("language: give the three letters of ISO 639-2, such as eng or ger")]
    Language,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FieldError {
    #[error("duration is for intervals; add kind = \"interval\", or drop it with apply --replace")]
    NotInterval,
    #[error(
        "modulus, max_rate, jitter, resets, net and replacements are for counters; add kind = \"counter\", or drop them with apply --replace"
    )]
    NotCounter,
    #[error("{key}: it must be above zero")]
    NotPositive { key: &'static str },
    #[error("min is above max; swap them")]
    MinAboveMax,
    #[error("sent_unit is what values are converted from; add the unit to convert them to")]
    SentUnitAlone,
    #[error("sent_unit must convert to unit, so give both: {0}")]
    SentUnitMismatch(Box<UnitError>),
    #[error(
        "its points say that its values come in {one} and in {other}, and a field has one sent_unit; leave the units with the points, or give sent_unit"
    )]
    SeveralSentUnits { one: String, other: String },
    #[error(
        "its unit was changed to {unit} before Weir had sent_unit, so its history may have been sent in more than one unit; keep {unit}, or give sent_unit, which a reprocess then takes for all of that history"
    )]
    UnknownSentUnit { unit: String },
    #[error("dataset {dataset:?} keeps this field in {stored}, and {cause}")]
    UnitMismatch {
        dataset: String,
        stored: String,
        cause: Box<UnitError>,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum EntityError {
    #[error("{name}: unknown key {name:?}; did you mean {key:?}?")]
    MisspeltKey { name: String, key: String },
    #[error("{name}: an attribute is a text, a number, a boolean or a list of them")]
    NestedAttribute { name: String },
    #[error("{name}: as it is, it would do nothing; {remedy}")]
    IneffectiveAttribute { name: String, remedy: &'static str },
    #[error(
        "location: {lat}, {lon} is not on Earth; give degrees, with lat within 90 and lon within 180"
    )]
    Location { lat: f64, lon: f64 },
    #[error("from is not before to; swap them")]
    EmptyLink,
    #[error("it leads back to {name:?}, which is a cycle; remove one of the links")]
    Cycle { name: String },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PointError {
    #[error("it has a field or tags and no dataset; add dataset")]
    NoDataset,
    #[error("a kind or unit is that of one field; add field")]
    NoField,
    #[error("its {key} conflicts with that of datasets.{dataset}.fields.{field}; keep one of them")]
    ConflictsWithField {
        key: &'static str,
        dataset: String,
        field: String,
    },
    #[error(
        "its {key} conflicts with that of points.{other}, which binds the same series; make them agree, or tell them apart by a tag"
    )]
    ConflictsWithPoint { key: &'static str, other: String },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{text:?} is not a box; write west,south,east,north in degrees, such as -9.1,53.2,-9,53.3")]
pub struct BoundingBoxError {
    pub text: String,
}
