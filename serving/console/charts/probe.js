// Reads values off a chart, by pointer or by keyboard, and shows them in a tooltip that screen readers hear.

import { fill, h } from '../lib/dom.js';
import { number, precise, withUnit } from '../lib/format.js';
import { bisect } from '../lib/live.js';
import { when } from '../lib/time.js';
import { stacks } from './paint.js';

/** @typedef {import('./paint.js').Shown} Shown */
/** @typedef {{trace: Shown, index: number}} Spot */

const REACH_PX = 40;
const MOST_ROWS = 8;

/** @param {Trace} trace @param {number} index */
const holds = (trace, index) => typeof trace.values[index] === 'number' || Boolean(trace.notes?.[index]);

/**
 * The next index from `start` that has something to show, or -1.
 * @param {Trace} trace
 * @param {number} start
 * @param {number} step
 */
function seek(trace, start, step) {
  for (let index = start; index >= 0 && index < trace.time.length; index += step) {
    if (holds(trace, index)) return index;
  }
  return -1;
}

/** @param {Trace} trace @param {number} time */
function nearest(trace, time) {
  const at = bisect(trace.time, time);
  const near = [seek(trace, at - 1, -1), seek(trace, at, 1)].filter((index) => index >= 0);
  return near.sort((a, b) => Math.abs(trace.time[a] - time) - Math.abs(trace.time[b] - time))[0] ?? -1;
}

/** @param {number} colour */
export const swatch = (colour) =>
  h('i', { class: 'swatch', style: { background: `var(--series-${colour})` } });

/**
 * @param {string} zone
 * @param {() => {chart: uPlot, traces: Shown[], drawing: Drawing} | null} state What is drawn now.
 */
export function probe(zone, state) {
  const tip = h('div', { class: 'tip', role: 'status' });
  const dot = h('div', { class: 'dot', hidden: true });
  /**
   * Kept by label and time, since indexes shift as readings arrive.
   * @type {{label: string, time: number} | null}
   */
  let held = null;

  /** @returns {Spot | null} */
  function spot() {
    const trace = state()?.traces.find(({ label }) => label === held?.label);
    const index = trace && held ? nearest(trace, held.time) : -1;
    return trace && index >= 0 ? { trace, index } : null;
  }

  /** Each trace's value at a time, with where it is drawn. @param {number} time */
  function column(time) {
    const now = state();
    if (!now) return [];
    const { chart, traces, drawing } = now;
    const half = (drawing.barMs ?? 0) / 2;
    const extents = half ? stacks(traces) : null;
    return traces.flatMap((trace, layer) => {
      const index = nearest(trace, time - half);
      if (index < 0) return [];
      const away = Math.abs(trace.time[index] + half - time);
      const x = chart.valToPos(trace.time[index] + half, 'x');
      if (half ? away > half * 1.1 : Math.abs(x - chart.valToPos(time, 'x')) > REACH_PX) return [];
      const [base, end] = extents?.[layer][index] ?? [trace.values[index], trace.values[index]];
      const y =
        base === null || end === null ? chart.over.clientHeight - 6 : chart.valToPos((base + end) / 2, 'y');
      return [{ trace, index, x, y }];
    });
  }

  /** @param {Spot | null} chosen */
  function show(chosen) {
    const now = state();
    held = chosen && { label: chosen.trace.label, time: chosen.trace.time[chosen.index] };
    const all = held && now ? column(held.time + (now.drawing.barMs ?? 0) / 2) : [];
    const own = all.find(({ trace }) => trace === chosen?.trace);
    dot.hidden = !own;
    if (!own || !now || !held) return fill(tip);
    const { chart, drawing } = now;
    const rows = (all.length > MOST_ROWS ? [own] : all).map(({ trace, index }) => {
      const figure = trace.series?.value ? precise(trace.values[index]) : number(trace.values[index]);
      const value = h('b', null, withUnit(figure, drawing.unit));
      return h(
        'div',
        trace === own.trace ? 'chosen' : null,
        swatch(trace.colour),
        h('span', null, trace.label),
        ' ',
        value,
      );
    });
    fill(
      tip,
      h('time', null, when(held.time, zone, !drawing.barMs)),
      rows,
      h('em', null, own.trace.notes?.[own.index]),
    );
    const [x, y] = [own.x + chart.over.offsetLeft, own.y + chart.over.offsetTop];
    dot.style.translate = `${x}px ${y}px`;
    const left = x > chart.width / 2 ? x - tip.offsetWidth - 14 : x + 14;
    tip.style.translate = `${Math.max(0, Math.min(left, chart.width - tip.offsetWidth))}px 8px`;
  }

  /** @param {number} x @param {number} y From the corner of the plotting area. */
  function point(x, y) {
    const all = column(state()?.chart.posToVal(x, 'x') ?? 0);
    show(all.sort((a, b) => Math.hypot(a.x - x, a.y - y) - Math.hypot(b.x - x, b.y - y))[0] ?? null);
  }

  /** @param {string} key @returns {boolean} Whether it was one of the probe's. */
  function press(key) {
    const traces = state()?.traces.filter((trace) => seek(trace, 0, 1) >= 0) ?? [];
    const steps = new Map([
      ['ArrowLeft', -1],
      ['ArrowRight', 1],
      ['PageUp', -25],
      ['PageDown', 25],
      ['Home', -Infinity],
      ['End', Infinity],
    ]);
    const turn = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (key === 'Escape') show(null);
    if (!traces.length || !(turn || steps.has(key))) return false;
    const present = spot();
    const trace =
      traces.at(present ? (traces.indexOf(present.trace) + (turn ?? 0)) % traces.length : 0) ?? traces[0];
    const step = steps.get(key) ?? 0;
    const last = trace.time.length - 1;
    const from = present ? nearest(trace, present.trace.time[present.index]) : last + 1;
    const target = Math.max(0, Math.min(last, from + step));
    const index = seek(trace, target, step < 0 ? -1 : 1);
    show({ trace, index: index < 0 ? nearest(trace, trace.time[target]) : index });
    return true;
  }

  return { parts: [dot, tip], spot, point, press, clear: () => show(null) };
}
