//! The jobs whose work the store has lost by going back.
//!
//! Such a job may be stored as accepted again. It must not run again, since it would take a later place in
//! the order, and a delete would then remove what has been written since.

use std::collections::BTreeSet;

use super::DeepStore;
use crate::history::JobId;

/// Such as `job 3`, or `jobs 3, 5 to 7`.
fn named(jobs: &BTreeSet<JobId>) -> String {
    let mut stretches: Vec<(JobId, JobId)> = Vec::new();
    for job in jobs.iter().copied() {
        match stretches.last_mut() {
            Some((_, last)) if *last + 1 == job => *last = job,
            _ => stretches.push((job, job)),
        }
    }
    let word = |(first, last): (JobId, JobId)| {
        if first == last {
            first.to_string()
        } else {
            format!("{first} to {last}")
        }
    };
    let words: Vec<String> = stretches.into_iter().map(word).collect();
    let noun = if jobs.len() == 1 { "job" } else { "jobs" };
    format!("{noun} {}", words.join(", "))
}

pub(super) fn warning(jobs: &BTreeSet<JobId>) -> Option<String> {
    if jobs.is_empty() {
        return None;
    }
    Some(format!(
        "the store went back, and lost what {} did; unless it was restored from an older copy, none of \
         them had been shown as succeeded; see what has been written since, and run them again",
        named(jobs)
    ))
}

impl DeepStore {
    /// Whether a job has ever ended, even if the store has lost that commit.
    pub fn has_ended(&self, job: JobId) -> bool {
        self.chain().head().reached.has_ended(job)
    }

    pub(super) fn report_lost(&self, mut jobs: BTreeSet<JobId>) {
        let mut state = self.state.lock();
        jobs.retain(|job| !state.lost_jobs.contains(job));
        if let Some(warning) = warning(&jobs) {
            tracing::warn!("{warning}");
        }
        state.lost_jobs.append(&mut jobs);
    }

    /// For a job whose end the journal shows, and the store lacks. The next commit records that it has ended.
    pub fn note_lost_job(&self, job: JobId) {
        let mut chain = self.chain();
        let mut reached = chain.head().reached.clone();
        reached.unended.remove(&job);
        chain.set_reached(reached);
        drop(chain);
        self.report_lost(BTreeSet::from([job]));
    }

    /// For a lost job whose work has been committed again, at its own place.
    pub fn note_redone_job(&self, job: JobId) {
        self.state.lock().lost_jobs.remove(&job);
        tracing::warn!("job {job} was lost, and has been done again; do not run it again");
    }
}
