//! Decides for each of an import's files whether it is new, in already, or passed over, and how to read it.

use std::collections::{BTreeMap, BTreeSet};

use weir_catalog::{Catalog, Field};
use weir_import::{Choices, FileError, Plan, Planner, suggest};
use weir_model::time::Nanos;
use weir_store::Pin;

use super::earlier::{self, Twin};
use super::metadata::is_metadata;
use super::refusal::Refusal;
use super::report::{FileReport, PassedOver, Report, RowCounts};
use super::unpack::Unpacked;
use crate::BatchLayer;
use crate::Result;
use crate::context::Context;

/// A file that no earlier import has.
pub(super) struct NewFile {
    /// Among the report's files.
    pub index: usize,
    pub file: Unpacked,
}

#[derive(Default)]
pub(super) struct Sorted {
    pub new: Vec<NewFile>,
    /// The datasets that have the other files already.
    pub holders: BTreeSet<String>,
}

pub(super) struct Sorter<'a, 'p> {
    pub batch: &'a BatchLayer,
    pub context: &'a Context<'a>,
    pub catalog: &'a Catalog,
    pub choices: &'a Choices,
    pub arrival: Nanos,
    pub planner: &'a mut Planner<'p>,
    pub report: &'a mut Report,
}

impl Sorter<'_, '_> {
    /// Puts each file in the report. Files are passed over only as long as another is taken.
    pub fn sort(mut self, unpacked: Vec<Unpacked>) -> Result<Sorted> {
        let pin = self.context.deep.pin(Nanos::MAX);
        self.planner.used_sources = earlier::used_sources(&pin, self.planner.dataset.as_deref());
        let is_alone = unpacked.len() == 1;
        let (mut described, plain): (Vec<_>, Vec<_>) = unpacked
            .into_iter()
            .partition(|file| file.is_document || (is_metadata(file) && !file.spooled.is_grid()));
        let mut sorted = Sorted::default();
        let mut empty = Vec::new();
        for file in plain {
            empty.extend(self.take(&pin, file, is_alone, &mut sorted)?);
        }
        // With no other file at all, the names have misled.
        if self.report.files.is_empty() && empty.is_empty() {
            let has_text = described.iter().any(|file| !file.is_document);
            for file in described.extract_if(.., |file| !(has_text && file.is_document)) {
                empty.extend(self.take(&pin, file, is_alone, &mut sorted)?);
            }
        }
        if self.report.files.is_empty() {
            let (name, fault) = empty.into_iter().next().expect("some file was tried");
            return Err(weir_import::Error::in_file(&name, fault).into());
        }
        let passed_over = &mut self.report.passed_over;
        for (name, fault) in empty {
            let reason = format!("no readings were found in it ({fault})");
            passed_over.push(PassedOver { name, reason });
        }
        for file in described {
            let reason = if file.is_document {
                "it is a document or a picture"
            } else {
                "its name says that it is metadata (if it holds readings, import it alone)"
            };
            passed_over.push(PassedOver {
                name: file.name,
                reason: reason.to_owned(),
            });
        }
        passed_over.sort_by(|one, other| one.name.cmp(&other.name));
        self.report.mapping = self.report.definitions.to_toml();
        Ok(sorted)
    }

    /// Gives the file's name and fault if it holds no readings, and may be passed over for that.
    fn take(
        &mut self,
        pin: &Pin,
        file: Unpacked,
        is_alone: bool,
        sorted: &mut Sorted,
    ) -> Result<Option<(String, FileError)>> {
        let context = self.context;
        context.check_cancelled()?;
        let is_optional = !is_alone && (file.is_member || !self.choices.listed);
        let dataset = self.planner.dataset.as_deref();
        // A result may go back to an earlier one, and must then win over those in between.
        let twins = match self.choices.result {
            Some(_) => Vec::new(),
            None => earlier::twins(context, pin, self.catalog, dataset, &file)?,
        };
        let reader = context.options.grid_reader();
        let planned = file.spooled.with_content(reader, &file.name, |content| {
            let repeated = twins.iter().find_map(|twin| {
                let plan = self
                    .planner
                    .repeated(&twin.source, &twin.rules, content, self.arrival);
                plan.filter(|plan| twin.is_repeated_by(&plan.rules))
            });
            match repeated {
                Some(plan) => Ok(plan),
                None => self.planner.plan(content, self.arrival, is_optional),
            }
        })?;
        let mut plan = match planned {
            Ok(plan) => plan,
            Err(fault) if is_optional && fault.holds_no_readings() => {
                return Ok(Some((file.name, fault)));
            }
            Err(fault) => return Err(weir_import::Error::in_file(&file.name, fault).into()),
        };
        self.planner.accept(&plan);
        let mut repeats = twins.iter().filter(|twin| twin.is_repeated_by(&plan.rules));
        if let Some(twin) = repeats.clone().find(|twin| twin.rules == plan.rules) {
            sorted
                .holders
                .extend(twins.iter().map(|twin| twin.dataset.clone()));
            self.add_repeated(file.name, twin);
        } else if let Some(twin) = repeats.next_back() {
            return Err(Refusal::OtherRules {
                file: file.name,
                dataset: twin.dataset.clone(),
                import: twin.import,
                saved: twin.source.clone(),
            }
            .into());
        } else {
            self.planner.define_findings(&mut plan);
            let index = self.report.files.len();
            self.add_new(&file.name, plan);
            sorted.new.push(NewFile { index, file });
        }
        Ok(None)
    }

    fn add_repeated(&mut self, name: String, twin: &Twin) {
        let used = self.report.definitions.sources.entry(twin.source.clone());
        used.or_insert_with(|| twin.rules.clone().into());
        let mut remarks = Vec::new();
        if twin.is_stale {
            remarks.push(format!(
                "its source has been edited since (to apply that, run weir reprocess {})",
                twin.dataset
            ));
        }
        if let (None, Some(sheet)) = (&self.choices.sheet, &twin.rules.sheet) {
            remarks.push(format!("that import read only sheet {sheet:?}"));
        }
        self.report.files.push(FileReport {
            name,
            source: twin.source.clone(),
            joined: None,
            findings: Default::default(),
            already_in: Some(twin.import),
            rows: RowCounts::default(),
            remarks,
        });
    }

    fn add_new(&mut self, name: &str, mut plan: Plan) {
        let source = self.planner.source_for(&plan);
        let used = &mut self.report.definitions.sources;
        let is_first_use = used
            .insert(source.clone(), plan.rules.clone().into())
            .is_none();
        if is_first_use && let Some(dataset) = &self.planner.dataset {
            let fields = own_fields(self.batch, self.catalog, dataset);
            self.report
                .suggestions
                .extend(suggest(&plan.rules, &fields));
        }
        self.report
            .rising
            .extend(plan.findings.rising.iter().cloned());
        let remarks = std::mem::take(&mut plan.findings.remarks);
        self.report.files.push(FileReport {
            name: name.to_owned(),
            source,
            joined: plan.joined,
            findings: plan.findings,
            already_in: None,
            rows: RowCounts::default(),
            remarks,
        });
    }
}

pub(super) fn own_fields(
    batch: &BatchLayer,
    catalog: &Catalog,
    dataset: &str,
) -> BTreeMap<String, Field> {
    let mut fields = catalog
        .definitions
        .datasets
        .get(dataset)
        .map(|dataset| dataset.fields.clone())
        .unwrap_or_default();
    for field in &batch.fields(dataset) {
        fields.entry(field.to_owned()).or_default().unit =
            catalog.rules.unit(dataset, field).map(str::to_owned);
    }
    fields
}
