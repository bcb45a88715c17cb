// An alert's rule: edit it, see what it would have found in the past, and save it.

import { episodeChart, zoneOf } from '../charts/episode.js';
import { ask, list, path } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { editor } from '../lib/editor.js';
import { counted, words } from '../lib/format.js';
import { go, link, remember } from '../lib/route.js';
import { share } from '../lib/share.js';
import { instant, when } from '../lib/time.js';
import {
  button,
  card,
  confirmed,
  fillWith,
  input,
  labelled,
  notice,
  page,
  quiet,
  table,
  toast,
} from '../lib/widgets.js';
import { finding, period, subject, unjudged } from './episodes.js';

const MOST_ROWS = 200;

/** For each kind of rule, its own keys: the label, and the default or an example.
 * @type {Record<string, Record<string, [string, string]>>} */
const SETTINGS = {
  continuous_flow: { quiet: ['A quiet hour holds at most', '2 L'], for: ['No quiet hour for', '24h'] },
  night_flow: {
    share: ['Share of the day’s flow', '0.25'],
    floor: ['At least', '10 L/h'],
    nights: ['Nights in a row', '3'],
  },
  stagnation: { volume: ['Less than', 'such as 50 L'], days: ['Days', '3'] },
  balance: {
    share: ['Share unaccounted for', 'such as 0.1'],
    every: ['Judged every', '1d'],
    for: ['For', ''],
    floor: ['At least', ''],
  },
  unusual_day: {
    deviations: ['Deviations', '4'],
    share: ['Least change, as a share', '0.3'],
    floor: ['At least', ''],
  },
  threshold: {
    above: ['Above', ''],
    below: ['Or below', ''],
    clear: ['Clears at', ''],
    agg: ['Aggregate', 'mean'],
    every: ['Judged every', '1m'],
    for: ['For', ''],
  },
  silence: { for: ['Silent for', 'such as 2h'] },
  job_failed: {},
  source_stopped: { for: ['For', '5m'] },
};
const OF_WEIR = ['job_failed', 'source_stopped'];

/** @param {Dataset[]} datasets @returns {Parameters<typeof editor>[1]} */
const form = (datasets) => (definition, bind) => {
  const fields = Object.keys(datasets.find(({ name }) => name === definition.select?.dataset)?.fields ?? {});
  const own = Object.entries(SETTINGS[definition.rule] ?? {});
  return h(
    'div',
    'fields',
    labelled(
      'Looks for',
      bind(['rule'], { options: Object.keys(SETTINGS).map((kind) => [kind, words(kind)]) }),
    ),
    !OF_WEIR.includes(definition.rule) && [
      labelled(
        'Dataset',
        bind(['select', 'dataset'], { options: [['', 'Any'], ...datasets.map(({ name }) => name)] }),
      ),
      labelled('Field', bind(['select', 'field'], { options: [['', 'Any'], ...fields] })),
    ],
    own.map(([key, [label, placeholder]]) =>
      labelled(label, bind([key], { placeholder, numeric: !['for', 'every'].includes(key) })),
    ),
    labelled('Title', bind(['title'])),
  );
};

/**
 * Drops what the form set for another kind of rule, which the server would refuse.
 * @param {Definition} definition
 */
function pruned(definition) {
  const foreign = (/** @type {string} */ key) =>
    key === 'select'
      ? OF_WEIR.includes(definition.rule)
      : Object.values(SETTINGS).some((keys) => key in keys) && !(key in (SETTINGS[definition.rule] ?? {}));
  return Object.fromEntries(Object.entries(definition).filter(([key]) => !foreign(key)));
}

/**
 * @param {{episodes: Episode[], series: number, unjudged: number, warnings?: string[]}} found
 * @param {Record<string, string>} range
 * @param {AbortSignal} signal
 */
