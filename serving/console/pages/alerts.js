// The list of episodes and, for admins, of the rules that raise them.

import { ask, list, path } from '../lib/api.js';
import { h, icon, patch } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { poll } from '../lib/live.js';
import { link, varied } from '../lib/route.js';
import { share } from '../lib/share.js';
import { SECOND } from '../lib/time.js';
import { badge, card, empty, page, quiet, table, tabs } from '../lib/widgets.js';
import { ACTIVE, episodeTable, unjudged } from './episodes.js';

const PAGE = 50;
const STATES = new Map([
  ['active', ACTIVE],
  ['over', ['resolved', 'ended', 'withdrawn']],
  ['all', []],
]);

/** @param {Definition[]} rules */
function ruleTable(rules) {
  if (!rules.length)
    return quiet('There are no rules yet. A rule can watch for leaks, silence, stagnant water or a limit.');
  const rows = rules.map(({ name, title, rule, select, enabled, status }) => [
    [h('a', { href: link(path`rules/${name}`) }, name), title && h('small', null, title)],
    words(rule),
    Object.values(select ?? {})
      .flatMap((value) => (typeof value === 'string' ? value : Object.values(value)))
      .join(' · ') || 'Weir itself',
    [
      badge(status.error ? 'failed' : enabled === false ? 'off' : 'watching'),
      [status.error, status.delivery_error].map((error) => error && h('small', 'prose', error)),
      select &&
        enabled !== false &&
        !status.error &&
        status.series === 0 &&
        h('small', 'prose', h('a', { href: link('status') }, 'It matches no series yet.')),
      status.unjudged > 0 && h('small', 'prose', unjudged(status.unjudged)),
    ],
    status.open ? h('a', { href: link('alerts', { alert: name }) }, status.open) : 0,
  ]);
  return table('Rules', ['Rule', 'Looks for', 'In', 'State', 'Open'], rows, [4]);
}

/** @param {Visit} visit */
export async function alerts({ query, me, signal }) {
  const [show, offset, alert] = [
    query.get('show') ?? 'active',
    Number(query.get('offset') ?? 0),
    query.get('alert'),
  ];
  const call = {
    path: 'episodes',
    params: { state: STATES.get(show), alert, offset: offset || null, limit: PAGE },
  };
  const [episodes, rules] = [h('div', 'stack'), h('div')];
  await poll(3 * SECOND, signal, async () => {
    const [found, defined] = await Promise.all([ask(call, signal), me.admin ? list('alerts', signal) : []]);
    const none =
      show === 'active'
        ? empty('check', 'All clear', 'No alert is open.')
        : empty('alert', 'No episodes', 'An episode is one stretch of time for which a rule held.');
    const turn = (/** @type {string} */ label, /** @type {number} */ to) =>
      h('a', { class: 'button', href: varied({ offset: to || null }) }, label);
    const pages = [
      offset > 0 && turn('Newer', Math.max(0, offset - PAGE)),
      found.next_offset && turn('Older', found.next_offset),
    ].filter(Boolean);
    patch(
      episodes,
      found.episodes.length ? episodeTable(found.episodes) : none,
      pages.length > 0 && h('div', 'row', pages),
    );
    patch(rules, ruleTable(defined));
  });
  const filter = tabs(
    'State',
    [...STATES.keys()].map((name) => [words(name), varied({ show: name, offset: null }), name === show]),
  );
  const chip =
    alert &&
    h(
      'a',
      { class: 'chip', href: varied({ alert: null }), 'aria-label': `Remove the filter ${alert}` },
      alert,
      icon('close'),
    );
  return page(
    {
      title: 'Alerts',
      about: 'What the rules have found, newest first.',
      actions: share('episodes', () => call),
    },
    card({ title: 'Episodes', actions: [chip, filter] }, episodes),
    me.admin &&
      card(
        {
          title: 'Rules',
          actions: h('a', { class: 'button', href: link('rules') }, icon('plus'), 'New rule'),
        },
        rules,
      ),
  );
}
