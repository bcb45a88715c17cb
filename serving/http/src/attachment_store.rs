//! The bytes of attached files, in a folder or in S3. Each upload gets a name of its own, so nothing
//! there is ever overwritten, and every piece that is read back is checked.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, RetryConfig};
use openssl::sha::Sha256;
use weir_catalog::Attachment;
use weir_model::time::Nanos;
use weir_query::caller::{hex, random};

use crate::error::{Error, Result};

/// What one checksum covers.
const PIECE_BYTES: usize = 4 << 20;
/// S3 wants at least 5 MiB in a part.
const PART_BYTES: usize = 2 * PIECE_BYTES;

#[derive(Clone)]
pub struct Attachments {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
}

/// Why the place that was given for attached files cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OpenError {
    #[error("give a folder, or s3://bucket/prefix")]
    UnknownScheme,
    #[error("{cause}")]
    Folder { cause: String },
    #[error(
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT unless it is Amazon's"
    )]
    NoKeys,
    #[error("{cause}")]
    Bucket { cause: String },
}

fn failed(fault: object_store::Error) -> Error {
    // The cause names buckets and paths, which are not every reader's to know.
    tracing::warn!("attachments: {fault}");
    match fault {
        object_store::Error::NotFound { .. } => Error::Internal(
            "the file's bytes are gone from --attachments; restore them, or attach it again"
                .to_owned(),
        ),
        _ => Error::Unavailable(
            "the store of attachments failed; the server's log has the cause".to_owned(),
        ),
    }
}

impl Attachments {
    /// `place` is a folder, or `s3://bucket/prefix` with the usual `AWS_*` variables.
    pub fn open(place: &str) -> Result<Attachments, OpenError> {
        match place.strip_prefix("s3://") {
            Some(address) => Attachments::open_bucket(address),
            None if place.contains("://") => Err(OpenError::UnknownScheme),
            None => Attachments::open_folder(place),
        }
    }

    fn open_folder(folder: &str) -> Result<Attachments, OpenError> {
        std::fs::create_dir_all(folder).map_err(|fault| OpenError::Folder {
            cause: fault.to_string(),
        })?;
        let store =
            LocalFileSystem::new_with_prefix(folder).map_err(|fault| OpenError::Folder {
                cause: fault.to_string(),
            })?;
        Ok(Attachments {
            store: Arc::new(store.with_fsync(true)),
            prefix: Path::default(),
        })
    }

    fn open_bucket(address: &str) -> Result<Attachments, OpenError> {
        let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        // Without keys, the client would go looking for a cloud's metadata service.
        if builder
            .get_config_value(&AmazonS3ConfigKey::AccessKeyId)
            .is_none()
        {
            return Err(OpenError::NoKeys);
        }
        let plain = builder
            .get_config_value(&AmazonS3ConfigKey::Endpoint)
            .is_some_and(|url| url.starts_with("http:"));
        let retry = RetryConfig {
            max_retries: 4,
            retry_timeout: Duration::from_secs(30),
            ..RetryConfig::default()
        };
        let store = builder
            .with_allow_http(plain)
            .with_retry(retry)
            .build()
            .map_err(|fault| OpenError::Bucket {
                cause: fault.to_string(),
            })?;
        Ok(Attachments {
            store: Arc::new(store),
            prefix: prefix.into(),
        })
    }

    fn path(&self, object: &str) -> Path {
        self.prefix.clone().join(object)
    }

    /// Returns once all is durable. After an error nothing is left.
    pub(crate) async fn put(
        &self,
        frames: impl Stream<Item = Result<Bytes>>,
        added: Nanos,
    ) -> Result<Attachment> {
        self.put_as(random::<16>(), frames, added).await
    }

    /// For a restore. A file that is there already has these bytes, since a name is never used twice.
    pub async fn put_again<E: From<Error>>(
        &self,
        object: &str,
        frames: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<(), E> {
        if self.store.head(&self.path(object)).await.is_ok() {
            return frames.try_for_each(async |_| Ok(())).await;
        }
        self.put_as(object.to_owned(), frames, 0).await.map(drop)
    }

    async fn put_as<E: From<Error>>(
        &self,
        object: String,
        frames: impl Stream<Item = Result<Bytes, E>>,
        added: Nanos,
    ) -> Result<Attachment, E> {
        let mut file = Attachment {
            object,
            bytes: 0,
            sha256: String::new(),
            checksums: Vec::new(),
            added,
        };
        let mut upload = self
            .store
            .put_multipart(&self.path(&file.object))
            .await
            .map_err(failed)?;
        if let Err(error) = send(frames, &mut *upload, &mut file).await {
            upload.abort().await.ok();
            return Err(error);
        }
        Ok(file)
    }

    /// A failure leaves bytes that nothing names, and is only logged.
    pub(crate) async fn delete(&self, file: &Attachment) {
        self.store
            .delete(&self.path(&file.object))
            .await
            .map_err(failed)
            .ok();
    }

    pub fn read(
        &self,
        file: Attachment,
        range: Range<u64>,
    ) -> impl Stream<Item = Result<Bytes>> + use<> {
        let store = self.store.clone();
        let path = self.path(&file.object);
        let piece = PIECE_BYTES as u64;
        let indexes = range.start / piece..range.end.div_ceil(piece);
        futures::stream::iter(indexes).then(move |index| {
let store = store.clone();
let path = path.clone();
let checksum = file.checksums[index as usize];
let start = index * piece;
let end = file.bytes.min(start + piece);
let wanted = range.start.saturating_sub(start) as usize..(range.end.min(end) - start) as usize;
async move {
let bytes = store.get_range(&path, start..end).await.map_err(failed)?;
if crc32fast::hash(&bytes) != checksum {
return Err(Error::Internal(format!(
                        "the stored file {path} is damaged between bytes {start} and {end}; attach it again"
                    )));
}
Ok(bytes.slice(wanted))
}
})
    }
}

async fn send<E: From<Error>>(
    frames: impl Stream<Item = Result<Bytes, E>>,
    upload: &mut dyn MultipartUpload,
    file: &mut Attachment,
) -> Result<(), E> {
    let mut frames = std::pin::pin!(frames);
    let mut pending = Vec::new();
    let mut hash = Sha256::new();
    loop {
        let frame = frames.next().await.transpose()?;
        pending.extend_from_slice(frame.as_deref().unwrap_or_default());
        let mut rest = frame.is_none() && (!pending.is_empty() || file.bytes == 0);
        while pending.len() >= PART_BYTES || std::mem::take(&mut rest) {
            let later = pending.split_off(pending.len().min(PART_BYTES));
            let part = std::mem::replace(&mut pending, later);
            hash.update(&part);
            file.checksums
                .extend(part.chunks(PIECE_BYTES).map(crc32fast::hash));
            file.bytes += part.len() as u64;
            upload.put_part(part.into()).await.map_err(failed)?;
        }
        if frame.is_none() {
            file.sha256 = hex(&hash.finish());
            upload.complete().await.map_err(failed)?;
            return Ok(());
        }
    }
}
