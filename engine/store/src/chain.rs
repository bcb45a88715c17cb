//! The commit protocol. The head points to a chain of deltas that ends in a checkpoint.
//!
//! A commit uploads one link and moves the head in one conditional write. A failure of that write
//! says nothing, so the identical write is repeated until the head has left its version. Only this
//! writer moves the head under its writer epoch, so the commit landed if the head carries its id,
//! and otherwise the writer has been replaced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_format::Magic;

use crate::head::{Head, Reached, Root, read_head};
use crate::links::{Link, Loaded};
use crate::manifest::{Change, Manifest, Object, ObjectId};
use crate::mark::{Mark, Marker};
use crate::store::Store;
use crate::{Clock, Error, Lease, Result, Stop};

/// A checkpoint follows this many deltas, so that starting up reads few objects.
const DELTAS: usize = 32;
/// The head is written at every renewal, so it lists only this many roots to fall back to.
const EARLIER_ROOTS: usize = 16;

pub(crate) struct Chain {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    stop: Stop,
    ids: fastrand::Rng,
    /// As stored, but for changes that go with the next write.
    head: Head,
    /// The links that the head reaches.
    links: Vec<ObjectId>,
    /// The newest root that a power cut cannot take back.
    synced: Root,
    /// Set once the outcome of a swap can no longer be learned.
    ended: Option<Error>,
    /// When the last swap that landed began. The head had not gone back by then.
    pub confirmed: Instant,
    /// When the lease can no longer be relied on.
    pub leased_until: Arc<Mutex<Option<Instant>>>,
    pub marker: Arc<Marker>,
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

/// The highest writer epoch in the name of any object.
fn last_uploader(store: &dyn Store) -> Result<Option<u64>> {
    let names = store.list()?;
    let ids = names.iter().filter_map(|name| ObjectId::parse(name));
    Ok(ids.map(|id| id.writer).max())
}

/// Fails if `writer` has been replaced.
pub(crate) fn check_writer(store: &dyn Store, writer: u64) -> Result<()> {
    let head = read_head(store)?.ok_or_else(|| Error::missing("the store's head"))?;
    if head.writer != writer {
        return Err(Error::Fenced { by: head.writer });
    }
    Ok(())
}

/// The head that a new writer starts from.
fn inherited_head(store: &dyn Store) -> Result<Head> {
    let mut head = match read_head(store)? {
        Some(head) => head,
        // Starting afresh would make garbage of every one of them.
        None if last_uploader(store)?.is_some() => {
            return Err(Error::missing("the store's head"));
        }
        None => Head::default(),
    };
    if let Some(feature) = head.features.first() {
        return Err(Error::Refused(format!(
            "the store needs the feature {feature:?}, which this Weir lacks; upgrade Weir"
        )));
    }
    if head.journal == Mark::Unrecorded {
        head.journal = match head.lease {
            Some(_) => Mark::Needs {
                id: String::new(),
                place: "the topic that the last Weir had as its --journal".to_owned(),
            },
            None => Mark::Clear,
        };
    }
    Ok(head)
}

impl Chain {
    /// Raises the writer epoch, which fences every earlier writer. [`Chain::begin_at`] must follow.
    ///
    /// A lease is taken only from the head of the version given, and otherwise this is [`Error::Stale`].
    pub fn claim(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        seed: u64,
        stop: Stop,
        lease: Option<(Lease, u64)>,
    ) -> Result<Chain> {
        // A head that went back has forgotten writers, whose names must not be used again.
        let uploader = if store.may_go_back() {
            last_uploader(&*store)?.unwrap_or(0)
        } else {
            0
        };
        let mut chain = Chain {
            confirmed: clock.instant(),
            store,
            clock,
            stop,
            ids: fastrand::Rng::with_seed(seed),
            head: Head::default(),
            links: Vec::new(),
            synced: None,
            ended: None,
            leased_until: Arc::default(),
            marker: Arc::default(),
        };
        loop {
            chain.head = inherited_head(&*chain.store)?;
            match &lease {
                Some((_, version)) if *version != chain.head.version => return Err(Error::Stale),
                Some((lease, _)) => chain.head.lease = Some(lease.clone()),
                None => chain.head.lease = None,
            }
            if chain.head.lineage == 0 {
                chain.head.lineage = seed | 1;
            }
            match chain.swap(chain.head.writer.max(uploader) + 1, chain.head.root) {
                Err(Error::Fenced { .. } | Error::WentBack { .. }) => {}
                outcome => return outcome.map(|()| chain),
            }
        }
    }

