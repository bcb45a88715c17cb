//! Follows the files in a folder. A file is known by its inode and its content, since names are rotated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_catalog::{Files, duration_or};
use weir_core::format::record::Message;
use weir_core::time::{DAY, Nanos, SECOND};

use super::lines::{self, PIECE_BYTES};
use super::{Harvester, Haul};
use crate::SourceState;

/// How long an export must be still before it is imported.
const EXPORT_STILL: Nanos = 2 * SECOND;
/// How long the place in a file that has gone is kept, in case its disk comes back.
const GONE: Nanos = DAY;

/// A file's length, and when it was last changed.
type Version = (u64, Nanos);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Place {
    /// Where it was first seen, whose name its messages keep.
    path: PathBuf,
    inode: u64,
    offset: u64,
    checksum: u32,
    /// The version that was read to its very end: an export, or a file that ends in half a line.
    finished: Option<Version>,
}

/// What the last looks found of a file.
struct Sight {
    version: Version,
    since: Nanos,
    /// Whether there is nothing to do until it changes.
    done: bool,
}

struct Follower<'a> {
    harvester: &'a Harvester,
    settle: Nanos,
    places: BTreeMap<String, Place>,
    sights: BTreeMap<u64, Sight>,
    gone_since: BTreeMap<String, Nanos>,
}

enum Fault {
    /// Of one file, which must not hold up the others.
    File(std::io::Error),
    Source(String),
}

impl From<std::io::Error> for Fault {
    fn from(cause: std::io::Error) -> Fault {
        Fault::File(cause)
    }
}

