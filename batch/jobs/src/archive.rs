//! Walks all that has arrived for a dataset, in order: the raw chunks, with the imports among them.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_catalog::Catalog;
use weir_format::Magic;
use weir_format::record::{Input, Record};
use weir_import::Spooled;
use weir_model::time::Nanos;
use weir_pipeline::FileMessage;
use weir_pipeline::read::Content;
use weir_store::history::{History, Import, Place};
use weir_store::logs::LogReader;

use crate::context::{Context, Settled};
use crate::{Error, Result};

/// Something that arrived, and the catalog version that it is read under.
pub(crate) struct Arrival<'a> {
    pub place: Place,
    pub time: Nanos,
    pub source: &'a str,
    pub catalog: &'a Arc<Catalog>,
    pub what: What<'a>,
}

pub(crate) enum What<'a> {
    Input(&'a Input),
    File {
        name: &'a str,
        message: FileMessage,
        content: Content<'a>,
    },
}

pub(crate) struct Archive<'a> {
    context: &'a Context<'a>,
    settled: &'a Settled,
    dataset: &'a str,
    history: &'a History,
    catalogs: HashMap<u64, Arc<Catalog>>,
    /// For each source, the last version that gave it other rules in the stored history than in this one.
    pub replaced: BTreeMap<String, u64>,
    /// The stretch that is walked.
    pub share: std::ops::Range<Place>,
}

impl<'a> Archive<'a> {
    /// `planned` is a version that `history` names and that may not be stored.
    pub fn new(
        context: &'a Context<'a>,
        settled: &'a Settled,
        dataset: &'a str,
        history: &'a History,
        planned: &Arc<Catalog>,
    ) -> Archive<'a> {
        Archive {
            context,
            settled,
            dataset,
            history,
            catalogs: [(planned.version(), planned.clone())].into(),
            replaced: BTreeMap::new(),
            share: Place::ALL,
        }
    }

    fn catalog(&mut self, version: u64) -> Result<Arc<Catalog>> {
        if !self.catalogs.contains_key(&version) {
            self.catalogs
                .insert(version, self.context.catalog(&self.settled.pin, version)?);
        }
        Ok(self.catalogs[&version].clone())
    }

    /// A source that has since been removed keeps the rules that it was last read under.
    fn version_of(
        &mut self,
        history: &History,
        place: Place,
        own: u64,
        source: &str,
    ) -> Result<Arc<Catalog>> {
        for later in history
            .reprocessed
            .iter()
            .rev()
            .take_while(|reprocessed| place < reprocessed.place)
        {
            let catalog = self.catalog(later.catalog)?;
            if source.is_empty() || catalog.rules.sources.contains_key(source) {
                return Ok(catalog);
            }
        }
        self.catalog(own)
    }

    fn may_feed(&self, catalog: &Catalog, source: &str) -> bool {
        source.is_empty()
            || catalog.rules.sources.get(source).is_some_and(|mapping| {
                mapping
                    .dataset
                    .as_ref()
                    .is_none_or(|fed| fed == self.dataset)
            })
    }

    /// The catalog for something that arrived, if it may give the dataset readings.
    fn catalog_for(
        &mut self,
        place: Place,
        own: u64,
        source: &str,
    ) -> Result<Option<Arc<Catalog>>> {
        let now = self.version_of(self.history, place, own, source)?;
        let before = self.version_of(&self.settled.state.history, place, own, source)?;
        if now.version() != before.version()
            && self.replaced.get(source) != Some(&before.version())
            && (self.may_feed(&now, source) || self.may_feed(&before, source))
        {
            let read_as = |catalog: &Catalog| {
                (
                    catalog
                        .source(source)
                        .ok()
                        .map(|source| source.rules.clone()),
                    catalog.rules.targets.get(self.dataset).cloned(),
                )
            };
            if read_as(&now) != read_as(&before) {
                self.replaced.insert(source.to_owned(), before.version());
            }
        }
        Ok(Some(now).filter(|now| self.may_feed(now, source)))
    }

    pub fn walk(&mut self, visit: &mut dyn FnMut(Arrival) -> Result<()>) -> Result<()> {
        let context = self.context;
        let history = self.history;
        let reprocessed = history
            .reprocessed
            .iter()
            .map(|reprocessed| self.catalog(reprocessed.catalog))
            .collect::<Result<Vec<_>>>()?;
        let named = |source: &String| {
            !source.is_empty()
                && reprocessed
                    .iter()
                    .any(|catalog| self.may_feed(catalog, source))
        };
        let share = self.share.clone();
        let chunks = self.settled.pin.manifest.raw.iter();
        let chunks = chunks
            .filter(|chunk| chunk.last >= share.start.epoch && chunk.first <= share.end.epoch);
        let chunks: Vec<_> = chunks
            .filter(|chunk| {
                chunk.about.datasets.contains(self.dataset) || chunk.about.sources.iter().any(named)
            })
            .collect();
        let imports = history
            .imports
            .iter()
            .filter(|import| share.contains(&import.place));
        let files = imports
            .clone()
            .flat_map(|import| &import.files)
            .map(|file| file.object);
        let objects = chunks.iter().map(|chunk| chunk.object).chain(files);
        let bytes = objects.map(|object| object.bytes).sum();
        context.progress.total.fetch_add(bytes, Ordering::Relaxed);
        let mut imports = imports.peekable();
        for chunk in chunks {
            for item in LogReader::new(context.deep, Magic::Raw, chunk.object) {
                context.check_cancelled()?;
                let record = Record::decode(&item?)
                    .map_err(|cause| weir_store::Error::format(chunk.object.id, cause))?;
                let place = Place {
                    epoch: record.epoch,
                    job: 0,
                };
                while let Some(import) = imports.next_if(|import| import.place < place) {
                    self.import(import, visit)?;
                }
                if !share.contains(&place) {
                    continue;
                }
                for input in record.inputs().iter() {
                    if let Some(catalog) =
                        &self.catalog_for(place, record.catalog, &input.source)?
                    {
                        visit(Arrival {
                            place,
                            time: record.arrival,
                            source: &input.source,
                            catalog,
                            what: What::Input(input),
                        })?;
                    }
                }
            }
            context.progress.advance(chunk.object.bytes);
        }
        for import in imports {
            self.import(import, visit)?;
        }
        Ok(())
    }

    fn import(
        &mut self,
        import: &Import,
        visit: &mut dyn FnMut(Arrival) -> Result<()>,
    ) -> Result<()> {
        for file in &import.files {
            let catalog = self.catalog_for(import.place, import.catalog, &file.source)?.ok_or_else(|| {
                Error::Refused(format!(
                    "{} was imported into {:?}, and its source {:?} now feeds another dataset; change that back, or undo import {}",
                    file.name, self.dataset, file.source, import.place.job
                ))
            })?;
            let mut restored = tempfile::NamedTempFile::new_in(&self.context.options.scratch)?;
            for bytes in LogReader::new(self.context.deep, Magic::File, file.object) {
                self.context.check_cancelled()?;
                restored.write_all(&bytes?)?;
            }
            let spooled = Spooled::new(restored.into_temp_path());
            spooled.with_content(self.context.options.grid_reader(), &file.name, |content| {
                let what = What::File {
                    name: &file.name,
                    message: FileMessage::new(&file.source, &file.name, import.arrival),
                    content,
                };
                visit(Arrival {
                    place: import.place,
                    time: import.arrival,
                    source: &file.source,
                    catalog: &catalog,
                    what,
                })
            })??;
            self.context.progress.advance(file.object.bytes);
        }
        Ok(())
    }
}
