//! Turns the settings into stores and each layer's options.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use weir_model::registry::SeriesLimit;
use weir_store::attachments::AttachmentPlace;
use weir_store::journal::FileJournal;
use weir_store::store::{CassandraOptions, CassandraStore, FolderStore, Store};
use weir_store::{Clock, DeepStoreOptions, Disk, Roots, Stop, SystemClock};
use weir_tls::Tls;

use super::grids::Grids;
use crate::memory::Memory;
use crate::settings::{Settings, admin_token, secret};

pub fn open_store(data: &Path, url: Option<&str>) -> anyhow::Result<Arc<dyn Store>> {
    let Some(url) = url.filter(|url| !url.is_empty()) else {
        return Ok(Arc::new(FolderStore::open(&data.join("store"))?));
    };
    let mut options = CassandraOptions::parse(url)?;
    if options.user.is_some() && options.password.is_none() {
        options.password = secret("WEIR_STORE_PASSWORD");
    }
    Ok(Arc::new(CassandraStore::connect(&options)?))
}

pub fn open_attachments(data: &Path, place: Option<&str>) -> anyhow::Result<AttachmentPlace> {
    let Some(place) = place.filter(|place| !place.is_empty()) else {
        return Ok(AttachmentPlace::in_store(data.join("attachments")));
    };
    AttachmentPlace::open(place)
        .map_err(|fault| anyhow!("cannot use --attachments {place}: {fault}"))
}

fn load_tls(settings: &Settings) -> anyhow::Result<Option<Tls>> {
    let (Some(certificate), Some(key)) = (&settings.tls_cert, &settings.tls_key) else {
        return Ok(None);
    };
    let tls = Tls::load(certificate, key).map_err(|fault| {
        let reason = fault.errors().first().and_then(|error| error.reason());
        anyhow!(
            "cannot use --tls-cert {} with --tls-key {}: {}; give a PEM certificate and its own key",
            certificate.display(),
            key.display(),
            reason.unwrap_or("it cannot be opened")
        )
    })?;
    Ok(Some(tls))
}

/// What can be checked before the store is claimed. A start that is going to fail must fence nobody.
pub struct Startup<'a> {
    pub settings: &'a Settings,
    pub clock: Arc<dyn Clock>,
    pub stop: Stop,
    pub disk: Arc<Disk>,
    pub memory: Memory,
    pub tls: Option<Tls>,
    pub grids: Grids,
    pub attachments: AttachmentPlace,
    pub roots: Roots,
}

impl Startup<'_> {
    pub fn new(settings: &Settings) -> anyhow::Result<Startup<'_>> {
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let has_folder_store = !settings.has_shared_store();
        let disk = Disk::open(
            &settings.data,
            has_folder_store || settings.journal.is_none(),
        )?;
        let attachments = open_attachments(&settings.data, settings.attachments.as_deref())?;
        let roots = Roots::new(&settings.source_root)?;
        let grids = Grids::new(settings, &roots, &clock)?;
        let tls = load_tls(settings)?;
        Ok(Startup {
            memory: Memory::start(settings)?,
            settings,
            clock,
            stop: Stop::default(),
            disk,
            tls,
            grids,
            attachments,
            roots,
        })
    }

    pub fn open_store(&self) -> anyhow::Result<Arc<dyn Store>> {
        if !self.settings.has_shared_store() {
            let store = FolderStore::open(&self.settings.data.join("store"))?;
            return Ok(Arc::new(store.with_reserve(self.disk.clone())));
        }
        open_store(&self.settings.data, self.settings.store.as_deref())
    }

    pub fn journal_folder(&self) -> PathBuf {
        self.settings.data.join("journal")
    }

    /// The journal in `--data`. The store is read only if the journal is damaged.
    pub fn open_journal(&self) -> anyhow::Result<FileJournal> {
        let id_if_new = format!("{:032x}", fastrand::u128(..));
        let folder = self.journal_folder();
        match FileJournal::open(&folder, &id_if_new) {
            Err(weir_store::Error::Refused(_)) => {}
            outcome => return Ok(outcome?),
        }
        let manifest = weir_store::peek_manifest(&*self.open_store()?)?;
        FileJournal::skip_sealed_damage(&folder, &manifest.journals)?;
        if self.settings.abandon_journal {
            return Ok(FileJournal::open_up_to_damage(&folder, &id_if_new)?);
        }
        Ok(FileJournal::open(&folder, &id_if_new)?)
    }

    pub fn deep_options(&self, store: Arc<dyn Store>) -> DeepStoreOptions {
        DeepStoreOptions {
            store,
            clock: self.clock.clone(),
            seed: fastrand::u64(..),
            cache_bytes: self.memory.shares.cache as u64,
            stop: self.stop.clone(),
        }
    }

    fn workers(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.settings.workers.map_or(cores.min(8), usize::from)
    }

    pub fn speed_options(&self) -> weir_ingest::Options {
        let settings = self.settings;
        weir_ingest::Options {
            workers: self.workers(),
            hot_bytes: self.memory.shares.hot,
            seal_every: settings.seal_every,
            series: SeriesLimit {
                series: settings.max_series,
                key_bytes: self.memory.shares.keys,
                datasets: settings.max_datasets,
            },
            max_json_depth: settings.max_json_depth.into(),
            trials: Some(weir_ingest::Trials::in_own_binary(
                &settings.data,
                crate::memory::allowed_bytes(),
            )),
        }
    }

    pub fn batch_options(&self) -> weir_jobs::Options {
        weir_jobs::Options {
            workers: self.workers(),
            scratch: self.settings.data.join("scratch"),
            disk: self.disk.clone(),
            spill_bytes: self.memory.shares.job,
            budget: self.memory.budget.clone(),
            import_bytes: self.settings.max_import as u64,
            attachments: self.attachments.clone(),
            grids: self.grids.reader(),
        }
    }

    pub fn query_options(&self) -> weir_query::Options {
        weir_query::Options {
            limits: weir_query::Limits {
                points: self.settings.max_points,
                query_time: self.settings.query_timeout,
                query_bytes: self.memory.shares.query,
            },
            budget: self.memory.budget.clone(),
            admin_token: admin_token(),
            collections: self.grids.index(),
        }
    }
}
