//! Accepts jobs, hands each to a thread when the `schedule` lets it run, and answers for them by id.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use weir_format::Magic;
use weir_model::time::{HOUR, rfc3339};
use weir_store::history::JobId;
use weir_store::{DeepStore, Staged};

use crate::accepted::Accepted;
use crate::context::Progress;
use crate::job::WEIR;
use crate::schedule::{Needs, Schedule, Scope};
use crate::{BatchLayer, Error, Job, JobState, Request, Result};

const MOST_WAITING: usize = 64;
/// Finished jobs that stay in memory. Those with a stored report outlast that.
const REMEMBERED: usize = 200;
const REPORT_AGAIN_AFTER: Duration = Duration::from_millis(500);
const LOOK_FOR_SYNC_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Queue {
    /// The last id given out. It is held until that job is in `state`, or a later job could start before it.
    accepting: Mutex<JobId>,
    state: Mutex<State>,
    changed: Condvar,
    running: Arc<AtomicUsize>,
}

#[derive(Default)]
struct State {
    last: JobId,
    schedule: Schedule,
    waiting: BTreeMap<JobId, Task>,
    jobs: BTreeMap<JobId, (Job, Arc<Progress>)>,
    /// Stored jobs that have ended, and whose reports the store has not yet taken.
    unreported: BTreeMap<JobId, Job>,
    /// The jobs whose commits a power cut may still take back, each with the version that has its commit.
    unsynced: BTreeMap<JobId, u64>,
}

/// A job, with all that a thread needs to run it.
pub(crate) struct Task {
    pub job: Job,
    pub by: String,
    /// An error is what the job ends with, without running.
    pub request: Result<Request>,
    pub storage: Storage,
    pub progress: Arc<Progress>,
}

pub(crate) enum Storage {
    Unstored,
    Stored,
    /// An earlier process stored it.
    Resumed(Box<Accepted>),
}

impl State {
    /// A job that is not yet synced stays, since its caller has still to see it end.
    fn forget_oldest(&mut self) {
        let mut forgettable = Vec::new();
        for (id, (job, _)) in &self.jobs {
            if job.is_finished() && !self.unsynced.contains_key(id) {
                forgettable.push(*id);
            }
        }
        let kept = REMEMBERED + MOST_WAITING + self.unsynced.len();
        let excess = self.jobs.len().saturating_sub(kept);
        for id in forgettable.into_iter().take(excess) {
            self.jobs.remove(&id);
        }
    }
}

impl Queue {
    pub fn new(deep: &DeepStore) -> Queue {
        let version = deep.version();
        let last = version.manifest.last_job();
        // The last process may have died just after a commit.
        let recent = deep.unsynced_objects();
        let mut unsynced = BTreeMap::new();
        for (id, report) in &version.manifest.reports {
            if recent.contains(&report.id) {
                unsynced.insert(*id, version.version);
            }
        }
        Queue {
            accepting: Mutex::new(last),
            state: Mutex::new(State {
                last,
                unsynced,
                ..State::default()
            }),
            changed: Condvar::new(),
            running: Arc::default(),
        }
    }

    fn require_room(&self) -> Result<()> {
        if self.state.lock().waiting.len() >= MOST_WAITING {
            return Err(Error::Refused(format!(
                "{MOST_WAITING} jobs are waiting already; wait for some, or cancel them"
            )));
        }
        Ok(())
    }

    fn new_progress(&self) -> Arc<Progress> {
        Arc::new(Progress::among(self.running.clone()))
    }

    fn add(&self, task: Task, needs: Needs) {
        let id = task.job.id;
        let mut state = self.state.lock();
        state.last = state.last.max(id);
        state.schedule.add(id, needs);
        let remembered = (task.job.clone(), task.progress.clone());
        state.jobs.insert(id, remembered);
        state.waiting.insert(id, task);
        state.forget_oldest();
        self.changed.notify_all();
    }

    /// Call it after the job's commit, and before its [end](Queue::end).
    pub fn note_committed(&self, id: JobId, deep: &DeepStore) {
        let version = deep.version().version;
        let synced = deep.synced_version();
        let mut state = self.state.lock();
        state.unsynced.insert(id, version);
        state.unsynced.retain(|_, version| *version > synced);
    }

