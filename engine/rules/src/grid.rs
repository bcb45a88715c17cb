//! What to take from a grid file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{RuleError, optional, under};
use crate::formula::Formula;
use weir_model::time::{Nanos, Zone, parse_instant};

pub const NOT_BUILT: &str = "this Weir was built without grids; run `apt-get install libgdal-dev libnetcdf-dev libeccodes-dev`, and build it with `--features grids`";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GridRule {
    /// Each becomes a field.
    pub variables: Vec<String>,
    /// West, south, east and north, in degrees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bbox: Option<[f64; 4]>,
    /// An expression of the file's variables. Values are kept where it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<String>,
    /// The time of a variable that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// By entity, a longitude and a latitude. Only the cell nearest each is kept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub places: BTreeMap<String, [f64; 2]>,
}

impl GridRule {
    pub fn instant(&self) -> Result<Option<Nanos>, RuleError> {
        let Some(text) = &self.at else {
            return Ok(None);
        };
        if text.contains("now") {
            return Err(RuleError::RelativeTime);
        }
        Ok(Some(parse_instant(text, Zone::UTC, 0)?))
    }

    pub fn check(&self) -> Result<(), RuleError> {
        if self.variables.is_empty() {
            return Err(RuleError::NoGridVariables);
        }
        let on_earth = |lon: f64, lat: f64| lon.abs() <= 180.0 && lat.abs() <= 90.0;
        if let Some([west, south, east, north]) = self.bbox {
            let is_valid = on_earth(west, south) && on_earth(east, north) && south <= north;
            if !is_valid {
                return Err(RuleError::BadBoundingBox);
            }
        }
        for (name, [lon, lat]) in &self.places {
            if !on_earth(*lon, *lat) {
                return Err(RuleError::BadCoordinates { name: name.clone() });
            }
        }
        under("at", self.instant())?;
        optional("quality", &self.quality, Formula::parse)?;
        Ok(())
    }
}
