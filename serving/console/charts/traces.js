// Turns answers into what a chart draws: where the gaps are, and which values are in doubt.

import { exact, labels, number, words } from '../lib/format.js';
import { SECOND, lengthOf } from '../lib/time.js';

/** A silence is a gap if it is this many times the usual spacing on both sides of it. */
const GAP_RATIO = 4;
const NEIGHBOURS = 5;
/** The flags whose names alone do not say what they mean for the figure. */
const FLAG_NOTES = new Map([
  ['suspect', 'Suspect (counted, though far above the meter’s pace)'],
  ['backwards', 'Backwards (the register keeps falling; net = true counts that as negative use)'],
]);

/** @param {number[]} time @param {number} from @param {number} to */
function usualSpacing(time, from, to) {
  const part = time.slice(Math.max(0, from), to + 1);
  const spacings = part.slice(1).map((next, index) => next - part[index]);
  return spacings.sort((a, b) => a - b)[(spacings.length - 1) >> 1] ?? 0;
}

/**
 * Whether there is a gap before a reading. A field's own `max_gap` decides; without one, its rhythm does.
 * @param {number[]} time @param {{kind?: string, maxGap?: string, most: number}} field
 * @returns {(index: number) => boolean}
 */
function gapsOf(time, { kind, maxGap, most }) {
  // Thinning keeps two readings of each slice, which can leave up to two slices between neighbours.
  const thinned = time.length > most / 20 ? (4 * (time[time.length - 1] - time[0])) / most : 0;
  return (index) => {
    const silence = time[index] - time[index - 1];
    if (!(silence > thinned)) return false;
    if (maxGap) return silence > lengthOf(maxGap);
    if (kind === 'step' || silence < 10 * SECOND) return false;
    const before = usualSpacing(time, index - 1 - NEIGHBOURS, index - 1);
    const usual = Math.max(before, usualSpacing(time, index, index + NEIGHBOURS));
    return usual > 0 && silence > GAP_RATIO * usual;
  };
}

/** @param {string | null} unit Of a direction. */
const fullTurn = (unit) => (unit === 'rad' ? 2 * Math.PI : 360);

/** Whether a direction passes north on its way to a reading. A line would draw that the long way round.
 * @param {Series} series @param {number} index */
function passesNorth({ value = [], unit }, index) {
  return Math.abs(Number(value[index]) - Number(value[index - 1])) > fullTurn(unit) / 2;
}

/** Raw readings as lines. A bad reading is marked, and kept off the line and out of the scale.
 * @param {Series[]} all @param {{kind?: string, maxGap?: string, most: number}} field @returns {Trace[]} */
export function readingTraces(all, field) {
  const names = labels(all);
  return all.map((series, position) => {
    const stepped = field.kind === 'step' || typeof series.value?.[0] === 'boolean';
    const gapBefore = gapsOf(series.time, stepped ? { ...field, kind: 'step' } : field);
    /** @type {Required<Pick<Trace, 'time' | 'values' | 'notes'>>} */
    const { time, values, notes } = { time: [], values: [], notes: [] };
    series.time.forEach((at, index) => {
      const [value, quality] = [series.value?.[index], series.quality?.[index] ?? 'good'];
      if (gapBefore(index) || (field.kind === 'direction' && passesNorth(series, index))) {
        time.push(series.time[index - 1] + 1);
        values.push(null);
        notes.push(null);
      }
      time.push(at);
      values.push(quality === 'bad' ? null : Number(value));
      notes.push(
        quality === 'good' ? null : quality === 'bad' ? `Bad reading: ${exact(value)}` : words(quality),
      );
    });
    return { label: names[position], time, values, notes, stepped, series };
  });
}

/** Why a bucket's figure is in doubt, if it is. @param {Series} series @param {number} index */
export function doubt(series, index) {
  const coverage = series.coverage?.[index] ?? 1;
  const reasons = [
    ...(series.flags?.[index] ?? []).map((flag) => FLAG_NOTES.get(flag) ?? words(flag)),
    coverage > 0 && coverage < 0.99 && `Readings cover ${number(coverage * 100)}%`,
    series.missing?.[index] && `No figure from ${series.missing[index]}`,
  ];
  return reasons.filter(Boolean).join(', ') || null;
}

/** @param {Series[]} all @param {string} aggregate @returns {Trace[]} */
export function bucketTraces(all, aggregate) {
  const names = labels(all);
  return all.map((series, position) => ({
    label: names[position],
    time: series.time,
    values: series[aggregate],
    notes: series.time.map((_, index) => doubt(series, index)),
    series,
  }));
}

/** Buckets as a line. Where they are narrower than the readings' spacing, an empty one is no gap.
 * @param {Trace} trace @returns {Trace} */
export function joined(trace) {
  const filled = trace.values.flatMap((value, index) => (value === null ? [] : index));
  const gapBefore = gapsOf(
    filled.map((index) => trace.time[index]),
    { most: Infinity },
  );
  const kept = filled.flatMap((index, rank) =>
    gapBefore(rank) && trace.values[index - 1] === null ? [index - 1, index] : index,
  );
  return {
    ...trace,
    time: kept.map((index) => trace.time[index]),
    values: kept.map((index) => trace.values[index]),
    notes: kept.map((index) => trace.notes?.[index] ?? null),
  };
}

/**
 * A group's mean between its extremes, so that no peak is averaged away.
 * @param {Series} [group]
 * @returns {Trace[]}
 */
export function rangeTraces(group) {
  if (!group) return [];
  const { time, min, mean, max } = group;
  return [
    { label: 'Highest', time, values: max, colour: 0, faint: true },
    { label: 'Mean', time, values: mean, colour: 0 },
    { label: 'Lowest', time, values: min, colour: 0, faint: true },
  ].map(joined);
}

/**
 * A meter's use, split into what its sub-meters saw and what they did not.
 * @param {Series} [meter]
 * @returns {Trace[]}
 */
export function balanceTraces(meter) {
  if (!meter) return [];
  const { time } = meter;
  /** @type {Record<string, (number | null)[]>} */
  const { consumption, balance } = meter;
  const notes = time.map((_, index) => doubt(meter, index));
  const seen = consumption.map((used, index) =>
    used === null || balance[index] === null ? null : used - balance[index],
  );
  const unknown = consumption.map((used, index) => (balance[index] === null ? used : null));
  const traces = [
    { label: 'Sub-meters', time, values: seen, notes, colour: 0 },
    { label: 'Unaccounted for', time, values: balance, notes, colour: 1 },
  ];
  return unknown.some((used) => used !== null)
    ? [...traces, { label: 'Split unknown', time, values: unknown, notes, colour: 7 }]
    : traces;
}

/** @param {Series | undefined} series @param {string} aggregate */
export const unitOf = (series, aggregate) => series?.units?.[aggregate] ?? series?.unit ?? null;

/** @param {(number | null)[]} values */
export const total = (values) =>
  values.reduce(
    (sum, value) => (value === null ? sum : (sum ?? 0) + value),
    /** @type {number | null} */ (null),
  );

/** The mean of 350° and 30° is 10°. @param {number[]} values @param {string | null} unit */
export function meanDirection(values, unit) {
  const turn = fullTurn(unit);
  const radians = values.map((value) => (2 * Math.PI * value) / turn);
  const [east, north] = [Math.sin, Math.cos].map((part) => total(radians.map(part)) ?? 0);
  if (Math.hypot(east, north) < 1e-9) return null;
  return ((Math.atan2(east, north) / (2 * Math.PI) + 1) % 1) * turn;
}
