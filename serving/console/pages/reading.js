// The dialog about one reading: its exact time and value and, for an admin, the message that it came from.

import { ask } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { exact, tagText, withUnit, words } from '../lib/format.js';
import { link, tagParams } from '../lib/route.js';
import { iso, when } from '../lib/time.js';
import { badge, code, dialog, facts, fillWith, folded, quiet } from '../lib/widgets.js';

/** @param {any} arrival @param {string} zone */
function arrivalPanel(arrival, zone) {
  const { source, file, line, partition, offset, rules } = arrival;
  return h(
    'div',
    'stack tight',
    h('div', 'row spread', h('h3', null, 'Raw message'), badge(arrival.status)),
    code(arrival.message),
    facts([
      ['Read as', withUnit(exact(arrival.value), arrival.unit)],
      ['Arrived', when(arrival.arrival, zone, true)],
      [
        'Source',
        source ? h('a', { href: link(`sources/${encodeURIComponent(source)}`) }, source) : 'Line protocol',
      ],
      ['File', file && `${file}, line ${line}`],
      ['Kafka', offset !== null && `partition ${partition}, offset ${offset}`],
    ]),
    rules && folded('The rules that read it', code(JSON.stringify(rules, null, 2))),
  );
}

/**
 * @param {SeriesKey} series
 * @param {number} time
 * @param {string} zone
 * @param {Visit} visit
 * @param {string[]} tagNames The dataset's.
 */
export async function showReading({ dataset, field, tags, unit }, time, zone, { me, signal }, tagNames) {
  const [about, origin] = [h('div', null, quiet('Looking it up…')), h('div', 'stack')];
  dialog(`${field} at ${when(time, zone, true)}`, about, origin);
  // An empty value keeps out the series that have these tags and more.
  const key = {
    dataset,
    field,
    ...tagParams({ ...Object.fromEntries(tagNames.map((name) => [name, ''])), ...tags }),
  };
  /** @type {string | undefined} */
  let instant;
  await fillWith(about, async () => {
    // The chart has milliseconds, and a trace needs the time to the nanosecond.
    const params = { ...key, from: iso(time), to: iso(time + 1), unit };
    const [found] = (await ask({ path: 'series', params }, signal)).series;
    instant = found?.time[0];
    if (!instant) throw new Error('This reading has been deleted or moved since the chart was drawn.');
    return facts([
      ['Value', h('b', null, withUnit(exact(found.value[0]), found.unit))],
      ['Quality', words(found.quality?.[0] ?? 'good')],
      ['Series', [dataset, tagText(tags)].filter(Boolean).join(' · ')],
      ['Time in UTC', instant],
    ]);
  });
  if (!instant) return;
  origin.append(
    quiet(me.admin ? 'Finding its message in the archive…' : 'Only admins can see the raw message.'),
  );
  if (!me.admin) return;
  await fillWith(origin, async () => {
    const { arrivals } = await ask({ path: 'trace', params: { ...key, time: instant } }, signal);
    return arrivals.toReversed().map((/** @type {unknown} */ arrival) => arrivalPanel(arrival, zone));
  });
}
