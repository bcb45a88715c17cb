// One episode: its evidence drawn over its series, what has been done about it, and what can be.

import { chartLink, episodeChart, episodeParams, surroundings, zoneOf } from '../charts/episode.js';
import { ask, path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { poll } from '../lib/live.js';
import { link } from '../lib/route.js';
import { share } from '../lib/share.js';
import { SECOND, when } from '../lib/time.js';
import { badge, button, card, labelled, page, problem, toast } from '../lib/widgets.js';
import { ACTIVE, evidence, finding, heading, period } from './episodes.js';

/** @param {Episode} episode @param {string} zone */
function history(episode, zone) {
  const items = episode.history.map(({ event, time, by, note }) =>
    h(
      'li',
      null,
      h('b', null, words(event)),
      by && ` by ${by}`,
      h('small', null, when(time, zone)),
      note && h('p', null, note),
    ),
  );
  return h('ol', 'timeline', items);
}

/** @param {Visit} visit */
export async function episode({ name, me, signal }) {
  const call = { path: path`episodes/${name}` };
  /** @type {Episode} */
  const first = await ask(call, signal);
  const [zone, span] = [await zoneOf(first, signal), surroundings(first)];
  const [about, findings, past] = [h('span', 'row'), h('div', 'stack'), h('div')];
  const note = h('textarea', { rows: 3, placeholder: 'What was found, or who is on the way' });
  const act = (/** @type {string} */ verb) => async () => {
    const changed = await ask(
      { path: `${call.path}/${verb}`, body: JSON.stringify({ note: note.value.trim() || undefined }) },
      signal,
    );
    note.value = '';
    show(changed);
    toast(`The episode is ${changed.state}.`);
    (respond.hidden ? past.closest('main') : note)?.focus();
  };
  const [acknowledge, resolve] = [
    button('Acknowledge', act('acknowledge'), { class: 'button primary' }),
    button('Resolve', act('resolve')),
  ];
  const respond = card('Respond', labelled('Note', note), h('div', 'row', acknowledge, resolve));

  /** @param {Episode} now */
  function show(now) {
    patch(
      about,
      badge(now.state),
      h('span', null, `${period(now)}, from ${when(now.start, zone)} (${zone})`),
    );
    patch(findings, h('p', 'large', finding(now)), evidence(now));
    patch(past, history(now, zone));
    acknowledge.hidden = now.state !== 'open';
    respond.hidden = !ACTIVE.includes(now.state) || !(me.admin || me.write);
  }

  const drawable = first.query.length > 0;
  const [chart] = await Promise.all([
    drawable && episodeChart([first], { span, zone, size: 'large' }, signal).catch(problem),
    poll(3 * SECOND, signal, async () => show(await ask(call, signal))),
  ]);
  const actions = [
    drawable && h('a', { class: 'button', href: chartLink(first, span) }, 'Open the series'),
    me.admin && h('a', { class: 'button', href: link(path`rules/${first.alert}`) }, 'Rule and backtest'),
  ];
  return page(
    {
      title: heading(first),
      about,
      back: ['Alerts', link('alerts')],
      actions: share(`episode-${first.id}`, () =>
        drawable ? { path: 'series', params: episodeParams(first, span) } : call,
      ),
    },
    card({ title: words(first.rule), actions }, findings, chart),
    h('div', 'halves', respond, card('History', past)),
  );
}
