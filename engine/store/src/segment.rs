//! Reads a stored segment by range, through one bounded cache of decoded pages and blocks.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use weir_format::FormatError;
use weir_format::index::Newest;
use weir_format::segment::{
    self, Block, Entry, Extent, Footer, Outline, Page, RankedBlock, TRAILER_BYTES,
};
use weir_model::Epoch;
use weir_model::reading::{Readings, Types};
use weir_model::summary::Stats;
use weir_model::tags::SeriesKey;
use weir_model::time::{Nanos, Span};
use weir_model::unit::Conversion;

use crate::cache::{BlockCache, Decoded, Keep};
use crate::manifest::Object;
use crate::scan::{Layer, Part, Slice, Stored};
use crate::store::Store;
use crate::{Error, Result};

pub struct Segment {
    cache: Arc<BlockCache>,
    name: String,
    pub dataset: String,
    pub object: Object,
    pub outline: Arc<Outline>,
    /// Read when it is first needed, so that a start reads no segment.
    footer: OnceLock<Footer>,
}

pub(crate) fn read_footer(store: &dyn Store, object: Object) -> Result<Footer> {
    let name = object.id.to_string();
    let damaged = |cause| Error::format(&name, cause);
    let end = object.bytes.saturating_sub(TRAILER_BYTES)..object.bytes;
    let extent = Footer::locate(&store.read(&name, end)?, object.bytes).map_err(damaged)?;
    Footer::decode(&store.read(&name, extent.range())?).map_err(damaged)
}

impl Segment {
    pub(crate) fn new(
        cache: &Arc<BlockCache>,
        dataset: &str,
        object: Object,
        outline: Arc<Outline>,
    ) -> Segment {
        Segment {
            cache: cache.clone(),
            name: object.id.to_string(),
            dataset: dataset.to_owned(),
            object,
            outline,
            footer: OnceLock::new(),
        }
    }

    /// For one that no manifest names.
    pub(crate) fn open(cache: &Arc<BlockCache>, object: Object) -> Result<Segment> {
        let footer = read_footer(&*cache.store, object)?;
        let outline = Arc::new(footer.outline.clone());
        let mut segment = Segment::new(cache, &footer.dataset, object, outline);
        segment.footer = footer.into();
        Ok(segment)
    }

    fn footer(&self) -> Result<&Footer> {
        if let Some(footer) = self.footer.get() {
            return Ok(footer);
        }
        let footer = read_footer(&*self.cache.store, self.object);
        let footer = footer.map_err(|error| self.report_damage(error))?;
        Ok(self.footer.get_or_init(|| footer))
    }

    /// The unit that a field's readings are in here.
    pub fn unit(&self, field: &str) -> Option<&str> {
        self.outline.fields.get(field)?.unit.as_deref()
    }

    fn bytes(&self, extent: Extent) -> Result<Bytes> {
        self.cache
            .store
            .read(&self.name, extent.range())
            .map_err(|error| self.report_damage(error))
    }

    /// Names the segment in an error of damage, and lists it to be made again.
    pub(crate) fn report_damage(&self, error: Error) -> Error {
        self.cache
            .report_damage("segment", self.object, &self.dataset, error)
    }

    fn checked<T>(&self, decoded: Result<T, FormatError>) -> Result<T> {
        decoded.map_err(|cause| self.report_damage(Error::format(&self.name, cause)))
    }

    fn read_page(&self, extent: Extent) -> Result<Page> {
        self.checked(Page::decode(&self.bytes(extent)?))
    }

    fn page(&self, extent: Extent) -> Result<Arc<Page>> {
        let key = (self.object.id, extent.offset);
        if let Some(Decoded::Page(page)) = self.cache.decoded.get(&key) {
            return Ok(page);
        }
        let page = Arc::new(self.read_page(extent)?);
        self.cache.decoded.insert(key, Decoded::Page(page.clone()));
        Ok(page)
    }

    pub(crate) fn block(&self, block: &Block, keep: Keep) -> Result<Arc<Readings>> {
        let key = (self.object.id, block.values.offset);
        let cached = keep != Keep::Never;
        if cached && let Some(Decoded::Block(readings, _)) = self.cache.decoded.get(&key) {
            return Ok(readings);
        }
        let times = self.bytes(block.times)?;
        let values = self.bytes(block.values)?;
        let readings = Arc::new(self.checked(block.decode(&times, &values))?);
        if cached {
            self.cache
                .decoded
                .insert(key, Decoded::Block(readings.clone(), keep));
        }
        Ok(readings)
    }

