// A map without tiles: pins on a grid of latitude and longitude, with a scale. Pins that would overlap merge.
// Degrees are evenly spaced both ways, so a picture in longitude and latitude fits under it unwarped.

import { fill, h, svg, whenSized } from '../lib/dom.js';
import { counted, exact } from '../lib/format.js';
import { button, iconButton } from '../lib/widgets.js';

/** @typedef {{label: string, href: string, place: Place, alarmed?: boolean}} Pin */
/** What is in view, and the pixels of a longitude and a latitude.
 * @typedef {{box: Box, x: (lon: number) => number, y: (lat: number) => number}} Frame */
/** A picture under the pins, which is told each time that the view changes.
 * @typedef {{element: Element, legend: Element, extent: Box, follow: (frame: Frame) => void}} Backdrop */

const METRES_A_DEGREE = 111_320;
const CLUSTER_PX = 34;
const LETTER_PX = 7;
/** In pixels for a degree of latitude: from the whole world to a room. */
const [WIDEST, CLOSEST] = [0.8, 2e6];

/** The largest of 1, 2, 5, 10, 20 and so on that is not above `most`. @param {number} most */
function round(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((digit) => digit * power <= most) ?? 1);
}

/** @param {number} degrees @param {string} sides The letters of the positive and the negative side. */
const bearing = (degrees, sides) =>
  `${exact(Math.abs(Number(degrees.toFixed(7))))}°${sides[degrees < 0 ? 1 : 0]}`;

/** Finds the side of a pin on which its label covers nothing, if there is one, and takes that room.
 * @param {{from: number, to: number, top: number}[]} taken
 * @param {number} left @param {number} top @param {number} width @param {number} edge */
function claim(taken, left, top, width, edge) {
  for (const [side, from] of Object.entries({ right: left + 12, left: left - 12 - width })) {
    const to = from + width;
    const covers = taken.some((box) => box.from < to && from < box.to && Math.abs(box.top - top) < 18);
    if (covers || from < 0 || to > edge) continue;
    taken.push({ from, to, top });
    return side;
  }
  return null;
}

