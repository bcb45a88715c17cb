//! Decodes one message or file as a rebuild of each of its datasets would.
//!
//! Each dataset has its own history, so one message may be read under several catalogs. The datasets
//! whose histories change nothing share one pass.

use std::sync::{Arc, LazyLock};

use weir_catalog::Catalog;
use weir_format::record::{Input, MOST_JSON_DEPTH};
use weir_format::reject::Reject;
use weir_model::reading::{Quality, Reading};
use weir_model::tags::SeriesKey;
use weir_model::time::Nanos;
use weir_pipeline::read::Content;
use weir_pipeline::{FileMessage, Origin};
use weir_rules::Rulebook;
use weir_store::history::{History, JobId, Place, Renamed};
use weir_store::raw::RawContents;

use super::EraseError;
use crate::archive::{Arrival, What};
use crate::arrivals::{Admitted, Pipeline};
use crate::context::{Context, Settled};
use crate::edits::{Edits, Fates, Hidden};
use crate::versions::Versions;
use crate::{Result, late_schemas};

static NO_HISTORY: LazyLock<History> = LazyLock::new(History::default);

/// The datasets whose readings count.
#[derive(Clone)]
pub(super) struct Audience<'a> {
    /// Each is read under its own history. The first is the one that is erased from.
    pub apart: Vec<&'a str>,
    pub rest: Rest<'a>,
}

#[derive(Clone)]
pub(super) enum Rest<'a> {
    /// All that a rebuild would read a chunk for. Its messages may also name a dataset that was dropped.
    Listed(Box<RawContents>),
    Only(Vec<&'a str>),
}

/// Something that arrived, before any catalog is chosen for it.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub place: Place,
    pub time: Nanos,
    /// The version that it arrived under.
    pub own: u64,
    pub source: &'a str,
    pub form: Form<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Input(&'a Input),
    File {
        name: &'a str,
        strict_times: bool,
        content: Content<'a>,
    },
}

pub(super) enum Seen<'a> {
    Reading(Given<'a>),
    Hidden(&'a Hidden),
    Reject {
        message: u32,
        reject: &'a Reject,
        /// False if another pass lists it.
        counts: bool,
    },
}

pub(super) struct Given<'a> {
    pub origin: Origin,
    pub dataset: &'a str,
    pub key: SeriesKey,
    /// As it is served, with its corrections.
    pub reading: Reading,
    pub unit: &'a str,
    /// False if a rebuild of its dataset would not take it from this pass.
    pub counts: bool,
    /// Whether other rules could give it to another dataset, as they cannot a write or a file.
    pub can_move: bool,
    pub deleted: Option<JobId>,
    pub corrections: Vec<JobId>,
    /// The dataset's last reprocess or rollback, or 0.
    pub ruled_by: JobId,
}

/// It must be given each epoch whole, once, and in order, since untimed readings count through an epoch.
pub(super) struct Readers<'a> {
    context: &'a Context<'a>,
    settled: &'a Settled,
    audience: Audience<'a>,
    passes: Vec<Pass<'a>>,
    /// The renames of the datasets that are apart.
    renames: Vec<&'a Renamed>,
}

struct Pass<'a> {
    /// Empty for the rest.
    dataset: &'a str,
    history: &'a History,
    ruled_by: JobId,
    versions: Versions<'a>,
    pipeline: Pipeline,
    edits: Edits<'a>,
}

/// Whether a rebuild under this history reads every arrival just as it was first read.
pub(super) fn changes_nothing(history: &History) -> bool {
    history.deletes.is_empty()
        && history.corrections.is_empty()
        && history.renamed.is_empty()
        && history.rule_changes().is_empty()
}

