// The controls of the chart page. Each one changes the address, and the page follows.

import { scaled, shifted } from '../charts/plot.js';
import { h, icon } from '../lib/dom.js';
import { isPosition, unitName } from '../lib/format.js';
import { go, varied } from '../lib/route.js';
import { DAY, OWN_ZONE, SECOND, fromWall, iso, wall } from '../lib/time.js';
import { button, dialog, iconButton, input, labelled, select, tabs } from '../lib/widgets.js';
import { measureKey } from './chart-view.js';

/** @typedef {import('./chart-view.js').View} View */
/** @typedef {import('./chart-view.js').Measure} Measure */

const RANGES = [
  ['now-1h', '1h'],
  ['now-24h', '24h'],
  ['now-7d', '7d'],
  ['now-30d', '30d'],
  ['now-365d', '1y'],
  ['all', 'All'],
];
const SHOWS = new Map([
  ['line', 'Readings'],
  ['bars', 'Consumption'],
  ['heat', 'Heat map'],
  ['balance', 'Balance'],
]);
const WIDTHS = new Map([
  ['1m', 'Minute'],
  ['15m', '15 minutes'],
  ['1h', 'Hour'],
  ['1d', 'Day'],
  ['1w', 'Week'],
  ['1mo', 'Month'],
  ['1y', 'Year'],
]);
const [SHORTEST, LONGEST] = [2 * SECOND, 100 * 365 * DAY];
const MOST_CHOICES = 500;

/** Shows a span. One that reaches the present follows live data. @param {Span} span @param {Params} [more] */
export function zoomTo(span, more = {}) {
  const length = Math.max(SHORTEST, Math.min(LONGEST, span.to - span.from));
  const { from, to } = scaled(span, length / (span.to - span.from));
  const present = from < Date.now() && to > Date.now() - length / 100;
  const round = (/** @type {number} */ time) => iso(Math.round(time / SECOND) * SECOND);
  go(
    varied({
      ...(present
        ? { from: `now-${Math.round(length / SECOND)}s`, to: null }
        : { from: round(from), to: round(to) }),
      ...more,
    }),
  );
}

/** @param {View} view */
function chooseDates({ range, zone }) {
  const [from, to] = Object.values(range.span()).map((time) =>
    input(wall(time, zone), () => to.setCustomValidity(''), {
      type: 'datetime-local',
      step: 1,
      required: true,
    }),
  );
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const [start, end] = [fromWall(from.value, zone), fromWall(to.value, zone)];
    to.setCustomValidity(start < end ? '' : 'The end must come after the start.');
    if (to.reportValidity()) go(varied({ from: iso(start), to: iso(end) }));
  };
  const fields = h('div', 'fields', labelled('From', from), labelled('To', to));
  dialog(
    `Dates in ${zone}`,
    h('form', { class: 'stack', onsubmit }, fields, h('div', 'row', h('button', 'button primary', 'Show'))),
  );
  from.focus();
}

/** @param {View} view */
export function rangeControls(view) {
  const { preset, span } = view.range;
  const shows = view.shows.map(
    (show) =>
      /** @type {[string, string, boolean]} */ ([
        SHOWS.get(show),
        varied({
          show,
          every: null,
          ...(view.kind === 'counter' || view.kind === 'interval' ? {} : { unit: null }),
        }),
        show === view.show,
      ]),
  );
  const ranges = RANGES.map(
    ([from, label]) =>
      /** @type {[string, string, boolean]} */ ([label, varied({ from, to: null }), from === preset]),
  );
  const steps = h(
    'div',
    'row joined',
    iconButton('left', 'Earlier', () => zoomTo(shifted(span(), -0.5))),
    iconButton('minus', 'Zoom out', () => zoomTo(scaled(span(), 3))),
    iconButton('plus', 'Zoom in', () =>
      zoomTo(scaled(span(), 1 / 3, view.range.to ? undefined : Date.now() - (Date.now() - span().from) / 6)),
    ),
    iconButton('right', 'Later', () => zoomTo(shifted(span(), 0.5))),
  );
  const dates = button('Dates…', () => chooseDates(view), { id: 'dates' });
  return h(
    'div',
    'row spread',
    shows.length > 1 ? tabs('View', shows) : h('span'),
    h('div', 'row', tabs('Range', ranges), dates, steps),
  );
}

