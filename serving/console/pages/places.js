// What goes on the map: entities that have a location, and sensors that send their own position.

import { ask, list } from '../lib/api.js';
import { LATITUDE, LONGITUDE, labels } from '../lib/format.js';
import { link, tagParams } from '../lib/route.js';
import { ACTIVE } from './episodes.js';
import { parents } from './tree.js';

/** @typedef {import('../charts/map.js').Pin} Pin */

/** The most that one search gives. */
const MOST_SERIES = 1000;

/** The entities whose series have an open episode. @param {AbortSignal} signal */
export async function alarmedEntities(signal) {
  /** @type {Episode[]} */
  const episodes = await list('episodes', signal, { state: ACTIVE });
  const dataset = [
    ...new Set(episodes.filter((episode) => episode.query.length).map((episode) => episode.dataset)),
  ];
  const points = dataset.length ? await list('points', signal, { dataset }) : [];
  const covers = (/** @type {Definition} */ point, /** @type {Episode} */ episode) =>
    point.dataset === episode.dataset &&
    (point.field ?? episode.field) === episode.field &&
    Object.entries(point.tags ?? {}).every(([name, value]) => episode.tags[name] === value);
  const links = points
    .filter((point) => episodes.some((episode) => covers(point, episode)))
    .flatMap((point) => point.entity ?? []);
  return new Set(links.map((item) => item.entity ?? item));
}

/** @param {Entity[]} entities @param {Set<string>} alarmed @returns {Pin[]} */
export function entityPins(entities, alarmed) {
  // A site's own pin would only cover those of its buildings.
  const wholes = new Set(entities.filter((entity) => entity.location).flatMap(parents));
  return entities.flatMap(({ name, title, location }) => {
    if (!location || (wholes.has(name) && !alarmed.has(name))) return [];
    return {
      label: title ?? name,
      href: link('chart', { entity: name }),
      place: location,
      alarmed: alarmed.has(name),
    };
  });
}

/** Each sensor's latest position, which is in two of its tags or two of its fields.
 * @param {Dataset} dataset @param {AbortSignal} signal @returns {Promise<Pin[]>} */
async function sensorsOf({ name, tags, fields = {}, position }, signal) {
  const names = [...Object.keys(fields), ...tags];
  const [lat, lon] = position
    ? [position.lat, position.lon]
    : [LATITUDE, LONGITUDE].map((usual) => names.find((own) => usual.test(own)));
  if (!lat || !lon) return [];
  // A position may name fields that no reading has brought yet, and asking for those is refused.
  if (!tags.includes(lat) && !(lat in fields && lon in fields)) return [];
  /** @type {Series[]} */
  const all = tags.includes(lat)
    ? (await ask({ path: 'search', params: { kind: 'series', dataset: name, limit: MOST_SERIES } }, signal))
        .results
    : (await ask({ path: 'latest', params: { dataset: name, field: [lat, lon] } }, signal)).series;
  /** @type {Map<string, Series & {known: Record<string, unknown>}>} */
  const sensors = new Map();
  for (const series of all) {
    const sensor = sensors.get(JSON.stringify(series.tags)) ?? {
      ...series,
      field: name,
      known: { ...series.tags },
    };
    if (series.value) sensor.known[series.field] = series.value[0];
    sensors.set(JSON.stringify(series.tags), sensor);
  }
  const titles = labels([...sensors.values()]);
  return [...sensors.values()].flatMap(({ known, tags: own }, index) => {
    const place = { lat: Number(known[lat]), lon: Number(known[lon]) };
    const href = link('chart', { dataset: name, ...tagParams(own) });
    return Math.abs(place.lat) <= 90 && Math.abs(place.lon) <= 180
      ? { label: titles[index], href, place }
      : [];
  });
}

/** @param {AbortSignal} signal */
export async function sensorPins(signal) {
  const filled = (await list('datasets', signal)).filter((dataset) => dataset.series > 0);
  return (await Promise.all(filled.map((dataset) => sensorsOf(dataset, signal)))).flat();
}
