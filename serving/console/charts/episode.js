// Draws episodes over the series that their rule looked at.

import { amend, ask, path, search } from '../lib/api.js';
import { follow } from '../lib/live.js';
import { go, link, tagParams } from '../lib/route.js';
import { DAY, HOUR, bucketFor, iso, lengthOf } from '../lib/time.js';
import { plot } from './plot.js';
import { bucketTraces, joined, readingTraces, unitOf } from './traces.js';

const MOST_POINTS = 1500;
const TOTALS = ['consumption', 'balance', 'integral', 'sum', 'hours', 'starts'];

/** @param {Episode} episode @param {AbortSignal} signal @returns {Promise<string>} */
export async function zoneOf(episode, signal) {
  const own = search(episode.query).get('tz');
  if (own || !episode.query.length) return own ?? 'UTC';
  const dataset = episode.datasets?.[0] ?? episode.dataset;
  return (await ask({ path: path`datasets/${dataset}` }, signal)).timezone ?? 'UTC';
}

/** @param {Episode} episode @returns {Span} */
const extent = ({ start, end }) => ({ from: Date.parse(start), to: end ? Date.parse(end) : Infinity });

/** Enough on both sides of an episode to see what is usual. @param {Episode} episode @returns {Span} */
export function surroundings(episode) {
  const { from, to } = extent(episode);
  const every = lengthOf(search(episode.query).get('every') ?? '1m');
  const margin = Math.max(Math.min(to, Date.now()) - from, HOUR, Math.min(48 * every, 21 * DAY));
  return { from: from - margin, to: to + margin / 2 < Date.now() ? to + margin / 2 : Infinity };
}

/** The rule's own query, in wider buckets if its own would be too many to draw.
 * @param {Episode} episode @param {Span} span An endless one follows live data. */
export function episodeParams(episode, span) {
  const own = search(episode.query);
  const fitting = bucketFor({ from: span.from, to: Math.min(span.to, Date.now()) }, MOST_POINTS);
  const every = own.get('every');
  return amend(own, {
    from: iso(Math.floor(span.from / HOUR) * HOUR),
    to: span.to < Infinity ? iso(span.to) : null,
    ...(own.has('agg')
      ? { every: every && lengthOf(every) >= lengthOf(fitting) ? every : fitting }
      : { max_points: MOST_POINTS }),
  });
}

/** The episode's series on the chart page. @param {Episode} episode @param {Span} span */
export function chartLink(episode, { from, to }) {
  const selection = episode.query.filter(([name]) =>
    /^(dataset|field|entity|follow|class|point|bbox|tag\..*)$/.test(name),
  );
  const params = selection.length
    ? selection
    : { dataset: episode.dataset, field: episode.field, ...tagParams(episode.tags) };
  return link('chart', amend(params, { from: iso(from), to: to < Date.now() ? iso(to) : null }));
}

/**
 * @param {Episode[]} episodes Of one rule and one series.
 * @param {{span: Span, zone: string, size: 'medium' | 'large'}} look @param {AbortSignal} signal
 */
export async function episodeChart(episodes, { span, zone, size }, signal) {
  const [first] = episodes;
  const params = episodeParams(first, span);
  const aggregates = params.get('agg')?.split(',') ?? [];
  const aggregate = aggregates.includes('balance') ? 'balance' : aggregates[0];
  const zoom = (/** @type {Span} */ part) => go(chartLink(first, part));
  const chart = plot({ label: `The readings behind ${first.alert}`, zone, size, zoom });
  const { limit } = first.evidence;
  const from = Date.parse(params.get('from') ?? '');
  const barMs = TOTALS.includes(aggregate) ? lengthOf(params.get('every') ?? '') : undefined;
  await follow(params, signal, (all) =>
    chart.draw({
      traces: aggregate
        ? bucketTraces(all, aggregate).map((trace) => (barMs ? trace : joined(trace)))
        : readingTraces(all, { most: MOST_POINTS }),
      span: { from, to: Math.min(span.to, Date.now() + (barMs ?? 0)) },
      unit: unitOf(all[0], aggregate),
      barMs,
      bands: episodes.map(extent),
      limit: first.rule === 'threshold' && typeof limit === 'number' ? limit : undefined,
    }),
  );
  return chart.element;
}
