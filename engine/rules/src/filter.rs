//! The conditions of `where`. Values are compared as text, spelled as a message's own would be.

use serde_json::Value as Json;

use crate::error::RuleError;
use crate::path::Path;

#[derive(Clone, Debug)]
pub struct Filter {
    pub path: Path,
    wanted: Vec<String>,
}

impl Filter {
    /// Flattens one key of `where`, since TOML reads `device.type = "meter"` as nested tables.
    pub(crate) fn compile(
        path: &str,
        wanted: &Json,
        filters: &mut Vec<Filter>,
    ) -> Result<(), RuleError> {
        let values = match wanted {
            Json::Object(members) => {
                for (key, wanted) in members {
                    Filter::compile(&format!("{path}.{key}"), wanted, filters)?;
                }
                return Ok(());
            }
            Json::Array(any) => any.as_slice(),
            one => std::slice::from_ref(one),
        };
        filters.push(Filter {
            path: Path::parse(path)?,
            wanted: texts(values)?,
        });
        Ok(())
    }

    #[inline]
    pub fn accepts(&self, found: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == found)
    }
}

/// Values as a message's own would be spelled, for comparing.
pub(crate) fn texts(values: &[Json]) -> Result<Vec<String>, RuleError> {
    let text = |value: &Json| match value {
        Json::String(text) => Ok(text.clone()),
        Json::Number(number) if number.is_f64() => {
            Ok(number.as_f64().unwrap_or_default().to_string())
        }
        Json::Number(_) | Json::Bool(_) => Ok(value.to_string()),
        _ => Err(RuleError::NotComparable {
            value: value.to_string(),
        }),
    };
    values.iter().map(text).collect()
}
