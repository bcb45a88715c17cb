// The form that corrects an import's mapping. It holds only what the user has said; the server works out the rest.

import { h } from '../lib/dom.js';
import { exact, unitName } from '../lib/format.js';
import { OWN_ZONE } from '../lib/time.js';
import { button, folded, input, labelled, select, table } from '../lib/widgets.js';

/** @typedef {{from: string, role: string, name: string, unit: string, kind: string, ownUnit?: boolean}} Column */
/** `columns` is null until the user changes one. @typedef {{options: Record<string, string>, columns: Column[] | null}} Choices */

/** The labels of the import's parameters. */
export const LABELS = new Map([
  ['dataset', 'Dataset'],
  ['timezone', 'Time zone'],
  ['time', 'Time column'],
  ['time_format', 'Time format'],
  ['tag', 'Tag column'],
  ['set', 'Fixed tag'],
  ['source', 'Source'],
  ['delimiter', 'Separator'],
  ['decimal', 'Decimal mark'],
  ['header_row', 'Header line'],
  ['encoding', 'Encoding'],
  ['sheet', 'Sheet'],
]);

/** @type {[string, string][]} */
const ROLES = [
  ['field', 'Readings'],
  ['tag', 'A tag'],
  ['skip', 'Leave out'],
];
/** @type {[string, string][]} */
const KINDS = [
  ['', 'Automatic'],
  ['sample', 'A level'],
  ['step', 'A level, sent on change'],
  ['counter', 'A meter’s running total'],
  ['interval', 'Use in each interval'],
];

/** @param {any} report @returns {Definition} The rules of the first file. */
const rulesOf = (report) => report?.definitions.sources?.[report.files[0].source] ?? {};

/** The columns that the server proposes to store. @param {any} report @returns {Column[]} */
function proposed(report) {
  const { tags = {}, fields = {} } = rulesOf(report);
  const plain = (/** @type {[string, Definition]} */ [name, rule]) =>
    name !== '*' && !rule.value && !rule.across && !rule.expr && !rule.name;
  const column =
    (/** @type {string} */ role) =>
    (/** @type {[string, Definition]} */ [name, rule]) => ({
      from: rule.from ?? name,
      role,
      name,
      unit: rule.unit ?? '',
      kind: '',
    });
  // Naming one field leaves out the unnamed, so rules that cannot be put as a list of columns are not offered as one.
  if (!Object.entries(fields).every(plain)) return [];
  return [
    ...Object.entries(tags).filter(plain).map(column('tag')),
    ...Object.entries(fields).map(column('field')),
  ];
}

/** @param {Choices} choices @returns {Pairs} */
export function importParams({ options, columns }) {
  const own = Object.entries(options).filter(([name, value]) => value && !(columns && name === 'tag'));
  /** @type {Pairs} */
  const pairs = own.flatMap(([name, value]) =>
    (['time', 'set'].includes(name) ? value.split(' + ') : [value]).map(
      (part) => /** @type {[string, string]} */ ([name, part]),
    ),
  );
  for (const { from, role, name, unit, ownUnit, kind } of columns ?? []) {
    if (role !== 'skip') pairs.push([role, `${name}=${from}`]);
    if (role === 'field' && unit && ownUnit) pairs.push(['unit', `${name}=${unit}`]);
    if (role === 'field' && kind) pairs.push(['kind', `${name}=${kind}`]);
  }
  return pairs;
}

