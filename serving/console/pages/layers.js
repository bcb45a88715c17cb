// A variable of a grid collection under the map's pins: its controls, its picture and its legend.

import { ask } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { precise, withUnit, words } from '../lib/format.js';
import { go, here, remember, varied } from '../lib/route.js';
import { OWN_ZONE, clock, instant, iso, when } from '../lib/time.js';
import { labelled, notice, problem, select } from '../lib/widgets.js';
import { picture, timesOf } from '../lib/wms.js';

/** @typedef {import('../charts/map.js').Backdrop} Backdrop */
/** @typedef {import('../charts/map.js').Frame} Frame */
/** @typedef {GridVariable & {id: string, collection: string, label: string}} Layer */

const STYLES = ['viridis', 'thermal', 'blues', 'diverging', 'grey'];
/** The most that WMS draws along a side. */
const MOST_PIXELS = 4096;
const RESTING_MS = 120;

/** This view with another layer. A collection's name alone means its first variable.
 * @param {string | null} layer */
export function withLayer(layer) {
  const dimensions = [...here().query.keys()].filter((name) => name.startsWith('dim.'));
  const dropped = layer ? dimensions : [...dimensions, 'time', 'style'];
  return varied({ ...Object.fromEntries(dropped.map((name) => [name, null])), layer });
}

/** @param {Collection} collection @returns {Layer[]} */
const layersOf = ({ name, title, variables }) =>
  (variables ?? []).map((variable) => ({
    ...variable,
    id: `${name}/${variable.name}`,
    collection: name,
    label: `${variable.title || variable.name} · ${title || name}`,
  }));

/** @param {number[]} times @param {number} first The index to start at. @param {(time: string) => void} change */
function timeControl(times, first, change) {
  const slider = h('input', { type: 'range', id: 'layer-time', max: times.length - 1, value: first });
  const shown = h('span');
  const tell = () => {
    const time = times[slider.valueAsNumber];
    const zone = clock(time, OWN_ZONE, { timeZoneName: 'short' }).split(' ').at(-1);
    shown.textContent = slider.ariaValueText = `${when(time)} ${zone}`;
    return time;
  };
  slider.addEventListener('input', () => change(iso(tell())));
  slider.disabled = times.length < 2;
  tell();
  return labelled('Time', slider, shown);
}

/** @param {Layer} layer @param {URLSearchParams} query @param {AbortSignal} signal */
async function shown(layer, query, signal) {
  const times = layer.from ? await timesOf(layer.id, signal) : [];
  const wanted = query.has('time') ? instant(query.get('time') ?? '', 'UTC') : times[times.length - 1];
  const distance = (/** @type {number} */ index) => Math.abs(times[index] - wanted);
  const nearest = times.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
  /** @type {Record<string, string | null>} */
  const choices = {
    layers: layer.id,
    styles: query.get('style') ?? STYLES[0],
    time: times.length ? iso(times[nearest]) : null,
  };
  const element = h('canvas', { class: 'backdrop', role: 'img', 'aria-label': layer.label, hidden: true });
  const legend = h('div', { role: 'group', 'aria-label': 'Legend', class: 'key' });
  /** @type {Frame} */
  let frame;
  /** What the canvas holds a picture of. @type {Box} */
  let covered = layer.bbox;
  let [loading, resting] = [new AbortController(), 0];

  function place() {
    const [west, south, east, north] = covered;
    const [left, top] = [frame.x(west), frame.y(north)];
    const sides = { left, top, width: frame.x(east) - left, height: frame.y(south) - top };
    for (const [side, pixels] of Object.entries(sides)) element.style.setProperty(side, `${pixels}px`);
  }

  /** @param {AbortSignal} own */
  async function load(own) {
    const { box, x, y } = frame;
    const [width, height] = [x(box[2]) - x(box[0]), y(box[1]) - y(box[3])].map((pixels) =>
      Math.max(1, Math.min(MOST_PIXELS, Math.round(pixels))),
    );
    try {
      const { image, range } = await picture(choices, box, width, height, own);
      Object.assign(element, { width, height, hidden: false });
      element.getContext('2d')?.drawImage(image, 0, 0);
      image.close();
      covered = box;
      place();
      const [low, high] = (range ?? []).map((end) => h('span', null, withUnit(precise(end), layer.unit)));
      fill(legend, range ? [low, h('i', { 'data-style': choices.styles }), high] : 'No values at this time');
    } catch (error) {
      if (own.aborted) return;
      // The last picture would pass for the one that the controls now name.
      element.hidden = true;
      fill(legend, problem(error));
    }
    legend.ariaBusy = null;
  }

  /** A drag or a held key asks once, when it rests. */
  function reload() {
    loading.abort();
    loading = new AbortController();
    clearTimeout(resting);
    legend.ariaBusy = 'true';
    resting = setTimeout(load, RESTING_MS, AbortSignal.any([signal, loading.signal]));
  }

  /** @param {string} name In the address. @param {string} parameter In WMS. */
  const setter = (name, parameter) => (/** @type {string} */ value) => {
    remember({ [name]: value });
    choices[parameter] = value;
    reload();
  };
  const dimensions = Object.entries(layer.dimensions ?? {}).map(([name, values]) => {
    const value = (choices[`dim_${name}`] = query.get(`dim.${name}`) ?? String(values[0]));
    return labelled(name, select(values.map(String), value, setter(`dim.${name}`, `dim_${name}`)));
  });
  const styles = STYLES.map((style) => /** @type {[string, string]} */ ([style, words(style)]));
  /** @type {Backdrop} */
  const backdrop = {
    element,
    legend,
    extent: layer.bbox,
    follow(next) {
      frame = next;
      place();
      reload();
    },
  };
  const controls = [
    times.length > 0 && timeControl(times, nearest, setter('time', 'time')),
    labelled('Colours', select(styles, choices.styles ?? '', setter('style', 'styles'))),
    dimensions,
  ];
  return { backdrop, controls };
}

/** The layer that the address names, and the controls. It has neither if there is no layer to choose.
 * @param {Visit} visit @returns {Promise<{controls?: Child, backdrop?: Backdrop}>} */
export async function gridLayer({ query, me, signal }) {
  if (!me.grids) return {};
  /** @type {Collection[]} */
  const collections = (await ask({ path: 'grids' }, signal)).collections;
  const [layers, wanted] = [collections.flatMap(layersOf), query.get('layer')];
  if (!layers.length && !wanted) return {};
  const layer = layers.find(({ id, collection }) => id === wanted || collection === wanted);
  if (layer) remember({ layer: layer.id });
  const picker = select(
    [['', 'None'], ...layers.map(({ id, label }) => /** @type {[string, string]} */ ([id, label]))],
    layer?.id ?? wanted ?? '',
    (id) => go(withLayer(id || null)),
    // A search result names only the collection, and on a phone the map is far below it.
    { id: 'layer', 'data-focus': collections.some(({ name }) => name === wanted) },
  );
  const own = layer && (await shown(layer, query, signal));
  const absent = `There is no layer “${wanted}” that you may read. A new collection has none until it is crawled.`;
  return {
    backdrop: own?.backdrop,
    controls: [
      h('div', 'layering', labelled('Layer', picker), own?.controls),
      wanted && !layer && notice('warn', absent),
    ],
  };
}
