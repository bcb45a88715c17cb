//! Walks all that has arrived for a dataset, in order: the raw chunks, with the imports among them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use weir_catalog::Catalog;
use weir_format::Magic;
use weir_format::record::{Input, MOST_JSON_DEPTH, Message, Record};
use weir_import::Spooled;
use weir_model::Epoch;
use weir_model::time::Nanos;
use weir_pipeline::FileMessage;
use weir_pipeline::datasets::naming;
use weir_pipeline::read::Content;
use weir_rules::Target;
use weir_store::history::{History, Import, Place};
use weir_store::logs::LogReader;
use weir_store::raw::{Chunk, Joined};

use crate::context::{Context, Settled};
use crate::late_schemas;
use crate::rebuild::Rebuild;
use crate::versions::Versions;
use crate::{Error, Result};

/// Something that arrived, and the catalog version that it is read under.
pub(crate) struct Arrival<'a> {
    pub place: Place,
    pub time: Nanos,
    pub source: &'a str,
    /// The version that it arrived under.
    pub own: u64,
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

/// One item of a file that an erase has replaced by its remaining readings.
pub(crate) fn mapped_input(source: &str, payload: &[u8]) -> Input {
    let message = Message {
        payload,
        mapped: true,
        ..Message::default()
    };
    Input::of(source, &message)
}

/// For each source and field, the last version that read it otherwise in the stored history than in this one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Replaced {
    pub sources: BTreeMap<String, u64>,
    pub fields: BTreeMap<String, u64>,
}

impl Replaced {
    fn note(&mut self, before: &Catalog, now: &Catalog, dataset: &str, source: &str) {
        let rules = [before, now].map(|catalog| {
            let source = catalog.definitions.sources.get(source);
            source.map(|source| &source.rules)
        });
        if rules[0] != rules[1] {
            self.sources.insert(source.to_owned(), before.version());
        }
        let targets = [before, now].map(|catalog| catalog.rules.targets.get(dataset));
        for (field, _) in targets.into_iter().flatten().flatten() {
            let [old, new] = [before, now].map(|catalog| Target {
                defined: true,
                ..catalog
                    .rules
                    .target(dataset, field)
                    .cloned()
                    .unwrap_or_default()
            });
            if old != new {
                self.fields.insert(field.clone(), before.version());
            }
        }
    }
}

pub(crate) struct Archive<'a> {
    context: &'a Context<'a>,
    settled: &'a Settled,
    dataset: &'a str,
    history: &'a History,
    versions: Versions<'a>,
    /// For each source, the last version that was compared for `replaced`.
    compared: HashMap<String, u64>,
    pub replaced: Replaced,
    /// The stretch that is walked.
    pub share: std::ops::Range<Place>,
    /// The sources that are walked. `None` walks them all.
    pub only: Option<&'a BTreeSet<String>>,
}

