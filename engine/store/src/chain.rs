//! The commit protocol. The head points to a chain of deltas that ends in a checkpoint.
//!
//! A commit uploads one link and moves the head in one conditional write. A failure of that write
//! says nothing, so the identical write is repeated until the head has left its version. Only this
//! writer moves the head under its writer epoch, so the commit landed if the head carries its id,
//! and otherwise the writer has been replaced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_format::Magic;

use crate::manifest::{Change, Manifest, Object, ObjectId};
use crate::store::Store;
use crate::{Clock, Error, Lease, Result, Stop};

/// A checkpoint follows this many deltas, so that starting up reads few objects.
const DELTAS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub version: u64,
    writer: u64,
    commit: u64,
    root: Option<Object>,
    /// What a reader must understand. There is nothing optional yet.
    features: Vec<String>,
    #[serde(default)]
    pub lease: Option<Lease>,
    /// Tells this store from any other, once it has had a lease.
    #[serde(default)]
    lineage: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Link<M, C> {
    Checkpoint(M),
    Delta { parent: Option<Object>, changes: C },
}

pub(crate) struct Chain {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    stop: Stop,
    ids: fastrand::Rng,
    head: Head,
    /// The links that the head reaches.
    pub links: Vec<ObjectId>,
    /// Set once the outcome of a swap can no longer be learned.
    ended: Option<Error>,
    /// When the lease can no longer be relied on.
    pub leased_until: Arc<Mutex<Option<Instant>>>,
}

pub(crate) fn read_head(store: &dyn Store) -> Result<Option<Head>> {
    let decode = |bytes: Vec<u8>| {
        Magic::Head
            .decode_document(&bytes)
            .map_err(|cause| Error::format("the store's head", cause))
    };
    store.head()?.map(decode).transpose()
}

pub(crate) fn read_document<T: serde::de::DeserializeOwned>(
    store: &dyn Store,
    magic: Magic,
    object: Object,
) -> Result<T> {
    let bytes = store.read(&object.id.to_string(), 0..object.bytes)?;
    magic
        .decode_document(&bytes)
        .map_err(|cause| Error::format(object.id, cause))
}

fn load(store: &dyn Store, root: Option<Object>, links: &mut Vec<ObjectId>) -> Result<Manifest> {
    let mut next = root;
    let mut deltas = Vec::new();
    let mut manifest = Manifest::default();
    while let Some(object) = next.take() {
        links.push(object.id);
        match read_document::<Link<Manifest, Vec<Change>>>(store, Magic::Manifest, object)? {
            Link::Checkpoint(checkpoint) => manifest = checkpoint,
            Link::Delta { parent, changes } => {
                deltas.push(changes);
                next = parent;
            }
        }
    }
    for change in deltas.iter().rev().flatten() {
        manifest.apply(change)?;
    }
    Ok(manifest)
}

/// Reads the manifest without becoming the writer. It can fail if a live writer collects a link meanwhile.
pub fn peek_manifest(store: &dyn Store) -> Result<Manifest> {
    let root = read_head(store)?.and_then(|head| head.root);
    load(store, root, &mut Vec::new())
}

/// Makes the objects that a restore has put in an empty store into a store with this manifest.
pub fn create_store(store: &dyn Store, manifest: &Manifest) -> Result<()> {
    let last_writer = manifest.objects().map(|object| object.id.writer).max();
    let writer = last_writer.unwrap_or(0) + 1;
    let link = Magic::Manifest.encode_document(&Link::<_, ()>::Checkpoint(manifest));
    let root = Object {
        id: ObjectId { writer, number: 0 },
        bytes: link.len() as u64,
    };
    let mut upload = store.create(&root.id.to_string())?;
    upload.write(&link)?;
    upload.finish()?;
    let head = Head {
        version: 1,
        writer,
        root: Some(root),
        ..Head::default()
    };
    if !store.swap_head(0, &Magic::Head.encode_document(&head))? {
        return Err(Error::Stale);
    }
    Ok(())
}

fn has_objects(store: &dyn Store) -> Result<bool> {
    let names = store.list()?;
    Ok(names.iter().any(|name| ObjectId::parse(name).is_some()))
}

/// Fails if `writer` has been replaced.
pub(crate) fn check_writer(store: &dyn Store, writer: u64) -> Result<()> {
    let head = read_head(store)?.ok_or_else(|| Error::missing("the store's head"))?;
    if head.writer != writer {
        return Err(Error::Fenced { by: head.writer });
    }
    Ok(())
}

