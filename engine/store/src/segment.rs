//! Reads a stored segment by range, through one bounded cache of decoded pages and blocks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use moka::Expiry;
use moka::sync::Cache;
use parking_lot::Mutex;
use weir_core::format::FormatError;
use weir_core::format::segment::{self, Block, Entry, Extent, Footer, Page, RankedBlock, TRAILER_BYTES};
use weir_core::reading::{Reading, Readings};
use weir_core::summary::Stats;
use weir_core::tags::SeriesKey;
use weir_core::time::{Nanos, Span};
use weir_core::unit::Conversion;

use crate::manifest::{Object, ObjectId};
use crate::scan::{Layer, Part, Slice, Stored};
use crate::store::Store;
use crate::{Error, Result};

/// How long a block stays in the cache once it is decoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Never,
    /// For standing queries. They read each new block many times while its bucket is open, and then never again.
    Briefly,
    WhileThereIsRoom,
}

const BRIEFLY: Duration = Duration::from_secs(30);

struct AsAsked;

impl<K> Expiry<K, Decoded> for AsAsked {
    fn expire_after_create(&self, _: &K, decoded: &Decoded, _: Instant) -> Option<Duration> {
        matches!(decoded, Decoded::Block(_, Keep::Briefly)).then_some(BRIEFLY)
    }
}

#[derive(Clone)]
enum Decoded {
    Page(Arc<Page>),
    Block(Arc<Readings>, Keep),
    /// `None` for a block that cannot be ranked.
    Ranked(Option<Arc<RankedBlock>>),
}

/// The store, with the cache in front of it.
pub(crate) struct Shelf {
    store: Arc<dyn Store>,
    cache: Cache<(ObjectId, u64), Decoded>,
    damaged: Mutex<HashSet<ObjectId>>,
}

impl Shelf {
    pub fn new(store: Arc<dyn Store>, cache_bytes: u64) -> Shelf {
        let weigh = |_: &_, decoded: &Decoded| match decoded {
            Decoded::Page(page) => (page.heap_bytes() + 256) as u32,
            Decoded::Block(readings, _) => (readings.heap_bytes() + 256) as u32,
            Decoded::Ranked(ranked) => (ranked.as_ref().map_or(0, |ranked| ranked.heap_bytes()) + 256) as u32,
        };
        let cache = Cache::builder().max_capacity(cache_bytes).weigher(weigh).expire_after(AsAsked).build();
        Shelf { store, cache, damaged: Mutex::default() }
    }

    pub fn take_damaged(&self) -> HashSet<ObjectId> {
        std::mem::take(&mut self.damaged.lock())
    }
}

pub struct Segment {
    shelf: Arc<Shelf>,
    name: String,
    pub object: Object,
    pub footer: Footer,
}

impl Segment {
    pub(crate) fn open(shelf: &Arc<Shelf>, object: Object) -> Result<Segment> {
        let name = object.id.to_string();
        let damaged = |cause| Error::format(&name, cause);
        let trailer = shelf.store.read(&name, object.bytes.saturating_sub(TRAILER_BYTES)..object.bytes)?;
        let extent = Footer::locate(&trailer, object.bytes).map_err(damaged)?;
        let footer = Footer::decode(&shelf.store.read(&name, extent.range())?).map_err(damaged)?;
        Ok(Segment { shelf: shelf.clone(), name, object, footer })
    }

    /// The unit that a field's readings are in here.
    pub fn unit(&self, field: &str) -> Option<&str> {
        self.footer.fields.get(field)?.unit.as_deref()
    }

    fn bytes(&self, extent: Extent) -> Result<Bytes> {
        self.shelf.store.read(&self.name, extent.range()).map_err(|error| self.blame(error))
    }

    /// Names the segment in an error of damage, and lists it to be made again.
    fn blame(&self, error: Error) -> Error {
        let Error::Damaged { cause, .. } = error else { return error };
        self.shelf.damaged.lock().insert(self.object.id);
        Error::Damaged {
            object: format!("segment {} of dataset {:?}", self.name, self.footer.dataset),
            cause,
        }
    }

    fn sound<T>(&self, decoded: Result<T, FormatError>) -> Result<T> {
        decoded.map_err(|cause| self.blame(Error::format(&self.name, cause)))
    }

    fn read_page(&self, extent: Extent) -> Result<Page> {
        self.sound(Page::decode(&self.bytes(extent)?))
    }

