//! Makes deletes and corrections hold in a rebuild, whatever the rules have become.
//!
//! Such an edit selects by key and time, under the rules of its own place. Where an arrival is still
//! read under those rules, the edit is a plain filter. Where it is not, the arrival is decoded under
//! the earlier rules as well, and each reading is known again by its origin: its message, line and
//! item, and the input that its field comes from.
//!
//! ```text
//! {"id": "a", "at": "12:00", "t": 99}      then: temp{id=a} at 12:00Z, which a delete selects
//!                                           now: air{room=a} at 11:00Z, from the same item and "t"
//! ```
//!
//! Each arrival is edited by itself, so any share of the archive can be rebuilt alone.

mod earlier;
mod editor;
mod era;
mod fates;
mod pairing;

use std::collections::HashMap;
use std::sync::Arc;

use weir_catalog::Catalog;
use weir_store::history::{Delete, History, Reprocessed};

use crate::Result;
use crate::archive::{Arrival, What};
use crate::arrivals::Pipeline;
use crate::context::{Context, Settled};
use crate::versions::Versions;
use earlier::EarlierReadings;
pub(crate) use earlier::Hidden;
pub(crate) use editor::Editor;
use era::Era;
pub(crate) use fates::{Doubts, Fates};

/// The deletes and corrections that a rebuild of one dataset must respect.
pub(crate) struct Edits<'a> {
    context: &'a Context<'a>,
    settled: &'a Settled,
    dataset: &'a str,
    /// The eras before the last reprocess or rollback, oldest first.
    past: Vec<PastEra<'a>>,
    /// The floor of retention, and the edits since the last reprocess or rollback.
    present: Vec<Arc<Era>>,
    /// The deletes of other datasets, whose sources a reprocess may have pointed here.
    elsewhere: Vec<PastEra<'a>>,
    /// By source and version on arrival, those of `elsewhere` whose dataset it may have fed.
    fed: HashMap<(String, u64), Vec<usize>>,
}

/// An era, and the means to read an arrival as it was read then.
struct PastEra<'a> {
    era: Arc<Era>,
    reprocessed: Vec<Reprocessed>,
    versions: Versions<'a>,
    pipeline: Pipeline,
    /// By source, the last comparison of its rules then and now.
    compared: HashMap<String, Comparison>,
}

struct Comparison {
    then: Arc<Catalog>,
    now: Arc<Catalog>,
    is_alike: bool,
}

