// Keeps answers current, by subscription or by asking again. A browser has six connections to a server for
// all its tabs, so a page follows one query at most, and nothing runs in a hidden tab.

import { ApiError, amend, ask, search, send } from './api.js';

const POLL_MS = 10_000;
const RETRY_MS = 3000;
const CALM_MS = 250;

/** @param {number} ms @param {AbortSignal} signal @returns {Promise<void>} Resolves early on an abort. */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener('abort', end);
  });
}

/** @param {AbortSignal} signal */
async function visible(signal) {
  while (document.hidden && !signal.aborted) await pause(500, signal);
}

/** Whether asking again may help. @param {unknown} error */
const passing = (error) => !(error instanceof ApiError) || error.status === 0 || error.status >= 500;

/**
 * Tells the shell whether what is on screen is still being refreshed.
 * @param {object} who
 * @param {unknown} error
 */
function report(who, error) {
  dispatchEvent(new CustomEvent('weir-refresh', { detail: { who, error } }));
}

/** Runs `work` now, and again `ms` after each time that it ends. Only the first failure is thrown.
 * @param {number} ms @param {AbortSignal} signal @param {() => Promise<void>} work */
export async function poll(ms, signal, work) {
  await work();
  void (async () => {
    for (;;) {
      await pause(ms, signal);
      await visible(signal);
      if (signal.aborted) return report(work, null);
      await work().then(
        () => report(work, null),
        (error) => signal.aborted || report(work, error),
      );
    }
  })();
}

/** @param {Response} response @returns {AsyncGenerator<{event: string, data: any}>} */
async function* events(response) {
  const reader = /** @type {ReadableStream} */ (response.body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let rest = '';
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const blocks = (rest + part.value).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const lines of blocks.map((block) => block.split('\n'))) {
      const field = (/** @type {string} */ name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
      const [event] = field('event:');
      if (event) yield { event, data: JSON.parse(field('data:').join('\n')) };
    }
  }
}

/** @param {SeriesKey} series */
const identity = ({ dataset, field, tags, unit }) => JSON.stringify([dataset, field, tags, unit]);

/** @param {Series} series */
const columns = (series) => Object.keys(series).filter((name) => Array.isArray(series[name]));

/**
 * The index of the first time that is not before `time`.
 * @param {ArrayLike<number>} times
 * @param {number} time
 */
export function bisect(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Series} own @param {Series} change */
function upsert(own, change) {
  // An answer has a list of qualities only if one of them is not good.
  if (change.quality) own.quality ??= own.time.map(() => 'good');
  if (own.quality) change.quality ??= change.time.map(() => 'good');
  const names = columns(own);
  change.time.forEach((time, index) => {
    const at = bisect(own.time, time);
    const replaced = own.time[at] === time ? 1 : 0;
    for (const name of names) own[name].splice(at, replaced, change[name]?.[index] ?? null);
  });
}

/** @param {Series} own @param {number[]} times */
function remove(own, times) {
  const gone = new Set(times);
  const kept = own.time.map((time) => !gone.has(time));
  for (const name of columns(own))
    own[name] = own[name].filter((/** @type {unknown} */ _, /** @type {number} */ index) => kept[index]);
}

/**
 * Shows each state of a subscription, until the server ends it or it has grown enough to need thinning again.
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 * @param {(series: Series[]) => void} show
 */
async function subscribe(params, signal, show) {
  const most = Number(params.get('max_points') ?? 5000) * 2;
  /** @type {Map<string, Series>} */
  const state = new Map();
  for await (const { event, data } of events(await send({ path: 'subscribe', params }, signal))) {
    if (event === 'error') throw new Error(data.error);
    if (event === 'snapshot') state.clear();
    for (const change of /** @type {Series[]} */ (data.series)) {
      const own = state.get(identity(change));
      if (own && event === 'delete') remove(own, change.time);
      else if (own) upsert(own, change);
      else if (event !== 'delete') state.set(identity(change), change);
    }
    const all = [...state.values()];
    show(all);
    if (event === 'upsert' && all.some((series) => series.time.length > most)) return;
  }
  throw new ApiError(0, 'The live connection was closed.');
}

/** @param {Params} params @param {AbortSignal} signal @returns {Promise<Series[]>} */
export async function readSeries(params, signal) {
  return (await ask({ path: 'series', params: amend(params, { epoch: 'ms' }) }, signal)).series;
}

/**
 * Passes on the newest of a burst of states.
 * @param {(series: Series[]) => void} show
 * @param {AbortSignal} signal
 */
function calmed(show, signal) {
  let [next, timer] = [0, 0];
  return (/** @type {Series[]} */ series) => {
    const run = () => {
      next = Date.now() + CALM_MS;
      if (!signal.aborted) show(series);
    };
    clearTimeout(timer);
    if (Date.now() >= next) run();
    else timer = setTimeout(run, next - Date.now());
  };
}

/**
 * Shows a series query's answer, and goes on showing it as it changes, over any break in the connection.
 * A query with a `to` is read once. Resolves after the first answer, and rejects if there is none.
 * @param {Params} params @param {AbortSignal} signal @param {(series: Series[]) => void} show
 * @returns {Promise<void>}
 */
export async function follow(params, signal, show) {
  const once = async () => show(await readSeries(params, signal));
  if (search(params).has('to')) return once();
  return new Promise((resolve, reject) => {
    let begun = false;
    const shown = calmed((series) => {
      show(series);
      report(once, null);
      begun = true;
      resolve();
    }, signal);
    void (async () => {
      while (!signal.aborted) {
        const turn = new AbortController();
        const over = AbortSignal.any([signal, turn.signal]);
        document.addEventListener('visibilitychange', () => turn.abort(), { signal: over });
        // A tab that was opened in the background gets its first answer, and then lets go.
        const first = (/** @type {Series[]} */ series) => (shown(series), document.hidden && turn.abort());
        try {
          await subscribe(amend(params, { epoch: 'ms' }), over, first);
        } catch (error) {
          if (over.aborted) continue;
          // A query that is too large to follow may still be answered.
          if (!begun) return poll(POLL_MS, signal, once).then(resolve, reject);
          report(once, error);
          await pause(passing(error) ? RETRY_MS : 10 * RETRY_MS, signal);
        } finally {
          turn.abort();
          await visible(signal);
        }
      }
      report(once, null);
      reject(signal.reason);
    })();
  });
}