impl<'a> Rebuild<'a> {
    /// What it is made from.
    pub fn archive(self) -> Archive<'a> {
        Archive::new(
            self.context,
            self.settled,
            self.dataset,
            self.history,
            self.planned,
        )
    }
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
        let mut versions = Versions::new(context, &settled.pin, dataset, &history.rolled_back);
        versions.add(planned);
        Archive {
            context,
            settled,
            dataset,
            history,
            versions,
            compared: HashMap::new(),
            replaced: Replaced::default(),
            share: Place::ALL,
            only: None,
        }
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

    /// A version as the history leaves it.
    pub fn version(&mut self, version: u64) -> Result<Arc<Catalog>> {
        self.versions.get(version)
    }

    /// The catalogs for something that arrived, in the stored history and in this one.
    pub fn before_and_now(
        &mut self,
        place: Place,
        own: u64,
        source: &str,
    ) -> Result<[Arc<Catalog>; 2]> {
        let stored = &self.settled.state.history.reprocessed;
        let now = self
            .versions
            .for_arrival(&self.history.reprocessed, place, own, source)?;
        let before = self.versions.for_arrival(stored, place, own, source)?;
        Ok([before, now])
    }

    /// The catalog for something that arrived, if it may give the dataset readings.
    pub fn catalog_for(
        &mut self,
        place: Place,
        own: u64,
        source: &str,
    ) -> Result<Option<Arc<Catalog>>> {
        let [before, now] = self.before_and_now(place, own, source)?;
        if now.version() != before.version()
            && self.compared.get(source) != Some(&before.version())
            && (self.may_feed(&now, source) || self.may_feed(&before, source))
        {
            self.compared.insert(source.to_owned(), before.version());
            self.replaced.note(&before, &now, self.dataset, source);
        }
        Ok(Some(now).filter(|now| self.may_feed(now, source)))
    }

    /// A higher limit admits messages that were rejected, and a lower one must not lose what was stored.
    pub fn raise_json_depth(&self, record: &mut Record) {
        let stored = &self.settled.state.history;
        let mut depth = self.context.max_json_depth;
        if record.epoch <= stored.rebuilt_through {
            depth = depth.max(stored.max_json_depth);
        }
        for input in record.inputs_mut() {
            input.max_json_depth = input.max_json_depth.max(Some(depth));
        }
    }

    /// The same for an import. One without strict times is older than any record of the limit.
    fn json_depth_of(&self, import: &Import) -> usize {
        if !import.strict_times {
            return MOST_JSON_DEPTH;
        }
        self.context
            .max_json_depth
            .max(self.settled.state.history.max_json_depth)
    }

    fn is_walked(&self, source: &str) -> bool {
        self.only.is_none_or(|only| only.contains(source))
    }

    /// The catalogs under which a source may feed the dataset although its messages went elsewhere on
    /// arrival, each with the last epoch that it may be used for.
    fn rereading(&mut self) -> Result<Vec<(Epoch, Arc<Catalog>)>> {
        let history = self.history;
        let mut rereading = Vec::new();
        for reprocess in &history.reprocessed {
            let catalog = self.versions.get(reprocess.catalog)?;
            rereading.push((reprocess.place.epoch, catalog));
        }
        for rollback in &history.rolled_back {
            for version in rollback.undone.replaced.values() {
                rereading.push((rollback.place.epoch, self.versions.get(*version)?));
            }
        }
        Ok(rereading)
    }

    /// Whether `catalog` may send here what a source has in another dataset's chunk.
    fn redirects(&self, catalog: &Catalog, source: &str, chunk: &Chunk) -> bool {
        let Some(mapping) = catalog.rules.sources.get(source) else {
            return false;
        };
        match &mapping.dataset {
            Some(fed) => fed == self.dataset,
            None => naming(mapping).is_none_or(|how| chunk.about.named.get(source) != Some(&how)),
        }
    }

    /// Those of `chunks` that may give the dataset readings.
    pub fn among<'c>(
        &mut self,
        chunks: impl IntoIterator<Item = &'c Chunk>,
    ) -> Result<Vec<&'c Chunk>> {
        let rereading = self.rereading()?;
        let is_redirected = |chunk: &Chunk| {
            rereading.iter().any(|(through, catalog)| {
                let mut sources = chunk.about.sources.iter();
                chunk.first <= *through
                    && sources.any(|source| self.redirects(catalog, source, chunk))
            })
        };
        let chunks = chunks.into_iter();
        Ok(chunks
            .filter(|chunk| chunk.about.may_hold(self.dataset) || is_redirected(chunk))
            .collect())
    }

    /// The chunks that a walk reads.
    pub fn chunks(&mut self) -> Result<Vec<&'a Chunk>> {
        let settled = self.settled;
        let mut chunks = self.among(&settled.pin.manifest.raw)?;
        chunks.retain(|chunk| {
            let mut sources = chunk.about.sources.iter();
            chunk.last >= self.share.start.epoch
                && chunk.first <= self.share.end.epoch
                && sources.any(|source| self.is_walked(source))
        });
        Ok(chunks)
    }

    fn imports(&self) -> Vec<&'a Import> {
        let history = self.history;
        let imports = history.imports.iter();
        imports
            .filter(|import| self.share.contains(&import.place))
            .collect()
    }

    /// The stored size of those chunks, and of the files that a walk reads.
    pub fn bytes(&self, chunks: &[&Chunk]) -> u64 {
        let files = self.imports().into_iter().flat_map(|import| &import.files);
        let files = files.filter(|file| self.is_walked(&file.source));
        let objects = chunks.iter().map(|chunk| chunk.object);
        let objects = objects.chain(files.map(|file| file.object));
        objects.map(|object| object.bytes).sum()
    }

    pub fn walk(&mut self, visit: &mut dyn FnMut(Arrival) -> Result<()>) -> Result<()> {
        let context = self.context;
        let chunks = self.chunks()?;
        let bytes = self.bytes(&chunks);
        context.progress.total.fetch_add(bytes, Ordering::Relaxed);
        let mut imports = self.imports().into_iter().peekable();
        let mut records = Joined::new(context.deep, chunks);
        while let Some(record) = records.next().transpose()? {
            context.check_cancelled()?;
            let place = Place {
                epoch: record.epoch,
                job: 0,
            };
            while let Some(import) = imports.next_if(|import| import.place < place) {
                self.import(import, visit)?;
            }
            if self.share.contains(&place) {
                self.record(place, record, visit)?;
            }
            context.progress.advance(records.take_finished_bytes());
        }
        for import in imports {
            self.import(import, visit)?;
        }
        Ok(())
    }

    fn record(
        &mut self,
        place: Place,
        mut record: Record,
        visit: &mut dyn FnMut(Arrival) -> Result<()>,
    ) -> Result<()> {
        self.raise_json_depth(&mut record);
        for input in record.inputs() {
            if input.is_blank() || !self.is_walked(&input.source) {
                continue;
            }
            let catalog = match self.catalog_for(place, record.catalog, &input.source)? {
                Some(catalog) => catalog,
                // What an erase has replaced stays in its dataset, wherever the source now points.
                None if input.iter().any(|message| message.mapped) => {
                    let reprocessed = &self.history.reprocessed;
                    self.versions
                        .for_arrival(reprocessed, place, record.catalog, &input.source)?
                }
                None => continue,
            };
            let supplied = late_schemas::supply(&self.history.reprocessed, place, input);
            visit(Arrival {
                place,
                time: record.arrival,
                source: &input.source,
                own: record.catalog,
                catalog: &catalog,
                what: What::Input(&supplied),
            })?;
        }
        Ok(())
    }

    fn import(
        &mut self,
        import: &Import,
        visit: &mut dyn FnMut(Arrival) -> Result<()>,
    ) -> Result<()> {
        for file in &import.files {
            if !self.is_walked(&file.source) {
                continue;
            }
            let catalog = self.catalog_for(import.place, import.catalog, &file.source)?.ok_or_else(|| {
                Error::Refused(format!(
                    "{} was imported into {:?}, and its source {:?} now feeds another dataset; change that back, or undo import {}",
                    file.name, self.dataset, file.source, import.place.job
                ))
            })?;
            let mut arrive = |what: What| {
                visit(Arrival {
                    place: import.place,
                    time: import.arrival,
                    source: &file.source,
                    own: import.catalog,
                    catalog: &catalog,
                    what,
                })
            };
            if file.mapped {
                for payload in LogReader::new(self.context.deep, Magic::File, file.object) {
                    self.context.check_cancelled()?;
                    arrive(What::Input(&mapped_input(&file.source, &payload?)))?;
                }
                self.context.progress.advance(file.object.bytes);
                continue;
            }
            let mut restored = tempfile::NamedTempFile::new_in(&self.context.options.scratch)?;
            for bytes in LogReader::new(self.context.deep, Magic::File, file.object) {
                self.context.check_cancelled()?;
                let bytes = bytes?;
                // An undo frees room, so it must run on a full disk.
                self.context.options.disk.make_room(bytes.len());
                restored.write_all(&bytes)?;
            }
            let spooled = Spooled::new(restored.into_temp_path());
            spooled.with_content(self.context.options.grid_reader(), &file.name, |content| {
                let what = What::File {
                    name: &file.name,
                    message: FileMessage::archived(
                        &file.source,
                        &file.name,
                        import.arrival,
                        !import.strict_times,
                    )
                    .with_max_json_depth(self.json_depth_of(import)),
                    content,
                };
                arrive(what)
            })??;
            self.context.progress.advance(file.object.bytes);
        }
        Ok(())
    }
}
