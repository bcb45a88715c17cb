// Edits a definition through a form for its common keys and as JSON for all of them, keeping the two in step.

import { fill, h } from './dom.js';
import { messageOf } from './format.js';
import { folded, input, problem, select } from './widgets.js';

/**
 * @typedef {{label?: string, placeholder?: string, numeric?: boolean, options?: (string | [string,
 * string])[]}} Look
 */
/**
 * @typedef {(keys: string[], look?: Look) => HTMLElement} Bind Makes the control for the value under these
 * keys.
 */

/** @param {Definition} owner @param {string[]} keys @param {unknown} value Undefined removes it. */
function put(owner, [key, ...rest], value) {
  if (rest.length) {
    // A bare path is short for `{ from = PATH }`.
    if (typeof owner[key] === 'string') owner[key] = { from: owner[key] };
    put((owner[key] ??= {}), rest, value);
  } else if (value === undefined) delete owner[key];
  else owner[key] = value;
}

/**
 * @param {Definition} initial
 * @param {(definition: Definition, bind: Bind) => Child} form
 * @param {() => void} changed
 */
export function editor(initial, form, changed) {
  let definition = structuredClone(initial);
  const [controls, fault] = [h('div', 'stack'), h('div')];
  const text = h('textarea', {
    class: 'mono',
    rows: 14,
    spellcheck: 'false',
    'aria-label': 'Definition as JSON',
  });
  const write = () => {
    text.value = JSON.stringify(definition, null, 2);
    fill(fault);
  };
  const draw = () => fill(controls, form(definition, bind));

  /** @type {Bind} */
  function bind(keys, { label, placeholder, numeric, options } = {}) {
    const present = keys.reduce((/** @type {any} */ owner, key) => owner?.[key], definition);
    const shown = [present ?? []].flat().join(', ');
    const set = (/** @type {string} */ typed) => {
      const value = Array.isArray(present) ? typed.split(/\s*,\s*/) : typed;
      put(
        definition,
        keys,
        typed === '' ? undefined : numeric && Number.isFinite(Number(typed)) ? Number(typed) : value,
      );
      write();
      changed();
    };
    const attributes = {
      id: `edit-${keys.map(encodeURIComponent).join('/')}`,
      'aria-label': label,
      placeholder,
    };
    // A choice may decide which other controls there are.
    if (options) return select(options, shown, (value) => (set(value), draw()), attributes);
    const control = input(shown, () => {}, { ...attributes, oninput: () => set(control.value.trim()) });
    return control;
  }

  /** The definition as it stands. Throws if its JSON is broken. @returns {Definition} */
  function value() {
    try {
      const parsed = JSON.parse(text.value);
      if (parsed?.constructor !== Object) throw new Error('it must be in braces');
      return parsed;
    } catch (cause) {
      throw new Error(`The definition is not valid JSON: ${messageOf(cause)}`, { cause });
    }
  }

  text.addEventListener('input', () => {
    changed();
    try {
      definition = value();
      fill(fault);
      draw();
    } catch (error) {
      fill(fault, problem(error));
    }
  });
  write();
  draw();
  return { element: h('div', 'stack', controls, folded('All settings, as JSON', text, fault)), value };
}
