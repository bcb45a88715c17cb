//! A backup is a tar file of one version of the deep store: its manifest, every object that this names, the
//! attached files, and last a checksum of each. A restore moves the head only once all have been checked.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use axum::body::Bytes;
use futures::StreamExt;
use openssl::sha::Sha256;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use weir_catalog::{Attachment, Holdings};
use weir_core::Epoch;
use weir_core::format::Magic;
use weir_core::time::Nanos;
use weir_store::manifest::Manifest;
use weir_store::store::Store;

use crate::caller::hex;
use crate::error::{Error, Result};
use crate::{Attachments, Engine};

const CONTENTS: &str = "weir-backup";
const CHECKSUMS: &str = "checksums";
const PIECE_BYTES: u64 = 4 << 20;
const DOCUMENT_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Contents {
    manifest: Manifest,
    attachments: Vec<Attachment>,
}

/// What a backup holds.
#[derive(Serialize)]
pub struct Backed {
    pub epoch: Epoch,
    pub objects: usize,
    pub attachments: usize,
    pub bytes: u64,
}

fn append(
    out: &mut impl Write,
    name: &str,
    bytes: u64,
    pieces: impl Iterator<Item = Result<Bytes>>,
) -> Result<String> {
    let (mut header, mut hash) = (tar::Header::new_gnu(), Sha256::new());
    let unsent = |error: io::Error| Error::Unavailable(error.to_string());
    header.set_path(name).map_err(unsent)?;
    header.set_size(bytes);
    header.set_mode(0o600);
    header.set_cksum();
    out.write_all(header.as_bytes()).map_err(unsent)?;
    for piece in pieces {
        let piece = piece?;
        hash.update(&piece);
        out.write_all(&piece).map_err(unsent)?;
    }
    out.write_all(&[0; 512][..(bytes.next_multiple_of(512) - bytes) as usize]).map_err(unsent)?;
    Ok(hex(&hash.finish()))
}

fn append_document(out: &mut impl Write, name: &str, document: &impl Serialize) -> Result<String> {
    let bytes = Magic::Backup.encode_document(document);
    append(out, name, bytes.len() as u64, [Ok(bytes.into())].into_iter())
}

/// All that is sealed. It blocks, and must be called inside the runtime.
pub(crate) fn write(engine: &Engine, out: &mut impl Write) -> Result<()> {
    #[derive(Deserialize)]
    struct Stored {
        holdings: Holdings,
    }
    let (deep, pin) = (&engine.deep, engine.deep.pin(Nanos::MAX));
    let catalog = pin
        .manifest
        .catalogs
        .values()
        .last()
        .map(|(_, object)| deep.read_document::<Stored>(Magic::Catalog, *object));
    let files = catalog.transpose()?.into_iter().flat_map(|stored| stored.holdings.attachments.into_values());
    let contents = Contents {
        // No journal may be taken to follow on from the copy.
        manifest: Manifest { journals: BTreeMap::new(), ..pin.manifest.clone() },
        attachments: files.flat_map(BTreeMap::into_values).collect(),
    };
    let mut checksums = BTreeMap::from([(CONTENTS.to_owned(), append_document(out, CONTENTS, &contents)?)]);
    // Files first: no pin keeps one that is removed meanwhile.
    for file in contents.attachments {
        let (name, bytes) = (format!("attachments/{}", file.object), file.bytes);
        let mut pieces = Box::pin(engine.attachments.read(file, 0..bytes));
        let sum =
            append(out, &name, bytes, std::iter::from_fn(|| Handle::current().block_on(pieces.next())))?;
        checksums.insert(name, sum);
    }
    for object in pin.manifest.objects() {
        let name = format!("objects/{}", object.id);
        let piece = |start| Ok(deep.read_object(object, start..object.bytes.min(start + PIECE_BYTES))?);
        let sum =
            append(out, &name, object.bytes, (0..object.bytes).step_by(PIECE_BYTES as usize).map(piece))?;
        checksums.insert(name, sum);
    }
    append_document(out, CHECKSUMS, &checksums)?;
    out.write_all(&[0; 1024]).map_err(|error| Error::Unavailable(error.to_string()))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("it is not a whole backup of Weir ({cause}); use a file that weir backup made"))
}

