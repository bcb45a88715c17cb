//! A file is one message, too long to hold. It is read in order and cut into chunks that any worker
//! can decode, and the chunks give together what the whole would.

mod cut;
pub(super) mod xml;

use std::io::{self, BufReader, Read, Seek};

use encoding_rs::Encoding;

use super::batch::Output;
use super::grid::{Cells, GridFile, NOT_A_GRID};
use super::rules::Format;
use super::table::{self, Sheet, TimedRows};
use super::{Batch, Decoder, Envelope, Mapping, Piece, Rulebook};
use crate::format::record::{Input, Message};
use crate::time::Nanos;

pub trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

/// Bytes that can be read from the start more than once.
pub trait Reopen {
    fn open(&self) -> io::Result<Box<dyn ReadSeek + '_>>;
}

impl Reopen for &[u8] {
    fn open(&self) -> io::Result<Box<dyn ReadSeek + '_>> {
        Ok(Box::new(io::Cursor::new(*self)))
    }
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a dyn Reopen),
    /// A table that the caller has opened itself.
    Sheet(&'a dyn Sheet),
    Grid(&'a dyn GridFile),
}

pub(super) const NEEDS_GRID_SOURCE: &str =
    "it is a grid; name what to take with --variable, or use a source with format = \"grid\"";

pub(super) fn unreadable(cause: impl std::fmt::Display) -> String {
    format!("it cannot be read: {cause}")
}

pub(super) fn not_text(line: impl std::fmt::Display) -> String {
    format!(
        "line {line} is not UTF-8; name the file's encoding with --encoding or in the source, such as windows-1252"
    )
}

/// The bytes as UTF-8: by their byte order mark, else in `encoding`, else as they are.
pub(super) fn text<'a>(
    bytes: &'a dyn Reopen,
    encoding: Option<&'static Encoding>,
) -> Result<BufReader<impl Read + 'a>, String> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
    Ok(BufReader::with_capacity(64 << 10, decoder.build(bytes.open().map_err(unreadable)?)))
}

/// Up to `length` bytes from the start of a file's text.
pub(super) fn start(
    bytes: &dyn Reopen,
    encoding: Option<&'static Encoding>,
    length: u64,
) -> Result<Vec<u8>, String> {
    let mut start = Vec::new();
    text(bytes, encoding)?.take(length).read_to_end(&mut start).map_err(unreadable)?;
    Ok(start)
}

pub struct Chunk(Inner);

enum Inner {
    /// Whole lines or messages, and the line that they begin on.
    Text(Vec<u8>, u32),
    Rows(TimedRows),
    /// With the number of the first in its file.
    Cells(Cells, u32),
}

impl Chunk {
    pub(super) fn decode(&self, mapping: &Mapping, envelope: &Envelope, out: &mut Output) {
        match &self.0 {
            Inner::Text(text, line) => {
                out.origin.line = *line;
                mapping.decode_text(text, envelope, out);
            }
            Inner::Rows(rows) => rows.decode(envelope, out),
            Inner::Cells(cells, line) => {
                out.origin.line = *line;
                cells.decode(mapping, envelope, out);
            }
        }
    }

    /// The text that begins on a line of the file.
    pub fn quote(&self, line: u32) -> String {
        match &self.0 {
            Inner::Text(text, first) => super::quote(text, line - first + 1),
            Inner::Rows(rows) => rows.quote(line),
            Inner::Cells(cells, first) => cells.quote((line - first) as usize),
        }
    }
}

/// Calls `emit` with each chunk until it says to stop. Gives remarks on the file as a whole.
pub(super) fn chunks(
    content: Content,
    mapping: &Mapping,
    arrival: Nanos,
    emit: &mut dyn FnMut(Chunk) -> bool,
) -> Result<Vec<String>, String> {
    match (content, &mapping.grid) {
        (Content::Grid(file), Some(rule)) => {
            let mut next = 1_u32;
            let mut number = |cells: Cells| {
                let first = next;
                next = next.saturating_add(cells.times.len() as u32);
                emit(Chunk(Inner::Cells(cells, first)))
            };
            return file.read(rule, &mut number).map(|_| Vec::new());
        }
        (Content::Grid(_), None) => return Err(NEEDS_GRID_SOURCE.to_owned()),
        (_, Some(_)) => {
            return Err(format!("{NOT_A_GRID}, or was not imported; give grids to `weir import`"));
        }
        (_, None) => {}
    }
    if mapping.format.is_table() {
        return table::read(content, mapping, arrival, &mut |rows| emit(Chunk(Inner::Rows(rows))));
    }
    let Content::Bytes(bytes) = content else {
        return Err(
            "it is a table, and the source's format is not; use a source with format = \"csv\"".to_owned()
        );
    };
    let (text, emit) =
        (text(bytes, mapping.encoding)?, &mut |text, line| emit(Chunk(Inner::Text(text, line))));
    match (&mapping.element, mapping.format) {
        (Some(element), _) => xml::records(text, element, emit)?
            .then_some(())
            .ok_or_else(|| format!("it has no element {element:?}; set each to the element of one record")),
        (None, Format::Line) => cut::lines(text, emit),
        (None, format) => cut::json(text, format != Format::Senml, emit),
    }
    .map(|()| Vec::new())
}

/// A file as a message of a source.
#[derive(Clone)]
pub struct FileMessage(Piece);

impl FileMessage {
    /// `name` is what `$header.file` reads.
    pub fn new(source: &str, name: &str, arrival: Nanos) -> FileMessage {
        FileMessage(Piece::whole(
            &Input::of(source, &Message { headers: vec![("file", name.as_bytes())], ..Message::default() }),
            arrival,
        ))
    }

    fn mapping<'r>(&self, rules: &'r Rulebook) -> &'r Mapping {
        rules
            .sources
            .get(&*self.0.input.source)
            .expect("a file is read under rules that have its source")
            .at(self.0.arrival)
    }

    /// Whether the chunks must all go through one decoder, after [`FileMessage::prepare`].
    pub fn is_sequential(&self, rules: &Rulebook) -> bool {
        self.mapping(rules).looks_back() || self.mapping(rules).reads_local_times()
    }

    pub fn prepare(
        &self,
        rules: &Rulebook,
        content: Content,
        decoder: &mut Decoder,
        go_on: impl Fn() -> bool,
    ) {
        decoder.memory = Decoder::memory_for(self.mapping(rules), true, |first| {
            // A fault here is met again, and reported, by the reading that counts.
            self.read(rules, content, &mut |chunk| (self.decode(rules, &chunk, first), go_on()).1).ok();
        });
    }

    /// Calls `emit` with each chunk until it says to stop. Gives remarks on the file as a whole.
    pub fn read(
        &self,
        rules: &Rulebook,
        content: Content,
        emit: &mut dyn FnMut(Chunk) -> bool,
    ) -> Result<Vec<String>, String> {
        chunks(content, self.mapping(rules), self.0.arrival, emit)
    }

    pub fn decode(&self, rules: &Rulebook, chunk: &Chunk, decoder: &mut Decoder) -> Batch {
        decoder.memory.in_file = true;
        let (input, mut out) = (&self.0.input, Output::new(rules, decoder, &self.0, cut::CHUNK_BYTES));
        let message = input.iter().next().expect("a file is one message");
        chunk.decode(
            self.mapping(rules),
            &Envelope { input, message: &message, received: self.0.arrival },
            &mut out,
        );
        out.end_message();
        out.finish()
    }
}
