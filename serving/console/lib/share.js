// The two buttons that every view has: its data as a file, and the request that gives that data.

import { amend, curl, download } from './api.js';
import { h, icon } from './dom.js';
import { button, code, dialog, quiet, toast } from './widgets.js';

const FORMATS = [
  ['csv', 'CSV'],
  ['parquet', 'Parquet'],
  ['arrow', 'Arrow'],
  ['json', 'JSON'],
];

/** @param {string} title @param {string} text */
function copyable(title, text) {
  const shown = code(text);
  const copy = async () => {
    getSelection()?.selectAllChildren(shown);
    // Browsers give no clipboard to a page that is served over plain HTTP.
    if (!navigator.clipboard) return toast('Selected. Press Ctrl+C to copy it.');
    await navigator.clipboard.writeText(text);
    copier.textContent = 'Copied';
  };
  const copier = button('Copy', copy, { class: 'button small', 'aria-label': `Copy: ${title}` });
  return h('div', 'stack tight', h('div', 'row spread', h('h3', null, title), copier), shown);
}

/** @param {() => Call} call */
export function apiButton(call) {
  const show = () =>
    dialog('Use this view elsewhere', copyable('API call', curl(call())), copyable('Link', location.href));
  return button([icon('code'), h('span', null, 'API')], show);
}

/** @param {string} name The file's, without an ending. @param {() => Call} call */
export function share(name, call) {
  const choose = () => {
    const asked = call();
    if (!['series', 'latest', 'sql'].includes(asked.path)) return download(asked, `${name}.json`);
    const saveAs = async (/** @type {string} */ format) => {
      const params = amend(asked.params ?? {}, { format, max_points: null });
      await download({ ...asked, params }, `${name}.${format}`);
      box.close();
    };
    const box = dialog(
      'Download',
      quiet('The file holds every row of this view, with nothing thinned out.'),
      quiet('JSON gives times in UTC. The other formats give them with their offset or their zone.'),
      h(
        'div',
        'row',
        FORMATS.map(([format, label]) => button(label, () => saveAs(format))),
      ),
    );
  };
  return [button([icon('download'), h('span', null, 'Download')], choose), apiButton(call)];
}
