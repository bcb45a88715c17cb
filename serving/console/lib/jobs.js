// Following a job to its end, and the tables of jobs and rejects.

import { ask, path } from './api.js';
import { fill, h } from './dom.js';
import { number, words } from './format.js';
import { ago, when } from './time.js';
import { badge, button, quiet, table } from './widgets.js';

/** Shows a progress bar in `place`, and gives the function that moves it.
 * @param {Element} place @param {() => unknown} cancel */
export function progressIn(place, cancel) {
  const [label, bar] = [h('span', { role: 'status' }), h('progress', { 'aria-label': 'Progress' })];
  fill(place, h('div', 'progress', label, bar, button('Cancel', cancel, { class: 'button small' })));
  return (/** @type {string} */ text, /** @type {number} */ share) => {
    if (label.textContent !== text) label.textContent = text;
    bar.value = share;
  };
}

/** @param {Job} job */
export const cancel = (job) => ask({ path: path`jobs/${job.id}`, method: 'DELETE' });

/**
 * Waits for a job with its progress shown in `place`, and gives its report. Leaving the page does not stop
 * it.
 * @param {Job} job
 * @param {string} doing
 * @param {Element} place
 * @param {AbortSignal} signal
 */
export async function finish(job, doing, place, signal) {
  const show = progressIn(place, () => cancel(job));
  try {
    while (job.state === 'queued' || job.state === 'running') {
      show(job.state === 'queued' ? 'Waiting for its turn…' : `${doing}…`, job.progress);
      job = await ask({ path: path`jobs/${job.id}`, params: { wait: '300ms' } }, signal);
    }
  } finally {
    if (!signal.aborted) fill(place);
  }
  if (job.state !== 'succeeded') throw new Error(job.error ?? 'The job was cancelled, and changed nothing.');
  return job.report;
}

/** @param {object} request @param {string} doing @param {Element} place @param {AbortSignal} signal */
export async function runJob(request, doing, place, signal) {
  return finish(await ask({ path: 'jobs', body: JSON.stringify(request) }, signal), doing, place, signal);
}

/** @param {Job[]} jobs */
export function jobTable(jobs) {
  if (!jobs.length) return quiet('No import or repair has run yet.');
  const rows = jobs.map((job) => [
    job.id,
    words(job.kind) + (job.dry_run && job.kind !== 'preview' ? ' (preview)' : ''),
    job.dataset ?? 'All',
    [
      badge(job.state),
      job.state === 'running' && ` ${number(job.progress * 100)}%`,
      job.error && h('small', null, job.error),
    ],
    h('span', { class: 'nowrap', title: when(job.submitted) }, ago(job.submitted)),
  ]);
  return table('Jobs', ['Job', 'Kind', 'Dataset', 'State', 'Started'], rows);
}

/** @param {Reject[]} rejects */
export function rejectTable(rejects) {
  const rows = rejects.map(({ arrival, file, line, offset, reason, message }) => [
    [
      arrival && h('span', 'nowrap', when(arrival)),
      h(
        arrival ? 'small' : 'span',
        null,
        [file, line && `line ${line}`, typeof offset === 'number' && `offset ${offset}`]
          .filter(Boolean)
          .join(', '),
      ),
    ],
    h('div', 'prose', reason),
    h('code', 'prose', message),
  ]);
  return table('Rejects', ['Where', 'Why', 'Message'], rows);
}
