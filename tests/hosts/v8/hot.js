// Usage: node hot.js [FILE.folded]
// Spends its time in code that has been inlined, where no call is under way. With a file, it checks
// a recording of that.
'use strict';
const assert = require('assert'), fs = require('fs');
const numbers = Array.from({ length: 500 }, (_, i) => i + 1), table = new Int32Array(256);

function stir(n) {
  for (let i = 0; i < 20; i++) n = table[n & 255] ^ n % (i + 7) ^ n << 3 & 0xffff;
  return n;
}
function step(sum, n) { return sum ^ stir(n); }
function total() { return numbers.reduce(step, 0); }
function visit(n) { table[0] = stir(n); }
function visitAll() { numbers.forEach(visit); }
function run() {
  while (process.cpuUsage().user < 500e3) total(), visitAll();
}

const callers = {
  stir: ['step', 'visit'], step: ['Array.prototype.reduce'], visit: ['Array.prototype.forEach'],
  'Array.prototype.reduce': ['total'], 'Array.prototype.forEach': ['visitAll'],
  total: ['run'], visitAll: ['run'],
};

function check(file) {
  let inlined = 0, all = 0;
  for (const row of fs.readFileSync(file, 'utf8').trim().split('\n')) {
    if (!row.includes(';run (hot.js') || /\[(VM frames lost|truncated)/.test(row)) continue;
    const weight = Number(row.slice(row.lastIndexOf(' ')));
    const names = row.slice(row.indexOf(';run (hot.js') + 1).split(';')
      .map(frame => /^[\w.]*/.exec(frame.replace(/_\[.\]/, ''))[0])
      .filter(name => name === 'run' || Object.hasOwn(callers, name));
    names.slice(1).forEach((name, i) => assert(callers[name].includes(names[i]), row));
    all += weight;
    if (row.includes(';stir (hot.js:8)_[i]')) inlined += weight;
  }
  assert(inlined > all / 4, `${inlined} of ${all} in the inlined function`);
}

if (process.argv[2]) check(process.argv[2]); else run();
console.log('ok');