/** @param {Pin[]} pins @param {(bbox: string) => void} searchArea @param {Backdrop} [backdrop] */
export function map(pins, searchArea, backdrop) {
  let view = { lat: 0, lon: 0, scale: 0 };
  const layer = h('div', 'layer');
  const label = 'Map. Arrow keys move it; plus and minus zoom.';
  const area = h(
    'div',
    { class: 'ground', tabindex: 0, role: 'group', 'aria-label': label, onkeydown, onpointermove },
    backdrop?.element,
    layer,
  );
  const squeeze = () => Math.max(0.1, Math.cos((view.lat * Math.PI) / 180));
  const x = (/** @type {number} */ lon) => area.clientWidth / 2 + (lon - view.lon) * view.scale * squeeze();
  const y = (/** @type {number} */ lat) => area.clientHeight / 2 - (lat - view.lat) * view.scale;

  function bounds() {
    const [across, up] = [area.clientWidth / 2 / view.scale / squeeze(), area.clientHeight / 2 / view.scale];
    const [west, east] = [Math.max(-180, view.lon - across), Math.min(180, view.lon + across)];
    return [west, Math.max(-90, view.lat - up), east, Math.min(90, view.lat + up)];
  }

  /** @param {Pin[]} some */
  function fit(some) {
    const [lats, lons] = [some.map((pin) => pin.place.lat), some.map((pin) => pin.place.lon)];
    frame([Math.min(...lons), Math.min(...lats), Math.max(...lons), Math.max(...lats)], 150, 120);
  }

  function fitBackdrop() {
    const [west, south, east, north] = backdrop?.extent ?? [];
    // The map does not wrap, so what crosses the date line is at both of its edges.
    frame(west < east && east <= 180 ? [west, south, east, north] : [-180, south, 180, north], 24, 24);
  }

  /** @param {Box} box @param {number} spareWidth @param {number} spareHeight */
  function frame([west, south, east, north], spareWidth, spareHeight) {
    view = { lat: (south + north) / 2, lon: (west + east) / 2, scale: 0 };
    const fitting = Math.min(
      (area.clientHeight - spareHeight) / (north - south),
      (area.clientWidth - spareWidth) / ((east - west) * squeeze()),
    );
    view.scale = Number.isFinite(fitting) ? fitting : CLOSEST / 20;
    change(0, 0, 1);
  }

  /** @param {number} right @param {number} down @param {number} factor */
  function change(right, down, factor) {
    const within = (/** @type {number} */ value, /** @type {number} */ most) =>
      Math.max(-most, Math.min(most, value));
    const [lat, lon] = [
      within(view.lat - down / view.scale, 90),
      within(view.lon + right / view.scale / squeeze(), 180),
    ];
    view = { lat, lon, scale: Math.max(WIDEST, Math.min(CLOSEST, view.scale * factor)) };
    draw();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    /** @type {Record<string, [number, number, number] | undefined>} */
    const moves = {
      ArrowLeft: [-60, 0, 1],
      ArrowRight: [60, 0, 1],
      ArrowUp: [0, -60, 1],
      ArrowDown: [0, 60, 1],
      '+': [0, 0, 2],
      '=': [0, 0, 2],
      '-': [0, 0, 0.5],
    };
    const move = moves[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    area.focus();
    change(...move);
  }

  /** @param {PointerEvent} event */
  function onpointermove(event) {
    const onPin = event.target instanceof Element && event.target.closest('.pin');
    if (event.buttons === 1 && !onPin) change(-event.movementX, -event.movementY, 1);
  }

  function graticule() {
    const [west, south, east, north] = bounds();
    const lines = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ step) =>
      Array.from(
        { length: Math.floor(to / step) - Math.ceil(from / step) + 1 },
        (_, index) => (Math.ceil(from / step) + index) * step,
      );
    const meridians = lines(west, east, round(190 / view.scale / squeeze())).map((lon) => [
      svg('line', { x1: x(lon), x2: x(lon), y1: 0, y2: '100%' }),
      x(lon) < area.clientWidth - 64 && svg('text', { x: x(lon) + 4, y: 14 }, bearing(lon, 'EW')),
    ]);
    const parallels = lines(south, north, round(170 / view.scale)).map((lat) => [
      svg('line', { y1: y(lat), y2: y(lat), x1: 0, x2: '100%' }),
      y(lat) > 36 &&
        y(lat) < area.clientHeight - 36 &&
        svg('text', { x: 6, y: y(lat) - 4 }, bearing(lat, 'NS')),
    ]);
    return svg('svg', { 'aria-hidden': 'true' }, meridians, parallels);
  }

  function clusters() {
    /** @type {{left: number, top: number, members: Pin[]}[]} */
    const found = [];
    for (const pin of pins.toSorted((a, b) => Number(b.alarmed ?? 0) - Number(a.alarmed ?? 0))) {
      const [left, top] = [x(pin.place.lon), y(pin.place.lat)];
      if (left < 0 || top < 0 || left > area.clientWidth || top > area.clientHeight) continue;
      const near = found.find((other) => Math.hypot(other.left - left, (other.top - top) * 1.6) < CLUSTER_PX);
      if (near) near.members.push(pin);
      else found.push({ left, top, members: [pin] });
    }
    return found;
  }

  function draw() {
    const all = clusters();
    const taken = all.map(({ left, top }) => ({ from: left - 9, to: left + 9, top }));
    const marks = all.map(({ left, top, members }) => {
      const [first] = members;
      const name = members.length > 1 ? `${first.label} and ${members.length - 1} more` : first.label;
      const side = claim(taken, left, top, Math.min(name.length * LETTER_PX, 160), area.clientWidth);
      const classes = ['pin', members.some((pin) => pin.alarmed) && 'alarmed', side === 'left' && 'flipped'];
      const attributes = {
        class: classes.filter(Boolean).join(' '),
        style: { left: `${left}px`, top: `${top}px` },
      };
      const content = [
        h('i', null, members.length > 1 && members.length),
        h('span', side ? null : 'on-demand', name),
      ];
      const apart = members.some(
        ({ place }) => place.lat !== first.place.lat || place.lon !== first.place.lon,
      );
      const spread = () => (area.focus(), fit(members));
      if (apart && view.scale < CLOSEST)
        return button(content, spread, {
          ...attributes,
          'aria-label': `Zoom to ${counted(members.length, 'place')} near ${first.label}`,
        });
      return h(
        'a',
        {
          ...attributes,
          href: first.href,
          'aria-label': first.alarmed ? `${name}, with an open alert` : name,
        },
        content,
      );
    });
    const metres = round((90 / view.scale) * METRES_A_DEGREE);
    const rule = { class: 'scale', style: { width: `${(metres / METRES_A_DEGREE) * view.scale}px` } };
    fill(
      layer,
      graticule(),
      marks,
      h('div', rule, metres < 1000 ? `${metres} m` : `${exact(metres / 1000)} km`),
    );
    backdrop?.follow({ box: bounds(), x, y });
  }

  whenSized(area, () => (view.scale ? draw() : backdrop ? fitBackdrop() : fit(pins)));
  const tools = h(
    'div',
    'row spread',
    button(
      'Search this area',
      () =>
        searchArea(
          bounds()
            .map((degrees) => degrees.toFixed(6))
            .join(','),
        ),
      { id: 'search-area' },
    ),
    h(
      'div',
      'row',
      iconButton('plus', 'Zoom in', () => change(0, 0, 2)),
      iconButton('minus', 'Zoom out', () => change(0, 0, 0.5)),
      backdrop && iconButton('collection', 'Show the whole layer', fitBackdrop),
      pins.length > 0 && iconButton('fit', 'Show all places', () => fit(pins)),
    ),
  );
  return h('div', 'map stack tight', area, backdrop?.legend, tools);
}
