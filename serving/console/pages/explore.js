// Finding series: by words and facets, down the tree of entities, or on the map.

import { map } from '../charts/map.js';
import { amend, ask, list, search } from '../lib/api.js';
import { fill, h, icon } from '../lib/dom.js';
import { counted, isPosition, tagText, unitName, words } from '../lib/format.js';
import { here, link, remember, tagParams } from '../lib/route.js';
import { share } from '../lib/share.js';
import { button, card, empty, fillWith, page, quiet } from '../lib/widgets.js';
import { gridLayer, withLayer } from './layers.js';
import { alarmedEntities, entityPins, sensorPins } from './places.js';
import { tree } from './tree.js';

const FACETS = ['kind', 'dataset', 'class', 'unit', 'project', 'keyword', 'format', 'licence'];
const PAGE = 12;
const MOST_VALUES = 6;
const TYPING_MS = 150;

/** @param {Hit} hit */
function address({ kind, name, dataset, field, tags }) {
  if (kind === 'dataset') return link(`datasets/${encodeURIComponent(name)}`);
  if (kind === 'collection') return withLayer(name);
  return link('chart', kind === 'series' ? { dataset, field, ...tagParams(tags) } : { [kind]: name });
}

/** @param {Hit} hit */
function result(hit) {
  const { kind, name, title, dataset, field, tags, unit } = hit;
  const heading =
    kind === 'series'
      ? [field, ...Object.entries(tags).flatMap(([key, value]) => (isPosition(key) ? [] : value))].join(' · ')
      : (title ?? name);
  const details = [
    words(kind),
    hit.class?.replaceAll('_', ' '),
    ['dataset', 'collection'].includes(kind) ? title && name : dataset,
    kind === 'series' ? tagText(tags) : field,
  ];
  const picture = icon(/** @type {import('../lib/dom.js').Icon} */ (kind));
  const text = h('span', null, h('b', null, heading), h('small', null, details.filter(Boolean).join(' · ')));
  return h(
    'li',
    null,
    h('a', { href: address(hit) }, picture, text, unit && h('span', 'badge', unitName(unit))),
  );
}

/** @param {Found} found @param {URLSearchParams} query @param {(changes: Params) => unknown} change */
function facets(found, query, change) {
  return FACETS.map((facet) => {
    const chosen = query.getAll(facet);
    const counts = new Map([
      ...chosen.map((value) => /** @type {const} */ ([value, 0])),
      ...(found.facets[facet] ?? []).map(({ value, count }) => /** @type {const} */ ([value, count])),
    ]);
    const boxes = [...counts].map(([value, count]) => {
      const checked = chosen.includes(value);
      const onchange = () =>
        change({
          [facet]: checked ? chosen.filter((other) => other !== value) : [...chosen, value],
          offset: null,
        });
      const text =
        facet === 'unit' ? unitName(value) : ['kind', 'class'].includes(facet) ? words(value) : value;
      return h(
        'label',
        'check',
        h('input', {
          type: 'checkbox',
          id: `facet-${facet}-${encodeURIComponent(value)}`,
          checked,
          onchange,
        }),
        h('span', { title: value }, text),
        h('small', null, count),
      );
    });
    const rest =
      boxes.length > MOST_VALUES + 1 &&
      h('details', null, h('summary', null, `${boxes.length - MOST_VALUES} more`), boxes.splice(MOST_VALUES));
    return boxes.length > 0 && h('fieldset', null, h('legend', null, words(facet)), boxes, rest);
  });
}

/** @param {Visit} visit */
export async function explore(visit) {
  const { query, signal } = visit;
  const [filters, results, count] = [
    h('div', 'facets'),
    h('div', 'stack'),
    h('span', { class: 'muted', role: 'status' }),
  ];
  const call = () => {
    const own = [...here().query].filter(([name]) => [...FACETS, 'q', 'bbox', 'offset'].includes(name));
    return { path: 'search', params: search(own) };
  };
  let searching = new AbortController();

  /** @param {Params} changes @returns {Promise<void>} */
  function change(changes) {
    remember(changes);
    searching.abort();
    searching = new AbortController();
    const [{ params }, own] = [call(), AbortSignal.any([signal, searching.signal])];
    return fillWith(results, async () => {
      /** @type {Found} */
      const found = await ask({ path: 'search', params: amend(params, { limit: PAGE }) }, own);
      const offset = Number(params.get('offset') ?? 0);
      fill(filters, facets(found, params, change));
      count.textContent = counted(found.total, 'result');
      const turn = (/** @type {string} */ label, /** @type {number} */ to) =>
        button(label, () => change({ offset: to || null }), { id: `page-${label}` });
      return [
        params.has('bbox') &&
          h(
            'div',
            'row',
            button(
              ['In the map’s area', icon('close')],
              () => (box.focus(), change({ bbox: null, offset: null })),
              { class: 'chip' },
            ),
          ),
        found.results.length
          ? h('ul', { class: 'results', 'aria-label': 'Results' }, found.results.map(result))
          : empty(
              'search',
              'Nothing found',
              params.size
                ? 'Try fewer words, or fewer filters.'
                : 'Datasets, buildings and series will be listed here once there are some.',
            ),
        found.total > PAGE &&
          h(
            'div',
            'row spread',
            h('small', null, `${offset + 1} to ${offset + found.results.length}`),
            h(
              'div',
              'row',
              offset > 0 && turn('Previous', Math.max(0, offset - PAGE)),
              found.next_offset !== null && turn('Next', found.next_offset),
            ),
          ),
      ];
    });
  }

  let typing = 0;
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(
      () => signal.aborted || change({ q: box.value.trim() || null, offset: null }),
      TYPING_MS,
    );
  };
  const box = h('input', {
    type: 'search',
    value: query.get('q'),
    placeholder: 'A building, a sensor, a few words…',
    'aria-label': 'Search',
    oninput,
  });
  const [entities, sensors, alarmed, grid] = await Promise.all([
    list('entities', signal),
    sensorPins(signal),
    alarmedEntities(signal),
    gridLayer(visit),
    change({}),
  ]);
  const places = [...entityPins(entities, alarmed), ...sensors];
  const narrowing = h(
    'details',
    { class: 'narrowing', open: matchMedia('(min-width: 641px)').matches },
    h('summary', null, 'Filters'),
    filters,
  );
  return page(
    {
      title: 'Explore',
      about: 'Find a series by name, by place or by what it is part of.',
      actions: share('search', () => ({
        path: 'search',
        params: amend(call().params, { offset: null, limit: 1000 }),
      })),
    },
    h(
      'div',
      'explore',
      h(
        'section',
        { class: 'card', 'aria-label': 'Search' },
        h('div', 'searching', icon('search'), box, count),
        h('div', 'found', narrowing, results),
      ),
      h(
        'div',
        'stack',
        card(
          'Map',
          grid.controls,
          places.length || grid.backdrop
            ? map(places, (bbox) => change({ bbox, offset: null }), grid.backdrop)
            : quiet('Nothing has a position yet. Give an entity a location, or a sensor a lat and a lon.'),
        ),
        card(
          'Sites and buildings',
          entities.length
            ? tree(entities, alarmed)
            : quiet(
                'No entities are defined yet. They group series into sites, buildings, rooms and meters.',
              ),
        ),
      ),
    ),
  );
}