    /// Goes on from the manifest of the head's root, or of an earlier one.
    pub fn begin_at(&mut self, loaded: &Loaded) {
        let head = &mut self.head;
        head.root = loaded.root;
        head.earlier
            .retain(|root| age_order(*root) < age_order(loaded.root));
        head.reached = head.reached.including(&loaded.manifest);
        self.links = loaded.links.iter().map(|link| link.id).collect();
        self.marker.note_sealed(loaded.manifest.sealed);
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// It is stored with the next write of the head.
    pub fn set_reached(&mut self, reached: Reached) {
        self.head.reached = reached;
    }

    /// Forgets the roots before one that can no longer be lost, whose objects are about to be collected.
    pub fn settle(&mut self, settled: Root) {
        let head = &mut self.head;
        head.earlier
            .retain(|root| age_order(*root) > age_order(settled));
        if settled != head.root {
            head.earlier.insert(0, settled);
        }
    }

    /// Keeps a root among those to fall back to, or the loss of a later object could take the store past it.
    pub fn note_synced(&mut self, synced: Root) {
        self.synced = synced;
        let head = &mut self.head;
        if synced != head.root && !head.earlier.contains(&synced) {
            head.earlier.push(synced);
            head.earlier.sort_by_key(|root| age_order(*root));
        }
        self.bound_earlier_roots();
    }

    fn bound_earlier_roots(&mut self) {
        let earlier = &mut self.head.earlier;
        if earlier.len() > EARLIER_ROOTS {
            // The settled root and the synced one stay, since they alone are sure to be whole.
            let oldest_other = if earlier[1] == self.synced { 2 } else { 1 };
            earlier.remove(oldest_other);
        }
    }

    pub fn check_not_ended(&self) -> Result<()> {
        match &self.ended {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Moves the head, and keeps its root.
    pub fn renew(&mut self) -> Result<()> {
        self.check_not_ended()?;
        self.swap(self.head.writer, self.head.root)
            .inspect_err(|error| self.ended = Some(error.clone()))
    }

    /// Lets another take over at once. No commit can follow.
    pub fn resign(&mut self) -> Result<()> {
        if self.head.lease.take().is_some() {
            *self.leased_until.lock() = Some(self.clock.instant());
        }
        self.renew()?;
        self.ended = Some(Error::Stopping);
        Ok(())
    }

    fn checkpoint_is_due(&self, changes: &[Change]) -> bool {
        self.links.len() >= DELTAS || changes.contains(&Change::Checkpoint)
    }

    /// The link that takes the chain to `after` by `changes`.
    pub fn next_link(&self, changes: &[Change], after: &Manifest) -> Result<Vec<u8>> {
        self.check_not_ended()?;
        let link = if self.checkpoint_is_due(changes) {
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
    pub fn advance(
        &mut self,
        link: Object,
        changes: &[Change],
        after: &Manifest,
    ) -> Result<Vec<ObjectId>> {
        self.check_not_ended()?;
        if self.store.may_go_back() {
            self.head.earlier.push(self.head.root);
        }
        self.bound_earlier_roots();
        self.head.reached = self.head.reached.including(after);
        self.marker.note_sealed(after.sealed);
        // In the same write as the link, which an older Weir could not read.
        self.head.is_format_1 = false;
        self.swap(self.head.writer, Some(link))
            .inspect_err(|error| self.ended = Some(error.clone()))?;
        let dropped = if self.checkpoint_is_due(changes) {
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
            journal: self.marker.next(&self.head.journal),
            journaled: self.marker.journaled(self.head.journaled),
            ..self.head.clone()
        };
        let encoded = next.encode();
        let began = self.clock.instant();
        let mut wait = Duration::from_millis(2);
        loop {
            let outcome = self.store.swap_head(self.head.version, &encoded);
            if outcome == Ok(true) {
                break;
            }
            match read_head(&*self.store).map(Option::unwrap_or_default) {
                Ok(head) if head == next => break,
                Ok(head) if head.version > self.head.version || head.writer > self.head.writer => {
                    return Err(Error::Fenced { by: head.writer });
                }
                Ok(head) if head.version < self.head.version => {
                    let sign = format!(
                        "its head is at version {}, and was at {}",
                        head.version, self.head.version
                    );
                    return Err(Error::WentBack { sign });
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
        self.confirmed = began;
        self.marker.note_stored(&next.journal);
        self.head = next;
        Ok(())
    }
}

/// Links are uploaded one at a time, so a later root has a higher id.
fn age_order(root: Root) -> Option<ObjectId> {
    root.map(|link| link.id)
}
