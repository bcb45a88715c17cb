// The tree of entities by `part_of`, as nested disclosure elements, which keyboards already know how to work.

import { h } from '../lib/dom.js';
import { link } from '../lib/route.js';
import { button } from '../lib/widgets.js';

const AT_ONCE = 200;

/** Those that it is part of today. @param {Entity} entity */
export function parents({ part_of }) {
  const now = Date.now();
  return [part_of ?? []].flat().flatMap((item) => {
    if (typeof item === 'string') return item;
    return Date.parse(item.from ?? '') > now || Date.parse(item.to ?? '') <= now ? [] : item.entity;
  });
}

/** @param {Entity[]} entities @param {Set<string>} alarmed */
export function tree(entities, alarmed) {
  /** @type {Map<string | null, Entity[]>} */
  const parts = new Map([
    [null, []],
    ...entities.map(({ name }) => /** @type {[string, Entity[]]} */ ([name, []])),
  ]);
  for (const entity of entities) {
    const known = parents(entity).filter((name) => parts.has(name));
    for (const parent of known.length ? known : [null]) parts.get(parent)?.push(entity);
  }

  /** A branch is built when it is opened, since a model can have thousands of parts.
   * @param {Entity} entity @param {boolean} open @returns {HTMLElement} */
  function branch({ name, title, type }, open) {
    const label = [
      h('a', { href: link('chart', { entity: name }) }, title ?? name),
      alarmed.has(name) && h('span', 'badge bad', 'Alert'),
      h('small', null, type?.replaceAll('_', ' ')),
    ];
    const own = parts.get(name) ?? [];
    if (!own.length) return h('li', 'leaf', label);
    const grow = () => details.childElementCount === 1 && details.append(level(own, false));
    const details = h(
      'details',
      { open, ontoggle: grow },
      h('summary', { 'aria-label': `Parts of ${title ?? name}` }, label),
    );
    if (open) grow();
    return h('li', null, details);
  }

  /** @param {Entity[]} members @param {boolean} open */
  function level(members, open) {
    const element = h('ul');
    const extend = (/** @type {number} */ from) => {
      const items = members.slice(from, from + AT_ONCE).map((entity) => branch(entity, open));
      const left = members.length - from - AT_ONCE;
      const showMore = () => {
        more.remove();
        extend(from + AT_ONCE)
          ?.querySelector('a')
          ?.focus();
      };
      const more = h('li', 'leaf', button(`${left} more…`, showMore, { class: 'plain' }));
      element.append(...items, ...(left > 0 ? [more] : []));
      return items.at(0);
    };
    extend(0);
    return element;
  }

  const roots = parts.get(null) ?? [];
  return h('div', 'tree', level(roots, roots.length <= 3));
}
