// Usage: node --expose-gc young.js [FILE.folded]
// Each function is first seen in a minor collection, which hides the type of a new, large text while
// it keeps that in place. With a file, it checks that no function has got a false line from that.
'use strict';
const assert = require('assert'), fs = require('fs'), vm = require('vm');

if (process.argv[2]) {
  const titles = fs.readFileSync(process.argv[2], 'utf8').match(/;f\d+ \(.*?\)/g);
  for (const title of titles) assert.match(title, /^;f(\d+) \(s\1\.js:3\)/);
} else {
  for (let i = 0; i < 100; i++) {
    const text = `\n\nfunction f${i}() { gc({ type: 'minor' }); } /*${' '.repeat(300e3)}*/`;
    vm.compileFunction(`${text} return f${i}`, [], { filename: `s${i}.js` })()();
  }
}
console.log('ok');
