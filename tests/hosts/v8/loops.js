// Usage: node --no-opt loops.js [FILE.gecko.json]
// Spends its time in short loops, which Maglev compiles twice over; the flag keeps TurboFan away.
// With a file, it checks the lines in a recording of that.
'use strict';
const assert = require('assert'), fs = require('fs');
const table = new Int32Array(256).map((_, i) => i + 1);

function left(n) { return table[n & 255] + n % 251 + n % 241 & 0xffff; }
function right(n) { return table[n & 255] + n % 239 + n % 233 & 0xffff; }
function plain(n) { return (n ^ n << 3 ^ n >> 5) & 0xffff; } // has no checks
function often(n) {
  for (let i = 0; i < 500; i++) {
    n = left(n + i);
    n = right(n + i);
    n = plain(n);
    n = left(n);
  }
}
function once(n) {
  let i = 0;
  while (i++ < 4e6) {
    n = left(n + i);
    n = right(n + i);
  }
}

function check(file) {
  const lines = ['', ...fs.readFileSync(__filename, 'utf8').split('\n')];
  const { threads, processes } = JSON.parse(fs.readFileSync(file));
  const seen = { often: 0, once: 0 };
  for (const thread of [...threads, ...processes.flatMap(each => each.threads)]) {
    const { samples, stackTable, frameTable, stringTable } = thread;
    const read = stack => {
      const [caller, frame] = stackTable.data[stack], fields = frameTable.data[frame];
      return { caller, title: stringTable[fields[0]], line: fields[frameTable.schema.line] };
    };
    for (const [stack] of samples.data) {
      const leaf = read(stack), name = /^(left|right|plain) \(/.exec(leaf.title)?.[1];
      if (!name) continue;
      const { title, line } = read(leaf.caller);
      assert(lines[line].includes(`${name}(`), `${title} does not call ${name} at line ${line}`);
      seen[title.split(' ')[0]]++;
    }
  }
  assert(seen.often >= 10 && seen.once >= 10, JSON.stringify(seen));
}

if (process.argv[2]) {
  check(process.argv[2]);
} else {
  for (let i = 0; i < 4e3; i++) often(i);
  once(1);
}
console.log('ok');
