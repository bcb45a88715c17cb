// The list of datasets, and each one's page: metadata, fields and attached files.

import { ask, download, list, path, upload } from '../lib/api.js';
import { fill, h, icon } from '../lib/dom.js';
import { bytes, compact, counted, exact, number, unitName, words } from '../lib/format.js';
import { progressIn } from '../lib/jobs.js';
import { link } from '../lib/route.js';
import { share } from '../lib/share.js';
import { ago, when } from '../lib/time.js';
import {
  attempt,
  badge,
  button,
  card,
  confirmed,
  empty,
  facts,
  notice,
  page,
  quiet,
  stat,
  table,
  toast,
} from '../lib/widgets.js';

const METADATA = [
  'project',
  'publisher',
  'contacts',
  'licence',
  'price',
  'keywords',
  'themes',
  'topic',
  'lineage',
  'language',
  'issued',
  'stage',
  'embargo_until',
  'retention',
];

/** @param {Visit} visit */
export async function datasets({ me, signal }) {
  /** @type {Dataset[]} */
  const all = await list('datasets', signal);
  const cards = all.map(({ name, title, description, fields, series, readable, visibility }) => {
    const names = Object.keys(fields ?? {});
    return h(
      'a',
      { class: 'card linked', href: link(path`datasets/${name}`) },
      h(
        'div',
        'stat',
        h('h2', null, title ?? name),
        h('span', 'detail', name, ' · ', readable ? counted(series, 'series', 'series') : 'description only'),
      ),
      description && h('p', 'clamped', description),
      h(
        'div',
        'row',
        names.slice(0, 6).map((field) => h('span', 'badge', field)),
        names.length > 6 && h('small', null, `and ${names.length - 6} more`),
        visibility && visibility !== 'private' && h('span', 'badge warn', words(visibility)),
      ),
    );
  });
  const none = empty(
    'dataset',
    'No datasets yet',
    'A dataset appears when its first readings arrive.',
    me.admin && h('a', { class: 'button primary', href: link('import') }, 'Import a file'),
  );
  return page(
    {
      title: 'Datasets',
      about: 'What is stored, who made it, and on what terms.',
      actions: share('datasets', () => ({ path: 'datasets', params: { limit: 10000 } })),
    },
    cards.length ? h('div', 'tiles', cards) : h('div', 'card', none),
  );
}

/** @param {Dataset} dataset */
function fieldTable({ name, profiles = [], fields }) {
  if (!profiles.length) return quiet('It has no readings yet.');
  const rows = profiles.map(({ field, kind, unit, text, series, readings, bad, min, mean, max }) => [
    [
      h('a', { href: link('chart', { dataset: name, field }) }, field),
      h('small', null, fields?.[field]?.description),
    ],
    text ? 'Text' : words(kind),
    unitName(unit),
    ...[series, readings, bad].map(exact),
    // A profile's mean is arithmetic, which would make south of 350° and 10°.
    ...[min, kind === 'direction' ? null : mean, max].map(number),
  ]);
  return table(
    'Fields',
    ['Field', 'Kind', 'Unit', 'Series', 'Readings', 'Bad', 'Lowest', 'Mean', 'Highest'],
    rows,
    [3, 4, 5, 6, 7, 8],
  );
}

