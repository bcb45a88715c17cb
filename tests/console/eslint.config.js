// Lints the console and its tests. It is run from the root of the checkout.

import js from '@eslint/js';
import globals from 'globals';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'srcdoc'];

export default [
  { ignores: ['serving/console/vendor/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'prefer-const': 'error', 'no-var': 'error', 'no-eval': 'error' } },
  {
    files: ['serving/console/**'],
    languageOptions: { globals: { ...globals.browser, uPlot: 'readonly' } },
    rules: {
      'no-console': 'error',
      'no-restricted-properties': [
        'error',
        ...markup.map((property) => ({ property, message: 'Build nodes with h().' })),
      ],
    },
  },
  { files: ['tests/console/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