/** @param {Measure[]} measures @param {Measure} current */
export function measureControl(measures, current) {
  if (measures.length < 2) return null;
  const name = (/** @type {Measure} */ measure) => {
    const alike = measures.filter((other) => other.field === measure.field);
    if (alike.length === 1) return measure.field;
    const sameDataset = alike.every((other) => other.dataset === measure.dataset);
    const unit = unitName(measure.unit) || (measure.text ? 'text' : 'no unit');
    return `${measure.field} (${sameDataset ? unit : measure.dataset})`;
  };
  const address = (/** @type {string} */ measure) => varied({ measure, show: null, unit: null, by: null });
  if (measures.length <= 10)
    return tabs(
      'Field',
      measures.map((measure) => [name(measure), address(measureKey(measure)), measure === current]),
    );
  const options = measures.map(
    (measure) => /** @type {[string, string]} */ ([measureKey(measure), name(measure)]),
  );
  return h(
    'div',
    'row',
    labelled(
      'Field',
      select(options, measureKey(current), (key) => go(address(key)), { id: 'field' }),
    ),
  );
}

/** @param {URLSearchParams} query */
export function filterChips(query) {
  const filters = [...query].filter(([name]) => name.startsWith('tag.'));
  return filters.map(([name, value]) => {
    const text = `${name.slice(4)}: ${value || '(none)'}`;
    const href = varied({ [name]: query.getAll(name).filter((other) => other !== value) });
    return h('a', { class: 'chip', href, 'aria-label': `Remove the filter ${text}` }, text, icon('close'));
  });
}

/** @param {View} view @param {URLSearchParams} query @param {Dataset} dataset */
export function optionControls(view, query, dataset) {
  const { measure, show } = view;
  /** @param {string} label @param {string} name @param {(string | [string, string])[]} options */
  const choice = (label, name, options) =>
    labelled(
      label,
      select(options, query.get(name) ?? '', (value) => go(varied({ [name]: value || null })), {
        id: `set-${name}`,
      }),
    );
  const varying = dataset.tags
    .map((tag) => ({
      tag,
      values: [...new Set(measure.members.flatMap((series) => series.tags[tag] ?? []))].sort(),
    }))
    .filter(({ tag, values }) => values.length > 1 && !isPosition(tag));
  const filters = varying.map(({ tag, values }) => {
    if (values.length <= MOST_CHOICES) return choice(tag, `tag.${tag}`, [['', 'All'], ...values]);
    return labelled(
      tag,
      input('', (value) => go(varied({ [`tag.${tag}`]: value || null })), { placeholder: values[0] }),
    );
  });
  /** @type {(values: string[], label: (value: string) => string) => [string, string][]} */
  const named = (values, label) => values.map((value) => [value, label(value)]);
  const groups = named(
    varying.map(({ tag }) => `tag.${tag}`),
    (by) => `By ${by.slice(4)}`,
  );
  const site = dataset.timezone ?? 'UTC';
  return h(
    'div',
    'options',
    filters,
    measure.members.length > 1 &&
      !measure.text &&
      ['line', 'bars'].includes(show) &&
      choice('Combine', 'by', [
        ['', view.crowded ? 'Automatic' : 'Keep apart'],
        ...groups,
        ['all', 'All together'],
      ]),
    ['bars', 'balance'].includes(show) &&
      choice('Each bar', 'every', [
        ['', 'Automatic'],
        ...named(view.widths, (width) => WIDTHS.get(width) ?? width),
      ]),
    view.units.length > 0 &&
      !measure.text &&
      choice('Unit', 'unit', [['', 'As stored'], ...named(view.units, unitName)]),
    choice('Time zone', 'tz', [
      ['', `Site (${site})`],
      ...new Set(['UTC', OWN_ZONE, ...Intl.supportedValuesOf('timeZone')]),
    ]),
  );
}
