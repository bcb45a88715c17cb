//! Keeps the reserve on the disk in step with what is stored, and seals early when room is short.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use weir_http::Services;
use weir_ingest::SpeedLayer;
use weir_store::{DeepStore, Disk, Needs, Stop};

use super::startup::Startup;

const MEASURE_EVERY: Duration = Duration::from_millis(200);

struct Keeper {
    disk: Arc<Disk>,
    deep: Arc<DeepStore>,
    speed: Arc<SpeedLayer>,
    has_folder_store: bool,
}

/// Measures once, so that the first request sees the disk as it is, and then until the server stops.
pub fn keep(services: &Services, startup: &Startup, runtime: &Handle) -> std::io::Result<()> {
    let keeper = Keeper {
        disk: startup.disk.clone(),
        deep: services.deep.clone(),
        speed: services.speed.clone(),
        has_folder_store: !startup.settings.has_shared_store(),
    };
    keeper.measure();
    let stop = startup.stop.clone();
    let runtime = runtime.clone();
    let thread = std::thread::Builder::new().name("reserve".to_owned());
    thread.spawn(move || keeper.run(&stop, &runtime))?;
    Ok(())
}

impl Keeper {
    /// Says whether to seal, which lets go of the journal while there is still room to do so.
    fn measure(&self) -> bool {
        let (_, journal_bytes) = self.speed.hot().usage();
        let mut needs = Needs::default();
        if self.has_folder_store {
            let version = self.deep.version();
            let datasets = version.manifest.datasets.values();
            let segments = datasets.flat_map(|dataset| &dataset.segments);
            needs.rewriting = segments.map(|run| run.object.bytes).sum();
            // A seal writes the messages as they came, and their readings too.
            needs.sealing = 2 * journal_bytes;
        }
        self.disk.keep_reserve(needs);
        let is_short = self.disk.fault().is_some() || 4 * journal_bytes > self.disk.free_bytes();
        journal_bytes > 0 && is_short
    }

    fn run(&self, stop: &Stop, runtime: &Handle) {
        let mut sealing: Option<JoinHandle<()>> = None;
        while stop.pause(MEASURE_EVERY) {
            let should_seal = self.measure();
            if should_seal && sealing.as_ref().is_none_or(JoinHandle::is_finished) {
                let speed = self.speed.clone();
                // The sealer reports its own failures.
                sealing = Some(runtime.spawn_blocking(move || drop(speed.seal())));
            }
        }
    }
}
