//! Takes the files out of an upload, through gzip, bzip2, zip and tar in any nesting.
//!
//! A member's name is only a label, and never a path that is written to.

use std::io::{self, Cursor, Read, Write};

use sha2::{Digest, Sha256};
use weir_import::Spooled;

use crate::context::Context;
use crate::{Error, Result};

const MOST_DEPTH: usize = 5;
const MOST_FILES: usize = 10_000;
/// Past this size, nothing that packs better than `MOST_RATIO` to one is sensor data.
const SUSPECT_BYTES: u64 = 512 << 20;
const MOST_RATIO: u64 = 200;

pub(super) struct Unpacked {
    pub name: String,
    pub spooled: Spooled,
    pub bytes: u64,
    pub sha256: String,
    /// Whether it is a page or a picture for people, such as a PDF.
    pub is_document: bool,
    /// Whether it came out of an archive of the user's, and not just the one that carries the upload.
    pub is_member: bool,
}

struct Unpacker<'a> {
    context: &'a Context<'a>,
    limit: u64,
    used: u64,
    /// How many of the user's archives are being unpacked.
    open_archives: usize,
    files: Vec<Unpacked>,
}

pub(super) fn unpack(
    context: &Context,
    name: &str,
    upload: std::fs::File,
) -> Result<Vec<Unpacked>> {
    let plausible = SUSPECT_BYTES.max(upload.metadata()?.len().saturating_mul(MOST_RATIO));
    let limit = context.options.import_bytes.min(plausible);
    let mut unpacker = Unpacker {
        context,
        limit,
        used: 0,
        open_archives: 0,
        files: Vec::new(),
    };
    unpacker.take(name, &mut io::BufReader::new(upload), 0)?;
    if unpacker.files.is_empty() {
        return Err(Error::Refused(format!(
            "{name} holds no files; check the archive"
        )));
    }
    Ok(unpacker.files)
}

/// What archivers and office programs leave beside the files that were meant.
fn is_ignored(path: &str) -> bool {
    path.split('/').any(|part| {
        part == "__MACOSX"
            || part == "Thumbs.db"
            || part.starts_with("~$")
            || (part.starts_with('.') && part != "." && part != "..")
    })
}

/// By its first bytes.
fn is_document(start: &[u8]) -> bool {
    let binary: [&[u8]; 5] = [b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"{\\rtf"];
    let text = String::from_utf8_lossy(start).to_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let is_page = ["<!doctype html", "<html", "<svg"]
        .iter()
        .any(|tag| text.contains(tag));
    binary.iter().any(|magic| start.starts_with(magic)) || (text.starts_with('<') && is_page)
}

/// What a zip is for, where it is one file of an office program.
#[derive(PartialEq)]
enum OfficeFile {
    Workbook,
    Document,
}

fn office_file(archive: &mut zip::ZipArchive<std::fs::File>) -> Option<OfficeFile> {
    let has = |name: &str| archive.index_for_name(name).is_some();
    if has("xl/workbook.xml") || has("xl/workbook.bin") {
        return Some(OfficeFile::Workbook);
    }
    if has("word/document.xml") || has("ppt/presentation.xml") {
        return Some(OfficeFile::Document);
    }
    let mut media_type = String::new();
    let entry = archive.by_name("mimetype").ok()?;
    entry.take(128).read_to_string(&mut media_type).ok()?;
    let kind = media_type.strip_prefix("application/vnd.oasis.opendocument.")?;
    if kind.starts_with("spreadsheet") {
        return Some(OfficeFile::Workbook);
    }
    Some(OfficeFile::Document)
}

fn member(archive: &str, path: &str) -> String {
    if archive.is_empty() {
        path.to_owned()
    } else {
        format!("{archive}/{}", path.trim_start_matches("./"))
    }
}

fn broken(name: &str, cause: io::Error) -> Error {
    Error::Refused(format!(
        "{name} cannot be unpacked ({cause}); pack it again"
    ))
}

