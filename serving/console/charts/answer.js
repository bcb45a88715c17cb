// Charts a SQL answer: lines if it has a column of times, and otherwise a bar for each row.

import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { MINUTE } from '../lib/time.js';
import { quiet } from '../lib/widgets.js';
import { plot } from './plot.js';
import { readingTraces } from './traces.js';

const MOST_LINES = 24;
const MOST_BARS = 50;
const TIME = /^\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[-+][\d:]+)?)?$/;

/** A time without a zone is in the session's, which is UTC. @param {Value} text */
const parse = (text) =>
  Date.parse(
    String(text)
      .replace(' ', 'T')
      .replace(/T[\d:.]+$/, '$&Z'),
  );

/** @param {string} name @param {[string, number | null][]} all */
function bars(name, all) {
  const shown = all.slice(0, MOST_BARS);
  const values = shown.map(([, value]) => value ?? 0);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const percent = (/** @type {number} */ value) => `${(value / (high - low || 1)) * 100}%`;
  const rows = shown.map(([label, value]) => {
    const style = {
      'margin-left': percent(Math.min(0, value ?? 0) - low),
      width: percent(Math.abs(value ?? 0)),
    };
    return [h('span', null, label), h('div', null, h('i', { style })), h('b', null, number(value))];
  });
  return [
    h('h3', null, name),
    h('div', 'bars', rows),
    all.length > MOST_BARS && quiet(`These are the first ${MOST_BARS} rows.`),
  ];
}

/** @param {{columns: string[], rows: Value[][]}} answer @returns {Child} */
export function answerChart({ columns, rows }) {
  const holding = (/** @type {(value: Value) => boolean} */ test) =>
    columns.flatMap((_, column) =>
      rows.some((row) => row[column] !== null) &&
      rows.every((row) => row[column] === null || test(row[column]))
        ? column
        : [],
    );
  const numbers = holding((value) => typeof value === 'number');
  const [clock] = holding((value) => typeof value === 'string' && TIME.test(value));
  const texts = holding((value) => typeof value === 'string').filter((column) => column !== clock);
  const label = (/** @type {Value[]} */ row) =>
    texts
      .map((column) => row[column])
      .filter(Boolean)
      .join(' · ');
  if (!numbers.length) return quiet('A chart needs a column of numbers.');
  if (clock === undefined) {
    // With nothing else to name the rows by, the first column of numbers does, as an hour or a year would.
    const key = texts.length || numbers.length === 1 ? undefined : numbers.shift();
    const name = (/** @type {Value[]} */ row, /** @type {number} */ index) =>
      String(key === undefined ? label(row) || index + 1 : row[key]);
    return numbers.map((column) =>
      bars(
        columns[column],
        rows.map((row, index) => [name(row, index), /** @type {number | null} */ (row[column])]),
      ),
    );
  }
  const timed = rows.filter((row) => row[clock] !== null).map((row) => ({ row, time: parse(row[clock]) }));
  timed.sort((a, b) => a.time - b.time);
  /** @type {Map<string, Series>} */
  const lines = new Map();
  for (const { row, time } of timed) {
    for (const column of numbers.filter((own) => row[own] !== null)) {
      const field = [label(row), (numbers.length > 1 || !label(row)) && columns[column]]
        .filter(Boolean)
        .join(' · ');
      const line = lines.get(field) ?? { dataset: '', field, tags: {}, unit: null, time: [], value: [] };
      line.time.push(time);
      line.value?.push(row[column]);
      lines.set(field, line);
    }
  }
  const [from, to] = [timed[0].time, timed[timed.length - 1].time];
  const chart = plot({ label: 'Chart of the answer', zone: 'UTC', size: 'large' });
  const traces = readingTraces([...lines.values()].slice(0, MOST_LINES), { most: Infinity });
  chart.draw({
    traces,
    span: from < to ? { from, to } : { from: from - MINUTE, to: to + MINUTE },
    unit: null,
  });
  return [
    chart.element,
    h(
      'small',
      null,
      'Times are in UTC.',
      lines.size > MOST_LINES && ` These are the first ${MOST_LINES} of ${lines.size} lines.`,
    ),
  ];
}