impl<'a> Audience<'a> {
    pub fn alone(dataset: &'a str) -> Audience<'a> {
        Audience {
            apart: vec![dataset],
            rest: Rest::Only(Vec::new()),
        }
    }

    fn has_rest(&self) -> bool {
        !matches!(&self.rest, Rest::Only(names) if names.is_empty())
    }

    pub fn is_alone(&self) -> bool {
        self.apart.len() == 1 && !self.has_rest()
    }
}

impl<'a> Readers<'a> {
    pub fn new(
        context: &'a Context<'a>,
        settled: &'a Settled,
        audience: &Audience<'a>,
    ) -> Readers<'a> {
        let pass = |dataset: &'a str| {
            let state = settled.pin.manifest.datasets.get(dataset);
            let history = state.map_or(&*NO_HISTORY, |state| &state.history);
            Pass {
                dataset,
                history,
                ruled_by: history.rule_changes().pop().map_or(0, |place| place.job),
                versions: Versions::new(context, &settled.pin, dataset, &history.rolled_back),
                pipeline: Pipeline::new(settled),
                edits: Edits::new(context, settled, dataset, history),
            }
        };
        let apart = audience.apart.iter().copied();
        let names = apart.chain(audience.has_rest().then_some(""));
        let passes: Vec<Pass> = names.map(pass).collect();
        let histories = passes.iter().map(|pass| pass.history);
        Readers {
            context,
            settled,
            audience: audience.clone(),
            renames: histories.flat_map(|history| &history.renamed).collect(),
            passes,
        }
    }

    /// The catalog that the dataset which is erased from reads it under.
    pub fn catalog_for(&mut self, place: Place, own: u64, source: &str) -> Result<Arc<Catalog>> {
        let pass = &mut self.passes[0];
        let reprocessed = &pass.history.reprocessed;
        pass.versions.for_arrival(reprocessed, place, own, source)
    }

    pub fn read(
        &mut self,
        stored: Stored,
        visit: &mut dyn FnMut(Seen) -> Result<()>,
    ) -> Result<()> {
        let (context, settled, audience) = (self.context, self.settled, &self.audience);
        let Stored { place, source, .. } = stored;
        let later = self.renames.iter().filter(|renamed| renamed.place > place);
        let former_names = Vec::from_iter(later.map(|renamed| renamed.dataset.as_str()));
        for pass in &mut self.passes {
            let history = pass.history;
            let reprocessed = &history.reprocessed;
            let versions = &mut pass.versions;
            let catalog = versions.for_arrival(reprocessed, place, stored.own, source)?;
            let deepest = context.max_json_depth.max(history.max_json_depth);
            let mut input;
            let what = match stored.form {
                Form::Input(archived) => {
                    input = late_schemas::supply(reprocessed, place, archived).into_owned();
                    let was_rebuilt = place.epoch <= history.rebuilt_through;
                    let depth = if was_rebuilt {
                        deepest
                    } else {
                        context.max_json_depth
                    };
                    input.max_json_depth = input.max_json_depth.max(Some(depth));
                    What::Input(&input)
                }
                Form::File {
                    name,
                    strict_times,
                    content,
                } => {
                    let depth = if strict_times {
                        deepest
                    } else {
                        MOST_JSON_DEPTH
                    };
                    let message = FileMessage::archived(source, name, stored.time, !strict_times);
                    What::File {
                        name,
                        message: message.with_max_json_depth(depth),
                        content,
                    }
                }
            };
            let arrival = Arrival {
                place,
                time: stored.time,
                source,
                own: stored.own,
                catalog: &catalog,
                what,
            };
            let mut editor = pass.edits.editor(&arrival)?;
            if let Some(editor) = &mut editor {
                for hidden in editor.take_hidden() {
                    visit(Seen::Hidden(&hidden))?;
                }
            }
            let viewpoint = Viewpoint {
                settled,
                audience,
                former_names: &former_names,
                rules: &catalog.rules,
                dataset: pass.dataset,
                ruled_by: pass.ruled_by,
                can_move: !source.is_empty() && matches!(stored.form, Form::Input(_)),
            };
            let pipeline = &mut pass.pipeline;
            let fault = pipeline.read(context, &arrival, viewpoint.rules, &mut |admitted, _| {
                let fates = match &mut editor {
                    Some(editor) => editor.fates(admitted)?,
                    None => Fates::default(),
                };
                viewpoint.show(admitted, fates, &mut *visit)
            })?;
            if fault.is_some() {
                return Err(EraseError::Unreadable { import: place.job }.into());
            }
        }
        Ok(())
    }
}

/// One pass over one arrival.
struct Viewpoint<'a> {
    settled: &'a Settled,
    audience: &'a Audience<'a>,
    /// What the datasets that are apart have been called since the arrival.
    former_names: &'a [&'a str],
    rules: &'a Rulebook,
    dataset: &'a str,
    ruled_by: JobId,
    can_move: bool,
}

impl Viewpoint<'_> {
    fn takes(&self, dataset: &str) -> bool {
        if !self.dataset.is_empty() {
            return self.dataset == dataset;
        }
        match &self.audience.rest {
            // This pass knows of no rename, and must not keep a second copy under the old name.
            Rest::Listed(chunk) => {
                chunk.may_hold(dataset)
                    && !self.audience.apart.contains(&dataset)
                    && !self.former_names.contains(&dataset)
            }
            Rest::Only(names) => names.contains(&dataset),
        }
    }

    /// A field with no unit of its own keeps the one that its values first came in.
    fn unit(&self, dataset: &str, field: &str) -> &str {
        let first = || self.settled.pin.manifest.units.get(dataset)?.get(field);
        let unit = self.rules.unit(dataset, field);
        unit.or_else(|| first().map(String::as_str)).unwrap_or("")
    }

    fn show(
        &self,
        admitted: &Admitted,
        mut fates: Fates,
        visit: &mut dyn FnMut(Seen) -> Result<()>,
    ) -> Result<()> {
        let rows = admitted.rows;
        for row in 0..rows.len() {
            for cell in rows.cells(row) {
                let (dataset, key) = admitted.series(row, cell);
                let (corrections, corrected) = fates.take_corrections(cell).unzip();
                let (value, quality) = match corrected {
                    Some(value) => (value, Quality::Good),
                    None => (admitted.value(cell), rows.marks[cell].quality()),
                };
                visit(Seen::Reading(Given {
                    origin: admitted.origins[row],
                    dataset,
                    unit: self.unit(dataset, &key.field),
                    key,
                    reading: Reading {
                        time: rows.times[row],
                        value,
                        quality,
                        duration: rows.duration(cell),
                    },
                    counts: self.takes(dataset),
                    can_move: self.can_move,
                    deleted: fates.deleted_by(cell),
                    corrections: corrections.unwrap_or_default(),
                    ruled_by: self.ruled_by,
                }))?;
            }
        }
        for (reject, message) in admitted.rejects.iter().zip(admitted.rejected_in) {
            // A notice, or a count of further rejects, is about no line and quotes nothing.
            if reject.line == 0 && reject.message.is_empty() {
                continue;
            }
            let apart = &self.audience.apart;
            let owner = apart.iter().find(|name| **name == reject.dataset);
            visit(Seen::Reject {
                message: *message,
                reject,
                counts: self.dataset == *owner.unwrap_or(&apart[0]),
            })?;
        }
        Ok(())
    }
}
