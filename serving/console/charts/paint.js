// What a chart paints beside uPlot's lines and axes: bars, episodes, limits and marks of doubt.

import { h } from '../lib/dom.js';
import { DAY, HOUR, MINUTE, SECOND, clock } from '../lib/time.js';

export const COLOURS = 8;

/** The theme's colours, in a form that a canvas takes. */
export function palette() {
  const probe = document.body.appendChild(h('span'));
  const read = (/** @type {string} */ name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const [text, grid, surface, bad, warn] = ['muted', 'grid', 'surface', 'bad', 'warn'].map(read);
  const series = Array.from({ length: COLOURS }, (_, index) => read(`series-${index}`));
  const { fontFamily, fontSize } = getComputedStyle(probe);
  probe.remove();
  const size = Math.round(parseFloat(fontSize) * 0.82);
  return { text, grid, surface, bad, warn, series, size, font: `${size}px ${fontFamily}` };
}

/** @typedef {ReturnType<typeof palette>} Palette */
/** A trace with its colour settled. @typedef {Trace & {colour: number}} Shown */

/** @param {string} rgb @param {number} alpha */
export const faded = (rgb, alpha) => rgb.replace(')', `, ${alpha})`);

/** @param {number[]} ticks @param {number} step @param {string} zone */
export function timeLabels(ticks, step, zone) {
  /** @type {(time: number) => string[]} */
  const parts = (time) => {
    const [year, day] = [
      clock(time, zone, { year: 'numeric' }),
      clock(time, zone, { day: 'numeric', month: 'short' }),
    ];
    if (step >= 360 * DAY) return [year, ''];
    if (step >= 28 * DAY) return [clock(time, zone, { month: 'short' }), year];
    if (step > 23 * HOUR) return [day, year];
    const second = step < MINUTE ? '2-digit' : undefined;
    const fractionalSecondDigits = step < SECOND ? 3 : undefined;
    return [clock(time, zone, { hour: '2-digit', minute: '2-digit', second, fractionalSecondDigits }), day];
  };
  return ticks
    .map(parts)
    .map(([own, wider], index, all) => (wider === all[index - 1]?.[1] ? own : `${own}\n${wider}`));
}

/** Where each bar lies in its stack. Negative values stack downwards. @param {Trace[]} traces */
export function stacks(traces) {
  /** @type {Map<number, [number, number]>} */
  const ends = new Map();
  return traces.map(({ time, values }) =>
    values.map((value, index) => {
      const end = ends.get(time[index]) ?? [0, 0];
      const side = (value ?? 0) < 0 ? 0 : 1;
      const base = end[side];
      end[side] += value ?? 0;
      ends.set(time[index], end);
      return [base, end[side]];
    }),
  );
}

/** @param {Trace} trace @param {number} index @param {number} barMs */
export const bucketEnd = (trace, index, barMs) => trace.time[index + 1] ?? trace.time[index] + barMs;

/** @param {uPlot} chart @param {() => void} paint */
function clipped({ ctx, bbox }, paint) {
  const margin = 5 * devicePixelRatio;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top - margin, bbox.width, bbox.height + 2 * margin);
  ctx.clip();
  paint();
  ctx.restore();
}

/** @param {CanvasRenderingContext2D} ctx @param {string} colour */
function hatching(ctx, colour) {
  const size = Math.round(7 * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (
    h('canvas', { width: size, height: size }).getContext('2d')
  );
  pen.strokeStyle = colour;
  pen.lineWidth = 2 * devicePixelRatio;
  for (const shift of [-size, 0, size]) {
    pen.moveTo(shift - size, 2 * size);
    pen.lineTo(shift + 2 * size, -size);
  }
  pen.stroke();
  return ctx.createPattern(pen.canvas, 'repeat') ?? colour;
}

/** @param {uPlot} chart @param {Shown[]} traces @param {number} barMs @param {Palette} colours */
export function paintBars(chart, traces, barMs, colours) {
  const { ctx } = chart;
  const [extents, hatch] = [stacks(traces), hatching(ctx, faded(colours.surface, 0.7))];
  const position = (/** @type {number} */ value, /** @type {string} */ scale) =>
    Math.round(chart.valToPos(value, scale, true));
  const paint = (/** @type {Shown} */ trace, /** @type {number} */ layer) =>
    trace.values.forEach((value, index) => {
      if (value === null) return;
      const [left, right] = [position(trace.time[index], 'x'), position(bucketEnd(trace, index, barMs), 'x')];
      const [base, end] = extents[layer][index].map((level) => position(level, 'y'));
      const gap = right - left < 4 ? 0 : Math.max(1, Math.round((right - left) * 0.18));
      // A doubtful zero still needs something to see.
      const height = trace.notes?.[index] && base === end ? -2 * devicePixelRatio : end - base;
      for (const style of [colours.series[trace.colour], ...(trace.notes?.[index] ? [hatch] : [])]) {
        ctx.fillStyle = style;
        ctx.fillRect(left + (gap >> 1), base, Math.max(1, right - left - gap), height);
      }
    });
  clipped(chart, () => traces.forEach(paint));
}

/** Dots for readings that no line would show, rings for estimated ones, and crosses for bad ones.
 * @param {uPlot} chart @param {Shown[]} traces @param {Palette} colours */
export function paintMarks(chart, traces, colours) {
  const { ctx, bbox } = chart;
  const radius = 3 * devicePixelRatio;
  const paint = (/** @type {Shown} */ { time, values, notes, colour, faint }) => {
    const sparse = !faint && time.length * 6 * radius < bbox.width;
    values.forEach((value, index) => {
      const alone = (values[index - 1] ?? null) === null && (values[index + 1] ?? null) === null;
      const note = notes?.[index];
      if (!note && (value === null || !(sparse || alone))) return;
      const x = chart.valToPos(time[index], 'x', true);
      ctx.beginPath();
      if (value === null) {
        const y = bbox.top + bbox.height - 2 * radius;
        for (const lean of [-radius, radius]) {
          ctx.moveTo(x - radius, y - lean);
          ctx.lineTo(x + radius, y + lean);
        }
      } else {
        ctx.arc(x, chart.valToPos(value, 'y', true), note ? radius * 1.2 : radius * 0.8, 0, 2 * Math.PI);
      }
      ctx.fillStyle = note ? colours.surface : colours.series[colour];
      ctx.strokeStyle = value === null ? colours.bad : colours.warn;
      ctx.lineWidth = 1.5 * devicePixelRatio;
      ctx.fill();
      if (note) ctx.stroke();
    });
  };
  clipped(chart, () => traces.forEach(paint));
}

/** @param {uPlot} chart @param {Drawing} drawing @param {Palette} colours */
export function paintEpisodes(chart, { bands = [], limit }, colours) {
  const { ctx, bbox } = chart;
  clipped(chart, () => {
    for (const band of bands) {
      const [left, right] = [band.from, Math.min(band.to, chart.scales.x.max ?? 0)].map((time) =>
        chart.valToPos(time, 'x', true),
      );
      const width = Math.max(right - left, 2 * devicePixelRatio);
      ctx.fillStyle = faded(colours.bad, 0.1);
      ctx.fillRect(left, bbox.top, width, bbox.height);
      ctx.fillStyle = colours.bad;
      ctx.fillRect(left, bbox.top - 2 * devicePixelRatio, width, 2 * devicePixelRatio);
    }
    if (limit === undefined) return;
    const y = chart.valToPos(limit, 'y', true);
    ctx.beginPath();
    ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.strokeStyle = colours.bad;
    ctx.lineWidth = devicePixelRatio;
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
    ctx.stroke();
  });
}
