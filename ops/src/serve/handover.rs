//! Takes a store over from its last writer, and refuses to if that would lose acknowledged writes.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use weir_catalog::Kafka;
use weir_kafka::KafkaJournal;
use weir_model::Epoch;
use weir_store::journal::{FileJournal, Journal};
use weir_store::store::Store;
use weir_store::{DeepStore, Error, JournalKind, Lease, LeaseState, LeaseWatcher};

use super::startup::Startup;

pub const ABANDON_FLAG: &str = "--abandon-journal";
pub const LOOK_EVERY: Duration = Duration::from_millis(100);
const RELEASE_EVERY: Duration = Duration::from_secs(10);

/// Takes the lease of a shared store. With a journal of its own, a process cannot be a standby.
pub fn claim_alone(
    startup: &Startup,
    store: &Arc<dyn Store>,
    journal: &FileJournal,
) -> anyhow::Result<Arc<DeepStore>> {
    // The folder's lock shows that an earlier holder of this name is dead.
    let lease = Lease {
        holder: journal.id().to_owned(),
        address: None,
        term: startup.settings.lease,
    };
    let mut watcher = LeaseWatcher::default();
    let mut has_waited = false;
    loop {
        match watcher.look(&**store, &lease.holder, &*startup.clock)? {
            LeaseState::Free { version, .. } => {
                let options = startup.deep_options(store.clone());
                match DeepStore::claim(options, Some((lease.clone(), version))) {
                    Err(Error::Stale) => {}
                    outcome => return Ok(outcome?),
                }
            }
            LeaseState::Held(_) if watcher.has_seen_a_live_holder() => bail!(
                "another Weir is using this --store; stop that one, or give both the same --journal to \
                 make this one a standby"
            ),
            LeaseState::Held(held) if !has_waited => {
                let term = held.term;
                tracing::info!("waiting up to {term:?} for the lease of another Weir to run out");
                has_waited = true;
            }
            LeaseState::Held(_) => {}
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

/// Gives the journal in `--data`, ready to be replayed.
pub fn use_folder(
    startup: &Startup,
    deep: &Arc<DeepStore>,
    mut journal: FileJournal,
) -> anyhow::Result<FileJournal> {
    if !follows_on(startup, deep, &journal, JournalKind::Folder)? {
        journal = set_aside(startup, journal)?;
    }
    deep.use_journal(&journal, JournalKind::Folder, folder_place(startup)?)?;
    Ok(journal)
}

/// Gives the journal of `--journal`, ready to be replayed.
pub fn use_topic(
    startup: &Startup,
    deep: &Arc<DeepStore>,
    topic: &Kafka,
) -> anyhow::Result<KafkaJournal> {
    let journal = KafkaJournal::open(topic, deep.writer())?;
    if let Some(lost) = journal.lost_epochs(deep.version().manifest.sealed) {
        allow(startup, &lost)?;
        journal.abandon(&lost)?;
    }
    deep.record_journal_end(journal.last_epoch());
    if !follows_on(startup, deep, &journal, JournalKind::Topic)? {
        journal.release(Epoch::MAX)?;
    }
    // Without the properties, which may hold a secret.
    let place = format!("kafka://{}/{}", topic.brokers, topic.topic);
    deep.use_journal(&journal, JournalKind::Topic, place)?;
    Ok(journal)
}

/// With `--journal`, nothing would ever replay the journal in `--data`. Gives it if its epochs have yet to settle.
pub fn check_unused_folder(
    startup: &Startup,
    store: &dyn Store,
) -> anyhow::Result<Option<FileJournal>> {
    let journal = startup.open_journal()?;
    if journal.last().is_none() || release_if_settled(store, &journal) {
        return Ok(None);
    }
    let manifest = weir_store::peek_manifest(store)?;
    if matches!(weir_ingest::unsealed(&manifest, &journal), Ok(None)) {
        return Ok(Some(journal));
    }
    let loss = "--data holds unsealed writes; first start without --journal, and stop cleanly";
    allow(startup, loss)?;
    set_aside(startup, journal)?;
    Ok(None)
}

/// A clean stop does not wait for its last seal to settle. Left there, its files would look unsealed to a restored store.
pub fn release_once_settled(
    startup: &Startup,
    store: Arc<dyn Store>,
    journal: FileJournal,
) -> std::io::Result<()> {
    let stop = startup.stop.clone();
    let release = move || {
        while stop.pause(RELEASE_EVERY) {
            if release_if_settled(&*store, &journal) {
                return;
            }
        }
    };
    let thread = std::thread::Builder::new().name("old-journal".to_owned());
    thread.spawn(release)?;
    Ok(())
}

/// Says whether the journal is now empty. After a failure it is tried again later.
fn release_if_settled(store: &dyn Store, journal: &FileJournal) -> bool {
    let has_settled = weir_store::peek_settled_manifest(store)
        .is_ok_and(|manifest| matches!(weir_ingest::unsealed(&manifest, journal), Ok(None)));
    if has_settled && let Err(error) = journal.release(Epoch::MAX) {
        tracing::warn!("{error}");
    }
    journal.last().is_none()
}

/// Fails at any loss that is not allowed. Otherwise says whether what the journal holds can be replayed.
fn follows_on(
    startup: &Startup,
    deep: &DeepStore,
    journal: &dyn Journal,
    kind: JournalKind,
) -> anyhow::Result<bool> {
    let allow = |loss: &dyn Display| {
        allow(startup, loss).inspect_err(|_| {
            // The start with the right journal then need not wait for this one's lease.
            deep.resign().ok();
        })
    };
    if startup.settings.has_shared_store() {
        deep.recall(startup.settings.data.join("reached"))?;
    } else if deep.recall(startup.settings.data.join("store-reached"))? {
        // An empty mount point looks like a new store, and its epochs would be taken for the old one's.
        allow(&format_args!(
            "{} is not the store that this --data last had; put that one back, or mount its volume",
            startup.settings.data.join("store").display()
        ))?;
        return Ok(journal.last().is_none());
    }
    if let Some(other) = deep.other_journal(journal, kind) {
        allow(&other)?;
    }
    if let Err(misfit) = weir_ingest::unsealed(&deep.version().manifest, journal) {
        allow(&misfit)?;
        return Ok(false);
    }
    let Some(gap) = deep.gap(journal)? else {
        return Ok(true);
    };
    allow(&gap)?;
    Ok(journal.last().unwrap_or(0) <= gap.covered)
}

fn allow(startup: &Startup, loss: impl Display) -> anyhow::Result<()> {
    if !startup.settings.abandon_journal {
        bail!("{loss}; or start once with {ABANDON_FLAG} to go on without those writes");
    }
    tracing::warn!("{ABANDON_FLAG} overrides this: {loss}");
    Ok(())
}

/// Keeps the files, in case `--store` was wrong. The new journal has the same id, which names the lease's holder.
fn set_aside(startup: &Startup, journal: FileJournal) -> anyhow::Result<FileJournal> {
    let folder = startup.journal_folder();
    let aside = folder.with_file_name(format!("journal-abandoned-{}", startup.clock.now()));
    let id = journal.id().to_owned();
    drop(journal);
    std::fs::rename(&folder, &aside)
        .with_context(|| format!("cannot move {} aside", folder.display()))?;
    tracing::warn!("the abandoned journal is in {}", aside.display());
    Ok(FileJournal::open(&folder, &id)?)
}

fn folder_place(startup: &Startup) -> std::io::Result<String> {
    let folder = std::path::absolute(startup.journal_folder())?;
    Ok(match std::fs::read_to_string("/proc/sys/kernel/hostname") {
        Ok(host) => format!("{} on {}", folder.display(), host.trim()),
        Err(_) => folder.display().to_string(),
    })
}