/** @param {Choices} choices @param {any} report @param {() => void} changed */
export function columnTable(choices, report, changed) {
  const columns = choices.columns ?? proposed(report);
  const rows = columns.map((column, index) => {
    const set = (/** @type {Partial<Column>} */ change) => {
      Object.assign(column, change);
      choices.columns = columns;
      changed();
    };
    const named = (/** @type {string} */ label) => ({
      id: `column-${index}-${label}`,
      'aria-label': `${label} of ${column.from}`,
    });
    const stored = column.role === 'field';
    const like = report?.suggestions.find(
      (/** @type {any} */ one) =>
        [column.from, column.name].includes(one.column) && one.field !== column.name,
    );
    return [
      h('b', null, column.from),
      select(ROLES, column.role, (role) => set({ role }), named('Use')),
      column.role !== 'skip' && [
        input(column.name, (name) => set({ name: name || column.name }), named('Name')),
        stored &&
          like &&
          h(
            'small',
            null,
            button(
              `Looks like ${like.field}${like.unit ? ` (${unitName(like.unit)})` : ''}`,
              () => set({ name: like.field }),
              { class: 'plain' },
            ),
          ),
      ],
      stored && input(column.unit, (unit) => set({ unit, ownUnit: true }), named('Unit')),
      stored && select(KINDS, column.kind, (kind) => set({ kind }), named('Kind')),
      stored && exact(report?.fields[column.name]?.readings),
    ];
  });
  return (
    rows.length > 0 && table('Columns', ['Column', 'Holds', 'Name', 'Unit', 'Kind', 'Readings'], rows, [5])
  );
}

/** @param {Choices} choices @param {any} report @param {string[]} blamed The parameters that an error asks for.
 * @param {() => void} changed */
export function optionFields(choices, report, blamed, changed) {
  const [{ time = {} }, file] = [rulesOf(report), report?.files[0] ?? {}];
  /** @param {string} name @param {unknown} found What the server worked out. @param {(string | [string, string])[]} [options] @param {string} [hint] */
  const field = (name, found, options, hint) => {
    const set = (/** @type {string} */ value) => {
      choices.options[name] = value;
      // These decide which columns there are.
      if (['delimiter', 'header_row', 'sheet', 'encoding', 'source', 'time', 'tag'].includes(name))
        choices.columns = null;
      changed();
    };
    const attributes = { id: `import-${name}`, 'aria-invalid': blamed.includes(name) && 'true' };
    const value = choices.options[name] ?? '';
    const control = options
      ? select([['', found ? `Found: ${found}` : 'Automatic'], ...options], value, set, attributes)
      : input(value, set, { ...attributes, placeholder: found });
    return labelled(LABELS.get(name) ?? name, control, hint);
  };
  const rare = ['tag', 'source', 'delimiter', 'decimal', 'header_row', 'encoding', 'sheet'];
  const more = folded(
    'How the file is read',
    h(
      'div',
      'fields',
      field('delimiter', file.delimiter?.replace('\t', 'tab'), [
        [',', 'Comma'],
        [';', 'Semicolon'],
        ['tab', 'Tab'],
        ['|', 'Bar'],
        [' ', 'Space'],
      ]),
      field('decimal', file.decimal, [
        ['.', 'Point'],
        [',', 'Comma'],
      ]),
      field('header_row', file.header_row, undefined, '0 if there is none'),
      field('encoding', null, ['utf-8', 'windows-1252', 'utf-16le', 'iso-8859-2', 'shift_jis']),
      field('sheet', null),
      field('tag', null, undefined, 'The column that tells series apart'),
      field('source', file.source, undefined, 'The name of saved rules'),
    ),
  );
  more.open = rare.some((name) => blamed.includes(name) || name in choices.options);
  const main = h(
    'div',
    'fields',
    field('dataset', null, undefined, 'A new one, or one to add to'),
    field(
      'timezone',
      time.timezone,
      [...new Set([OWN_ZONE, 'UTC', ...Intl.supportedValuesOf('timeZone')])],
      'Where the readings were taken',
    ),
    field('time', [time.from ?? []].flat().join(' + '), undefined, 'Join two with “ + ”'),
    field('time_format', time.format ?? (report && 'rfc3339'), undefined, 'dmy, mdy, epoch_s or a pattern'),
    field('set', null, undefined, 'Optional, such as room=lab'),
  );
  return [main, more];
}
