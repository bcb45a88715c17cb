//! A collection: grid files that are served where they lie.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Visibility;
use crate::error::{Checked, DatasetError};
use crate::harvest::{check_duration, check_pattern};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    /// A file, a folder or a pattern under a `--source-root`.
    pub path: String,
    /// How often to look for new and changed files. By default, `5m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub licence: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visibility: Option<Visibility>,
}

impl Collection {
    pub fn is_shared(&self) -> bool {
        self.visibility
            .is_some_and(|visibility| visibility != Visibility::Private)
    }

    pub(crate) fn check(&self) -> Checked {
        if self.visibility == Some(Visibility::Embargoed) {
            return Err(DatasetError::EmbargoedCollection.into());
        }
        check_pattern(&self.path)?;
        check_duration("every", &self.every)
    }
}