impl<'a> Edits<'a> {
    pub fn new(
        context: &'a Context<'a>,
        settled: &'a Settled,
        dataset: &'a str,
        history: &'a History,
    ) -> Edits<'a> {
        let past_era = |dataset: &'a str, history: &'a History, era: Era| {
            let rolled_back = history.rolled_back_at(era.last);
            PastEra {
                reprocessed: history.reprocessed_at(era.last),
                versions: Versions::new(context, &settled.pin, dataset, rolled_back),
                pipeline: Pipeline::new(settled),
                compared: HashMap::new(),
                era: Arc::new(era),
            }
        };
        let last_change = history.rule_changes().pop();
        let mut past = Vec::new();
        let mut present = Vec::from_iter(Era::of_floors(dataset, history).map(Arc::new));
        for era in Era::split(dataset, history, &history.deletes, &history.corrections) {
            if Some(era.last) < last_change {
                past.push(past_era(dataset, history, era));
            } else {
                present.push(Arc::new(era));
            }
        }
        let mut elsewhere = Vec::new();
        // A later delete there did not touch the copies that this dataset had by then.
        if let Some(last_change) = last_change {
            let others = settled.pin.manifest.datasets.iter();
            for (name, state) in others.filter(|(name, _)| name.as_str() != dataset) {
                let deletes = &state.history.deletes;
                let is_earlier = |delete: &Delete| delete.place < last_change;
                let earlier = &deletes[..deletes.partition_point(is_earlier)];
                for era in Era::split(name, &state.history, earlier, &[]) {
                    elsewhere.push(past_era(name, &state.history, era));
                }
            }
        }
        Edits {
            context,
            settled,
            dataset,
            past,
            present,
            elsewhere,
            fed: HashMap::new(),
        }
    }

    /// `None` if nothing was deleted or corrected after the arrival. Arrivals must come in order.
    pub fn editor(&mut self, arrival: &Arrival) -> Result<Option<Editor>> {
        let is_after = |era: &Era| era.last > arrival.place;
        let latest = &self.settled.catalog;
        let mut steps = Vec::new();
        for index in self.fed_elsewhere(arrival)? {
            let other = &mut self.elsewhere[index];
            if is_after(&other.era)
                && let Some(then) = other.other_rules(arrival)?
                && may_feed(&then, arrival.source, &other.era.dataset)
            {
                let earlier = other.read(self.context, arrival, &then, latest)?;
                steps.push((other.era.clone(), Some(earlier)));
            }
        }
        for past in self.past.iter_mut().filter(|past| is_after(&past.era)) {
            let mut earlier = None;
            if let Some(then) = past.other_rules(arrival)? {
                earlier = Some(past.read(self.context, arrival, &then, latest)?);
            }
            steps.push((past.era.clone(), earlier));
        }
        for era in self.present.iter().filter(|era| is_after(era)) {
            steps.push((era.clone(), None));
        }
        if steps.is_empty() {
            return Ok(None);
        }
        Ok(Some(Editor::new(self.dataset, arrival, latest, steps)))
    }

    fn fed_elsewhere(&mut self, arrival: &Arrival) -> Result<Vec<usize>> {
        // Neither a write nor an imported file can be moved to another dataset.
        let can_move = !arrival.source.is_empty() && matches!(arrival.what, What::Input(_));
        if self.elsewhere.is_empty() || !can_move {
            return Ok(Vec::new());
        }
        let key = (arrival.source.to_owned(), arrival.own);
        if let Some(known) = self.fed.get(&key) {
            return Ok(known.clone());
        }
        let mut fed = Vec::new();
        for (index, other) in self.elsewhere.iter_mut().enumerate() {
            let reread = other.reprocessed.iter().map(|one| one.catalog);
            for version in reread.chain([arrival.own]) {
                let catalog = other.versions.get(version)?;
                if may_feed(&catalog, arrival.source, &other.era.dataset) {
                    fed.push(index);
                    break;
                }
            }
        }
        self.fed.insert(key, fed.clone());
        Ok(fed)
    }
}

impl PastEra<'_> {
    /// The catalog that the arrival was read under in this era, unless that reads it as it is read now.
    fn other_rules(&mut self, arrival: &Arrival) -> Result<Option<Arc<Catalog>>> {
        let source = arrival.source;
        let place = arrival.place;
        let then = self
            .versions
            .for_arrival(&self.reprocessed, place, arrival.own, source)?;
        let now = arrival.catalog;
        let known = self.compared.get(source);
        let known = known.filter(|one| Arc::ptr_eq(&one.then, &then) && Arc::ptr_eq(&one.now, now));
        let is_alike = match known.map(|known| known.is_alike) {
            Some(is_alike) => is_alike,
            None => {
                let is_alike = reads_alike(&then, now, &self.era.dataset, source);
                let comparison = Comparison {
                    then: then.clone(),
                    now: now.clone(),
                    is_alike,
                };
                self.compared.insert(source.to_owned(), comparison);
                is_alike
            }
        };
        // With no source it gave no readings then, and there is nothing to follow.
        let was_read = source.is_empty() || then.rules.sources.contains_key(source);
        Ok((was_read && !is_alike).then_some(then))
    }

    fn read(
        &mut self,
        context: &Context,
        arrival: &Arrival,
        then: &Catalog,
        latest: &Catalog,
    ) -> Result<EarlierReadings> {
        let catalogs = earlier::Catalogs { then, latest };
        EarlierReadings::read(context, &mut self.pipeline, arrival, &self.era, catalogs)
    }
}

fn may_feed(catalog: &Catalog, source: &str, dataset: &str) -> bool {
    let mapping = catalog.rules.sources.get(source);
    mapping.is_some_and(|mapping| mapping.dataset.as_ref().is_none_or(|fed| fed == dataset))
}

/// Whether both give each reading of a source the same field, tags and time.
fn reads_alike(one: &Catalog, other: &Catalog, dataset: &str, source: &str) -> bool {
    let [first, second] = [one, other].map(|catalog| {
        let rules = catalog.definitions.sources.get(source);
        (
            rules.map(|source| &source.rules),
            catalog.rules.tag_values.get(dataset),
            catalog.rules.databases.get(dataset),
            catalog.rules.former.fields.get(dataset),
            catalog.rules.former.tags.get(dataset),
        )
    });
    first == second
}
