//! Lets sources import whole files and the results of SQL, although they know neither jobs nor queries.

use std::fmt::Display;
use std::io::Read;
use std::sync::{Arc, Weak};

use weir_catalog::SqlRequest;
use weir_jobs::{BatchLayer, SourceImportError};
use weir_query::{Caller, Queries};
use weir_sources::{ImportError, Importer, NewestByField, ResultImport};

pub struct BatchImporter {
    /// It is weak, since the batch layer holds the speed layer.
    pub batch: Weak<BatchLayer>,
    pub queries: Arc<Queries>,
}

impl BatchImporter {
    fn batch(&self) -> Result<Arc<BatchLayer>, ImportError> {
        let stopping = || of_job(SourceImportError::Stopping);
        self.batch.upgrade().ok_or_else(stopping)
    }
}

impl Importer for BatchImporter {
    fn import(
        &self,
        source: &str,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<NewestByField, ImportError> {
        let batch = self.batch()?;
        batch.import_for(source, name, content).map_err(of_job)
    }

    fn check_statement(&self, statement: &str) -> Result<(), ImportError> {
        with_sql_stack(|| weir_sql::check_query(statement))
    }

    fn import_result(
        &self,
        source: &str,
        request: &SqlRequest,
        is_stopped: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<ResultImport, ImportError> {
        let batch = self.batch()?;
        let mut file = batch.result_file().map_err(transient)?;
        let result = with_sql_stack(|| {
            // Only a full admin can define a source or see one, and such an admin may read everything.
            let snapshot = Arc::new(self.queries.pin(&Caller::Admin, is_stopped));
            weir_sql::write_result(&snapshot, request, &mut file)
        })?;
        if result.readings == 0 {
            return Ok(ResultImport::Empty);
        }
        if batch
            .import_result_for(source, file, result)
            .map_err(of_job)?
        {
            return Ok(ResultImport::Stored);
        }
        Ok(ResultImport::Unchanged)
    }
}

/// The largest statement would overflow the stack of the caller's thread.
fn with_sql_stack<T: Send>(
    work: impl FnOnce() -> weir_query::Result<T> + Send,
) -> Result<T, ImportError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("sql-source".to_owned())
            .stack_size(weir_sql::STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(transient)?;
        match thread.join() {
            Ok(outcome) => outcome.map_err(transient),
            Err(_) => Err(transient(
                "the statement met a bug in Weir; the server's log has the details",
            )),
        }
    })
}

fn transient(cause: impl Display) -> ImportError {
    let cause = cause.to_string();
    ImportError::Transient { cause }
}

fn of_job(error: SourceImportError) -> ImportError {
    let cause = error.to_string();
    if error.may_pass() {
        ImportError::Transient { cause }
    } else {
        ImportError::Refused { cause }
    }
}
