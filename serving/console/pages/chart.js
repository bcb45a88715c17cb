// The chart page: one field of a selection of series, as readings, consumption, a heat map or a balance.

import { heatMap } from '../charts/heat.js';
import { COLOURS } from '../charts/paint.js';
import { plot } from '../charts/plot.js';
import { swatch } from '../charts/probe.js';
import {
  balanceTraces,
  bucketTraces,
  joined,
  rangeTraces,
  readingTraces,
  total,
  unitOf,
} from '../charts/traces.js';
import { amend, ask, path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { counted, exact, isPosition, labels, number, precise, withUnit } from '../lib/format.js';
import { bisect, follow } from '../lib/live.js';
import { go, link, varied } from '../lib/route.js';
import { share } from '../lib/share.js';
import { HOUR, SECOND, ago, lengthOf, when } from '../lib/time.js';
import { card, empty, liveBadge, notice, page, problem, quiet, table } from '../lib/widgets.js';
import { filterChips, measureControl, optionControls, rangeControls, zoomTo } from './chart-controls.js';
import { MOST_POINTS, measureKey, measuresOf, selectionOf, viewOf } from './chart-view.js';
import { showReading } from './reading.js';

/** @typedef {import('./chart-view.js').View} View */
/** @typedef {{element: Element, figures?: Element, draw: (all: Series[]) => void}} Picture */

const MOST_ROWS = 200;

/** @param {View} view @param {Series[]} all @returns {Drawing} */
function drawingOf({ show, params, kind, maxGap, range }, all) {
  const [span, aggregate] = [range.span(), params.get('agg') ?? ''];
  if (show === 'line' && !aggregate) {
    // The server leaves it to the client to drop readings as the window slides past them.
    const traces = readingTraces(all, { kind, maxGap, most: MOST_POINTS }).map((trace) => {
      const first = bisect(trace.time, span.from);
      return {
        ...trace,
        time: trace.time.slice(first),
        values: trace.values.slice(first),
        notes: trace.notes?.slice(first),
      };
    });
    return { traces, span, unit: unitOf(all[0], 'value') };
  }
  if (show === 'line')
    return {
      traces: all.length > 1 ? bucketTraces(all, 'mean').map(joined) : rangeTraces(all[0]),
      span,
      unit: unitOf(all[0], 'mean'),
    };
  const barMs = lengthOf(params.get('every') ?? '');
  const traces = show === 'balance' ? balanceTraces(all[0]) : bucketTraces(all, aggregate);
  for (const { time, notes = [], values } of traces) {
    const cut = [
      !range.from.startsWith('now') && time[0] < span.from && 0,
      range.to && time[time.length - 1] + barMs * 0.9 > span.to && time.length - 1,
    ];
    for (const index of cut)
      if (typeof index === 'number' && values[index] !== null) notes[index] ??= 'Only partly in the range';
  }
  const time = all[0]?.time ?? [];
  const whole = time.length
    ? { from: Math.min(span.from, time[0]), to: Math.max(span.to, time[time.length - 1] + barMs) }
    : span;
  return { traces, span: whole, barMs, unit: unitOf(all[0], aggregate.split(',')[0]) };
}

/** The chart's figures as a table. @param {Drawing} drawing @param {string} zone */
function summary({ traces, unit, barMs }, zone) {
  const rows = traces.map((trace, position) => {
    const known = trace.values.filter((value) => value !== null);
    const name = h('span', 'named', swatch(trace.colour ?? position % COLOURS), trace.label);
    const last = trace.values.findLastIndex((value) => value !== null);
    const shown = (/** @type {number | null | undefined} */ value) =>
      withUnit(trace.series?.value ? precise(value) : number(value), unit);
    const extremes = [Math.min, Math.max].map((extreme) => shown(known.length ? extreme(...known) : null));
    if (barMs) return [name, h('b', null, shown(total(known))), extremes].flat();
    return [
      name,
      h('b', null, shown(trace.values[last])),
      ...extremes,
      last < 0 ? '–' : when(trace.time[last], zone, true),
    ];
  });
  const heads = barMs
    ? ['Series', 'Total', 'Lowest bar', 'Highest bar']
    : ['Series', 'Latest', 'Lowest', 'Highest', 'Latest at'];
  return rows.length > 0 && table('Figures', heads, rows, [1, 2, 3, 4]);
}

/** @param {View} view @param {(series: Series, time: number) => unknown} open @returns {Picture} */
function timeChart(view, open) {
  const barMs = lengthOf(view.params.get('every') ?? '');
  /** @type {(trace: Trace, index: number) => unknown} */
  const pick = ({ series, time }, index) =>
    barMs || !series
      ? zoomTo(
          { from: time[index], to: (view.show !== 'line' && time[index + 1]) || time[index] + barMs },
          { every: null, ...(barMs <= HOUR && view.show === 'bars' && { show: 'line', unit: null }) },
        )
      : open(series, time[index]);
  const chart = plot({
    id: 'chart',
    label: `Chart of ${view.measure.field}`,
    zone: view.zone,
    size: 'large',
    zoom: zoomTo,
    pick,
  });
  const figures = h('div', 'card');
  const draw = (/** @type {Series[]} */ all) => {
    const drawing = drawingOf(view, all);
    chart.draw(drawing);
    const alone = view.show === 'balance' && drawing.traces[0]?.values.every((value) => !value);
    patch(
      figures,
      alone &&
        notice(
          'info',
          'No sub-meter shows any use here. An entity’s submeter_of says which meter it is behind.',
        ),
      summary(drawing, view.zone),
    );
  };
  return { element: chart.element, figures, draw };
}

/** @param {View} view @returns {Picture} */
function heatChart({ measure, zone, params }) {
  const pick = (/** @type {number} */ time) =>
    zoomTo({ from: time - HOUR, to: time + 2 * HOUR }, { show: 'line' });
  const { element, draw } = heatMap({ label: `Heat map of ${measure.field}`, zone, pick });
  return { element, draw: (all) => draw(all[0], params.get('agg') ?? '') };
}

/** Text cannot be drawn, so its newest readings are listed.
 * @param {View} view @param {(series: Series, time: number) => unknown} open @returns {Picture} */
function textList({ zone }, open) {
  /** @type {{series: Series, label: string, time: number, value: Value | undefined}[]} */
  let readings = [];
  const onclick = (/** @type {Event} */ { target }) => {
    const chosen = target instanceof HTMLButtonElement && readings[Number(target.value)];
    if (chosen) open(chosen.series, chosen.time);
  };
  const element = h('div', { onclick });
  const draw = (/** @type {Series[]} */ all) => {
    const names = labels(all);
    readings = all.flatMap((series, position) =>
      series.time.map((time, index) => ({
        series,
        label: names[position],
        time,
        value: series.value?.[index],
      })),
    );
    readings = readings.sort((a, b) => b.time - a.time).slice(0, MOST_ROWS);
    const rows = readings.map(({ label, time, value }, index) => [
      h('button', { class: 'plain', value: index }, when(time, zone, true)),
      label,
      exact(value),
    ]);
    patch(
      element,
      rows.length
        ? [
            quiet('The newest readings in this range. The download has them all.'),
            table('Readings', ['Time', 'Series', 'Text'], rows),
          ]
        : quiet('No readings in this range.'),
    );
  };
  return { element, draw };
}

/**
 * @param {URLSearchParams} query
 * @param {Dataset} dataset
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
async function titleOf(query, dataset, signal) {
  const entity = query.get('entity');
  if (entity) return (await ask({ path: path`entities/${entity}` }, signal)).title ?? entity;
  return query.get('point') ?? query.get('class') ?? dataset.title ?? dataset.name;
}

/** @param {Visit} visit */
export async function chart(visit) {
  const { query, signal } = visit;
  const selection = selectionOf(query);
  /** @type {[string, string]} */
  const back = ['Explore', link('explore')];
  const measures = selection.size
    ? measuresOf((await ask({ path: 'latest', params: amend(selection, { epoch: 'ms' }) }, signal)).series)
    : [];
  const measure =
    measures.find((one) => measureKey(one) === query.get('measure')) ??
    measures.find((one) => !one.text && !isPosition(one.field)) ??
    measures[0];
  if (!measure) {
    const nothing = empty(
      'series',
      'No readings here',
      'No series that you may read matches this selection.',
      h('a', { class: 'button', href: back[1] }, 'Find a series'),
    );
    return page(
      {
        title: query.get('entity') ?? query.get('point') ?? query.get('dataset') ?? 'Chart',
        about: filterChips(query),
        back,
      },
      h('div', 'card', nothing),
    );
  }
  /** @type {Dataset} */
  const dataset = await ask({ path: path`datasets/${measure.dataset}` }, signal);
  const view = viewOf(query, measure, dataset);
  const open = (/** @type {Series} */ series, /** @type {number} */ time) =>
    showReading(series, time, view.zone, visit, dataset.tags);
  const picture = measure.text
    ? textList(view, open)
    : view.show === 'heat'
      ? heatChart(view)
      : timeChart(view, open);
  const mixed =
    measures.filter(({ dataset: name, field }) => name === measure.dataset && field === measure.field)
      .length > 1;
  /** @type {Series[]} */
  let shown = [];
  const own = (/** @type {Series} */ series) =>
    !mixed ||
    ((typeof series.value?.[0] === 'string') === measure.text &&
      (measure.text || query.has('unit') || view.show === 'bars' || series.unit === measure.unit));
  const [title, failure] = await Promise.all([
    titleOf(query, dataset, signal),
    follow(view.params, signal, (all) => picture.draw((shown = all.filter(own)))).catch((error) =>
      signal.aborted ? Promise.reject(error) : problem(error),
    ),
  ]);
  if (!view.range.to && view.show === 'line') {
    // The window slides even while a sensor is silent.
    const timer = setInterval(() => document.hidden || picture.draw(shown), 5 * SECOND);
    signal.addEventListener('abort', () => clearInterval(timer));
  }
  const span = view.range.span();
  const about = [
    view.range.to
      ? h('span', null, `${when(span.from, view.zone)} to ${when(span.to, view.zone)}`)
      : liveBadge(),
    h(
      'span',
      null,
      measure.field,
      ' · ',
      counted(measure.members.length, 'series', 'series'),
      ' in ',
      h('a', { href: link(path`datasets/${dataset.name}`) }, dataset.name),
    ),
    filterChips(query),
  ];
  const target = view.params.has('agg') ? 'bucket to look inside it' : 'reading to see where it came from';
  const hint =
    view.show === 'heat' ? 'Click an hour to see its readings.' : `Drag to zoom. Click a ${target}.`;
  const whole = h(
    'button',
    { class: 'plain', onclick: () => go(varied({ from: 'all', to: null })) },
    'Show all readings',
  );
  return page(
    {
      title,
      about,
      back,
      actions: share(`${measure.dataset}-${measure.field}`, () => ({ path: 'series', params: view.params })),
    },
    measureControl(measures, measure),
    h(
      'section',
      'card',
      rangeControls(view),
      view.last < span.from && notice('info', `The last reading came ${ago(view.last)}. `, whole),
      view.crowded &&
        view.by === 'all' &&
        view.show === 'line' &&
        notice(
          'info',
          'These are too many series to draw apart, so this is their mean and extremes. Narrow them below.',
        ),
      failure || picture.element,
    ),
    card(
      {
        title: 'Options',
        actions:
          !measure.text &&
          h('small', 'hint', hint, view.show !== 'heat' && ' On the keyboard: arrows, Enter, + and −.'),
      },
      optionControls(view, query, dataset),
    ),
    picture.figures,
  );
}
