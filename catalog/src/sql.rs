//! What the layers tell each other to store a SQL statement's result.
//!
//! The result is written as a file of the format `sql`, and that file is imported like any other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::time::Zone;

/// The columns that are not what their types would make them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlColumns {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// By field, the unit that its values are in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, String>,
}

/// The first line of a result's file. An erase thus takes it out if it names what is erased.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SqlOrigin {
    pub statement: String,
    /// Who ran it.
    pub by: String,
}

pub struct SqlRequest {
    pub origin: SqlOrigin,
    pub dataset: String,
    pub zone: Option<Zone>,
    pub columns: SqlColumns,
    /// By field, the unit that the user says its values are in.
    pub units: Vec<(String, String)>,
}

/// What a result's file holds. It is stored with an accepted import.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SqlResult {
    pub origin: SqlOrigin,
    pub readings: u64,
    /// For the dataset, if that is new.
    pub timezone: Option<String>,
    /// For the fields that have no unit yet.
    pub units: BTreeMap<String, String>,
}