impl Unpacker<'_> {
    fn reserve(&mut self, name: &str, bytes: u64, used: bool) -> Result<()> {
        if self.used.saturating_add(bytes) > self.limit {
            let limit = bytesize::ByteSize(self.limit);
            if self.limit < self.context.options.import_bytes {
                return Err(Error::Refused(format!(
                    "{name} unpacks past the limit of {limit} for an upload this small ({MOST_RATIO} times its size); unpack it yourself if it is sound"
                )));
            }
            return Err(Error::Refused(format!(
                "{name} unpacks past the limit of {limit} for one import; split it, or raise --max-import"
            )));
        }
        if used {
            self.used += bytes;
        }
        self.context.check_cancelled()
    }

    fn take(&mut self, name: &str, reader: &mut dyn Read, depth: usize) -> Result<()> {
        if depth > MOST_DEPTH || self.files.len() >= MOST_FILES {
            return Err(Error::Refused(format!(
                "{name} is over {MOST_DEPTH} archives deep, or past {MOST_FILES} files; import it in parts"
            )));
        }
        let mut start = Vec::new();
        reader
            .take(512)
            .read_to_end(&mut start)
            .map_err(|cause| broken(name, cause))?;
        // JSON may have a word such as "mustard" just there.
        let is_tar = start.get(257..262) == Some(b"ustar") && !start.starts_with(b"{\"");
        let is_document = is_document(&start);
        let magic = start.first_chunk::<4>().copied().unwrap_or_default();
        let mut whole = Cursor::new(start).chain(reader);
        match magic {
            [0x1f, 0x8b, ..] => self.take(
                name,
                &mut flate2::read::MultiGzDecoder::new(whole),
                depth + 1,
            ),
            [b'B', b'Z', b'h', b'1'..=b'9'] => self.take(
                name,
                &mut bzip2::read::MultiBzDecoder::new(whole),
                depth + 1,
            ),
            [0xfd, b'7', b'z', b'X']
            | [b'7', b'z', 0xbc, 0xaf]
            | [0x28, 0xb5, 0x2f, 0xfd]
            | [b'R', b'a', b'r', b'!'] => Err(Error::Refused(format!(
                "{name} is packed in a way that Weir does not read; use gzip, bzip2, zip or tar"
            ))),
            _ if is_tar => self.untar(name, &mut whole, depth),
            _ => {
                let file = self.spool(name, &mut whole)?;
                if magic == *b"PK\x03\x04" {
                    return self.unzip(file, depth);
                }
                self.files.push(Unpacked {
                    is_document,
                    ..file
                });
                Ok(())
            }
        }
    }

    fn take_member(
        &mut self,
        archive: &str,
        path: &str,
        reader: &mut dyn Read,
        depth: usize,
    ) -> Result<()> {
        let is_users = usize::from(!archive.is_empty());
        self.open_archives += is_users;
        self.take(&member(archive, path), reader, depth + 1)?;
        self.open_archives -= is_users;
        Ok(())
    }

    fn untar(&mut self, name: &str, reader: &mut dyn Read, depth: usize) -> Result<()> {
        let mut archive = tar::Archive::new(reader);
        for entry in archive.entries().map_err(|cause| broken(name, cause))? {
            let mut entry = entry.map_err(|cause| broken(name, cause))?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let wanted = entry.header().entry_type().is_file() && !is_ignored(&path);
            let label = member(name, &path);
            // What is passed over is unpacked all the same.
            self.reserve(&label, entry.size().saturating_add(512), !wanted)?;
            if wanted {
                self.take_member(name, &path, &mut entry, depth)?;
            }
        }
        Ok(())
    }

    fn spool(&mut self, name: &str, reader: &mut dyn Read) -> Result<Unpacked> {
        let mut file = tempfile::NamedTempFile::new_in(&self.context.options.scratch)?;
        let mut hash = Sha256::new();
        let mut bytes = 0;
        let mut buffer = vec![0; 256 << 10];
        while let length @ 1.. = reader
            .read(&mut buffer)
            .map_err(|cause| broken(name, cause))?
        {
            self.reserve(name, length as u64, true)?;
            hash.update(&buffer[..length]);
            self.context.options.disk.admit_bulk(length)?;
            file.write_all(&buffer[..length])?;
            bytes += length as u64;
        }
        Ok(Unpacked {
            name: name.to_owned(),
            spooled: Spooled::new(file.into_temp_path()),
            bytes,
            sha256: format!("{:x}", hash.finalize()),
            is_document: false,
            is_member: self.open_archives > 0,
        })
    }

    fn unzip(&mut self, file: Unpacked, depth: usize) -> Result<()> {
        let broken = |cause| {
            Error::Refused(format!(
                "{} cannot be unpacked ({cause}); pack it again as a plain zip",
                file.name
            ))
        };
        let mut archive = zip::ZipArchive::new(file.spooled.file()?).map_err(broken)?;
        if let Some(office_file) = office_file(&mut archive) {
            let is_document = office_file == OfficeFile::Document;
            self.files.push(Unpacked {
                is_document,
                ..file
            });
            return Ok(());
        }
        let mut paths = Vec::new();
        let mut declared = 0_u64;
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(broken)?;
            let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_file() && !is_ignored(&path) {
                declared = declared.saturating_add(entry.size());
                paths.push((path, index));
            }
        }
        // An honest archive is refused before any of it is unpacked, and one that lies as it passes the limit.
        self.reserve(&file.name, declared, false)?;
        paths.sort();
        for (path, index) in paths {
            let mut entry = archive.by_index(index).map_err(broken)?;
            self.take_member(&file.name, &path, &mut entry, depth)?;
        }
        Ok(())
    }
}
