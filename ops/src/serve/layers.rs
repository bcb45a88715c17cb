//! Opens the stores and starts the layers, from the settings.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use weir_batch::Batch;
use weir_catalog::{Catalog, Definitions};
use weir_core::registry::SeriesLimit;
use weir_serving::{Attachments, Engine, Limits, Tls};
use weir_speed::Speed;
use weir_store::journal::FileJournal;
use weir_store::store::{CassandraOptions, CassandraStore, FolderStore, Store};
use weir_store::{Deep, DeepOptions, Roots, Stop, SystemClock};

use super::{Grids, admin_token, secret};
use crate::settings::Settings;

pub fn open_store(data: &Path, url: Option<&str>) -> anyhow::Result<Arc<dyn Store>> {
    let Some(url) = url.filter(|url| !url.is_empty()) else {
        return Ok(Arc::new(FolderStore::open(&data.join("store"))?));
    };
    let mut options = CassandraOptions::parse(url)?;
    options.password = options.password.or_else(|| options.user.as_ref().and(secret("WEIR_STORE_PASSWORD")));
    Ok(Arc::new(CassandraStore::connect(&options)?))
}

pub fn open_attachments(data: &Path, place: Option<&str>) -> anyhow::Result<Attachments> {
    let place = place.map_or_else(|| data.join("attachments").display().to_string(), str::to_owned);
    Attachments::open(&place).map_err(|fault| anyhow!("cannot use --attachments {place}: {fault}"))
}

/// What can be checked before the store is claimed. A start that is going to fail must fence nobody.
pub struct Prepared<'a> {
    pub settings: &'a Settings,
    pub tls: Option<Tls>,
    pub stop: Stop,
    pub grids: Grids,
    attachments: Attachments,
    roots: Roots,
}

impl Prepared<'_> {
    pub fn new(settings: &Settings) -> anyhow::Result<Prepared<'_>> {
        let tls = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref()).map(|(certificate, key)| {
            Tls::load(certificate, key).map_err(|fault| {
            let cause = fault.errors().first().and_then(|it| it.reason()).unwrap_or("it cannot be opened");
            anyhow!(
                "cannot use --tls-cert {} with --tls-key {}: {cause}; give a PEM certificate and its own key",
                certificate.display(),
                key.display()
            )
        })
        });
        let attachments = open_attachments(&settings.data, settings.attachments.as_deref())?;
        let roots = Roots::new(&settings.source_root).map_err(anyhow::Error::msg)?;
        let grids = Grids::new(settings, &roots)?;
        Ok(Prepared { settings, tls: tls.transpose()?, stop: Stop::default(), grids, attachments, roots })
    }

    pub fn deep_options(&self, store: Arc<dyn Store>) -> DeepOptions {
        let (seed, cache_bytes) = (fastrand::u64(..), self.settings.cache_memory as u64);
        DeepOptions { store, clock: Arc::new(SystemClock), seed, cache_bytes, stop: self.stop.clone() }
    }

    pub fn speed_options(&self) -> weir_speed::Options {
        let (settings, cores) = (self.settings, std::thread::available_parallelism().map_or(1, usize::from));
        weir_speed::Options {
            workers: settings.workers.map_or(cores.min(8), usize::from),
            hot_bytes: settings.hot_memory,
            seal_every: settings.seal_every,
            series: SeriesLimit {
                series: settings.max_series,
                key_bytes: settings.key_memory,
                datasets: settings.max_datasets,
            },
            max_json_depth: settings.max_json_depth.into(),
            roots: self.roots.clone(),
        }
    }

    pub fn batch_options(&self) -> weir_batch::Options {
        let (scratch, import_bytes) = (self.settings.data.join("scratch"), self.settings.max_import as u64);
        let grids = self.grids.faces().map(|faces| faces.0);
        weir_batch::Options { workers: self.speed_options().workers, scratch, import_bytes, grids }
    }

    /// With the journal in `--data`.
    pub fn embedded(&self) -> anyhow::Result<Engine> {
        let Settings { data, store, .. } = self.settings;
        let journal = FileJournal::open(&data.join("journal"), &format!("{:032x}", fastrand::u128(..)))?;
        let store = open_store(data, store.as_deref())?;
        // Looked at before the claim too, so that a start that will be refused fences nobody.
        if let Ok(manifest) = weir_store::peek_manifest(&*store) {
            weir_speed::unsealed(&manifest, &journal)?;
        }
        let deep = Deep::open(self.deep_options(store))?;
        self.engine(
            deep.clone(),
            Speed::start(self.speed_options(), deep, Arc::new(journal), self.stop.clone())?,
        )
    }

    pub fn engine(&self, deep: Arc<Deep>, speed: Speed) -> anyhow::Result<Engine> {
        let (settings, speed) = (self.settings, Arc::new(speed));
        let limits = Limits {
            write_bytes: settings.max_write,
            points: settings.max_points,
            query_time: settings.query_timeout,
            query_bytes: settings.query_memory,
            subscribers: settings.max_subscribers,
            attachment_bytes: settings.max_attachment as u64,
        };
        let batch = Batch::start(deep.clone(), Live(speed.clone()), self.batch_options())?;
        let importing = Arc::downgrade(&batch);
        speed.import_with(Box::new(move |source, name, content| {
            importing.upgrade().ok_or("the server is stopping")?.import_for(source, name, content)
        }));
        Ok(Engine {
            batch,
            speed,
            deep,
            limits,
            admin_token: admin_token(),
            attachments: self.attachments.clone(),
            tls: self.tls.clone(),
            public_url: settings.public_url.clone(),
            search: Default::default(),
            live: Default::default(),
            grids: self.grids.faces().map(|faces| faces.1),
            queries_running: 0.into(),
        })
    }
}

/// The speed layer as the batch layer sees it.
struct Live(Arc<Speed>);

fn for_batch(error: weir_speed::Error) -> weir_batch::Error {
    match error {
        weir_speed::Error::Store(error) => error.into(),
        weir_speed::Error::Catalog(error) => error.into(),
        other => weir_batch::Error::Refused(other.to_string()),
    }
}

impl weir_batch::Live for Live {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.pin().catalog
    }

    fn apply(&self, definitions: Definitions) -> weir_batch::Result<Arc<Catalog>> {
        self.0
            .change_catalog("a job", |catalog| catalog.apply(definitions))
            .map(|(_, [_, after])| after)
            .map_err(for_batch)
    }

    fn seal(&self) -> weir_batch::Result<()> {
        self.0.seal().map(|_| ()).map_err(for_batch)
    }

    fn helpers(&self) -> usize {
        self.0.group().map_or(0, |group| group.members() - 1)
    }

    fn delegate(&self, helper: usize, errand: Vec<u8>) -> Vec<u8> {
        self.0.group().expect("there are helpers").errand(helper, errand)
    }
}
