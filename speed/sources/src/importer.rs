//! How a source that finds a whole file, or runs SQL, has that imported without knowing the layers above.

use std::collections::BTreeMap;
use std::io::Read;

use weir_catalog::SqlRequest;
use weir_model::time::Nanos;

/// The time of each field's newest reading, of those that an import added.
pub type NewestByField = BTreeMap<String, Nanos>;

pub trait Importer: Send + Sync {
    /// Imports a file with this name under a source's rules, and waits for the job.
    fn import(
        &self,
        source: &str,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<NewestByField, ImportError>;

    /// Refuses text that is not one SELECT.
    fn check_statement(&self, statement: &str) -> Result<(), ImportError>;

    /// Runs a source's statement, imports the result, and waits for the job.
    fn import_result(
        &self,
        source: &str,
        request: &SqlRequest,
        is_stopped: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<ResultImport, ImportError>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResultImport {
    Stored,
    /// The dataset had all of it.
    Unchanged,
    Empty,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ImportError {
    /// It may pass, so the source offers the file again.
    #[error("{cause}")]
    Transient { cause: String },
    /// The same file would be refused again, so the source records that and goes on.
    #[error("{cause}")]
    Refused { cause: String },
}
