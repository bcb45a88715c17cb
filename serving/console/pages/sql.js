// The SQL editor: the schema beside it, and the answer as a table or a chart.

import { ask } from '../lib/api.js';
import { answerChart } from '../charts/answer.js';
import { fill, h } from '../lib/dom.js';
import { counted, exact, number } from '../lib/format.js';
import { here, remember } from '../lib/route.js';
import { share } from '../lib/share.js';
import { button, card, empty, fillWith, page, quiet, table } from '../lib/widgets.js';

/** @typedef {{columns: string[], rows: Value[][]}} Answer */

const MOST_ROWS = 500;
const SCHEMA = `SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns
  WHERE table_schema IN ('public', 'weir') ORDER BY table_schema, table_name, ordinal_position`;

/**
 * Always safe, whatever the name: quoting only some would need the list of reserved words.
 * @param {string} name
 */
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/** @param {Answer} answer */
function tablesOf({ rows }) {
  /** @type {Map<string, {label: string, columns: {name: string, type: string}[]}>} */
  const tables = new Map();
  for (const [schema, name, column, type] of rows.map((row) => row.map(String))) {
    const [key, label] = schema === 'public' ? [quoted(name), name] : [`weir.${name}`, `weir.${name}`];
    const own = tables.get(key) ?? { label, columns: [] };
    own.columns.push({ name: column, type: type.replace(' with time zone', '').replace(' precision', '') });
    tables.set(key, own);
  }
  return tables;
}

/** A first statement that works on what is there. @param {ReturnType<typeof tablesOf>} tables */
function example(tables) {
  for (const [name, { columns }] of tables) {
    const field = columns.find(({ type }) => /double|float/i.test(type));
    // The catalog's tables and the views have a column that names a field. Datasets do not.
    if (!field || name.startsWith('weir.') || columns.some((column) => column.name === 'field')) continue;
    const tag = columns.slice(0, columns.indexOf(field)).find(({ type }) => /text|char/i.test(type));
    const selected = [
      "time_bucket('1 day', time) AS day",
      tag && quoted(tag.name),
      `avg(${quoted(field.name)}) AS mean`,
    ];
    const ending = `GROUP BY ${tag ? '1, 2' : '1'}\nORDER BY 1 DESC\nLIMIT 500`;
    return `SELECT ${selected.filter(Boolean).join(', ')}\nFROM ${name}\n${ending}`;
  }
  return 'SELECT * FROM weir.datasets';
}

/** @param {Answer} answer */
function answerTable({ columns, rows }) {
  const shown = rows.slice(0, MOST_ROWS);
  const numeric = columns.flatMap((_, column) =>
    shown.some((row) => typeof row[column] === 'number') ? column : [],
  );
  const cell = (/** @type {unknown} */ value) => {
    if (value === null) return h('span', 'muted', 'null');
    return typeof value === 'object'
      ? JSON.stringify(value)
      : typeof value === 'number' && Number.isInteger(value)
        ? value
        : exact(/** @type {Value} */ (value));
  };
  const grid = table(
    'Answer',
    columns,
    shown.map((row) => row.map(cell)),
    numeric,
  );
  grid.classList.add('tall');
  return [
    grid,
    rows.length > MOST_ROWS &&
      quiet(`These are the first ${MOST_ROWS} rows. The chart and the download have them all.`),
  ];
}

/** @param {Visit} visit */
export async function sql({ query, signal }) {
  const tables = tablesOf(await ask({ path: 'sql', body: SCHEMA }, signal));
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    runner.click();
  };
  const statement = h(
    'textarea',
    {
      class: 'mono',
      rows: 7,
      spellcheck: 'false',
      autocapitalize: 'off',
      'aria-label': 'Statement',
      onkeydown,
    },
    query.get('q') ?? example(tables),
  );
  const call = () => ({ path: 'sql', body: statement.value });
  const outcome = h(
    'section',
    { class: 'card', 'aria-label': 'Answer' },
    empty('sql', 'Ask a question', 'Each dataset is a table. Statements can only read.'),
  );
  let running = new AbortController();

  /** @param {Answer} answer @param {number} ms */
  function present(answer, ms) {
    const [body, switches] = [h('div', 'stack'), h('div', 'tabs')];
    const show = (/** @type {string | null} */ view) => {
      remember({ view });
      const choice = (/** @type {string} */ label, /** @type {string | null} */ own) =>
        h(
          'button',
          { id: `as-${label}`, 'aria-pressed': String(own === view), onclick: () => show(own) },
          label,
        );
      fill(switches, choice('Table', null), choice('Chart', 'chart'));
      fill(body, view ? answerChart(answer) : answerTable(answer));
    };
    show(here().query.get('view') === 'chart' ? 'chart' : null);
    return [
      h(
        'header',
        null,
        h(
          'span',
          { class: 'muted', role: 'status' },
          `${counted(answer.rows.length, 'row')} in ${number(Math.ceil(ms))} ms`,
        ),
        switches,
      ),
      body,
    ];
  }

  async function run() {
    running = new AbortController();
    remember({ q: statement.value });
    stopper.hidden = false;
    const began = performance.now();
    await fillWith(outcome, async () =>
      present(await ask(call(), AbortSignal.any([signal, running.signal])), performance.now() - began),
    );
    if (document.activeElement === stopper) statement.focus();
    stopper.hidden = true;
  }

  const insert = (/** @type {string} */ text) => () => {
    statement.setRangeText(text, statement.selectionStart, statement.selectionEnd, 'end');
    statement.focus();
  };
  const schema = [...tables].map(([name, { label, columns }], index) => {
    const items = columns.map((column) =>
      h(
        'li',
        'leaf',
        h('button', { class: 'plain', onclick: insert(quoted(column.name)) }, column.name),
        h('small', null, column.type),
      ),
    );
    const whole = h(
      'li',
      'leaf',
      h('button', { class: 'plain muted', onclick: insert(name) }, 'Insert the table’s name'),
    );
    return h(
      'li',
      null,
      h(
        'details',
        { open: index === 0 },
        h('summary', null, h('b', null, label)),
        h('ul', null, items, whole),
      ),
    );
  });
  const runner = button('Run', run, { class: 'button primary' });
  const stopper = button('Stop', () => running.abort(), { hidden: true });
  // A statement may take long, so the page does not wait for it.
  if (query.has('q')) queueMicrotask(() => runner.click());
  return page(
    {
      title: 'SQL',
      about: 'PostgreSQL’s syntax, over recent and sealed readings alike.',
      actions: share('answer', call),
    },
    h(
      'div',
      'workbench',
      h(
        'div',
        'stack',
        h(
          'div',
          'card',
          statement,
          h('div', 'row', runner, stopper, h('small', 'hint', 'Ctrl+Enter runs it.')),
        ),
        outcome,
      ),
      card('Tables', h('div', 'tree', h('ul', null, schema))),
    ),
  );
}