/// Reads a backup through, and gives `keep` each object and attached file under its name in the archive.
fn read(
    backup: impl Read,
    mut keep: impl FnMut(&str, &mut dyn Iterator<Item = Result<Bytes>>) -> Result<()>,
) -> Result<(Manifest, Backed)> {
    let (mut archive, mut found, mut bytes) =
        (tar::Archive::new(backup), BTreeMap::<String, String>::new(), 0);
    let (mut contents, mut expected) = (None::<Contents>, BTreeMap::<String, u64>::new());
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(|_| damaged("it is cut short, or is not a tar file"))?;
        let (name, size) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.size());
        let (mut hash, mut length) = (Sha256::new(), 0);
        let mut pieces = std::iter::from_fn(|| {
            let mut piece = Vec::new();
            let read = (&mut entry).take(PIECE_BYTES).read_to_end(&mut piece).map_err(damaged);
            hash.update(&piece);
            length += piece.len() as u64;
            read.map(|read| (read > 0).then(|| Bytes::from(piece))).transpose()
        });
        let mut whole = || pieces.by_ref().collect::<Result<Vec<_>>>().map(|all| all.concat());
        match (name.as_str(), contents.take()) {
            (CONTENTS, None) if size < DOCUMENT_BYTES => {
                let read: Contents = Magic::Backup.decode_document(&whole()?).map_err(damaged)?;
                expected.extend(read.manifest.objects().map(|it| (format!("objects/{}", it.id), it.bytes)));
                expected.extend(
                    read.attachments.iter().map(|it| (format!("attachments/{}", it.object), it.bytes)),
                );
                contents = Some(read);
            }
            (CHECKSUMS, Some(Contents { manifest, attachments })) if size < DOCUMENT_BYTES => {
                let sums: BTreeMap<String, String> =
                    Magic::Backup.decode_document(&whole()?).map_err(damaged)?;
                let wrong =
                    sums.iter().find(|(name, sum)| found.get(*name) != Some(sum)).map(|(name, _)| name);
                if let Some(name) = wrong.or(expected.keys().next()) {
                    return Err(damaged(format_args!("{name} is damaged or missing")));
                }
                let (epoch, objects) = (manifest.sealed, manifest.objects().count());
                return Ok((manifest, Backed { epoch, objects, attachments: attachments.len(), bytes }));
            }
            (_, read) if expected.remove(&name) == Some(size) => {
                contents = read;
                keep(&name, &mut pieces)?;
            }
            _ => return Err(damaged(format_args!("{name:?} does not belong in it"))),
        }
        bytes += length;
        found.insert(name, hex(&hash.finish()));
    }
    Err(damaged("it is cut short"))
}

pub fn check_backup(backup: impl Read) -> Result<Backed> {
    read(backup, |_, mut pieces| Iterator::try_for_each(&mut pieces, |piece| piece.map(drop)))
        .map(|(_, backed)| backed)
}

/// Into a store that holds nothing. After an error it again holds nothing.
pub fn restore(
    backup: impl Read,
    store: &dyn Store,
    attachments: &Attachments,
    runtime: &Handle,
) -> Result<Backed> {
    if store.head()?.is_some() || !store.list()?.is_empty() {
        return Err(Error::Conflict(
            "the store is not empty; restore into a new --data folder, or a new keyspace".to_owned(),
        ));
    }
    let keep = |name: &str, pieces: &mut dyn Iterator<Item = Result<Bytes>>| match name
        .strip_prefix("attachments/")
    {
        Some(object) => runtime.block_on(attachments.put_again(object, futures::stream::iter(pieces))),
        None => {
            let mut writer = store.create(name.trim_start_matches("objects/"))?;
            for piece in pieces {
                writer.write(&piece?)?;
            }
            Ok(writer.finish()?)
        }
    };
    let (manifest, backed) = read(backup, keep).inspect_err(|_| {
        store.list().into_iter().flatten().for_each(|name| drop(store.delete(&name)));
    })?;
    weir_store::found(store, &manifest)?;
    Ok(backed)
}