    /// Gives every dataset to a job that the caller runs itself, in a layer with no threads.
    pub fn start_alone(&self, id: JobId) {
        let mut state = self.state.lock();
        state.schedule.add(id, Needs::new(Scope::Alone));
        state.schedule.start(id);
    }

    /// Shows a job as it has ended, and lets those behind it run.
    pub fn end(&self, job: Job) {
        let mut state = self.state.lock();
        state.schedule.end(job.id);
        if let Some((shown, _)) = state.jobs.get_mut(&job.id) {
            *shown = job;
        }
        self.changed.notify_all();
    }

    /// Shows a job that a stop has cut short as waiting. It keeps its place, so none behind it runs.
    pub fn leave_stored(&self, id: JobId) {
        if let Some((shown, _)) = self.state.lock().jobs.get_mut(&id) {
            shown.state = JobState::Queued;
        }
    }

    pub fn claim(&self, id: JobId, dataset: &str) -> bool {
        self.state.lock().schedule.claim(id, dataset)
    }

    pub fn borrow(&self, id: JobId, dataset: &str) -> bool {
        self.state.lock().schedule.borrow(id, dataset)
    }

    /// Changes the jobs that are remembered, and leaves their stored reports as they are.
    pub fn amend(&self, amend: impl Fn(&mut Job)) {
        let mut state = self.state.lock();
        for (job, _) in state.jobs.values_mut() {
            amend(job);
        }
        for job in state.unreported.values_mut() {
            amend(job);
        }
    }

    /// Lets the jobs behind it run, but shows it as unfinished: until its report is stored, a start would run it again.
    pub fn report_later(&self, job: Job) {
        let mut state = self.state.lock();
        state.schedule.end(job.id);
        if let Some((shown, _)) = state.jobs.get_mut(&job.id) {
            shown.error.clone_from(&job.error);
        }
        state.unreported.insert(job.id, job);
        self.changed.notify_all();
    }

    pub fn unreported(&self) -> Vec<Job> {
        self.state.lock().unreported.values().cloned().collect()
    }

    pub fn note_reported(&self, jobs: &[Job]) {
        let mut state = self.state.lock();
        for job in jobs {
            if let Some(ended) = state.unreported.remove(&job.id)
                && let Some((shown, _)) = state.jobs.get_mut(&job.id)
            {
                *shown = ended;
            }
        }
        self.changed.notify_all();
    }
}

impl BatchLayer {
    /// Accepts a job that `by` has asked for. Unless it is a dry run, this returns once the job is stored.
    pub fn submit(&self, mut request: Request, by: &str) -> Result<Job> {
        if request.is_dry_run() {
            return self.accept(request, by, |_, _| Ok(Storage::Unstored));
        }
        self.queue.require_room()?;
        let upload = match &mut request {
            Request::Import(upload, _) => Some(upload.store(self)?),
            _ => None,
        };
        let object = upload.as_ref().map(Staged::object);
        self.accept(request, by, |job, request| {
            Accepted::new(job.clone(), by, request, object).store(self)?;
            Ok(Storage::Stored)
        })
    }

    /// Accepts a job that Weir or a source would submit again after a start, and so is not stored.
    pub(crate) fn submit_own(&self, request: Request) -> Result<Job> {
        self.accept(request, WEIR, |_, _| Ok(Storage::Unstored))
    }

    fn accept(
        &self,
        request: Request,
        by: &str,
        store: impl FnOnce(&Job, &Request) -> Result<Storage>,
    ) -> Result<Job> {
        let mut last = self.queue.accepting.lock();
        self.queue.require_room()?;
        // The id is spent even if storing fails, since that commit may have landed.
        *last += 1;
        let job = Job {
            dataset: request.dataset(),
            statement: request.origin().map(|origin| origin.statement.clone()),
            by: request.origin().map(|origin| origin.by.clone()),
            dry_run: request.is_dry_run(),
            ..self.queued(*last, request.kind())
        };
        let needs = request.needs(&self.ingest.catalog());
        let task = Task {
            storage: store(&job, &request)?,
            job: job.clone(),
            by: by.to_owned(),
            request: Ok(request),
            progress: self.queue.new_progress(),
        };
        self.queue.add(task, needs);
        Ok(job)
    }

