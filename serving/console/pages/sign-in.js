// Signing in with a token. The token is tried before it is kept, and stays in this browser.

import { keepToken, send, token } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go, here, link } from '../lib/route.js';
import { button, fillWith, labelled, notice, quiet } from '../lib/widgets.js';

/** @param {Visit} visit */
export function signIn({ me, signal }) {
  const secret = h('input', {
    type: 'password',
    autocomplete: 'current-password',
    required: true,
    'data-focus': true,
  });
  const lasting = h('input', { type: 'checkbox' });
  const outcome = h(
    'div',
    null,
    me.error && token() && notice('warn', `You have been signed out: ${me.error}`),
  );
  const enter = async () => {
    const typed = secret.value.trim();
    if (!/^[ -~]+$/.test(typed))
      throw new Error('That is not a token. Paste it again, with nothing around it.');
    /** @type {Me} */
    const who = await (await send({ path: 'me' }, signal, typed)).json();
    if (who.error || !who.name) throw new Error(`This token is refused: ${who.error ?? 'it allows nothing'}`);
    keepToken(typed, lasting.checked);
    go(here().page === 'sign-in' ? link('') : location.hash);
    return null;
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    void fillWith(outcome, enter);
  };
  const forget = () => {
    keepToken(null);
    go(link(''));
  };
  return h(
    'form',
    { class: 'card sign-in', onsubmit },
    h('h1', { tabindex: -1 }, 'Sign in'),
    quiet(
      'Paste the token that your administrator gave you. It decides which buildings and datasets you see.',
    ),
    labelled('Token', secret),
    h('label', 'check', lasting, 'Stay signed in on this device'),
    outcome,
    h('button', 'button primary', 'Sign in'),
    token() && !me.name && button('Go on without a token', forget),
  );
}
