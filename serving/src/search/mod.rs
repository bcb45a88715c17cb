//! Search over datasets, collections, entities, points and series. The indexes are derived, and are brought up to
//! date by the search that finds them behind, so ingest never pays for them.

mod ask;
mod index;
mod labels;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{Location, Matches, WordIndex};

use crate::error::Result;
use crate::snapshot::Snapshot;

pub(crate) use ask::{Ask, SearchParams};
pub use index::Indexes;
use index::Thing;
use labels::{Judge, Labels};

/// How many values of a facet are given.
const FACET_VALUES: usize = 50;

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Hit {
    /// `dataset`, `collection`, `entity`, `point` or `series`.
    kind: &'static str,
    name: String,
    title: Option<String>,
    /// A point's class, or an entity's type.
    class: Option<String>,
    dataset: Option<String>,
    field: Option<String>,
    tags: BTreeMap<String, String>,
    unit: Option<String>,
    location: Option<Location>,
    score: u8,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Count {
    value: String,
    count: usize,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Found {
    results: Vec<Hit>,
    total: usize,
    next_offset: Option<usize>,
    /// Of all the results, not only of this page.
    facets: BTreeMap<&'static str, Vec<Count>>,
}

/// The least comes first: by score, then definitions before series, then the shorter name.
type Rank = (Reverse<u8>, u8, u8, usize);

struct Ranking {
    best: BinaryHeap<Rank>,
    kept: usize,
    total: usize,
    facets: BTreeMap<&'static str, BTreeMap<String, usize>>,
}

impl Ranking {
    #[inline]
    fn offer(&mut self, rank: Rank) {
        if self.best.len() < self.kept {
            self.best.push(rank);
        } else if let Some(mut worst) = self.best.peek_mut().filter(|worst| rank < **worst) {
            *worst = rank;
        }
    }

    fn count(&mut self, labels: Labels, count: usize) {
        self.total += count;
        for (facet, value) in labels.into_iter().filter(|_| count > 0) {
            *self.facets.entry(facet).or_default().entry(value).or_default() += count;
        }
    }
}

const SERIES: u8 = 3;

fn candidates<'a>(
    words: &'a WordIndex,
    matches: &'a Matches,
    lacking: u8,
) -> impl Iterator<Item = (usize, Reverse<u8>, u8)> {
    let close = matches.lacking.iter().enumerate().filter(move |(_, own)| **own <= lacking);
    close.map(|(index, _)| {
        (index, Reverse(matches.scores[index]), words.name_length(index) * matches.words.min(1))
    })
}

pub(crate) fn search(snapshot: &Snapshot, ask: &Ask) -> Result<Found> {
    let (things, series) = (snapshot.engine.search.things(snapshot), snapshot.engine.search.series(snapshot));
    let (in_things, in_series) = (things.words.find(&ask.text), series.words.find(&ask.text));
    let mut judge = Judge::new(snapshot, ask);
    let mut ranking =
        Ranking { best: BinaryHeap::new(), kept: ask.offset + ask.limit, total: 0, facets: BTreeMap::new() };
    // If nothing has all the words, what has the most of them will do.
    for lacking in (0..in_things.words.max(1)).take(3) {
        for (index, score, length) in candidates(&things.words, &in_things, lacking) {
            if let Some(labels) = judge.thing(&things.all[index], &series)? {
                ranking.offer((score, things.all[index].order(), length, index));
                ranking.count(labels, 1);
            }
        }
        let fields: Vec<_> =
            series.fields.iter().map(|(dataset, field)| judge.field(dataset, field)).collect();
        let (mut counts, wanted) = (vec![0; fields.len()], fields.iter().any(Option::is_some));
        for (index, score, length) in candidates(&series.words, &in_series, lacking).take_while(|_| wanted) {
            let field = series.field_of[index] as usize;
            if let Some((_, each)) = fields[field]
                && (!each || judge.series(index)?)
            {
                ranking.offer((score, SERIES, length, index));
                counts[field] += 1;
            }
        }
        fields
            .into_iter()
            .zip(counts)
            .filter_map(|(field, count)| Some((field?.0, count)))
            .for_each(|(labels, count)| ranking.count(labels, count));
        if ranking.total > 0 {
            break;
        }
    }
    let hit = |(Reverse(score), order, _, index): Rank| Hit {
        score,
        ..if order == SERIES { series_hit(snapshot, index) } else { thing_hit(snapshot, &things.all[index]) }
    };
    let counts = |(facet, values): (_, BTreeMap<String, usize>)| {
        let mut counts: Vec<Count> =
            values.into_iter().map(|(value, count)| Count { value, count }).collect();
        counts.sort_by_key(|value| Reverse(value.count));
        counts.truncate(FACET_VALUES);
        (facet, counts)
    };
    Ok(Found {
        results: ranking.best.into_sorted_vec().into_iter().skip(ask.offset).map(hit).collect(),
        total: ranking.total,
        next_offset: (ranking.total > ranking.kept).then_some(ranking.kept),
        facets: ranking.facets.into_iter().map(counts).collect(),
    })
}

fn series_hit(snapshot: &Snapshot, index: usize) -> Hit {
    let (dataset, series) = index::nth_series(snapshot, index);
    Hit {
        kind: "series",
        name: format!("{dataset}.{}{}", series.key.field, series.key.tags),
        dataset: Some(dataset.to_string()),
        field: Some(series.key.field.to_string()),
        tags: series.key.tags.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        unit: snapshot.unit_of(&dataset, &series.key).map(str::to_owned),
        ..Hit::default()
    }
}

fn thing_hit(snapshot: &Snapshot, thing: &Thing) -> Hit {
    let definitions = &snapshot.hot.catalog.definitions;
    match thing {
        Thing::Dataset(name) => Hit {
            kind: "dataset",
            name: name.clone(),
            title: definitions.datasets.get(name).and_then(|dataset| dataset.title.clone()),
            dataset: Some(name.clone()),
            ..Hit::default()
        },
        Thing::Collection(name) => {
            let title = definitions.collections[name].title.clone();
            Hit { kind: "collection", name: name.clone(), title, ..Hit::default() }
        }
        Thing::Entity(_, name) => {
            let weir_catalog::Entity { title, kind: class, location, .. } =
                definitions.entities[name].clone();
            Hit { kind: "entity", name: name.clone(), title, class, location, ..Hit::default() }
        }
        Thing::Point(name) => {
            let unit = labels::point_unit(snapshot, &definitions.points[name]);
            let weir_catalog::Point { title, class, dataset, field, tags, .. } =
                definitions.points[name].clone();
            Hit {
                kind: "point",
                name: name.clone(),
                title,
                class,
                dataset,
                field,
                tags,
                unit,
                ..Hit::default()
            }
        }
    }
}
