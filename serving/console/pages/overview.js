// The first page: what needs attention, and how the last day went for the main fields. It keeps itself
// current.

import { episodeChart, surroundings, zoneOf } from '../charts/episode.js';
import { ask, list, path } from '../lib/api.js';
import { h, icon, patch } from '../lib/dom.js';
import { counted } from '../lib/format.js';
import { poll } from '../lib/live.js';
import { link } from '../lib/route.js';
import { share } from '../lib/share.js';
import { DAY, SECOND, clock, OWN_ZONE } from '../lib/time.js';
import { badge, card, empty, fillWith, liveBadge, page } from '../lib/widgets.js';
import { ACTIVE, episodeLink, episodeTable, evidence, finding, period, subject } from './episodes.js';
import { tiles } from './tiles.js';

const MOST_DATASETS = 8;
const MOST_EPISODES = 6;
/** A dataset with more series is not asked for all their latest readings every few seconds. */
const SMALL = 500;

/**
 * Gives a function that fills `element` anew when its key changes, and stops what the old content was
 * following.
 * @param {Element} element
 * @param {AbortSignal} signal
 */
function keyed(element, signal) {
  let [shown, turn] = ['', new AbortController()];
  return async (/** @type {unknown} */ key, /** @type {(signal: AbortSignal) => Promise<Child>} */ make) => {
    if (JSON.stringify(key) === shown) return;
    turn.abort();
    [shown, turn] = [JSON.stringify(key), new AbortController()];
    await fillWith(element, () =>
      make(AbortSignal.any([signal, turn.signal])).catch((error) => {
        shown = '';
        throw error;
      }),
    );
  };
}

/** @param {Episode[]} episodes @param {Element} text @param {AbortSignal} signal */
async function attention([first, ...others], text, signal) {
  if (!first)
    return h('div', 'notice good calm', icon('check'), h('b', null, 'All clear.'), ' No alert is open.');
  const zone = await zoneOf(first, signal);
  const chart =
    first.query.length > 0 &&
    (await episodeChart([first], { span: surroundings(first), zone, size: 'medium' }, signal));
  return card(
    { title: 'Needs attention', actions: h('a', { href: link('alerts') }, 'All alerts') },
    h('div', chart ? 'lead' : null, text, chart),
    others.length > 0 && episodeTable(others),
  );
}

/** @param {Episode} episode */
function headline(episode) {
  return [
    h('div', 'row', badge(episode.state), h('span', 'muted', period(episode))),
    h('div', 'stat', h('h3', 'large', episode.title ?? episode.alert), h('b', 'muted', subject(episode))),
    h('p', null, finding(episode)),
    evidence(episode, 2),
    h('div', 'row', h('a', { class: 'button primary', href: episodeLink(episode) }, 'Look into it')),
  ];
}

/** @param {Me} me */
function welcome(me) {
  if (!me.admin)
    return empty('series', 'No readings yet', 'Readings that you may see will show here as they arrive.');
  const advice = [
    'Start with a file from a logger, a meter portal or a building system, or post line protocol to ',
    h('code', null, `${location.origin}/write`),
    '.',
  ];
  return empty(
    'upload',
    'No readings yet',
    advice,
    h('a', { class: 'button primary', href: link('import') }, 'Import a file'),
  );
}

/** @param {Visit} visit */
export async function overview({ me, signal }) {
  const [about, alarms, text, grid] = [h('span'), h('div'), h('div', 'stack'), h('div')];
  const [showAlarms, showGrid] = [keyed(alarms, signal), keyed(grid, signal)];
  /** @type {(latest: Series[]) => void} */
  let showLatest = () => {};

  async function refresh() {
    /** @type {[Dataset[], {episodes: Episode[]}]} */
    const [all, { episodes }] = await Promise.all([
      list('datasets', signal),
      ask({ path: 'episodes', params: { state: ACTIVE, limit: MOST_EPISODES } }, signal),
    ]);
    const filled = all.filter((dataset) => dataset.series > 0);
    const chosen = filled.slice(0, MOST_DATASETS);
    const small = chosen.filter((dataset) => dataset.series <= SMALL).map((dataset) => dataset.name);
    /** @type {Series[]} */
    const latest = small.length
      ? (await ask({ path: 'latest', params: { dataset: small, epoch: 'ms' } }, signal)).series
      : [];
    const ends = small.map((name) =>
      Math.max(...latest.filter((series) => series.dataset === name).map((series) => series.time[0])),
    );
    const zone = chosen[0]?.timezone ?? OWN_ZONE;
    const now = clock(Date.now(), zone, {
      weekday: 'long',
      day: 'numeric',
      month: 'long',
      hour: '2-digit',
      minute: '2-digit',
      timeZoneName: 'short',
    });
    const series = filled.reduce((sum, dataset) => sum + dataset.series, 0);
    patch(
      about,
      now,
      series > 0 && ` · ${counted(series, 'series', 'series')} in ${counted(filled.length, 'dataset')}`,
    );

    episodes.sort((a, b) => Number(b.state === 'open') - Number(a.state === 'open'));
    if (episodes.length) patch(text, headline(episodes[0]));
    const quiet = !episodes.length && !filled.length;
    await showAlarms(
      [quiet, episodes.map(({ id, state }) => [id, state])],
      async (own) => !quiet && attention(episodes, text, own),
    );
    const shape = [
      chosen.map(({ name, fields }) => [name, fields]),
      ends.map((end) => Date.now() - end < DAY || end),
    ];
    await showGrid(shape, async (own) => {
      if (!chosen.length) return h('div', 'card', welcome(me));
      const made = await tiles(
        await Promise.all(chosen.map(({ name }) => ask({ path: path`datasets/${name}` }, own))),
        own,
      );
      showLatest = made.showLatest;
      return made.element;
    });
    showLatest(latest);
  }

  await poll(2 * SECOND, signal, refresh);
  return page(
    { title: 'Overview', about: [liveBadge(), about], actions: share('latest', () => ({ path: 'latest' })) },
    alarms,
    grid,
  );
}
