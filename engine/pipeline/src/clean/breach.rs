//! A broken cleaning rule is counted once, whatever its action, and named in any reject.

use std::sync::Arc;

use crate::output::Output;
use crate::output::memory::TooManyValues;
use crate::row::ValueError;
use weir_rules::{Clean, Violation};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{violation} (cleaning rule {rule:?})")]
pub(crate) struct Breach {
    violation: Violation,
    rule: Arc<str>,
}

impl Breach {
    pub(super) fn count(clean: &Clean, violation: Violation, out: &mut Output) -> Breach {
        *out.decoded.by_rule.entry(clean.name.clone()).or_default() += 1;
        Breach {
            violation,
            rule: clean.name.clone(),
        }
    }
}

/// Why cleaning rejects a whole row.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum CleanError {
    #[error("tag {tag:?}: {breach}")]
    Tag { tag: String, breach: Breach },
    #[error("field {field:?}: {breach}")]
    AbsentField { field: String, breach: Breach },
    #[error(transparent)]
    Check(#[from] ValueError),
    #[error(transparent)]
    Unique(#[from] TooManyValues),
}
