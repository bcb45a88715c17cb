//! The speed layer from outside: start it, write to it, change its catalog, pin it and stop it.

use std::net::TcpStream;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_catalog::{Catalog, Edit, Plan};
use weir_core::Epoch;
use weir_core::format::record::Input;
use weir_store::journal::Journal;
use weir_store::{Deep, Stop};

use crate::dataflow::Workers;
use crate::harvest::{self, Harvesters, Importer};
use crate::intake::Progress;
use crate::kafka::{self, Feeds};
use crate::sealer;
use crate::sequencer::{Command, Reply, Sequencer};
use crate::shared::Shared;
use crate::status::Tally;
use crate::{
    Failure, Group, HotPin, Listener, Options, Outcome, Permit, Port, Result, SourceState, SourceStatus,
    SpeedStatus, recovery, stopping,
};

/// How long a requested seal may take, and the last one when stopping.
const SEAL_PATIENCE: Duration = Duration::from_secs(300);
const LAST_SEAL_PATIENCE: Duration = Duration::from_secs(20);

pub struct Speed {
    shared: Arc<Shared>,
    feeds: Feeds,
    harvesters: Harvesters,
    /// Held from planning a catalog change until it is visible.
    changing: Mutex<()>,
    sequencer: Mutex<Option<JoinHandle<()>>>,
    sealer: Mutex<Option<JoinHandle<()>>>,
    changes: Mutex<Option<JoinHandle<()>>>,
    stop: Stop,
}

impl Shared {
    pub fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> oneshot::Receiver<Result<T>> {
        let (reply, answer) = oneshot::channel();
        self.commands.send(command(reply)).ok();
        answer
    }
}

impl Speed {
    /// Returns once all that the journal holds is visible. `stop` is the deep store's own.
    pub fn start(options: Options, deep: Arc<Deep>, journal: Arc<dyn Journal>, stop: Stop) -> Result<Speed> {
        Speed::lead(options, deep, journal, stop, None, |_, _| {})
    }

    /// The same for the leader of a group. `tunnel` is given the connections that its followers pass on.
    pub fn lead(
        options: Options,
        deep: Arc<Deep>,
        journal: Arc<dyn Journal>,
        stop: Stop,
        group: Option<Arc<Group>>,
        tunnel: impl Fn(Port, TcpStream) + Send + Sync + 'static,
    ) -> Result<Speed> {
        let catalog = recovery::sealed_catalog(&deep, options.max_json_depth)?;
        let (shared, received) = Shared::new(options, deep, Some(journal), catalog, group.clone());
        if let Some(group) = group {
            group.lead(&shared, tunnel);
        }
        let last = recovery::adopt(&shared.deep, shared.journal())?;
        let (to_sealer, frozen) = crossbeam_channel::unbounded();
        let mut sequencer = Sequencer::new(shared.clone(), Workers::start(&shared, to_sealer));
        let sealer = shared.spawn("sealer", {
            let (shared, stop) = (shared.clone(), stop.clone());
            move || sealer::run(&shared, &frozen, &stop)
        });
        recovery::replay(&shared, &mut sequencer, last)
            .inspect_err(|error| shared.fail(error.to_string()))?;
        let sequencer = shared.spawn("sequencer", move || sequencer.run(&received));
        shared.changes.announce(last, Vec::new());
        let changes = shared.spawn("changes", {
            let (shared, stop) = (shared.clone(), stop.clone());
            move || shared.changes.run(&shared.deep, &stop)
        });
        let feeds = Feeds::new(shared.clone());
        feeds.start_missing(&kafka::sources(&shared.hot.catalog()));
        let harvesters = Harvesters::new(shared.clone());
        harvesters.start_missing(&shared.hot.catalog());
        Ok(Speed {
            shared,
            feeds,
            harvesters,
            changing: Mutex::default(),
            sequencer: Some(sequencer).into(),
            sealer: Some(sealer).into(),
            changes: Some(changes).into(),
            stop,
        })
    }

    /// Room for a write of this size, or [`Error::Busy`](crate::Error::Busy) at once.
    pub fn reserve(&self, bytes: usize) -> Result<Permit> {
        self.shared.reserve(bytes)
    }

    /// Completes once the input is durable and visible. It is written even if this is dropped.
    pub fn write(&self, input: Input, permit: Permit) -> impl Future<Output = Result<Outcome>> + use<> {
        let answer = self.shared.ask(|reply| Command::Write(vec![input], permit, reply));
        async move { answer.await.map_err(stopping)? }
    }

    pub fn pin(&self) -> HotPin {
        self.shared.hot.pin()
    }

    /// Hears of every epoch that a later pin lacks.
    pub fn listen(&self) -> Listener {
        self.shared.changes.listen()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.shared.hot.catalog()
    }

    /// The last input of a source since the start, if it was small.
    pub fn sample(&self, source: &str) -> Option<Input> {
        self.shared.samples.lock().get(source).cloned()
    }

