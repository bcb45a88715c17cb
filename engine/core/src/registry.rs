//! Every series that has been met, numbered, with an index by tag.
//!
//! The numbers last for the life of a process and are never stored.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::tags::{SeriesKey, Tags};

/// Where a series lives in [`Tables`](crate::tables::Tables).
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Slot {
    pub table: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub key: SeriesKey,
    pub slot: Slot,
    /// Counts from 0 within the dataset.
    pub number: u32,
}

/// Selects series. An empty list of fields selects them all, and an empty tag value an absent tag.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Filter {
    pub fields: Vec<String>,
    pub tags: BTreeMap<String, Vec<String>>,
}

impl Filter {
    pub fn takes_field(&self, field: &str) -> bool {
        self.fields.is_empty() || self.fields.iter().any(|wanted| wanted == field)
    }

    /// What passes both, unless nothing can.
    pub fn and(&self, other: &Filter) -> Option<Filter> {
        let mut both = self.clone();
        if both.fields.is_empty() {
            both.fields.clone_from(&other.fields);
        } else {
            both.fields.retain(|field| other.takes_field(field));
            both.fields.first()?;
        }
        for (key, values) in &other.tags {
            let own = both.tags.entry(key.clone()).or_insert_with(|| values.clone());
            own.retain(|value| values.contains(value));
            own.first()?;
        }
        Some(both)
    }

