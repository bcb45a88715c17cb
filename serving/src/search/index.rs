//! The two indexes: one of the catalog, made again for each version, and one of the series, which only grows.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use weir_catalog::{Catalog, Described, EntityId, Links, Right, WordIndex};
use weir_core::registry::Series;
use weir_core::time::Periods;

use crate::snapshot::Snapshot;

#[derive(Default)]
pub struct Indexes {
    /// Without and with the words of what each thing is part of, which not every caller may know.
    things: [Mutex<Arc<Things>>; 2],
    series: RwLock<AllSeries>,
}

pub(super) enum Thing {
    Dataset(String),
    Collection(String),
    Entity(EntityId, String),
    Point(String),
}

#[derive(Default)]
pub(super) struct Things {
    /// The catalog version, how many datasets had been written to, and the generation of the collections.
    of: Option<(u64, usize, u64)>,
    pub all: Vec<Thing>,
    pub words: WordIndex,
}

/// In the registry's order.
#[derive(Default)]
pub(super) struct AllSeries {
    pub words: WordIndex,
    /// Each dataset's fields, and every series' place among them.
    pub fields: Vec<(Arc<str>, Arc<str>)>,
    pub field_of: Vec<u32>,
    places: HashMap<(Arc<str>, Arc<str>), u32>,
}

pub(super) fn nth_series(snapshot: &Snapshot, index: usize) -> (Arc<str>, Series) {
    let registry = snapshot.engine.deep.registry().read();
    let (dataset, series) = registry.describe(registry.slots()[index]);
    (dataset.clone(), series)
}

impl Indexes {
    pub(super) fn things(&self, snapshot: &Snapshot) -> Arc<Things> {
        let sees_all = snapshot.grant.has_everywhere(Right::Read);
        let (catalog, mut things) = (&snapshot.hot.catalog, self.things[usize::from(sees_all)].lock());
        let mut datasets: BTreeSet<String> =
            snapshot.engine.deep.registry().read().datasets().map(str::to_owned).collect();
        let crawls = snapshot.engine.grids.as_ref().map_or(0, |grids| grids.generation());
        let of = Some((catalog.version(), datasets.len(), crawls));
        if things.of != of {
            datasets.extend(catalog.datasets().map(str::to_owned));
            let entities = catalog
                .definitions
                .entities
                .keys()
                .cloned()
                .enumerate()
                .map(|(id, name)| Thing::Entity(id, name));
            let points = catalog.definitions.points.keys().cloned().map(Thing::Point);
            let collections = catalog.definitions.collections.keys().cloned().map(Thing::Collection);
            let all: Vec<Thing> = datasets
                .into_iter()
                .map(Thing::Dataset)
                .chain(collections)
                .chain(entities)
                .chain(points)
                .collect();
            let mut words = WordIndex::default();
            words.grow(all.len(), |index| all[index].describe(snapshot, sees_all));
            *things = Arc::new(Things { of, all, words });
        }
        things.clone()
    }

    pub(super) fn series(&self, snapshot: &Snapshot) -> RwLockReadGuard<'_, AllSeries> {
        let count = snapshot.engine.deep.registry().read().series();
        if let Some(series) = Some(self.series.read()).filter(|series| series.words.things() >= count) {
            return series;
        }
        let mut series = self.series.write();
        let AllSeries { words, fields, field_of, places } = &mut *series;
        words.grow(count, |index| {
            let (dataset, Series { key, .. }) = nth_series(snapshot, index);
            if index == field_of.len() {
                field_of.push(*places.entry((dataset.clone(), key.field.clone())).or_insert_with_key(
                    |field| {
                        fields.push(field.clone());
                        fields.len() as u32 - 1
                    },
                ));
            }
            let (keys, values): (Vec<_>, Vec<_>) = key.tags.iter().unzip();
            Described {
                name: format!("{} {}", values.join(" "), key.field),
                about: format!("{dataset} {}", keys.join(" ")),
            }
        });
        RwLockWriteGuard::downgrade(series)
    }
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a String>) -> String {
    parts.into_iter().flat_map(|part| [part, " "]).collect()
}

/// The names and titles of these entities and of all that they are part of.
fn places(catalog: &Catalog, links: &Links) -> String {
    let (graph, entities) = (catalog.graph(), &catalog.definitions.entities);
    let above =
        graph.above(links.0.iter().filter_map(|link| Some((graph.id(&link.entity)?, Periods::always()))));
    let all = above.into_keys().filter_map(|id| entities.get_key_value(&**graph.name(id)));
    joined(all.flat_map(|(name, entity)| [name].into_iter().chain(&entity.title)))
}

impl Thing {
    /// Among equal scores.
    pub fn order(&self) -> u8 {
        match self {
            Thing::Dataset(_) | Thing::Collection(_) => 0,
            Thing::Entity(..) => 1,
            Thing::Point(_) => 2,
        }
    }

    fn describe(&self, snapshot: &Snapshot, with_places: bool) -> Described {
        let (catalog, definitions) = (&snapshot.hot.catalog, &snapshot.hot.catalog.definitions);
        let places = |links| if with_places { places(catalog, links) } else { String::new() };
        match self {
            Thing::Dataset(name) => {
                let it = definitions.datasets.get(name).cloned().unwrap_or_default();
                let texts = [&it.description, &it.project, &it.publisher, &it.lineage, &it.topic]
                    .into_iter()
                    .flatten();
                let name = joined([name].into_iter().chain(&it.title).chain(&it.keywords));
                Described { name, about: joined(texts.chain(&it.themes)) }
            }
            Thing::Collection(name) => {
                let (it, held) = (&definitions.collections[name], snapshot.holding(name));
                let variables = held.variables.iter().flat_map(|it| [&it.name].into_iter().chain(&it.title));
                let name = joined([name].into_iter().chain(&it.title).chain(&it.keywords));
                Described { name, about: joined(it.description.iter().chain(&it.project).chain(variables)) }
            }
            Thing::Entity(_, name) => {
                let it = &definitions.entities[name];
                let attributes: Vec<String> = it.attributes.values().map(ToString::to_string).collect();
                let about =
                    joined(it.kind.iter().chain(&it.description).chain(&attributes)) + &places(&it.part_of);
                Described { name: joined([name].into_iter().chain(&it.title)), about }
            }
            Thing::Point(name) => {
                let it = &definitions.points[name];
                let former: Vec<String> = it.former_names().map(str::to_owned).collect();
                let texts = [&it.class, &it.dataset, &it.field, &it.unit]
                    .into_iter()
                    .flatten()
                    .chain(it.tags.values());
                let about = joined(texts.chain(&former)) + &places(&it.entity);
                Described { name: joined([name].into_iter().chain(&it.title)), about }
            }
        }
    }
}