    pub(crate) fn queued(&self, id: JobId, kind: &str) -> Job {
        Job {
            id,
            kind: kind.to_owned(),
            dataset: None,
            statement: None,
            by: None,
            dry_run: false,
            state: JobState::Queued,
            submitted: rfc3339(self.deep.clock().now()),
            finished: None,
            progress: 0.0,
            error: None,
            report: None,
            may_pass: false,
        }
    }

    /// Queues the jobs that an earlier process stored and did not end.
    pub(crate) fn resume_jobs(&self) -> Result<()> {
        let pin = self.deep.pin(HOUR);
        let catalog = self.ingest.catalog();
        for (id, objects) in &pin.manifest.accepted {
            let mut task = Task {
                job: self.queued(*id, "unknown"),
                by: WEIR.to_owned(),
                request: Err(Error::Cancelled),
                storage: Storage::Stored,
                progress: self.queue.new_progress(),
            };
            let mut needs = Needs::new(Scope::Datasets(BTreeSet::new()));
            match Accepted::read(self, objects) {
                Ok(accepted) => {
                    task.job = accepted.job.clone();
                    task.by.clone_from(&accepted.by);
                    task.request = if self.deep.has_ended(*id) {
                        Err(Error::Lost)
                    } else {
                        accepted.resumed(pin.manifest.restored_job)
                    };
                    if let Ok(request) = &task.request {
                        needs = request.needs(&catalog);
                        // Or a job that kills the process would use up the tries of those beside it.
                        if accepted.resumes > 0 {
                            needs.scope = Scope::Alone;
                        }
                        task.storage = Storage::Resumed(Box::new(accepted));
                    }
                }
                Err(damage @ weir_store::Error::Damaged { .. }) => {
                    task.request = Err(Error::Unreadable(damage.to_string()));
                }
                Err(error) => return Err(error.into()),
            }
            self.queue.add(task, needs);
        }
        Ok(())
    }

    /// A job as it stands, after waiting up to `timeout` for it to finish.
    ///
    /// It is shown as running for as long as a power cut could take its success back. Later jobs do not wait for that.
    pub fn job(&self, id: JobId, timeout: Duration) -> Result<Job> {
        let clock = self.deep.clock();
        let began = clock.instant();
        let job = self.job_as_committed(id, timeout)?;
        // A verify changes nothing, so there is nothing to lose.
        if job.state != JobState::Succeeded || job.kind == "verify" {
            return Ok(job);
        }
        let committed = self.queue.state.lock().unsynced.get(&id).copied();
        while committed.is_some_and(|version| version > self.deep.synced_version()) {
            let may_wait = clock.instant() - began < timeout;
            if !may_wait || !self.stop.pause(LOOK_FOR_SYNC_EVERY) {
                return Ok(Job {
                    state: JobState::Running,
                    finished: None,
                    report: None,
                    ..job
                });
            }
        }
        Ok(job)
    }

    /// The same without the wait for the sync, for a caller that would submit a lost job again.
    pub(crate) fn job_as_committed(&self, id: JobId, timeout: Duration) -> Result<Job> {
        let mut state = self.queue.state.lock();
        let under_way = |state: &mut State| {
            !self.stop.is_requested()
                && state
                    .jobs
                    .get(&id)
                    .is_some_and(|(job, _)| !job.is_finished())
        };
        self.queue
            .changed
            .wait_while_for(&mut state, under_way, timeout);
        if let Some((job, progress)) = state.jobs.get(&id) {
            return Ok(Job {
                progress: job.progress.max(progress.share()),
                ..job.clone()
            });
        }
        drop(state);
        let pin = self.deep.pin(HOUR);
        let unknown = || {
            Error::NotFound(format!(
                "there is no job {id}; weir jobs lists them, and a restart forgets dry runs and previews"
            ))
        };
        let report = pin.manifest.reports.get(&id).ok_or_else(unknown)?;
        Ok(self.deep.read_document(Magic::Report, *report)?)
    }

