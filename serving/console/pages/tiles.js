// The overview's tiles: for each main field, one figure and its last day.

import { plot } from '../charts/plot.js';
import { bucketTraces, meanDirection, rangeTraces, total } from '../charts/traces.js';
import { h, icon, patch } from '../lib/dom.js';
import { counted, isPosition, number, unitName } from '../lib/format.js';
import { poll, readSeries } from '../lib/live.js';
import { link } from '../lib/route.js';
import { DAY, HOUR, MINUTE, ago, iso, when } from '../lib/time.js';
import { problem } from '../lib/widgets.js';

const MOST_TILES = 7;
const REFRESH_MS = 10_000;

/** @param {Profile} profile */
const isMeter = ({ kind }) => kind === 'counter' || kind === 'interval';

/** Meters come first, and datasets take turns so that one with many fields does not crowd out the rest.
 * @param {Dataset[]} datasets */
function choose(datasets) {
  const ranked = datasets.flatMap((dataset) => {
    const numeric = (dataset.profiles ?? []).filter(
      (profile) => !profile.text && profile.to && !isPosition(profile.field),
    );
    numeric.sort((a, b) => Number(isMeter(b)) - Number(isMeter(a)));
    return numeric.map((profile, turn) => ({ dataset, profile, turn }));
  });
  const chosen = ranked.sort((a, b) => a.turn - b.turn).slice(0, MOST_TILES);
  const order = (/** @type {typeof chosen[0]} */ { dataset }) =>
    datasets.indexOf(dataset) - (dataset.profiles?.some(isMeter) ? datasets.length : 0);
  return chosen.sort((a, b) => order(a) - order(b));
}

/** @param {Dataset} dataset @param {Profile} profile @param {number} colour @param {AbortSignal} signal */
async function tile(dataset, profile, colour, signal) {
  const { field, unit } = profile;
  const [zone, meter, last] = [dataset.timezone ?? 'UTC', isMeter(profile), Date.parse(profile.to ?? '')];
  const live = Math.abs(Date.now() - last) < DAY;
  const [figure, detail] = [h('strong'), h('span', 'detail')];
  const say = (/** @type {number | null | undefined} */ value, /** @type {string} */ text) => {
    patch(figure, number(value), h('small', null, unitName(unit)));
    patch(detail, text);
  };
  const chart = plot({ label: `The last day of ${field} in ${dataset.name}`, zone, size: 'small' });
  const shape = meter ? { agg: 'consumption', every: '1h' } : { agg: 'min,mean,max', every: '30m' };
  let hasLatest = false;
  async function refresh() {
    // A range from now-24h would start at a whole bucket, and so hold more than 24 hours.
    const range = live ? { from: iso(Date.now() - DAY) } : { from: iso(last - DAY), to: iso(last + 1000) };
    const all = await readSeries({ dataset: dataset.name, field, by: 'all', ...range, ...shape }, signal);
    const group = all.find((series) => series.unit === unit);
    const traces = meter ? bucketTraces(group ? [group] : [], 'consumption') : rangeTraces(group);
    const end = live ? Date.now() : last;
    const span = { from: end - DAY, to: meter ? end + HOUR : end };
    chart.draw({
      traces: traces.map((trace) => ({ ...trace, colour })),
      span,
      unit,
      barMs: meter ? HOUR : undefined,
    });
    const day = live ? 'the last 24 hours' : `the day to ${when(last, zone)}`;
    if (meter) say(total(group?.consumption ?? []), `used in ${day}`);
    else if (!hasLatest) say(group?.mean.findLast(Number.isFinite), 'mean of the latest half-hour');
  }
  const failure = await (live ? poll(REFRESH_MS, signal, refresh) : refresh()).catch((error) =>
    signal.aborted ? Promise.reject(error) : problem(error),
  );

  /** @param {Series[]} latest */
  function showLatest(latest) {
    const own = latest.filter(
      (series) =>
        series.dataset === dataset.name &&
        series.field === field &&
        series.unit === unit &&
        series.quality?.[0] !== 'bad' &&
        typeof series.value?.[0] !== 'string',
    );
    if (meter || !own.length) return;
    hasLatest = true;
    const newest = Math.max(...own.map((series) => series.time[0]));
    // A sensor that fell silent long ago says nothing about now, unless it reports only changes.
    const values = own
      .filter((series) => profile.kind === 'step' || newest - series.time[0] < HOUR)
      .map((series) => Number(series.value?.[0]));
    const age = Date.now() - newest < MINUTE ? 'now' : ago(newest);
    const [low, high] = [Math.min(...values), Math.max(...values)].map(number);
    const spread = `, mean of ${values.length} (${low} to ${high})`;
    const mean =
      profile.kind === 'direction' ? meanDirection(values, unit) : (total(values) ?? 0) / values.length;
    say(mean, age + (values.length > 1 ? spread : ''));
  }

  const title = h('a', { href: link('chart', { dataset: dataset.name, field }) }, field);
  const source = h(
    'span',
    { class: 'detail', title: counted(profile.series, 'series', 'series') },
    dataset.title ?? dataset.name,
  );
  const element = h(
    'section',
    { class: 'card tile', 'aria-label': `${field} in ${dataset.name}` },
    h('div', 'stat', source, h('h2', null, title), figure, detail),
    failure || chart.element,
  );
  return { element, showLatest };
}

/** @param {Dataset[]} datasets Described in full. @param {AbortSignal} signal */
export async function tiles(datasets, signal) {
  const chosen = choose(datasets);
  const colours = [...new Set(chosen.map(({ dataset }) => dataset))];
  const made = await Promise.all(
    chosen.map(({ dataset, profile }) => tile(dataset, profile, colours.indexOf(dataset), signal)),
  );
  const more = h(
    'a',
    { class: 'card linked more', href: link('explore') },
    icon('search'),
    'Explore every series',
  );
  return {
    element: h(
      'div',
      'tiles',
      made.map(({ element }) => element),
      more,
    ),
    showLatest: (/** @type {Series[]} */ latest) => made.forEach((one) => one.showLatest(latest)),
  };
}