    pub fn takes_tags(&self, tags: &Tags) -> bool {
        self.tags.iter().all(|(key, wanted)| {
            let value = tags.get(key).unwrap_or("");
            wanted.iter().any(|wanted| wanted == value)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SeriesLimit {
    pub series: usize,
    pub key_bytes: usize,
    /// Each costs an object in every seal.
    pub datasets: usize,
}

impl SeriesLimit {
    pub const NONE: SeriesLimit =
        SeriesLimit { series: usize::MAX, key_bytes: usize::MAX, datasets: usize::MAX };
}

#[derive(Default)]
pub struct Registry {
    names: BTreeMap<Arc<str>, u32>,
    datasets: Vec<Dataset>,
    tables: Vec<Table>,
    by_tags: HashTable<u32>,
    /// Columns past the first [`SEARCHED`] of a table, by table and field.
    wide: HashMap<(u32, u32), u32>,
    hasher: RandomState,
    /// Every series, in the order they were met.
    slots: Vec<Slot>,
    key_bytes: usize,
}

const SEARCHED: usize = 16;
const END: u32 = u32::MAX;

#[derive(Default)]
struct Dataset {
    name: Arc<str>,
    tables: Vec<u32>,
    fields: Vec<Arc<str>>,
    field_numbers: HashMap<Arc<str>, u32>,
    tag_keys: BTreeSet<String>,
    /// From the hash of a tag to the length and newest link of its list of tables.
    postings: HashMap<u64, (u32, u32)>,
    /// A table, and the link before it.
    links: Vec<(u32, u32)>,
    series: u32,
}

struct Table {
    dataset: u32,
    tags: Tags,
    /// Twice the field's number, plus 1 for text; and the series' number.
    columns: Vec<(u32, u32)>,
}

impl Registry {
    pub fn series(&self) -> usize {
        self.slots.len()
    }

    /// Every series. Those that are met later are added at the end.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// An estimate of the memory that the keys take, which depends on the keys alone.
    pub fn key_bytes(&self) -> usize {
        self.key_bytes
    }

    pub fn datasets(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(|name| &**name)
    }

    fn dataset(&self, name: &str) -> Option<&Dataset> {
        Some(&self.datasets[*self.names.get(name)? as usize])
    }

    pub fn fields(&self, dataset: &str) -> impl Iterator<Item = &str> {
        self.dataset(dataset).into_iter().flat_map(|dataset| &dataset.fields).map(|field| &**field)
    }

    pub fn tag_keys(&self, dataset: &str) -> impl Iterator<Item = &str> {
        self.dataset(dataset).into_iter().flat_map(|dataset| &dataset.tag_keys).map(String::as_str)
    }

    pub fn series_in(&self, dataset: &str) -> usize {
        self.dataset(dataset).map_or(0, |dataset| dataset.series as usize)
    }

    pub(crate) fn find_table(&self, dataset: &str, tags: &Tags) -> Option<u32> {
        let dataset = *self.names.get(dataset)?;
        let same = |table: &u32| {
            let table = &self.tables[*table as usize];
            table.dataset == dataset && table.tags == *tags
        };
        self.by_tags.find(self.hasher.hash_one((dataset, tags)), same).copied()
    }

    pub(crate) fn find_column(&self, table: u32, field: &str, text: bool) -> Option<u32> {
        let entry = &self.tables[table as usize];
        let code = self.datasets[entry.dataset as usize].field_numbers.get(field)? * 2 + u32::from(text);
        match entry.columns.iter().take(SEARCHED).position(|column| column.0 == code) {
            Some(column) => Some(column as u32),
            None => self.wide.get(&(table, code)).copied(),
        }
    }

    /// Why no new series can be added, if so.
    pub(crate) fn refusal(&self, new_table_in: Option<&str>, limit: SeriesLimit) -> Option<String> {
        let remedy = "drop a tag whose values keep changing, or raise";
        if self.datasets.len() >= limit.datasets
            && new_table_in.is_some_and(|dataset| !self.names.contains_key(dataset))
        {
            Some(format!(
                "a new dataset would pass the limit of {}; send what varies as a tag, or raise --max-datasets",
                limit.datasets
            ))
        } else if self.series() >= limit.series {
            Some(format!(
                "a new series would pass the limit of {} series; {remedy} --max-series",
                limit.series
            ))
        } else if self.key_bytes >= limit.key_bytes {
            Some(format!("series keys have filled their {} bytes; {remedy} --key-memory", limit.key_bytes))
        } else {
            None
        }
    }

    /// Finds a table, trying first the table `before` and the next. Series mostly come in the order they were met.
    pub(crate) fn find_table_after(&self, before: u32, dataset: &str, tags: &Tags) -> Option<u32> {
        let same = |table: &u32| {
            let table = self.tables.get(*table as usize);
            table.is_some_and(|it| it.tags == *tags && *self.datasets[it.dataset as usize].name == *dataset)
        };
        [before.wrapping_add(1), before].into_iter().find(same).or_else(|| self.find_table(dataset, tags))
    }

    pub fn find(&self, dataset: &str, key: &SeriesKey) -> Option<Series> {
        let table = self.find_table(dataset, &key.tags)?;
        Some(self.describe(Slot { table, column: self.find_column(table, &key.field, key.text)? }).1)
    }

    /// Finds a series, or adds it whatever the limits. `before` is the slot that the last call gave.
    pub fn register(&mut self, dataset: &str, key: &SeriesKey, before: Slot) -> Slot {
        let table = self
            .find_table_after(before.table, dataset, &key.tags)
            .unwrap_or_else(|| self.add_table(dataset, &key.tags));
        let column = self.find_column(table, &key.field, key.text);
        Slot { table, column: column.unwrap_or_else(|| self.add_column(table, &key.field, key.text)) }
    }

    pub(crate) fn add_table(&mut self, name: &str, tags: &Tags) -> u32 {
        let number = self.names.get(name).copied().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            self.key_bytes += name.len() + 1024;
            self.names.insert(name.clone(), self.datasets.len() as u32);
            self.datasets.push(Dataset { name, ..Dataset::default() });
            self.datasets.len() as u32 - 1
        });
        let (table, dataset) = (self.tables.len() as u32, &mut self.datasets[number as usize]);
        dataset.tables.push(table);
        for tag in tags.iter() {
            if !dataset.tag_keys.contains(tag.0) {
                dataset.tag_keys.insert(tag.0.to_owned());
            }
            let (length, newest) = dataset.postings.entry(self.hasher.hash_one(tag)).or_insert((0, END));
            dataset.links.push((table, *newest));
            (*length, *newest) = (*length + 1, dataset.links.len() as u32 - 1);
            self.key_bytes += 24;
        }
        self.key_bytes += tags.canonical().len() + 96;
        self.tables.push(Table { dataset: number, tags: tags.clone(), columns: Vec::new() });
        let hash = |table: &u32| {
            let table = &self.tables[*table as usize];
            self.hasher.hash_one((table.dataset, &table.tags))
        };
        self.by_tags.insert_unique(hash(&table), table, hash);
        table
    }

    pub(crate) fn add_column(&mut self, table: u32, field: &Arc<str>, text: bool) -> u32 {
        let entry = &mut self.tables[table as usize];
        let dataset = &mut self.datasets[entry.dataset as usize];
        let number = dataset.field_numbers.get(field).copied().unwrap_or_else(|| {
            self.key_bytes += field.len() + 64;
            dataset.field_numbers.insert(field.clone(), dataset.fields.len() as u32);
            dataset.fields.push(field.clone());
            dataset.fields.len() as u32 - 1
        });
        let (code, column) = (number * 2 + u32::from(text), entry.columns.len() as u32);
        if entry.columns.len() >= SEARCHED {
            self.wide.insert((table, code), column);
        }
        entry.columns.push((code, dataset.series));
        dataset.series += 1;
        self.slots.push(Slot { table, column });
        self.key_bytes += 40;
        column
    }

    /// The series in a slot, and its dataset.
    pub fn describe(&self, slot: Slot) -> (&Arc<str>, Series) {
        let table = &self.tables[slot.table as usize];
        let dataset = &self.datasets[table.dataset as usize];
        let (code, number) = table.columns[slot.column as usize];
        let field = dataset.fields[code as usize / 2].clone();
        (
            &dataset.name,
            Series { key: SeriesKey { tags: table.tags.clone(), field, text: code % 2 == 1 }, slot, number },
        )
    }

    /// The series of a dataset that pass `filter`, in order of their keys.
    pub fn select(&self, dataset: &str, filter: &Filter) -> Vec<Series> {
        let Some(dataset) = self.dataset(dataset) else { return Vec::new() };
        let mut tables = self.candidates(dataset, filter);
        tables.retain(|table| filter.takes_tags(&self.tables[*table as usize].tags));
        tables.sort_by_key(|table| &self.tables[*table as usize].tags);
        tables.dedup();
        let wanted: Vec<bool> = dataset.fields.iter().map(|field| filter.takes_field(field)).collect();
        let mut selected = Vec::with_capacity(tables.len());
        for table in tables {
            let from = selected.len();
            let columns = self.tables[table as usize].columns.iter().zip(0..);
            let columns = columns.filter(|((code, _), _)| wanted[*code as usize / 2]);
            selected.extend(columns.map(|(_, column)| self.describe(Slot { table, column }).1));
            selected[from..]
                .sort_unstable_by(|a, b| (&a.key.field, a.key.text).cmp(&(&b.key.field, b.key.text)));
        }
        selected
    }

    /// The tables that have the filter's rarest tag.
    fn candidates(&self, dataset: &Dataset, filter: &Filter) -> Vec<u32> {
        let lists = filter
            .tags
            .iter()
            .filter(|(_, values)| values.iter().all(|value| !value.is_empty()))
            .map(|(key, values)| {
                let hashes = values.iter().map(|value| self.hasher.hash_one((key.as_str(), value.as_str())));
                hashes.filter_map(|hash| dataset.postings.get(&hash).copied()).collect::<Vec<_>>()
            });
        let Some(rarest) = lists.min_by_key(|lists| lists.iter().map(|list| u64::from(list.0)).sum::<u64>())
        else {
            return dataset.tables.clone();
        };
        let mut tables = Vec::new();
        for (_, mut link) in rarest {
            while link != END {
                let (table, before) = dataset.links[link as usize];
                tables.push(table);
                link = before;
            }
        }
        tables
    }
}
