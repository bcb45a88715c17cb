//! Turns the settings into stores and each layer's options.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use weir_http::Attachments;
use weir_model::registry::SeriesLimit;
use weir_store::journal::FileJournal;
use weir_store::store::{CassandraOptions, CassandraStore, FolderStore, Store};
use weir_store::{Clock, DeepStoreOptions, Roots, Stop, SystemClock};
use weir_tls::Tls;

use super::grids::Grids;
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

pub fn open_attachments(data: &Path, place: Option<&str>) -> anyhow::Result<Attachments> {
    let place = match place {
        Some(place) => place.to_owned(),
        None => data.join("attachments").display().to_string(),
    };
    Attachments::open(&place).map_err(|fault| anyhow!("cannot use --attachments {place}: {fault}"))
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
    pub tls: Option<Tls>,
    pub grids: Grids,
    pub attachments: Attachments,
    pub roots: Roots,
}

impl Startup<'_> {
    pub fn new(settings: &Settings) -> anyhow::Result<Startup<'_>> {
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let attachments = open_attachments(&settings.data, settings.attachments.as_deref())?;
        let roots = Roots::new(&settings.source_root)?;
        let grids = Grids::new(settings, &roots, &clock)?;
        let tls = load_tls(settings)?;
        Ok(Startup {
            settings,
            clock,
            stop: Stop::default(),
            tls,
            grids,
            attachments,
            roots,
        })
    }

    pub fn open_store(&self) -> anyhow::Result<Arc<dyn Store>> {
        open_store(&self.settings.data, self.settings.store.as_deref())
    }

    /// The journal in `--data`.
    pub fn open_journal(&self) -> weir_store::Result<FileJournal> {
        let id_if_new = format!("{:032x}", fastrand::u128(..));
        FileJournal::open(&self.settings.data.join("journal"), &id_if_new)
    }

    pub fn deep_options(&self, store: Arc<dyn Store>) -> DeepStoreOptions {
        DeepStoreOptions {
            store,
            clock: self.clock.clone(),
            seed: fastrand::u64(..),
            cache_bytes: self.settings.cache_memory as u64,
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
            hot_bytes: settings.hot_memory,
            seal_every: settings.seal_every,
            series: SeriesLimit {
                series: settings.max_series,
                key_bytes: settings.key_memory,
                datasets: settings.max_datasets,
            },
            max_json_depth: settings.max_json_depth.into(),
        }
    }

    pub fn batch_options(&self) -> weir_jobs::Options {
        weir_jobs::Options {
            workers: self.workers(),
            scratch: self.settings.data.join("scratch"),
            import_bytes: self.settings.max_import as u64,
            grids: self.grids.reader(),
        }
    }

    pub fn query_options(&self) -> weir_query::Options {
        weir_query::Options {
            limits: weir_query::Limits {
                points: self.settings.max_points,
                query_time: self.settings.query_timeout,
                query_bytes: self.settings.query_memory,
            },
            admin_token: admin_token(),
            collections: self.grids.index(),
        }
    }
}