fn version(about: &Metadata) -> Version {
    (about.len(), about.mtime().saturating_mul(SECOND).saturating_add(about.mtime_nsec()))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn run(harvester: &Harvester, files: &Files) -> Result<(), String> {
    let (sights, gone_since) = Default::default();
    let settle = duration_or(&files.settle, "1m");
    let mut follower = Follower { harvester, settle, places: harvester.marks("file/"), sights, gone_since };
    while harvester.pause(0) {
        follower.look(&files.path)?;
        harvester.pause(duration_or(&files.every, "1s"));
    }
    Ok(())
}

impl Place {
    /// A file that cannot be opened is given the benefit of the doubt.
    fn fits(&self, path: &Path, about: &Metadata) -> bool {
        let checksum = || File::open(path).and_then(|file| lines::checksum(&file, self.offset));
        about.len() >= self.offset && checksum().map_or(about.ino() == self.inode, |it| it == self.checksum)
    }

    /// Whether rotating this file could give that name.
    fn is_kin(&self, path: &Path) -> bool {
        path.parent() == self.path.parent()
            && name(path).starts_with(&*self.path.file_stem().unwrap_or_default().to_string_lossy())
    }
}

impl Follower<'_> {
    fn look(&mut self, pattern: &str) -> Result<(), String> {
        let (roots, now) = (&self.harvester.intake.shared.options.roots, self.harvester.now());
        let listing = roots.list(pattern)?;
        let mut all: BTreeMap<u64, _> =
            listing.files.iter().map(|(path, about)| (about.ino(), (path.clone(), about.clone()))).collect();
        let matching = BTreeSet::from_iter(all.keys().copied());
        let is_still = |sights: &BTreeMap<u64, Sight>, about: &Metadata| {
            sights.get(&about.ino()).is_some_and(|it| it.version == version(about))
        };
        let own = |place: &Place, all: &BTreeMap<u64, (PathBuf, Metadata)>| {
            all.get(&place.inode).is_some_and(|(path, about)| {
                (is_still(&self.sights, about) && place.offset <= about.len()) || place.fits(path, about)
            })
        };
        // A rotated file may have left the pattern with lines still unread.
        let moved = self
            .places
            .iter()
            .filter(|(stream, place)| !self.gone_since.contains_key(*stream) && !own(place, &all));
        for folder in BTreeSet::from_iter(moved.filter_map(|(_, place)| place.path.parent()))
            .into_iter()
            .filter(|it| roots.allow(it))
        {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let files = entries
                .filter_map(|entry| Some((entry.path(), entry.metadata().ok().filter(Metadata::is_file)?)));
            files.for_each(|file| _ = all.entry(file.1.ino()).or_insert(file));
        }
        let (mut claimed, mut lost) = (BTreeMap::new(), Vec::new());
        for (stream, place) in &self.places {
            match !self.gone_since.contains_key(stream)
                && !claimed.contains_key(&place.inode)
                && own(place, &all)
            {
                true => _ = claimed.insert(place.inode, stream.clone()),
                false => lost.push(stream.clone()),
            }
        }
        let mut haul = Haul::default();
        for stream in lost {
            let place = &self.places[&stream];
            let free = all
                .iter()
                .filter(|(inode, (_, about))| !claimed.contains_key(inode) && !is_still(&self.sights, about));
            let mut heirs = free.filter(|(inode, (path, _))| place.is_kin(path) || **inode == place.inode);
            if let Some((inode, _)) =
                heirs.find(|(_, (path, about))| place.offset > 0 && place.fits(path, about))
            {
                self.gone_since.remove(&stream);
                claimed.insert(*inode, stream);
            } else if now - *self.gone_since.entry(stream.clone()).or_insert(now) > GONE || place.offset == 0
            {
                haul.forget(&stream);
                (_, _) = (self.places.remove(&stream), self.gone_since.remove(&stream));
            }
        }
        self.harvester.store(haul)?;
        all.retain(|inode, _| claimed.contains_key(inode) || matching.contains(inode));
        self.sights
            .retain(|inode, sight| all.get(inode).is_some_and(|(_, about)| version(about) == sight.version));
        // The oldest first, so that a later correction wins.
        let mut files = Vec::from_iter(all.into_values());
        files.sort_by_key(|(path, about)| {
            (!claimed.contains_key(&about.ino()), version(about).1, path.clone())
        });
        let (mut problems, mut lag) = (listing.problems, 0);
        for (path, about) in files {
            let stream =
                claimed.remove(&about.ino()).unwrap_or_else(|| format!("file/{:016x}", fastrand::u64(..)));
            let mut place =
                self.places.get(&stream).cloned().unwrap_or(Place { path: path.clone(), ..Place::default() });
            let sight = self.sights.entry(about.ino()).or_insert(Sight {
                version: version(&about),
                since: now,
                done: false,
            });
            // A file under another name has been rotated, and its writer has moved on.
            let (still, settle) = (
                now - sight.since,
                if path == place.path { self.settle } else { self.settle.min(EXPORT_STILL) },
            );
            let outcome = if sight.done {
                Ok(true)
            } else {
                self.follow(&stream, &mut place, (&path, &about), [still >= EXPORT_STILL, still >= settle])
            };
            match outcome {
                Ok(true) => _ = self.sights.entry(about.ino()).and_modify(|sight| sight.done = true),
                Ok(false) => lag += about.len().saturating_sub(place.offset),
                Err(Fault::File(cause)) => problems.push((path, cause.to_string())),
                Err(Fault::Source(reason)) => return Err(reason),
            }
        }
        let none = listing.files.is_empty().then(|| format!("no file matches {pattern} yet"));
        self.harvester.is_well(none, Some(lag));
        if let Some((path, cause)) = problems.first() {
            let mut progress = self.harvester.intake.progress.lock();
            (progress.state, progress.reason) =
                (SourceState::Waiting, Some(format!("cannot read {}: {cause}", roots.shorten(path))));
        }
        Ok(())
    }

    fn store(&mut self, stream: &str, place: &mut Place, file: &File, mut haul: Haul) -> Result<(), Fault> {
        place.checksum = lines::checksum(file, place.offset)?;
        haul.mark(stream, place);
        self.harvester.store(haul).map_err(Fault::Source)?;
        self.places.insert(stream.to_owned(), place.clone());
        Ok(())
    }

    /// How much of a file has been read already, from the one that it is a copy of.
    ///
    /// A log that is rotated by copying is seen twice until it is truncated.
    fn read_elsewhere(&self, stream: &str, path: &Path, file: &File, length: u64) -> Option<u64> {
        let mut originals =
            self.places.iter().filter(|(other, place)| *other != stream && place.is_kin(path));
        originals.find_map(|(_, original)| {
            let (shared, source) = (length.min(original.offset), File::open(&original.path).ok()?);
            let is_other = source.metadata().ok()?.ino() == original.inode && original.path != path;
            let alike =
                is_other && lines::checksum(file, shared).ok()? == lines::checksum(&source, shared).ok()?;
            (alike && !self.harvester.reads_headers()).then_some(shared)
        })
    }

    /// Reads what is new in a file. Says whether that was all of it.
    fn follow(
        &mut self,
        stream: &str,
        place: &mut Place,
        (path, about): (&Path, &Metadata),
        [is_still, has_settled]: [bool; 2],
    ) -> Result<bool, Fault> {
        let (file, length, name) = (File::open(path)?, about.len(), name(&place.path));
        // It may have been swapped for a link, or for the next file, since it was listed.
        if file.metadata()?.ino() != about.ino() {
            return Ok(false);
        }
        if std::mem::replace(&mut place.inode, about.ino()) != about.ino() && place.offset > 0 {
            self.store(stream, place, &file, Haul::default())?;
        }
        if let Some(shared) = self.read_elsewhere(stream, path, &file, length).filter(|it| *it > place.offset)
        {
            place.offset = shared;
            self.store(stream, place, &file, Haul::default())?;
        }
        if length == 0
            || place.finished == Some(version(about))
            || (place.finished.is_none() && place.offset == length)
        {
            return Ok(true);
        }
        let (mapping, start) = (
            self.harvester.mapping().map_err(Fault::Source)?,
            lines::read(&file, 0..PIECE_BYTES.min(length))?,
        );
        let format = mapping.format;
        let is_export = lines::is_export(&start, format);
        // The order of a long table's rows, and its dates, can be settled only from all of it.
        if is_export || (format.is_table() && place.offset == 0 && length > PIECE_BYTES) {
            if is_export && !is_still {
                return Ok(false);
            }
            let last = length.saturating_sub(PIECE_BYTES);
            place.offset = if is_export {
                length
            } else {
                last + lines::last_line_end(&lines::read(&file, last..length)?) as u64
            };
            let haul =
                self.harvester.import(&name, &mut (&file).take(place.offset)).map_err(Fault::Source)?;
            place.finished = is_export.then(|| version(about));
            self.store(stream, place, &file, haul)?;
        }
        let heading = if format.is_table() {
            mapping.heading_lines(&start[..lines::last_line_end(&start)])
        } else {
            Some(0)
        };
        let heading_bytes = start
            .split_inclusive(|byte| *byte == b'\n')
            .take(heading.unwrap_or(0) as usize)
            .map(<[u8]>::len)
            .sum();
        while place.offset < length {
            let text = lines::read(&file, place.offset..length.min(place.offset + PIECE_BYTES))?;
            let mut whole = heading.map_or(0, |_| lines::whole(&text, format));
            let mut taken = whole;
            place.finished = None;
            if whole == 0 && text.len() as u64 == PIECE_BYTES {
                whole = Some(lines::last_line_end(&text)).filter(|end| *end > 0).unwrap_or(text.len());
                taken = whole;
            } else if whole == 0 && has_settled {
                // The place stays before half a line, which is read again if it is ever completed.
                (whole, taken, place.finished) =
                    (heading.map_or(0, |_| lines::last_line_end(&text)), text.len(), Some(version(about)));
            }
            // A file that was emptied and written again meanwhile is begun afresh at the next look.
            if taken == 0 || (place.offset > 0 && lines::checksum(&file, place.offset)? != place.checksum) {
                return Ok(false);
            }
            let (mut haul, own) = (Haul::default(), &text[..taken]);
            let payload = [&start[..if place.offset == 0 { 0 } else { heading_bytes }], own].concat();
            if !own.trim_ascii().is_empty() {
                haul.add(
                    "",
                    &Message {
                        headers: vec![("file", name.as_bytes())],
                        payload: &payload,
                        ..Message::default()
                    },
                );
            }
            place.offset += whole as u64;
            self.store(stream, place, &file, haul)?;
            if place.finished.is_some() {
                break;
            }
        }
        Ok(true)
    }
}