async function findings({ episodes, series, unjudged: blind, warnings = [] }, range, signal) {
  const count = `${counted(episodes.length, 'episode')} over ${counted(series, 'series', 'series')}`;
  const verdict = [
    notice('info', `This rule would have raised ${count}. Nothing was stored, and nobody was told.`),
    blind > 0 && notice('warn', unjudged(blind)),
    ...warnings.map((warning) => notice('warn', warning)),
  ];
  if (!episodes.length) return verdict;
  const [zone, picture] = [await zoneOf(episodes[0], signal), h('div', 'stack')];
  const span = { from: instant(range.from, zone), to: instant(range.to, zone) };
  const draw = (/** @type {Episode} */ chosen) => {
    const alike = episodes.filter((other) => JSON.stringify(other.query) === JSON.stringify(chosen.query));
    return fillWith(
      picture,
      async () =>
        chosen.query.length > 0 && [
          h('h3', null, subject(chosen)),
          await episodeChart(alike, { span, zone, size: 'medium' }, signal),
        ],
    );
  };
  await draw(episodes[0]);
  const rows = episodes
    .slice(0, MOST_ROWS)
    .map((episode) => [
      button(subject(episode), () => draw(episode), { class: 'plain' }),
      [h('span', 'nowrap', when(episode.start, zone)), h('small', null, period(episode))],
      h('div', 'prose', finding(episode)),
    ]);
  return [
    verdict,
    picture,
    table('Episodes found', ['Series', 'Began', 'Finding'], rows),
    episodes.length > MOST_ROWS && quiet(`The download has the other ${episodes.length - MOST_ROWS}.`),
  ];
}

/** @param {Visit} visit */
export async function rule({ name, query, signal }) {
  const [datasets, saved] = await Promise.all([
    list('datasets', signal),
    name ? ask({ path: path`alerts/${name}` }, signal) : { rule: 'continuous_flow' },
  ]);
  const { status, ...initial } = saved;
  delete initial.name;
  const outcome = h('div', 'stack');
  const edit = editor(initial, form(datasets), () => fill(outcome));
  const naming = input('', () => {}, { placeholder: 'such as night-leak' });
  const own = () => name || naming.value.trim();
  const range = { from: query.get('from') ?? 'now-30d', to: query.get('to') ?? 'now' };
  const call = () => ({
    path: path`alerts/${own() || 'draft'}/backtest`,
    params: range,
    body: JSON.stringify({ alerts: { [own() || 'draft']: pruned(edit.value()) } }),
  });
  const backtest = () => {
    remember(range);
    return fillWith(outcome, async () => findings(await ask(call(), signal), range, signal));
  };
  async function save() {
    if (!own()) throw new Error('Give the rule a name.');
    if (!name && (await list('alerts', signal)).some((other) => other.name === own()))
      throw new Error(`There is already a rule “${own()}”. Choose another name.`);
    await ask(
      { path: path`alerts/${own()}`, method: 'PUT', body: JSON.stringify(pruned(edit.value())) },
      signal,
    );
    toast('The rule is saved.');
    go(link(path`rules/${own()}`));
  }
  async function remove() {
    if (!(await confirmed(`Remove ${name}?`, 'It will raise no more episodes.', 'Remove'))) return;
    await ask({ path: path`alerts/${name}`, method: 'DELETE' }, signal);
    go(link('alerts'));
  }
  if (name && query.has('from')) await backtest();
  const bound = (/** @type {'from' | 'to'} */ end) =>
    labelled(
      words(end),
      input(range[end], (value) => (range[end] = value), { placeholder: '2026-03-28 or now-30d' }),
    );
  return page(
    {
      title: name || 'New rule',
      about: 'Try a rule on history before it wakes anyone.',
      back: ['Alerts', link('alerts')],
      actions: share('backtest', call),
    },
    status?.error && notice('bad', status.error),
    card(
      'Rule',
      !name && h('div', 'fields', labelled('Name', naming)),
      edit.element,
      h('div', 'row', button('Save the rule', save), name && button('Remove', remove)),
    ),
    card(
      'Backtest',
      h(
        'div',
        'options',
        bound('from'),
        bound('to'),
        button('Run the backtest', backtest, { class: 'button primary' }),
      ),
      outcome,
    ),
  );
}
