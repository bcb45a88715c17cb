// Numbers, units and names as people read them.

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const ROUNDED = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const EXACT = new Intl.NumberFormat('en', { maximumSignificantDigits: 12 });

/** For a glance. @param {number | null | undefined} value */
export function number(value) {
  if (value === null || value === undefined) return '–';
  return (Math.abs(value) >= 100 ? WHOLE : ROUNDED).format(value);
}

/** In full, without the noise of float arithmetic. @param {Value | undefined} value */
export const exact = (value) => (typeof value === 'number' ? EXACT.format(value) : String(value ?? '–'));

/** A reading, to the places that a sensor can mean. @param {number | null | undefined} value */
export function precise(value) {
  return typeof value === 'number'
    ? exact(Number(Math.abs(value) < 1 ? value.toPrecision(4) : value.toFixed(3)))
    : '–';
}

/** @param {number} value */
export const compact = (value) => (Math.abs(value) < 10_000 ? number(value) : COMPACT.format(value));

/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) => `${WHOLE.format(count)} ${count === 1 ? one : many}`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${number(count / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

const SPELLINGS = new Map([
  ['degC', '°C'],
  ['Cel', '°C'],
  ['degF', '°F'],
  ['[degF]', '°F'],
  ['[gal_us]', 'US gal'],
  ['[gal_br]', 'UK gal'],
]);

/** @param {string | null | undefined} unit */
export const unitName = (unit) =>
  SPELLINGS.get(unit ?? '') ?? (unit ?? '').replace(/\bm3\b/, 'm³').replace(/\bm2\b/, 'm²');

/** @param {string} figure @param {string | null | undefined} unit */
export const withUnit = (figure, unit) => (unit && figure !== '–' ? `${figure} ${unitName(unit)}` : figure);

const VOLUMES = ['L', 'm3', '[gal_us]', '[gal_br]', 'ccf'];
const ENERGIES = ['Wh', 'kWh', 'MWh', 'MJ', 'therm'];
const FLOWS = ['L/s', 'L/min', 'L/h', 'm3/h', 'm3/s', 'gpm', 'cfm'];
const POWERS = ['W', 'kW', 'MW'];
const PRESSURES = ['Pa', 'hPa', 'kPa', 'bar', 'psi', 'inH2O'];
const FAMILIES = [
  VOLUMES,
  ENERGIES,
  FLOWS,
  POWERS,
  PRESSURES,
  ['°C', '°F', 'K'],
  ['mm', 'cm', 'm'],
  ['m/s', 'km/h'],
];

/**
 * The usual units of the same quantity. The server converts, and knows many more.
 * @param {string | null} unit
 */
export function unitsLike(unit) {
  const name = unitName(unit).toLowerCase();
  return FAMILIES.find((family) => family.some((member) => unitName(member).toLowerCase() === name)) ?? [];
}

/** The units of a flow's or a power's total over time. @param {string | null} unit */
export function unitsOfTotal(unit) {
  const family = unitsLike(unit);
  if (family === FLOWS) return VOLUMES;
  return family === POWERS ? ENERGIES : [];
}

/**
 * `night_flow` as `Night flow`. For Weir's own words; users' names are shown as they are.
 * @param {string} word
 */
export const words = (word) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll('_', ' ');

/** @param {Tags} tags */
export const tagText = (tags) =>
  Object.entries(tags)
    .map(([name, value]) => `${name}=${value}`)
    .join(', ');

export const [LATITUDE, LONGITUDE] = [/^(lat|latitude)$/i, /^(lon|lng|long|longitude)$/i];

/** @param {string} name Of a tag or a field. */
export const isPosition = (name) => LATITUDE.test(name) || LONGITUDE.test(name);

/** A short label for each series, of the tags that tell them apart. @param {SeriesKey[]} all */
export function labels(all) {
  const names = [...new Set(all.flatMap((series) => Object.keys(series.tags)))];
  names.sort((a, b) => Number(isPosition(a)) - Number(isPosition(b)));
  const distinct = (/** @type {string[]} */ some) =>
    new Set(all.map((series) => JSON.stringify(some.map((name) => series.tags[name])))).size;
  /** @type {string[]} */
  const telling = [];
  for (const name of names) if (distinct([...telling, name]) > distinct(telling)) telling.push(name);
  const shown = telling.length ? telling : names.filter((name) => !isPosition(name));
  return all.map((series) => shown.flatMap((name) => series.tags[name] ?? []).join(' · ') || series.field);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
