// A heat map of hourly figures: a column for each local day, and a row for each hour of its clock.

import { fill, h, patch, svg } from '../lib/dom.js';
import { number, withUnit } from '../lib/format.js';
import { DAY, HOUR, clock, wall } from '../lib/time.js';
import { doubt, unitOf } from './traces.js';

const SHADES = 12;

/** @typedef {{value: number, hours: number, note: string | null, time: number}} Cell */

/** The hour that the clocks show twice shares a cell: amounts add up, and levels are averaged.
 * @param {Series} series @param {string} aggregate @param {string} zone */
function grid(series, aggregate, zone) {
  /** @type {Map<number, Cell>} */
  const cells = new Map();
  const local = (/** @type {number} */ time) => Math.floor(Date.parse(`${wall(time, zone)}Z`) / HOUR);
  const firstDay = Math.floor(local(series.time[0]) / 24);
  series.time.forEach((time, index) => {
    const [value, key] = [series[aggregate][index], local(time) - firstDay * 24];
    if (value === null) return;
    const cell = cells.get(key) ?? { value: 0, hours: 0, note: null, time };
    cell.value =
      aggregate === 'mean' ? (cell.value * cell.hours + value) / (cell.hours + 1) : cell.value + value;
    cell.hours += 1;
    cell.note ??= doubt(series, index);
    cells.set(key, cell);
  });
  return {
    cells,
    firstDay,
    days: Math.floor(local(series.time[series.time.length - 1]) / 24) - firstDay + 1,
  };
}

/** @param {{label: string, zone: string, pick: (time: number) => void}} options */
export function heatMap({ label, zone, pick }) {
  /** @type {ReturnType<typeof grid>} */
  let shown = { cells: new Map(), firstDay: 0, days: 1 };
  /** @type {string | null} */
  let unit = null;
  let cursor = -1;
  const [picture, marker] = [h('div', 'cells'), h('div', { class: 'marker', hidden: true })];
  const [dates, scale, readout] = [
    h('div', 'dates'),
    h('div', 'legend'),
    h('p', { class: 'readout', role: 'status' }),
  ];
  const date = (/** @type {number} */ day, /** @type {Intl.DateTimeFormatOptions} */ more = {}) =>
    clock((shown.firstDay + day) * DAY, 'UTC', { day: 'numeric', month: 'short', ...more });
  const hour = (/** @type {number} */ count) => `${String(count).padStart(2, '0')}:00`;

  /** @param {number} key */
  function move(key) {
    cursor = Math.max(0, Math.min(shown.days * 24 - 1, key));
    const [day, cell] = [Math.floor(cursor / 24), shown.cells.get(cursor)];
    marker.hidden = false;
    Object.assign(marker.style, {
      left: `${(day / shown.days) * 100}%`,
      top: `${((cursor % 24) / 24) * 100}%`,
      width: `${100 / shown.days}%`,
    });
    const figure = h('b', null, cell ? withUnit(number(cell.value), unit) : 'no readings');
    fill(
      readout,
      `${date(day, { weekday: 'short', year: 'numeric' })}, ${hour(cursor % 24)}: `,
      figure,
      cell?.note && ` (${cell.note})`,
    );
  }

  /** @param {MouseEvent} event */
  function point(event) {
    const box = picture.getBoundingClientRect();
    const part = (/** @type {number} */ share, /** @type {number} */ count) =>
      Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    move(
      part((event.clientX - box.left) / box.width, shown.days) * 24 +
        part((event.clientY - box.top) / box.height, 24),
    );
  }

  function choose() {
    const cell = shown.cells.get(cursor);
    if (cell) pick(cell.time);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = {
      ArrowLeft: -24,
      ArrowRight: 24,
      ArrowUp: -1,
      ArrowDown: 1,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (event.key === 'Enter') choose();
    else if (step) move(cursor < 0 ? Math.max(0, ...shown.cells.keys()) : cursor + step);
    else return;
    event.preventDefault();
  }

  const described = `${label}. Arrow keys read the values.`;
  const attributes = {
    id: 'chart',
    class: 'field-of-cells',
    tabindex: 0,
    role: 'application',
    'aria-label': described,
  };
  const onclick = (/** @type {PointerEvent} */ event) => {
    const known = cursor;
    point(event);
    // A finger cannot hover, so its first tap on an hour only reads it.
    if (event.pointerType !== 'touch' || known === cursor) choose();
  };
  const area = h('div', { ...attributes, onkeydown, onpointermove: point, onclick }, picture, marker);
  const hours = h(
    'div',
    'hours',
    [0, 3, 6, 9, 12, 15, 18, 21].map((count) => h('span', null, hour(count))),
  );

  /** @param {Series | undefined} series @param {string} aggregate */
  function draw(series, aggregate) {
    if (series?.time.length) shown = grid(series, aggregate, zone);
    else shown.cells.clear();
    unit = unitOf(series, aggregate);
    const values = [...shown.cells.values()].map((cell) => cell.value);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const shades = Array.from({ length: SHADES }, () => '');
    const inset = shown.days > 100 ? 0 : 0.04;
    let doubts = '';
    for (const [key, cell] of shown.cells) {
      const [x, y] = [Math.floor(key / 24), key % 24];
      const shade = Math.round(((cell.value - low) / (high - low || 1)) * (SHADES - 1));
      shades[shade] += `M${x + inset / 2} ${y + 0.04}h${1 - inset}v.92h${inset - 1}z`;
      if (cell.note) doubts += `M${x + 0.5} ${y + 0.5}h0`;
    }
    const layers = shades.map((d, shade) =>
      svg('path', { d, 'fill-opacity': 0.09 + (0.91 * shade) / (SHADES - 1) }),
    );
    const box = { viewBox: `0 0 ${shown.days} 24`, preserveAspectRatio: 'none', 'aria-hidden': 'true' };
    patch(
      picture,
      values.length
        ? svg('svg', box, layers, svg('path', { class: 'doubts', d: doubts }))
        : h('p', 'blank', 'No readings in this range'),
    );
    const every = shown.days > 14 ? 7 * Math.ceil(shown.days / 35) : Math.ceil(shown.days / 5);
    const ticks = Array.from(
      { length: values.length && Math.ceil((shown.days * 0.9) / every) },
      (_, index) => index * every,
    );
    fill(
      dates,
      ticks.map((day) => h('span', { style: { left: `${(day / shown.days) * 100}%` } }, date(day))),
    );
    patch(
      scale,
      values.length > 0 && h('span', null, number(low), h('i', 'ramp'), withUnit(number(high), unit)),
      doubts && h('span', null, h('i', 'swatch spot'), 'Estimated, flagged or incomplete'),
    );
  }

  return {
    element: h('figure', 'plot', h('div', 'heat', hours, area, dates), h('figcaption', null, scale, readout)),
    draw,
  };
}