    pub(crate) fn ranked(&self, block: &Block) -> Result<Option<Arc<RankedBlock>>> {
        // No extent is one byte long, so this is the key of nothing else.
        let key = (self.object.id, block.values.offset + 1);
        if let Some(Decoded::Ranked(ranked)) = self.cache.decoded.get(&key) {
            return Ok(ranked);
        }
        let ranked = self
            .checked(block.decode_ranked(&self.bytes(block.values)?))?
            .map(Arc::new);
        self.cache
            .decoded
            .insert(key, Decoded::Ranked(ranked.clone()));
        Ok(ranked)
    }

    pub(crate) fn times(&self, block: &Block, indexes: &[usize]) -> Result<Vec<Nanos>> {
        self.checked(block.pick_times(&self.bytes(block.times)?, indexes))
    }

    pub(crate) fn sub_blocks(&self, block: &Block) -> Result<Option<Vec<Stats>>> {
        let Some(extent) = block.sub_blocks else {
            return Ok(None);
        };
        let decoded = block.decode_sub_blocks(&self.bytes(extent)?);
        self.checked(decoded).map(Some)
    }

    /// What this segment has of a series within `span`. `key` is from [`segment::encode_key`].
    pub fn layer(
        self: &Arc<Self>,
        key: &[u8],
        span: Span,
        conversion: Option<Conversion>,
        keep: Keep,
    ) -> Result<Layer> {
        if !self.outline.span.meets(span) {
            return Ok(Layer::new());
        }
        let Some(extent) = self.footer()?.page_for(key) else {
            return Ok(Layer::new());
        };
        let page = self.page(extent)?;
        let Some(entry) = page.find(key) else {
            return Ok(Layer::new());
        };
        let (_, field, _) = self.checked(segment::split_key(key))?;
        let field = self.outline.fields.get(field);
        let types = field.map(|field| field.types).unwrap_or_default();
        self.parts(entry, types, span, conversion, keep)
    }

    /// The last reading of a series, if it has any here. `epoch` is the segment's last.
    pub(crate) fn newest(&self, key: &[u8], epoch: Epoch) -> Result<Option<Newest>> {
        let Some(extent) = self.footer()?.page_for(key) else {
            return Ok(None);
        };
        let page = self.page(extent)?;
        let entry = page.find(key);
        entry
            .map(|entry| self.newest_of(key, entry, epoch))
            .transpose()
    }

    fn newest_of(&self, key: &[u8], entry: Entry, epoch: Epoch) -> Result<Newest> {
        let (_, field, _) = self.checked(segment::split_key(key))?;
        Ok(Newest {
            reading: self.checked(entry.last())?,
            unit: self.unit(field).map(Arc::from),
            epoch,
        })
    }

    fn parts(
        self: &Arc<Self>,
        entry: Entry,
        types: Types,
        span: Span,
        conversion: Option<Conversion>,
        keep: Keep,
    ) -> Result<Layer> {
        let (blocks, listed) = self.checked(entry.contents(span))?;
        let stored = blocks.into_iter().map(|block| {
            Part::Stored(Box::new(Stored {
                segment: self.clone(),
                block,
                types,
                conversion,
                keep,
            }))
        });
        Ok(stored
            .chain(Slice::of(listed, conversion).map(Part::Loaded))
            .collect())
    }
}

/// Walks all the series of a segment in order, past the cache.
pub struct Cursor {
    segment: Arc<Segment>,
    page: Option<Page>,
    pages_read: usize,
    index: usize,
}

impl Cursor {
    pub fn new(segment: &Arc<Segment>) -> Result<Cursor> {
        let mut cursor = Cursor {
            segment: segment.clone(),
            page: None,
            pages_read: 0,
            index: 0,
        };
        cursor.advance()?;
        Ok(cursor)
    }

    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        let page = self.page.as_ref();
        if page.is_none_or(|page| self.index >= page.len()) {
            let next = self.segment.footer()?.pages.get(self.pages_read);
            self.page = next
                .map(|(_, extent)| self.segment.read_page(*extent))
                .transpose()?;
            self.pages_read += 1;
            self.index = 0;
        }
        Ok(())
    }

    /// The present series' key, as it sorts. `None` at the end.
    pub fn position(&self) -> Option<&[u8]> {
        Some(self.page.as_ref()?.get(self.index).0)
    }

    fn present(&self) -> (&[u8], Entry<'_>) {
        self.page
            .as_ref()
            .expect("the cursor is not at the end")
            .get(self.index)
    }

    pub fn key(&self) -> Result<SeriesKey> {
        self.segment.checked(segment::decode_key(self.present().0))
    }

    pub(crate) fn newest(&self, epoch: Epoch) -> Result<Newest> {
        let (key, entry) = self.present();
        self.segment.newest_of(key, entry, epoch)
    }

    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    pub fn layer(&self, conversion: Option<Conversion>) -> Result<Layer> {
        self.segment.parts(
            self.present().1,
            Types::default(),
            Span::ALL,
            conversion,
            Keep::Never,
        )
    }
}
