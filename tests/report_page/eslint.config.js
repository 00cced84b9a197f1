// Run from the repository's root, as .ci/steps/report-page does.
import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    rules: {
      'array-callback-return': 'error',
      'consistent-return': 'error',
      'eqeqeq': 'error',
      'max-len': ['error', 125],
      'max-lines-per-function': ['error', 100],
      'no-eval': 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'semi': 'error',
    },
  },
  {
    files: ['tools/report/page/*.js'],
    languageOptions: {globals: globals.browser},
    rules: {
      // Users' text reaches the document only as text nodes.
      'no-restricted-properties': ['error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map(property => ({property}))],
    },
  },
  {
    // Parts of these run in the browser.
    files: ['tests/report_page/*.js'],
    languageOptions: {globals: {...globals.node, ...globals.browser}},
  },
];
