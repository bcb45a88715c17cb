// The console's addresses. All that a view shows follows from the part after `#`.

import { amend, withQuery } from './api.js';

export function here() {
  const [, route, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [page, name = ''] = route.split('/');
  return { route, page, name, query: new URLSearchParams(query) };
}

/** @param {string} route @param {Params} [params] */
export const link = (route, params) => withQuery(`#/${route}`, params);

/** This view, with some parameters changed. @param {Params} changes */
export const varied = (changes) => link(here().route, amend(here().query, changes));

/** Goes to a view, or shows this one afresh. @param {string} address */
export function go(address = location.hash) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = address;
}

/** Records a change that the page has already made. @param {Params} changes */
export const remember = (changes) => history.replaceState(null, '', varied(changes));

/** @param {Tags} tags @returns {Record<string, string>} */
export const tagParams = (tags) =>
  Object.fromEntries(Object.entries(tags).map(([name, value]) => [`tag.${name}`, value]));