    /// Newest first.
    pub fn job_ids(&self) -> Vec<JobId> {
        let mut ids: BTreeSet<JobId> = self.queue.state.lock().jobs.keys().copied().collect();
        ids.extend(self.deep.version().manifest.reports.keys());
        ids.into_iter().rev().collect()
    }

    /// Every job up to this one has ended, and has stored any report that it ever will. Later ones may have too.
    pub fn ended_through(&self) -> JobId {
        let state = self.queue.state.lock();
        let unreported = state.unreported.keys().copied();
        let oldest = unreported.chain(state.schedule.oldest()).min();
        oldest.map_or(state.last, |id| id - 1)
    }

    /// Asks a job to stop. One that has reached its commit finishes.
    pub fn cancel(&self, id: JobId) -> Result<Job> {
        let mut state = self.queue.state.lock();
        let waiting = state.waiting.remove(&id);
        if let Some((_, progress)) = state.jobs.get(&id) {
            progress.cancelled.store(true, Ordering::Relaxed);
        }
        self.queue.changed.notify_all();
        drop(state);
        if let Some(task) = waiting {
            self.fail(&task.job, &task.storage, Error::Cancelled);
        }
        self.job(id, Duration::from_secs(10))
    }

    /// Whether no job waits or runs.
    pub(crate) fn is_idle(&self) -> bool {
        self.queue.state.lock().schedule.oldest().is_none()
    }

    /// How many jobs of a kind wait or run.
    pub(crate) fn unfinished(&self, kind: &str) -> usize {
        let state = self.queue.state.lock();
        let jobs = state.jobs.values();
        jobs.filter(|(job, _)| job.kind == kind && !job.is_finished())
            .count()
    }

    /// Whether no job that waits or runs has the dataset, or may come to.
    pub(crate) fn is_idle_on(&self, dataset: &str) -> bool {
        self.queue.state.lock().schedule.is_idle_on(dataset)
    }

    /// Lets later jobs have all other datasets, and waits for the earlier jobs on these, or for a cancel or a stop.
    pub(crate) fn narrow(&self, id: JobId, datasets: Scope, progress: &Progress) {
        let mut state = self.queue.state.lock();
        state.schedule.narrow(id, datasets);
        self.queue.changed.notify_all();
        self.queue.changed.wait_while(&mut state, |state| {
            let is_cut_short =
                self.stop.is_requested() || progress.cancelled.load(Ordering::Relaxed);
            !is_cut_short && !state.schedule.may_run(id)
        });
    }

    /// Keeps deletes and retention off these datasets, and waits for those under way, or for a cancel or a stop.
    pub(crate) fn read_from(&self, id: JobId, datasets: &BTreeSet<String>, progress: &Progress) {
        let mut state = self.queue.state.lock();
        state.schedule.read_from(id, datasets);
        self.queue.changed.wait_while(&mut state, |state| {
            let is_cut_short =
                self.stop.is_requested() || progress.cancelled.load(Ordering::Relaxed);
            !is_cut_short && !state.schedule.may_read(id)
        });
    }

    pub(crate) fn wake_waiters(&self) {
        let _state = self.queue.state.lock();
        self.queue.changed.notify_all();
    }

    /// The work of each of the pool's threads.
    pub(crate) fn run_jobs(&self) {
        while let Some(task) = self.next_task() {
            self.queue.running.fetch_add(1, Ordering::Relaxed);
            self.run(task);
            self.queue.running.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Waits for the oldest job that may run. `None` at a stop.
    fn next_task(&self) -> Option<Task> {
        let mut state = self.queue.state.lock();
        while !self.stop.is_requested() {
            let mut ids = state.waiting.keys().copied();
            if let Some(id) = ids.find(|id| state.schedule.may_run(*id)) {
                state.schedule.start(id);
                if let Some((shown, _)) = state.jobs.get_mut(&id) {
                    shown.state = JobState::Running;
                }
                return state.waiting.remove(&id);
            }
            let waited = self.queue.changed.wait_for(&mut state, REPORT_AGAIN_AFTER);
            if waited.timed_out() && !state.unreported.is_empty() {
                drop(state);
                self.store_reports(None).ok();
                state = self.queue.state.lock();
            }
        }
        None
    }
}
