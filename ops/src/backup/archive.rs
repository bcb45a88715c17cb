//! A backup is a tar file of one version of the deep store: its manifest, every object that this names, the
//! attached files, and last a checksum of each. A restore moves the head only once all have been checked.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use anyhow::{anyhow, bail};
use bytes::Bytes;
use futures::StreamExt;
use openssl::sha::Sha256;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use weir_catalog::{Attachment, Holdings};
use weir_format::Magic;
use weir_http::Attachments;
use weir_model::Epoch;
use weir_model::time::Nanos;
use weir_query::caller::hex;
use weir_store::DeepStore;
use weir_store::manifest::Manifest;
use weir_store::store::Store;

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
pub struct BackupSummary {
    pub epoch: Epoch,
    pub objects: usize,
    pub attachments: usize,
    pub bytes: u64,
}

fn unsent(error: io::Error) -> weir_http::Error {
    weir_http::Error::Unavailable(error.to_string())
}

/// Writes one entry, and gives its checksum.
fn append(
    out: &mut dyn Write,
    name: &str,
    bytes: u64,
    pieces: impl Iterator<Item = weir_http::Result<Bytes>>,
) -> weir_http::Result<String> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name).map_err(unsent)?;
    header.set_size(bytes);
    header.set_mode(0o600);
    header.set_cksum();
    out.write_all(header.as_bytes()).map_err(unsent)?;
    let mut hash = Sha256::new();
    for piece in pieces {
        let piece = piece?;
        hash.update(&piece);
        out.write_all(&piece).map_err(unsent)?;
    }
    let padding = (bytes.next_multiple_of(512) - bytes) as usize;
    out.write_all(&[0; 512][..padding]).map_err(unsent)?;
    Ok(hex(&hash.finish()))
}

fn append_document(
    out: &mut dyn Write,
    name: &str,
    document: &impl Serialize,
) -> weir_http::Result<String> {
    let bytes = Magic::Backup.encode_document(document);
    let length = bytes.len() as u64;
    append(out, name, length, std::iter::once(Ok(bytes.into())))
}

/// The files that the manifest's last catalog version names.
fn attached_files(deep: &DeepStore, manifest: &Manifest) -> weir_store::Result<Vec<Attachment>> {
    #[derive(Deserialize)]
    struct Stored {
        holdings: Holdings,
    }
    let Some((_, object)) = manifest.catalogs.values().last() else {
        return Ok(Vec::new());
    };
    let stored: Stored = deep.read_document(Magic::Catalog, *object)?;
    let by_dataset = stored.holdings.attachments.into_values();
    Ok(by_dataset.flat_map(BTreeMap::into_values).collect())
}

/// All that is sealed. It blocks, and must be called inside the runtime. Its error decides the status of the reply.
pub fn write_archive(
    deep: &Arc<DeepStore>,
    attachments: &Attachments,
    out: &mut dyn Write,
) -> weir_http::Result<()> {
    let pin = deep.pin(Nanos::MAX);
    let contents = Contents {
        // No journal may be taken to follow on from the copy.
        manifest: Manifest {
            journals: BTreeMap::new(),
            ..pin.manifest.clone()
        },
        attachments: attached_files(deep, &pin.manifest)?,
    };
    let mut checksums = BTreeMap::new();
    let sum = append_document(out, CONTENTS, &contents)?;
    checksums.insert(CONTENTS.to_owned(), sum);
    // Files first: no pin keeps one that is removed meanwhile.
    for file in contents.attachments {
        let name = format!("attachments/{}", file.object);
        let bytes = file.bytes;
        let mut stream = Box::pin(attachments.read(file, 0..bytes));
        let pieces = std::iter::from_fn(|| Handle::current().block_on(stream.next()));
        let sum = append(out, &name, bytes, pieces)?;
        checksums.insert(name, sum);
    }
    for object in pin.manifest.objects() {
        let name = format!("objects/{}", object.id);
        let piece = |start: u64| -> weir_http::Result<Bytes> {
            let end = object.bytes.min(start + PIECE_BYTES);
            Ok(deep.read_object(object, start..end)?)
        };
        let starts = (0..object.bytes).step_by(PIECE_BYTES as usize);
        let sum = append(out, &name, object.bytes, starts.map(piece))?;
        checksums.insert(name, sum);
    }
    append_document(out, CHECKSUMS, &checksums)?;
    out.write_all(&[0; 1024]).map_err(unsent)
}

/// The bytes of one entry.
type Pieces<'a> = dyn Iterator<Item = anyhow::Result<Bytes>> + 'a;

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("it is not a whole backup of Weir ({cause}); use a file that weir backup made")
}