    fn page(&self, extent: Extent) -> Result<Arc<Page>> {
        let key = (self.object.id, extent.offset);
        if let Some(Decoded::Page(page)) = self.shelf.cache.get(&key) {
            return Ok(page);
        }
        let page = Arc::new(self.read_page(extent)?);
        self.shelf.cache.insert(key, Decoded::Page(page.clone()));
        Ok(page)
    }

    pub(crate) fn block(&self, block: &Block, keep: Keep) -> Result<Arc<Readings>> {
        let (key, cached) = ((self.object.id, block.values.offset), keep != Keep::Never);
        if cached && let Some(Decoded::Block(readings, _)) = self.shelf.cache.get(&key) {
            return Ok(readings);
        }
        let readings =
            Arc::new(self.sound(block.decode(&self.bytes(block.times)?, &self.bytes(block.values)?))?);
        if cached {
            self.shelf.cache.insert(key, Decoded::Block(readings.clone(), keep));
        }
        Ok(readings)
    }

    pub(crate) fn ranked(&self, block: &Block) -> Result<Option<Arc<RankedBlock>>> {
        // No extent is one byte long, so this is the key of nothing else.
        let key = (self.object.id, block.values.offset + 1);
        if let Some(Decoded::Ranked(ranked)) = self.shelf.cache.get(&key) {
            return Ok(ranked);
        }
        let ranked = self.sound(block.decode_ranked(&self.bytes(block.values)?))?.map(Arc::new);
        self.shelf.cache.insert(key, Decoded::Ranked(ranked.clone()));
        Ok(ranked)
    }

    pub(crate) fn times(&self, block: &Block, places: &[usize]) -> Result<Vec<Nanos>> {
        self.sound(block.pick_times(&self.bytes(block.times)?, places))
    }

    pub(crate) fn grid(&self, block: &Block) -> Result<Option<Vec<Stats>>> {
        block.grid.map(|extent| self.sound(block.decode_grid(&self.bytes(extent)?))).transpose()
    }

    /// What this segment has of a series within `span`. `key` is from [`segment::encode_key`].
    pub fn layer(
        self: &Arc<Self>,
        key: &[u8],
        span: Span,
        conversion: Option<Conversion>,
        keep: Keep,
    ) -> Result<Layer> {
        let Some(extent) = self.footer.page_for(key).filter(|_| self.footer.span.meets(span)) else {
            return Ok(Layer::new());
        };
        self.page(extent)?
            .find(key)
            .map_or(Ok(Layer::new()), |entry| self.parts(entry, span, conversion, keep))
    }

    fn parts(
        self: &Arc<Self>,
        entry: Entry,
        span: Span,
        conversion: Option<Conversion>,
        keep: Keep,
    ) -> Result<Layer> {
        let (blocks, listed) = self.sound(entry.contents(span))?;
        let stored = blocks
            .into_iter()
            .map(|block| Part::Stored(Box::new(Stored { segment: self.clone(), block, conversion, keep })));
        Ok(stored.chain(Slice::of(listed, conversion).map(Part::Loaded)).collect())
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
        let mut cursor = Cursor { segment: segment.clone(), page: None, pages_read: 0, index: 0 };
        cursor.advance()?;
        Ok(cursor)
    }

    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        if self.page.as_ref().is_none_or(|page| self.index >= page.len()) {
            let next = self.segment.footer.pages.get(self.pages_read);
            self.page = next.map(|(_, extent)| self.segment.read_page(*extent)).transpose()?;
            (self.pages_read, self.index) = (self.pages_read + 1, 0);
        }
        Ok(())
    }

    /// The present series' key, as it sorts. `None` at the end.
    pub fn position(&self) -> Option<&[u8]> {
        Some(self.page.as_ref()?.get(self.index).0)
    }

    fn present(&self) -> (&[u8], Entry<'_>) {
        self.page.as_ref().expect("the cursor is not at the end").get(self.index)
    }

    pub fn key(&self) -> Result<SeriesKey> {
        self.segment.sound(segment::decode_key(self.present().0))
    }

    pub fn last(&self) -> Result<Reading> {
        self.segment.sound(self.present().1.last())
    }

    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    pub fn layer(&self, conversion: Option<Conversion>) -> Result<Layer> {
        self.segment.parts(self.present().1, Span::ALL, conversion, Keep::Never)
    }
}
