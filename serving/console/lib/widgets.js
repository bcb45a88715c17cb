// The parts that pages are made of: headings, cards, tables, form controls, dialogs and notices.

import { fill, h, icon } from './dom.js';
import { messageOf, words } from './format.js';

/** @typedef {import('./dom.js').Icon} Icon */

/**
 * @param {{title: string, about?: Child, back?: [string, string], actions?: Child}} head
 * @param {Child[]} content
 */
export function page({ title, about, back, actions }, ...content) {
  const heading = h(
    'div',
    'titles',
    back && h('a', { class: 'back', href: back[1] }, icon('left'), back[0]),
    h('h1', { tabindex: -1 }, title),
    about && h('div', 'about', about),
  );
  return h('div', 'page', h('header', 'head', heading, h('div', 'row', actions)), content);
}

/** @param {string | {title: string, actions?: Child}} head @param {Child[]} content */
export function card(head, ...content) {
  const { title, actions } = typeof head === 'string' ? { title: head, actions: null } : head;
  const header = h('header', null, h('h2', null, title), actions && h('div', 'row', actions));
  return h('section', { class: 'card', 'aria-label': title }, header, content);
}

/** @param {Icon} picture @param {string} title @param {Child} advice @param {Child[]} actions */
export function empty(picture, title, advice, ...actions) {
  return h('div', 'empty', icon(picture), h('h2', null, title), h('p', null, advice), actions);
}

/** @param {'good' | 'warn' | 'bad' | 'info'} tone @param {Child[]} content */
export function notice(tone, ...content) {
  return h('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'status' }, content);
}

/** @param {unknown} error */
export const problem = (error) => notice('bad', messageOf(error));

/** @param {string} text */
export const quiet = (text) => h('p', 'muted', text);

const TONES = new Map([
  ...['running', 'succeeded', 'resolved', 'served', 'watching'].map(
    (state) => /** @type {const} */ ([state, 'good']),
  ),
  ...['waiting', 'acknowledged', 'queued'].map((state) => /** @type {const} */ ([state, 'warn'])),
  ...['stopped', 'failed', 'open'].map((state) => /** @type {const} */ ([state, 'bad'])),
]);

/** @param {string} state */
export const badge = (state) => h('span', `badge ${TONES.get(state) ?? ''}`, words(state));

export const liveBadge = () => h('span', 'badge good live', 'Live');

/** @param {string} label @param {Child} value @param {Child} [detail] */
export function stat(label, value, detail) {
  return h(
    'div',
    'stat',
    h('span', 'label', label),
    h('strong', null, value),
    detail && h('span', 'detail', detail),
  );
}

/** Leaves out what has no value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    'dl',
    'facts',
    given.map(([name, value]) => [h('dt', null, name), h('dd', null, value)]),
  );
}

/**
 * @param {string} label
 * @param {string[]} heads
 * @param {Child[][]} rows
 * @param {number[]} [numeric] Columns.
 */
export function table(label, heads, rows, numeric = []) {
  const align = (/** @type {number} */ column) => (numeric.includes(column) ? 'number' : null);
  const head = h(
    'tr',
    null,
    heads.map((text, column) => h('th', { scope: 'col', class: align(column) }, text)),
  );
  const body = rows.map((row) =>
    h(
      'tr',
      null,
      row.map((cell, column) => h('td', { class: align(column), 'data-label': heads[column] }, cell)),
    ),
  );
  const grid = h('table', { 'aria-label': label }, h('thead', null, head), h('tbody', null, body));
  return h('div', 'scroll', grid);
}

/** @param {string} text */
export const code = (text) => h('pre', { tabindex: 0 }, text);

/** @param {string} summary @param {Child[]} content */
export const folded = (summary, ...content) => h('details', 'folded', h('summary', null, summary), content);

/**
 * Says something briefly, wherever the user goes next.
 * @param {string} text
 * @param {'good' | 'bad'} [tone]
 */
export function toast(text, tone = 'good') {
  const note = notice(tone, text);
  document.querySelector('.toasts')?.append(note);
  setTimeout(() => note.remove(), tone === 'bad' ? 12_000 : 5000);
}

/** Runs what a user asked for, and tells them if it fails. @param {() => unknown} work */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof DOMException && error.name === 'AbortError')) toast(messageOf(error), 'bad');
  }
}

/** A button that ignores presses while its work runs. It is not disabled, which would drop the focus.
 * @param {Child} label @param {() => unknown} work @param {Record<string, unknown>} [attributes] */
export function button(label, work, attributes = {}) {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    await attempt(work);
    element.ariaBusy = null;
  };
  const element = h('button', { type: 'button', class: 'button', onclick, ...attributes }, label);
  return element;
}

/** @param {Icon} picture @param {string} label @param {() => unknown} work */
export function iconButton(picture, label, work) {
  const id = label.toLowerCase().replaceAll(' ', '-');
  return button(icon(picture), work, { id, class: 'button square', 'aria-label': label, title: label });
}

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function labelled(label, control, hint) {
  control.ariaLabel ??= label;
  return h('label', 'field', h('span', null, label), control, hint && h('small', null, hint));
}

/**
 * @param {unknown} value
 * @param {(value: string) => void} change
 * @param {Record<string, unknown>} [attributes]
 */
export function input(value, change, attributes = {}) {
  const onchange = () => change(element.value.trim());
  const element = h('input', { value, onchange, autocomplete: 'off', spellcheck: 'false', ...attributes });
  return element;
}

/**
 * @param {(string | [string, string])[]} options Values, each perhaps with a label.
 * @param {string} value
 * @param {(value: string) => void} change
 * @param {Record<string, unknown>} [attributes]
 */
export function select(options, value, change, attributes = {}) {
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  if (!pairs.some(([own]) => own === value)) pairs.push([value, value]);
  const items = pairs.map(([own, label]) => h('option', { value: own, selected: own === value }, label));
  const element = h('select', { onchange: () => change(element.value), ...attributes }, items);
  return element;
}

/**
 * Links of which one is the present view.
 * @param {string} label
 * @param {[string, string, boolean][]} items
 */
export function tabs(label, items) {
  const links = items.map(([text, href, current]) =>
    h('a', { href, id: `${label}-${text}`.replaceAll(' ', '-'), 'aria-current': current && 'true' }, text),
  );
  return h('nav', { class: 'tabs', 'aria-label': label }, links);
}

/** @param {string} title @param {Child[]} content */
export function dialog(title, ...content) {
  const close = iconButton('close', 'Close', () => element.close());
  const element = h(
    'dialog',
    { 'aria-label': title, onclose: () => element.remove() },
    h('header', null, h('h2', null, title), close),
    h('div', 'stack', content),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** @param {string} title @param {string} consequence @param {string} verb @returns {Promise<boolean>} */
export function confirmed(title, consequence, verb) {
  return new Promise((resolve) => {
    const yes = button(verb, () => box.close('yes'), { class: 'button primary' });
    const box = dialog(
      title,
      h('p', null, consequence),
      h(
        'div',
        'row',
        yes,
        button('Cancel', () => box.close()),
      ),
    );
    box.addEventListener('close', () => resolve(box.returnValue === 'yes'));
  });
}

/** Fills an element with what `work` makes, or with why it could not.
 * @param {Element} element @param {() => Promise<Child>} work */
export async function fillWith(element, work) {
  try {
    fill(element, await work());
  } catch (error) {
    if (!(error instanceof DOMException && error.name === 'AbortError')) fill(element, problem(error));
  }
}
