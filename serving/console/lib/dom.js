// Builds the DOM. Strings only ever become text nodes or attribute values, so data cannot become markup.

/** @typedef {string | Record<string, unknown> | null} Attributes A string is the class. */

/** @param {Child[]} children @returns {(Node | string)[]} */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child === null || child === undefined || child === false || child === '') return [];
    return [child instanceof Node ? child : String(child)];
  });
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  element.append(...nodes(children));
  const all = typeof attributes === 'string' ? { class: attributes } : (attributes ?? {});
  for (const [name, value] of Object.entries(all)) {
    if (value === null || value === undefined || value === false) continue;
    if (typeof value === 'function') {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (name === 'style') {
      // The content security policy refuses a style attribute, but not the object model.
      for (const [key, setting] of Object.entries(value)) element.style.setProperty(key, setting);
    } else {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = null, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function svg(tag, attributes = null, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Replaces an element's content. Focus passes to the new element with the same id.
 * @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement?.id : '';
  parent.replaceChildren(...nodes(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(
    old instanceof Element &&
    fresh instanceof Element &&
    old.cloneNode().isEqualNode(fresh.cloneNode())
  )) {
    old.parentNode?.replaceChild(fresh, old);
    return;
  }
  patch(old, [...fresh.childNodes]);
}

/** Like `fill`, but touches only what differs, so that a refresh keeps focus, scrolling and selected text.
 * Kept elements keep their old listeners.
 * @param {Element} parent @param {Child[]} children */
export function patch(parent, ...children) {
  const fresh = nodes(children).map((node) => (typeof node === 'string' ? new Text(node) : node));
  const old = [...parent.childNodes];
  fresh.forEach((node, index) => (old[index] ? morph(old[index], node) : parent.append(node)));
  old.slice(fresh.length).forEach((node) => node.remove());
}

/** Calls `draw` whenever the element's size changes, and `done` once it has left the page.
 * @param {Element} element @param {() => void} draw @param {() => void} [done] */
export function whenSized(element, draw, done) {
  let shown = false;
  const observer = new ResizeObserver(() => {
    if (element.isConnected) {
      shown = true;
      if (element.clientWidth > 0) draw();
    } else if (shown) {
      observer.disconnect();
      done?.();
    }
  });
  observer.observe(element);
}

const ICONS = {
  overview: 'M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z',
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM20 20l-4-4',
  alert: 'M6 16v-5a6 6 0 0 1 12 0v5l2 2H4zM10 21h4',
  dataset: 'M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0',
  sql: 'M3 5h18v14H3zM7 10l3 2.5L7 15M13 15h4',
  upload: 'M12 15V4M7 9l5-5 5 5M4 15v5h16v-5',
  download: 'M12 4v11M7 10l5 5 5-5M4 15v5h16v-5',
  source: 'M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3',
  status: 'M3 12h4l3-8 4 16 3-8h4',
  series: 'M4 4v16h16M8 15l4-5 3 3 5-6',
  entity: 'M5 21V4h10v17M15 10h4v11M3 21h18M9 8h2M9 12h2M9 16h2',
  point: 'M12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM6 6a8.5 8.5 0 0 0 0 12M18 6a8.5 8.5 0 0 1 0 12',
  collection: 'M4 4h16v16H4zM4 9.3h16M4 14.7h16M9.3 4v16M14.7 4v16',
  code: 'M8 7l-5 5 5 5M16 7l5 5-5 5',
  theme: 'M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10z',
  user: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c1-7 15-7 16 0',
  check: 'M5 12l5 5 9-10',
  close: 'M6 6l12 12M18 6L6 18',
  plus: 'M12 5v14M5 12h14',
  minus: 'M5 12h14',
  left: 'M15 5l-7 7 7 7',
  right: 'M9 5l7 7-7 7',
  fit: 'M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5',
  menu: 'M4 7h16M4 12h16M4 17h16',
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg(
    'svg',
    { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' },
    svg('path', { d: ICONS[name] }),
  );
}
