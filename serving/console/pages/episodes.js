// How episodes are worded and listed, wherever they appear.

import { path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { exact, number, withUnit, words } from '../lib/format.js';
import { link } from '../lib/route.js';
import { lasting, when } from '../lib/time.js';
import { badge, stat, table } from '../lib/widgets.js';

export const ACTIVE = ['open', 'acknowledged'];

/** @param {Episode} episode */
export const episodeLink = (episode) => link(path`alerts/${episode.id}`);

/** @param {Episode} episode */
export const subject = ({ dataset, tags }) => [...new Set(Object.values(tags))].join(' · ') || dataset;

/** @param {Episode} episode */
export const heading = (episode) =>
  [episode.title ?? episode.alert, subject(episode)].filter(Boolean).join(': ');

/** @param {Episode} episode */
export const period = ({ start, end }) =>
  `${end ? 'Lasted' : 'For'} ${lasting((end ? Date.parse(end) : Date.now()) - Date.parse(start))}`;

/** @param {Episode} episode @param {number} [most] */
export function evidence(episode, most = Infinity) {
  const { unit, ...figures } = episode.evidence;
  const first = (/** @type {string} */ name) => Number(name.startsWith('loss'));
  const entries = Object.entries(figures)
    .sort(([a], [b]) => first(b) - first(a))
    .slice(0, most);
  const stats = entries.map(([name, value]) => {
    if (typeof value !== 'number') return stat(words(name), exact(value));
    if (/share/.test(name)) return stat(words(name), `${number(value * 100)}%`);
    const counts = /(hours|days|nights|seconds|deviations|count)$/.test(name);
    return stat(words(name), withUnit(number(value), counts || typeof unit !== 'string' ? null : unit));
  });
  return stats.length > 0 && h('div', 'stats', stats);
}

/** @param {Episode[]} episodes */
export function episodeTable(episodes) {
  const rows = episodes.map((episode) => [
    badge(episode.state),
    [h('a', { href: episodeLink(episode) }, heading(episode)), h('small', 'prose', episode.summary)],
    [h('span', 'nowrap', when(episode.start)), h('small', null, period(episode))],
  ]);
  return table('Episodes', ['State', 'Alert', 'Began (your time)'], rows);
}
