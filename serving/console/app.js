// The shell: finds out who the user is, draws the navigation, and shows the page that the address names.

import { ask, keepToken, token } from './lib/api.js';
import { fill, h, icon } from './lib/dom.js';
import { messageOf } from './lib/format.js';
import { go, here, link } from './lib/route.js';
import { button, empty, notice, page } from './lib/widgets.js';
import { alerts } from './pages/alerts.js';
import { chart } from './pages/chart.js';
import { dataset, datasets } from './pages/datasets.js';
import { episode } from './pages/episode.js';
import { explore } from './pages/explore.js';
import { importer } from './pages/import.js';
import { overview } from './pages/overview.js';
import { rule } from './pages/rule.js';
import { signIn } from './pages/sign-in.js';
import { source } from './pages/source.js';
import { sources } from './pages/sources.js';
import { sql } from './pages/sql.js';
import { status } from './pages/status.js';

/** @typedef {(visit: Visit) => HTMLElement | Promise<HTMLElement>} Page */
/**
 * `one` shows a named item. A section with `under` has no link of its own.
 * @typedef {{all: Page, one?: Page, nav?: [string, import('./lib/dom.js').Icon], under?: string, admin?:
 * boolean}} Section
 */

/** @type {Map<string, Section>} */
const SECTIONS = new Map([
  ['', { all: overview, nav: ['Overview', 'overview'] }],
  ['explore', { all: explore, nav: ['Explore', 'search'] }],
  ['chart', { all: chart, under: 'explore' }],
  ['alerts', { all: alerts, one: episode, nav: ['Alerts', 'alert'] }],
  ['rules', { all: rule, one: rule, under: 'alerts', admin: true }],
  ['datasets', { all: datasets, one: dataset, nav: ['Datasets', 'dataset'] }],
  ['sql', { all: sql, nav: ['SQL', 'sql'] }],
  ['import', { all: importer, nav: ['Import', 'upload'], admin: true }],
  ['sources', { all: sources, one: source, nav: ['Sources', 'source'], admin: true }],
  ['status', { all: status, nav: ['Status', 'status'], admin: true }],
  ['sign-in', { all: signIn }],
]);
const THEME = 'weir.theme';
const RETRY_MS = 5000;

const [side, main, stale] = [h('header', 'side'), h('main', { tabindex: -1 }), h('div', 'stale')];
/** Each refresher whose last try failed, and why. @type {Map<object, unknown>} */
const failures = new Map();
let leaving = new AbortController();
/** @type {string | null} */
let shownRoute = null;

function switchTheme() {
  const dark = matchMedia('(prefers-color-scheme: dark)').matches;
  const present = document.documentElement.dataset.theme ?? (dark ? 'dark' : 'light');
  const next = present === 'dark' ? 'light' : 'dark';
  document.documentElement.dataset.theme = next;
  localStorage.setItem(THEME, next);
  dispatchEvent(new Event('weir-theme'));
}

/** @param {Me} me */
function account(me) {
  const signOut = () => {
    keepToken(null);
    go(link(''));
  };
  if (token() && me.name) {
    const who = h('small', null, me.name.replace(/^token /, ''));
    return button([icon('user'), 'Sign out', who], signOut, { class: 'item' });
  }
  return me.name && h('a', { class: 'item', href: link('sign-in') }, icon('user'), 'Sign in');
}

/** @param {Me} me @param {string} current */
function drawSide(me, current) {
  const links = [...SECTIONS].map(([name, { nav, admin }]) => {
    const attributes = { class: 'item', href: link(name), 'aria-current': name === current && 'page' };
    return nav && me.name && (me.admin || !admin) && h('a', attributes, icon(nav[1]), nav[0]);
  });
  const toggle = () => (menu.ariaExpanded = String(side.classList.toggle('open')));
  const menu = button(icon('menu'), toggle, {
    class: 'button square menu',
    'aria-label': 'Menu',
    'aria-expanded': 'false',
  });
  side.classList.remove('open');
  fill(
    side,
    h('a', { class: 'brand', href: link('') }, h('img', { src: '/console/icon.svg', alt: '' }), 'Weir'),
    menu,
    h('nav', { 'aria-label': 'Main' }, links),
    h('div', 'foot', button([icon('theme'), 'Light or dark'], switchTheme, { class: 'item' }), account(me)),
  );
}

/** @param {string} title @param {string} advice @param {Child} [action] */
function deadEnd(title, advice, action) {
  const home = h('a', { class: 'button', href: link('') }, 'Go to the overview');
  return page({ title }, h('div', 'card', empty('search', 'Nothing to show', advice, action ?? home)));
}

/** @param {AbortSignal} signal */
async function build(signal) {
  const { page: key, name, query } = here();
  /** @type {Me} */
  const me = await ask({ path: 'me' }, signal);
  const section = SECTIONS.get(key);
  if (here().route !== shownRoute || side.dataset.user !== JSON.stringify(me))
    drawSide(me, section?.under ?? key);
  side.dataset.user = JSON.stringify(me);
  const visit = { name: decodeURIComponent(name), query, me, signal };
  if (!me.name) return signIn(visit);
  const show = name ? section?.one : section?.all;
  if (!show) return deadEnd('No such page', 'The console has no page at this address.');
  if (section?.admin && !me.admin) return deadEnd('For admins', 'This page needs an admin’s token.');
  return show(visit);
}

/** The old page stays until the new one is whole, so that changing a control does not flash. */
async function navigate() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  document.querySelector('dialog')?.close();
  main.ariaBusy = 'true';
  const content = await build(signal).catch((error) => {
    // A screen on a wall has nobody to press the button.
    if (error?.status === 0 || error?.status >= 500) setTimeout(() => signal.aborted || go(), RETRY_MS);
    const back = shownRoute !== null && error?.status !== 0 && button('Go back', () => history.back());
    return deadEnd(
      'This view cannot be shown',
      messageOf(error),
      h(
        'div',
        'row',
        button('Try again', () => go()),
        back,
      ),
    );
  });
  if (signal.aborted) return;
  const hadFocus = main.contains(document.activeElement);
  fill(main, content);
  main.ariaBusy = null;
  const heading = content.querySelector('h1');
  document.title = `${heading?.textContent} · Weir`;
  const moved = shownRoute !== null && shownRoute !== here().route;
  if (moved) scrollTo(0, 0);
  const wanted = /** @type {HTMLElement | null} */ (content.querySelector('[data-focus]'));
  if (wanted) wanted.focus();
  else if (moved || (hadFocus && !main.contains(document.activeElement)))
    heading?.focus({ preventScroll: true });
  shownRoute = here().route;
}

addEventListener('weir-refresh', (event) => {
  const { who, error } = /** @type {CustomEvent} */ (event).detail;
  if (error) failures.set(who, error);
  else if (!failures.delete(who)) return;
  const [first] = failures.values();
  fill(
    stale,
    failures.size > 0 && notice('warn', `This page is not updating. ${messageOf(first)} Trying again…`),
  );
});
// A token that is revoked while its page is open leads back to signing in.
addEventListener('weir-refused', () => main.ariaBusy || go());
addEventListener('hashchange', navigate);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () =>
  dispatchEvent(new Event('weir-theme')),
);

const theme = localStorage.getItem(THEME);
if (theme) document.documentElement.dataset.theme = theme;
const skip = button('Skip to the content', () => main.focus(), { class: 'button skip' });
fill(document.body, skip, side, h('div', 'content', stale, main), h('div', 'toasts'));
void navigate();