/** @param {string} name @param {Visit} visit */
async function attachments(name, { me, signal }) {
  const route = path`datasets/${name}/attachments`;
  const [listed, progress] = [h('div'), h('div')];
  /** @type {{name: string, bytes: number, added: string, sha256: string}[]} */
  let files = [];
  const own = (/** @type {string} */ file) => `${route}/${encodeURIComponent(file)}`;

  async function refresh() {
    files = await list(route, signal);
    const rows = files.map((file) => [
      button(file.name, () => download({ path: own(file.name) }, file.name), {
        class: 'plain',
        title: `SHA-256 ${file.sha256}`,
      }),
      h('span', 'nowrap', bytes(file.bytes)),
      h('span', 'nowrap', ago(file.added)),
      me.admin &&
        button('Remove', () => remove(file.name), {
          class: 'button small',
          'aria-label': `Remove ${file.name}`,
        }),
    ]);
    fill(
      listed,
      rows.length
        ? table('Attachments', ['File', 'Size', 'Added', ''], rows, [1, 3])
        : quiet('No drawings, calibration sheets or other files are attached.'),
    );
  }

  /** @param {string} file */
  async function remove(file) {
    if (!(await confirmed(`Remove ${file}?`, 'The file is deleted, and cannot be brought back.', 'Remove')))
      return;
    await ask({ path: own(file), method: 'DELETE' }, signal);
    await refresh();
    adder.focus();
  }

  async function attach() {
    const chosen = [...(chooser.files ?? [])];
    chooser.value = '';
    for (const file of chosen) {
      const replace = files.some((other) => other.name === file.name);
      if (
        replace &&
        !(await confirmed(`Replace ${file.name}?`, 'The file of that name is deleted.', 'Replace'))
      )
        continue;
      const sending = new AbortController();
      const show = progressIn(progress, () => sending.abort());
      const call = { path: own(file.name), params: { replace: String(replace) }, method: 'PUT', body: file };
      await upload(call, (part) => show(`Sending ${file.name}…`, part), sending.signal).finally(() =>
        fill(progress),
      );
      toast(`${file.name} is attached.`);
      await refresh();
    }
  }

  const chooser = h('input', { type: 'file', multiple: true, hidden: true, onchange: () => attempt(attach) });
  const adder = button([icon('upload'), 'Attach a file'], () => chooser.click());
  await refresh();
  return card({ title: 'Attachments', actions: me.admin && [adder, chooser] }, progress, listed);
}

/** @param {Visit} visit */
export async function dataset(visit) {
  const { name, me, signal } = visit;
  const call = { path: path`datasets/${name}` };
  /** @type {Dataset} */
  const own = await ask(call, signal);
  const zone = own.timezone ?? 'UTC';
  const time = (/** @type {string} */ label, /** @type {string | null | undefined} */ at) =>
    at && stat(label, ago(at), when(at, zone));
  const exports = [
    button('DCAT', () => download({ path: `${call.path}/dcat` }, `${name}.jsonld`), {
      class: 'button small',
    }),
    button('ISO 19139', () => download({ path: `${call.path}/iso19139` }, `${name}.xml`), {
      class: 'button small',
    }),
  ];
  const lacking = [...new Set([own.missing?.dcat ?? [], own.missing?.inspire ?? []].flat())];
  const charted =
    own.series > 0 &&
    h(
      'a',
      { class: 'button primary', href: link('chart', { dataset: name }) },
      icon('series'),
      h('span', null, 'Chart'),
    );
  return page(
    {
      title: own.title ?? name,
      about: [badge(own.visibility ?? 'private'), h('span', null, name)],
      back: ['Datasets', link('datasets')],
      actions: [charted, share(name, () => call)],
    },
    own.readable
      ? [
          h(
            'div',
            'card',
            h(
              'div',
              'stats',
              stat('Series', compact(own.series)),
              stat('Readings', compact(own.readings ?? 0)),
              time('First reading', own.from),
              time('Last reading', own.to),
            ),
          ),
          card('Fields', fieldTable(own)),
        ]
      : notice('info', 'You may see this dataset’s description, but not its readings.'),
    h(
      'div',
      'halves',
      card(
        { title: 'About', actions: exports },
        own.description && h('p', null, own.description),
        facts([
          ['Time zone', zone],
          ['Tags', own.tags.join(', ')],
          ...METADATA.map(
            (key) => /** @type {[string, string]} */ ([words(key), [own[key] ?? []].flat().join(', ')]),
          ),
        ]),
        me.admin &&
          lacking.length > 0 &&
          h(
            'small',
            null,
            `To be published under DCAT-AP and INSPIRE, it still needs: ${lacking.join(', ')}.`,
          ),
      ),
      (me.admin || own.whole || own.visibility === 'public') && (await attachments(name, visit)),
    ),
  );
}