fn read_document<T: DeserializeOwned>(pieces: &mut Pieces) -> anyhow::Result<T> {
    let mut whole = Vec::new();
    for piece in pieces {
        whole.extend_from_slice(&piece?);
    }
    Magic::Backup.decode_document(&whole).map_err(damaged)
}

impl Contents {
    /// The size of each entry that must follow, by its name.
    fn entries(&self) -> BTreeMap<String, u64> {
        let mut entries = BTreeMap::new();
        for object in self.manifest.objects() {
            entries.insert(format!("objects/{}", object.id), object.bytes);
        }
        for file in &self.attachments {
            entries.insert(format!("attachments/{}", file.object), file.bytes);
        }
        entries
    }
}

/// Reads a backup through, and gives `keep` each object and attached file under its name in the archive.
fn read(
    backup: impl Read,
    mut keep: impl FnMut(&str, &mut Pieces) -> anyhow::Result<()>,
) -> anyhow::Result<(Manifest, BackupSummary)> {
    let mut archive = tar::Archive::new(backup);
    let mut contents: Option<Contents> = None;
    let mut expected: BTreeMap<String, u64> = BTreeMap::new();
    let mut found_sums: BTreeMap<String, String> = BTreeMap::new();
    let mut bytes = 0;
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(|_| damaged("it is cut short, or is not a tar file"))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        let mut hash = Sha256::new();
        let mut length = 0;
        let mut pieces = std::iter::from_fn(|| {
            let mut piece = Vec::new();
            let read = (&mut entry).take(PIECE_BYTES).read_to_end(&mut piece);
            hash.update(&piece);
            length += piece.len() as u64;
            match read {
                Ok(0) => None,
                Ok(_) => Some(Ok(Bytes::from(piece))),
                Err(cause) => Some(Err(damaged(cause))),
            }
        });
        match (name.as_str(), contents.take()) {
            (CONTENTS, None) if size < DOCUMENT_BYTES => {
                let listed: Contents = read_document(&mut pieces)?;
                expected = listed.entries();
                contents = Some(listed);
            }
            (CHECKSUMS, Some(listed)) if size < DOCUMENT_BYTES => {
                let sums: BTreeMap<String, String> = read_document(&mut pieces)?;
                let wrong = sums
                    .iter()
                    .find(|(name, sum)| found_sums.get(*name) != Some(sum));
                let missing = expected.keys().next();
                if let Some(name) = wrong.map(|(name, _)| name).or(missing) {
                    return Err(damaged(format_args!("{name} is damaged or missing")));
                }
                let summary = BackupSummary {
                    epoch: listed.manifest.sealed,
                    objects: listed.manifest.objects().count(),
                    attachments: listed.attachments.len(),
                    bytes,
                };
                return Ok((listed.manifest, summary));
            }
            (_, listed) if expected.remove(&name) == Some(size) => {
                contents = listed;
                keep(&name, &mut pieces)?;
            }
            _ => return Err(damaged(format_args!("{name:?} does not belong in it"))),
        }
        bytes += length;
        found_sums.insert(name, hex(&hash.finish()));
    }
    Err(damaged("it is cut short"))
}

/// Fails unless every entry is there, with its checksum.
pub fn check(backup: impl Read) -> anyhow::Result<BackupSummary> {
    let (_, summary) = read(backup, |_, pieces| {
        for piece in pieces {
            piece?;
        }
        Ok(())
    })?;
    Ok(summary)
}

/// Into a store that holds nothing. After an error it again holds nothing.
pub fn restore(
    backup: impl Read,
    store: &dyn Store,
    attachments: &Attachments,
    runtime: &Handle,
) -> anyhow::Result<BackupSummary> {
    if store.head()?.is_some() || !store.list()?.is_empty() {
        bail!("the store is not empty; restore into a new --data folder, or a new keyspace");
    }
    let outcome = read(backup, |name, pieces| {
        if let Some(object) = name.strip_prefix("attachments/") {
            return runtime.block_on(attachments.put_again(object, futures::stream::iter(pieces)));
        }
        let mut writer = store.create(name.trim_start_matches("objects/"))?;
        for piece in pieces {
            writer.write(&piece?)?;
        }
        Ok(writer.finish()?)
    });
    if outcome.is_err() {
        for name in store.list().unwrap_or_default() {
            store.delete(&name).ok();
        }
    }
    let (manifest, summary) = outcome?;
    weir_store::create_store(store, &manifest)?;
    Ok(summary)
}
