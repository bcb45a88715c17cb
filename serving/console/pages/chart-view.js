// Works out from an address what the chart page shows, and the series query that gives it. It does no I/O.

import { amend, search } from '../lib/api.js';
import { unitsLike, unitsOfTotal } from '../lib/format.js';
import { DAY, HOUR, around, bucketFor, instant, iso, lengthOf, wall } from '../lib/time.js';

/** More lines than this cannot be told apart, so they are combined. */
export const MOST_SERIES = 24;
export const MOST_POINTS = 2000;
const MOST_BARS = 2000;
const HEAT_DAYS = 366;

/** The series of one field in one unit. @typedef {SeriesKey & {text: boolean, members: Series[]}} Measure */
/** @typedef {ReturnType<typeof viewOf>} View */

/** The parameters that select series. @param {URLSearchParams} query */
export const selectionOf = (query) =>
  search(
    [...query].filter(([name]) => /^(dataset|field|entity|follow|class|point|bbox|tag\..*)$/s.test(name)),
  );

/** @param {Series[]} latest @returns {Measure[]} */
export function measuresOf(latest) {
  /** @type {Map<string, Measure>} */
  const found = new Map();
  for (const series of latest) {
    const [{ dataset, field, unit }, text] = [series, typeof series.value?.[0] === 'string'];
    const key = measureKey({ dataset, field, unit, text });
    const measure = found.get(key) ?? { dataset, field, unit, tags: {}, text, members: [] };
    measure.members.push(series);
    found.set(key, measure);
  }
  return [...found.values()];
}

/** @param {Pick<Measure, 'dataset' | 'field' | 'unit' | 'text'>} measure */
export const measureKey = ({ dataset, field, unit, text }) =>
  [dataset, field, text ? 'text' : unit].filter(Boolean).join('.');

/**
 * @param {URLSearchParams} query @param {string} show
 * @param {Span & {count: number}} extent @param {string} zone
 */
function rangeOf(query, show, extent, zone) {
  const recent = Date.now() - extent.to < DAY;
  let [from, to] = [query.get('from'), query.get('to')];
  if (!from && !to) from = recent ? ({ line: 'now-24h', heat: 'now-30d' }[show] ?? 'now-7d') : 'all';
  const preset = to ? null : from;
  if (!from || from === 'all') {
    const whole = around(extent, extent.count);
    from = iso(whole.from);
    if (!to && (!recent || extent.to > Date.now())) to = iso(whole.to);
  }
  const end = () => (to ? instant(to, zone) : Date.now());
  if (instant(from, zone) >= end()) throw new Error('The range ends before it starts. Swap its two times.');
  // A heat map is of whole days, and more than a year of them would be thinner than a pixel.
  if (show === 'heat') from = wall(Math.max(instant(from, zone), end() - HEAT_DAYS * DAY), zone).slice(0, 10);
  const start = from;
  return { from, to, preset, span: () => ({ from: instant(start, zone), to: end() }) };
}

/** @param {URLSearchParams} query @param {Measure} measure @param {Dataset} dataset */
export function viewOf(query, measure, dataset) {
  const profile = dataset.profiles?.find(
    ({ field, unit, text }) =>
      measureKey({ dataset: dataset.name, field, unit, text }) === measureKey(measure),
  );
  const kind = profile?.kind ?? 'sample';
  const meter = ['counter', 'interval'].includes(kind);
  const amount = meter ? 'consumption' : unitsOfTotal(measure.unit).length ? 'integral' : null;
  const shows = measure.text
    ? ['line']
    : ['line', ...(amount ? ['bars'] : []), 'heat', ...(meter ? ['balance'] : [])];
  const show = shows.find((name) => name === query.get('show')) ?? (meter && !measure.text ? 'bars' : 'line');
  const zone = query.get('tz') ?? dataset.timezone ?? 'UTC';
  const last = measure.members.reduce((newest, series) => Math.max(newest, series.time[0]), -Infinity);
  const range = rangeOf(
    query,
    show,
    {
      from: Math.min(last, Date.parse(profile?.from ?? '') || last),
      to: last,
      count: profile ? profile.readings / profile.series : 1,
    },
    zone,
  );
  const span = range.span();
  const units = show === 'bars' && !meter ? unitsOfTotal(measure.unit) : unitsLike(measure.unit);
  const crowded = measure.members.length > MOST_SERIES && !measure.text;
  const by = ['heat', 'balance'].includes(show)
    ? 'all'
    : measure.text
      ? null
      : (query.get('by') ?? (crowded ? 'all' : null));
  const widths = ['1m', '15m', '1h', '1d', '1w', '1mo', '1y'].filter(
    (width) => (span.to - span.from) / lengthOf(width) <= MOST_BARS,
  );
  const natural =
    span.to - span.from > 8 * DAY && span.to - span.from < 200 * DAY ? '1d' : bucketFor(span, 200);
  const barWidth =
    widths.find((width) => width === query.get('every')) ?? (span.to - span.from < 3 * HOUR ? '1m' : natural);
  /** @type {Record<string, Record<string, string | number | null>>} */
  const shapes = {
    line: by ? { agg: 'min,mean,max', every: bucketFor(span, MOST_POINTS / 2) } : { max_points: MOST_POINTS },
    bars: { agg: amount, every: barWidth },
    heat: { agg: meter ? 'consumption' : 'mean', every: '1h' },
    balance: { agg: 'consumption,balance', every: barWidth },
  };
  // The selection may name a tag that only another of its datasets has, which this one would refuse.
  const selection = [...selectionOf(query)].filter(
    ([name]) => !name.startsWith('tag.') || dataset.tags.includes(name.slice(4)),
  );
  const params = amend(selection, {
    dataset: measure.dataset,
    field: measure.field,
    from: range.from,
    to: range.to,
    tz: query.get('tz'),
    unit: measure.text ? null : query.get('unit'),
    by: measure.members.length > 1 ? by : null,
    ...shapes[show],
  });
  const maxGap = dataset.fields?.[measure.field]?.max_gap;
  return { measure, kind, maxGap, show, shows, zone, range, units, widths, by, crowded, last, params };
}