    /// Refuses a catalog whose sources could never start.
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        kafka::check(catalog).and(Ok(harvest::check(&self.shared, catalog)?))
    }

    /// Gives the sources that find whole files a way to import them.
    pub fn import_with(&self, importer: Box<Importer>) {
        self.harvesters.importer.get_or_init(|| importer);
    }

    fn progress(&self, source: &str) -> Progress {
        self.harvesters.progress(source).unwrap_or_else(|| self.feeds.progress(source))
    }

    /// Carries out the plan that `plan` makes from the present version, as an epoch of its own.
    /// `by` goes in the audit log. Gives the edits, and the catalog before and after.
    pub fn change_catalog(
        &self,
        by: &str,
        plan: impl FnOnce(&Catalog) -> weir_catalog::Result<Plan>,
    ) -> Result<(Vec<Edit>, [Arc<Catalog>; 2])> {
        let _changing = self.changing.lock();
        let before = self.pin().catalog;
        let Plan { next, edits } = plan(&before)?;
        let Some(mut next) = next else { return Ok((edits, [before.clone(), before])) };
        (next.change.time, next.change.by) = (self.shared.deep.clock().now(), by.to_owned());
        let next = Arc::new(next);
        self.check(&next)?;
        // Stopped first, so that nothing of a removed source comes after its removal.
        self.feeds.stop_all_but(&kafka::sources(&next));
        self.harvesters.stop_all_but(Some(&next));
        let outcome = self.shared.ask(|reply| Command::Catalog(next.clone(), reply)).blocking_recv();
        self.feeds.start_missing(&kafka::sources(&self.catalog()));
        self.harvesters.start_missing(&self.catalog());
        outcome.map_err(stopping)?.map(|_| (edits, [before, next]))
    }

    /// Moves all that is hot into the deep store, and gives the last epoch sealed.
    pub fn seal(&self) -> Result<Epoch> {
        self.seal_within(SEAL_PATIENCE)
    }

    fn seal_within(&self, patience: Duration) -> Result<Epoch> {
        let epoch = self.shared.ask(Command::Freeze).blocking_recv().map_err(stopping)??;
        self.shared.seals.wait(epoch, patience)?;
        Ok(epoch)
    }

    /// Lets a source that stopped at lost offsets go on after them, and says what was recorded.
    pub fn skip_lost(&self, source: &str) -> Result<String> {
        self.pin().catalog.source(source)?;
        self.feeds.skip_lost(source).unwrap_or_else(|| {
            Err(crate::Error::Refused(format!(
                "source {source:?} has not stopped at lost offsets, so there is nothing to skip; see weir status"
            )))
        })
    }

    /// A source's state, and how far it is behind.
    pub fn backlog(&self, source: &str) -> (SourceState, u64) {
        let progress = self.progress(source);
        (progress.state, progress.lag.unwrap_or(0))
    }

    pub fn failure(&self) -> &Failure {
        &self.shared.failure
    }

    pub fn group(&self) -> Option<&Arc<Group>> {
        self.shared.group.as_ref()
    }

    pub fn status(&self) -> SpeedStatus {
        let (shared, pin) = (&self.shared, self.pin());
        let (seals, (hot_bytes, journal_bytes), now) =
            (shared.seals.status(), shared.hot.usage(), shared.deep.clock().now());
        let tally = |name: &str| shared.tallies.lock().get(name).unwrap_or(&Tally::default()).report(now);
        let sources = pin.catalog.definitions.sources.iter().map(|(name, source)| {
            let Progress { state, reason, lag } = self.progress(name);
            SourceStatus {
                name: name.clone(),
                dataset: source.rules.dataset.clone(),
                state,
                reason,
                lag,
                ..tally(name)
            }
        });
        SpeedStatus {
            epoch: pin.epoch,
            sealed_epoch: seals.through,
            catalog_version: pin.catalog.version(),
            workers: shared.options.workers,
            hot_bytes,
            hot_budget_bytes: shared.options.hot_bytes,
            hot_readings: pin.generations.iter().map(|generation| generation.readings()).sum(),
            hot_generations: pin.generations.len(),
            journal_bytes,
            seals: seals.done,
            failed_seals: seals.failed,
            seal_seconds: seals.seconds,
            seal_error: seals.error.map(|error| error.to_string()),
            writes: tally(""),
            sources: sources.collect(),
            group: shared.group.as_ref().map(|group| group.status(&pin)),
        }
    }

    /// Stops the sources, finishes what they sent, and seals. If the seal fails the journal still has it all.
    pub fn stop(&self) -> Result<()> {
        let _changing = self.changing.lock();
        self.feeds.stop_all_but(&Default::default());
        self.harvesters.stop_all_but(None);
        let sealed = self.seal_within(LAST_SEAL_PATIENCE);
        self.shared.commands.send(Command::Stop).ok();
        self.stop.request();
        // After a failed seal the sealer may be inside a call to a store that does not answer.
        for thread in [
            self.sequencer.lock().take(),
            self.changes.lock().take(),
            self.sealer.lock().take().filter(|_| sealed.is_ok()),
        ]
        .into_iter()
        .flatten()
        {
            thread.join().ok();
        }
        sealed.map(drop)
    }
}
