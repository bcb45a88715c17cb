// The list of sources with their state, lag, rate and rejects.

import { ask, path } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { exact, number } from '../lib/format.js';
import { rejectTable } from '../lib/jobs.js';
import { poll } from '../lib/live.js';
import { link } from '../lib/route.js';
import { share } from '../lib/share.js';
import { SECOND, ago } from '../lib/time.js';
import { badge, card, liveBadge, page, quiet, table } from '../lib/widgets.js';

/** @param {SourceStatus} source @param {Child} name */
function row(source, name) {
  const rejected = source.rejected + source.rejected_messages;
  return [
    name,
    [badge(source.state), source.reason && h('small', 'prose', source.reason)],
    exact(source.lag),
    number(source.readings_per_second),
    exact(source.accepted),
    rejected ? h('b', 'alarming', exact(rejected)) : 0,
    h('span', 'nowrap', source.last_arrival ? ago(source.last_arrival) : '–'),
  ];
}

/** @param {Visit} visit */
export async function sources({ signal }) {
  const [listed, refused] = [h('div'), h('div')];
  await Promise.all([
    poll(2 * SECOND, signal, async () => {
      /** @type {Status} */
      const status = await ask({ path: 'status' }, signal);
      const rows = [
        ...status.sources.map((source) =>
          row(source, [
            h('a', { href: link(path`sources/${source.name}`) }, source.name),
            h('small', null, source.dataset && `into ${source.dataset}`),
          ]),
        ),
        row(status.writes, [h('span', 'nowrap', 'Line protocol'), h('small', null, 'posted to /write')]),
      ];
      patch(
        listed,
        table(
          'Sources',
          ['Source', 'State', 'Lag', 'Readings/s', 'Accepted', 'Rejected', 'Last message'],
          rows,
          [2, 3, 4, 5, 6],
        ),
      );
    }),
    poll(10 * SECOND, signal, async () => {
      const { rejects } = await ask({ path: 'rejects', params: { limit: 20 } }, signal);
      patch(refused, rejects.length ? rejectTable(rejects) : quiet('Nothing has been rejected.'));
    }),
  ]);
  return page(
    {
      title: 'Sources',
      about: [
        liveBadge(),
        h('span', null, 'Where readings come from. Counts are of live messages since Weir started.'),
      ],
      actions: share('sources', () => ({ path: 'sources' })),
    },
    h('div', 'card', listed),
    card('Latest rejects', refused),
  );
}
