// node --expose-internals parse.js ROUNDS: parses Node's own library with the Acorn that it bundles.
'use strict';
const acorn = require('internal/deps/acorn/acorn/dist/acorn');
const options = { ecmaVersion: 'latest', allowReturnOutsideFunction: true, locations: true };
const sources = Object.entries(process.binding('natives'))
  .filter(([name]) => /^(internal\/(streams|util|fs|modules)|_?http|net|fs)/.test(name));

for (let round = 0; round < +process.argv[2]; round++)
  for (const [, source] of sources)
    acorn.parse(source, options);