impl Chain {
    /// Raises the writer epoch, which fences every earlier writer, and then reads the manifest.
    ///
    /// A lease is taken only from the head of the version given, and otherwise this is [`Error::Stale`].
    pub fn claim(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        seed: u64,
        stop: Stop,
        lease: Option<(Lease, u64)>,
    ) -> Result<(Chain, Manifest)> {
        let mut chain = Chain {
            store,
            clock,
            stop,
            ids: fastrand::Rng::with_seed(seed),
            head: Head::default(),
            links: Vec::new(),
            ended: None,
            leased_until: Arc::default(),
        };
        loop {
            chain.head = match read_head(&*chain.store)? {
                Some(head) => head,
                // Starting afresh would make garbage of every one of them.
                None if has_objects(&*chain.store)? => {
                    return Err(Error::missing("the store's head"));
                }
                None => Head::default(),
            };
            if let Some(feature) = chain.head.features.first() {
                return Err(Error::Refused(format!(
                    "the store needs the feature {feature:?}, which this Weir lacks; upgrade Weir"
                )));
            }
            match &lease {
                Some((_, version)) if *version != chain.head.version => return Err(Error::Stale),
                Some((lease, _)) => {
                    chain.head.lease = Some(lease.clone());
                    if chain.head.lineage == 0 {
                        chain.head.lineage = seed | 1;
                    }
                }
                None if chain.head.lease.is_some() => {
                    return Err(Error::Refused(
                        "the store is in use with --journal, which may hold unsealed writes; give the same \
                         --journal, or first start with it and stop cleanly"
                            .to_owned(),
                    ));
                }
                None => {}
            }
            match chain.swap(chain.head.writer + 1, chain.head.root) {
                Err(Error::Fenced { .. }) => continue,
                outcome => break outcome?,
            }
        }
        let manifest = load(&*chain.store, chain.head.root, &mut chain.links)?;
        Ok((chain, manifest))
    }

    pub fn writer(&self) -> u64 {
        self.head.writer
    }

    pub fn lineage(&self) -> u64 {
        self.head.lineage
    }

    fn check_not_ended(&self) -> Result<()> {
        match &self.ended {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Moves the head, and changes nothing else.
    pub fn renew(&mut self) -> Result<()> {
        self.check_not_ended()?;
        self.swap(self.head.writer, self.head.root)
            .inspect_err(|error| self.ended = Some(error.clone()))
    }

    /// Lets a standby take over at once. No commit can follow.
    pub fn resign(&mut self) -> Result<()> {
        if self.head.lease.take().is_some() {
            *self.leased_until.lock() = Some(self.clock.instant());
            self.renew()?;
            self.ended = Some(Error::Stopping);
        }
        Ok(())
    }

    fn checkpoint_is_due(&self) -> bool {
        self.links.len() >= DELTAS
    }

    /// The link that takes the chain to `after` by `changes`.
    pub fn next_link(&self, changes: &[Change], after: &Manifest) -> Result<Vec<u8>> {
        self.check_not_ended()?;
        let link = if self.checkpoint_is_due() {
            Link::Checkpoint(after)
        } else {
            Link::Delta {
                parent: self.head.root,
                changes,
            }
        };
        Ok(Magic::Manifest.encode_document(&link))
    }

    /// Moves the head to the uploaded [`Chain::next_link`], and gives the links that it no longer needs.
    ///
    /// After an error the commit may have landed, and no other can follow.
    pub fn advance(&mut self, link: Object) -> Result<Vec<ObjectId>> {
        self.check_not_ended()?;
        self.swap(self.head.writer, Some(link))
            .inspect_err(|error| self.ended = Some(error.clone()))?;
        let dropped = if self.checkpoint_is_due() {
            std::mem::take(&mut self.links)
        } else {
            Vec::new()
        };
        self.links.push(link.id);
        Ok(dropped)
    }

    fn swap(&mut self, writer: u64, root: Option<Object>) -> Result<()> {
        let next = Head {
            version: self.head.version + 1,
            writer,
            commit: self.ids.u64(..),
            root,
            ..self.head.clone()
        };
        let encoded = Magic::Head.encode_document(&next);
        let began = self.clock.instant();
        let mut wait = Duration::from_millis(2);
        loop {
            let outcome = self.store.swap_head(self.head.version, &encoded);
            if outcome == Ok(true) {
                break;
            }
            match read_head(&*self.store).map(Option::unwrap_or_default) {
                Ok(head) if head == next => break,
                Ok(head) if head.version > self.head.version => {
                    return Err(Error::Fenced { by: head.writer });
                }
                // The store holds a version that is not the one written inside the head.
                Ok(_) if outcome == Ok(false) => {
                    return Err(Error::Damaged {
                        object: "the store's head".to_owned(),
                        cause: "its version is wrong".to_owned(),
                    });
                }
                Ok(_) | Err(Error::Unavailable { .. }) => {}
                Err(error) => return Err(error),
            }
            if let Err(error) = outcome {
                tracing::warn!("repeating a commit whose outcome is unknown: {error}");
            }
            if !self.stop.pause(wait) {
                return Err(Error::Stopping);
            }
            wait = (wait * 2).min(Duration::from_secs(2));
        }
        if let Some(lease) = &next.lease {
            *self.leased_until.lock() = Some(began + lease.trusted_for());
        }
        self.head = next;
        Ok(())
    }
}
