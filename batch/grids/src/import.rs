//! Grid files as an import sees them. One that opens has a variable that can be read.

use std::path::{Path, PathBuf};

use weir_import::GridReader;
use weir_pipeline::ReadError;
use weir_pipeline::read::grid::{Cells, GridFile, Screening};
use weir_rules::GridRule;

use crate::model::Inventory;
use crate::process::ReaderPool;

struct SurveyedFile {
    pool: ReaderPool,
    path: PathBuf,
    inventory: Inventory,
}

impl GridFile for SurveyedFile {
    fn variables(&self) -> Vec<String> {
        let variables = self.inventory.variables.iter();
        variables.map(|variable| variable.name.clone()).collect()
    }

    fn unit(&self, variable: &str) -> Result<Option<String>, ReadError> {
        let variable = self
            .inventory
            .require(variable)
            .map_err(ReadError::external)?;
        Ok(variable.unit.clone())
    }

    fn read(
        &self,
        rule: &GridRule,
        emit: &mut dyn FnMut(Cells) -> bool,
    ) -> Result<Option<Screening>, ReadError> {
        self.pool
            .extract(&self.path, &self.inventory, rule, emit)
            .map_err(ReadError::external)
    }
}

impl GridReader for ReaderPool {
    fn open(&self, path: &Path, name: &str) -> Result<Box<dyn GridFile>, ReadError> {
        let survey = self
            .survey(path, name, false)
            .map_err(ReadError::external)?;
        survey.inventory.check().map_err(ReadError::external)?;
        Ok(Box::new(SurveyedFile {
            pool: self.clone(),
            path: path.to_owned(),
            inventory: survey.inventory,
        }))
    }
}
