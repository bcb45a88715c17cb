//! Checks every checksum of a stored object in one pass from its start to its end, and copies it on the way.
//! Only a segment's directory is decoded, so the pass goes as fast as the store reads.

use std::io::Write;

use bytes::Bytes;
use weir_format::index::IndexFooter;
use weir_format::log::{self, FRAME_PREFIX_BYTES};
use weir_format::segment::{Extent, Footer, Page, TRAILER_BYTES};
use weir_format::{FormatError, HEADER_BYTES, Magic};
use weir_model::time::Span;

use crate::manifest::Object;
use crate::store::Store;
use crate::{DeepStore, Error, Result, StoreVersion};

const READ_BYTES: u64 = 4 << 20;
/// The CRC-32 of any bytes that end in their own CRC-32.
const CHECKED: u32 = 0x2144_df1c;

/// The objects that are a header and then frames.
const FRAMED: [(Magic, &str); 7] = [
    (Magic::Raw, "raw chunk"),
    (Magic::Rejects, "reject log"),
    (Magic::File, "imported file"),
    (Magic::Catalog, "catalog version"),
    (Magic::Job, "accepted job"),
    (Magic::Report, "job report"),
    (Magic::State, "state of an alert or a publisher"),
];

/// After an error, what `copy` was given must be thrown away.
pub fn check_object(store: &dyn Store, object: Object, copy: &mut dyn Write) -> Result<()> {
    let mut pass = Pass {
        store,
        name: object.id.to_string(),
        kind: "object",
        bytes: object.bytes,
        position: 0,
        unread: Bytes::new(),
        copy,
    };
    let header = pass.take(HEADER_BYTES)?;
    if let Some((_, kind)) = FRAMED
        .into_iter()
        .find(|(magic, _)| magic.check(&header).is_ok())
    {
        pass.kind = kind;
        return pass.check_frames();
    }
    if Magic::Index.check(&header).is_ok() {
        return pass.check_index();
    }
    pass.decoded(Magic::Segment.check(&header))?;
    pass.check_segment()
}

impl DeepStore {
    /// Copies an object of a pinned version. A damaged segment or index is listed to be made again, as when a query meets it.
    pub fn copy_checked(
        &self,
        version: &StoreVersion,
        object: Object,
        copy: &mut dyn Write,
    ) -> Result<()> {
        let Err(error) = check_object(&*self.store, object, copy) else {
            return Ok(());
        };
        let names = version.manifest.datasets.keys();
        let datasets = names.filter_map(|name| version.dataset(name));
        for dataset in datasets {
            if let Some(segment) = dataset.segments.iter().find(|own| own.object == object) {
                return Err(segment.report_damage(error));
            }
            if let Some(run) = dataset.index.runs().iter().find(|own| own.object == object) {
                return Err(run.report_damage(error));
            }
        }
        Err(error)
    }
}

struct Pass<'a> {
    store: &'a dyn Store,
    name: String,
    kind: &'static str,
    bytes: u64,
    position: u64,
    /// What has been read and copied beyond `position`.
    unread: Bytes,
    copy: &'a mut dyn Write,
}

impl Pass<'_> {
    fn decoded<T>(&self, outcome: Result<T, FormatError>) -> Result<T> {
        outcome.map_err(|cause| Error::format(format!("{} {}", self.kind, self.name), cause))
    }

    /// Shows `visit` the bytes from here to `end`.
    fn advance(&mut self, end: u64, mut visit: impl FnMut(&[u8])) -> Result<()> {
        if end > self.bytes {
            return self.decoded(Err(FormatError::Damaged("cut short")));
        }
        while self.position < end {
            if self.unread.is_empty() {
                let range = self.position..self.bytes.min(self.position + READ_BYTES);
                self.unread = self.store.read(&self.name, range)?;
                self.copy
                    .write_all(&self.unread)
                    .map_err(|cause| Error::unavailable(format!("copy {}", self.name), cause))?;
            }
            let length = (end - self.position).min(self.unread.len() as u64);
            visit(&self.unread.split_to(length as usize));
            self.position += length;
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut taken = Vec::with_capacity(length);
        let end = self.position + length as u64;
        self.advance(end, |bytes| taken.extend_from_slice(bytes))?;
        Ok(taken)
    }

    /// The bytes from here to `end` must end in their checksum.
    fn check_to(&mut self, end: u64) -> Result<()> {
        let mut hasher = crc32fast::Hasher::new();
        self.advance(end, |bytes| hasher.update(bytes))?;
        if hasher.finalize() != CHECKED {
            return self.decoded(Err(FormatError::Damaged("wrong checksum")));
        }
        Ok(())
    }

    fn check_frames(&mut self) -> Result<()> {
        while self.position < self.bytes {
            let start = self.position;
            let prefix = self.take(FRAME_PREFIX_BYTES)?;
            let length = self.decoded(log::frame_length(&prefix))?;
            self.check_to(start + length as u64)?;
        }
        Ok(())
    }

    /// Where the object's footer is, and its bytes.
    fn read_footer(
        &self,
        locate: fn(&[u8], u64) -> Result<Extent, FormatError>,
    ) -> Result<(Extent, Bytes)> {
        let end = self.bytes.saturating_sub(TRAILER_BYTES)..self.bytes;
        let trailer = self.store.read(&self.name, end)?;
        let extent = self.decoded(locate(&trailer, self.bytes))?;
        Ok((extent, self.store.read(&self.name, extent.range())?))
    }

    /// Each page follows the blocks that it lists, so one page in memory is enough.
    fn check_segment(&mut self) -> Result<()> {
        let (footer_extent, footer) = self.read_footer(Footer::locate)?;
        let footer = self.decoded(Footer::decode(&footer))?;
        for (_, page_extent) in footer.pages {
            let page = self.store.read(&self.name, page_extent.range())?;
            let page = self.decoded(Page::decode(&page))?;
            for index in 0..page.len() {
                let (_, entry) = page.get(index);
                let (blocks, _) = self.decoded(entry.contents(Span::ALL))?;
                for block in blocks {
                    for extent in [block.times, block.values]
                        .into_iter()
                        .chain(block.sub_blocks)
                    {
                        self.check_extent(extent)?;
                    }
                }
            }
            self.check_extent(page_extent)?;
        }
        self.check_extent(footer_extent)?;
        self.advance(self.bytes, |_| {})
    }

    fn check_index(&mut self) -> Result<()> {
        let (footer_extent, footer) = self.read_footer(IndexFooter::locate)?;
        let footer = self.decoded(IndexFooter::decode(&footer))?;
        for extent in footer.extents().chain([footer_extent]) {
            self.check_extent(extent)?;
        }
        self.advance(self.bytes, |_| {})
    }

    fn check_extent(&mut self, extent: Extent) -> Result<()> {
        // Blocks share their times, which were checked with the first of them.
        if extent.offset < self.position {
            return Ok(());
        }
        self.advance(extent.offset, |_| {})?;
        self.check_to(extent.range().end)
    }
}
