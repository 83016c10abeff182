// Usage: node --no-opt --max-semi-space-size=1 makers.js [FILE.folded]
// Only the functions that are named make... allocate, and each is inlined or calls what is. With a
// file, it checks that a recording of that has the collector under them, and seldom marked. It
// also checks that an inlined loop has its own time.
'use strict';
const assert = require('assert'), fs = require('fs');
const box = { kept: null, count: 1, turns: 300 }, other = { kept: null, turns: 0 };

function count(from) { return from.count + 1 | 0; }
function keep(to, value) { to.kept = value; }
function makeFirst(to) { const pair = [1, 2, 3, 4, 5, 6]; to.kept = pair; }
function makeLast(from) { return [from.count, 2, 3, 4, 5, 6]; }

function entering(from, to) { const n = from.count; makeFirst(to); return n; }
function leaving(from, to) { to.kept = makeLast(from); }
function makeBefore(from, to) { keep(to, [from.count, 2, 3, 4, 5, 6]); }
function makeAfter(from) { return [count(from), 2, 3, 4, 5, 6]; }
function makeElse(from, to) {
  if (from.count++ & 1)
    return count(to === from ? to : from);
  keep(to, [1, 2, 3, 4, 5, 6]);
}

// Little code that takes long, most of it after its last check.
function spin(from) { let n = from.turns; while (n) n = n - 1 | 0; return n; }
function spinning(from, to) { return spin(from) + to.turns; }

// A call that has had many targets is not inlined.
const scenes = [entering, leaving, makeBefore, makeAfter, makeElse];
function repeat(scene, times) {
  for (let i = 0; i < times; i++) scene(box, other);
}

function check(file) {
  const seen = {};
  let marked = 0, right = 0, spun = 0, hidden = 0;
  for (const row of fs.readFileSync(file, 'utf8').trim().split('\n')) {
    const weight = Number(row.slice(row.lastIndexOf(' ')));
    if (row.includes(';spinning (')) spun += weight;
    if (row.includes(';spinning (') && !row.includes(';spin (')) hidden += weight;
    const [, scene, inner] = /;repeat \([^;]*;(\w+) \((.*)AllocateInYoung/.exec(row) ?? [];
    if (!scene || row.includes('[VM frames lost')) continue;
    if (row.includes('[innermost')) {
      marked += weight;
      continue;
    }
    assert.match([scene, ...inner.match(/\w+(?= \(makers)/g) ?? []].pop(), /^make/, row);
    seen[scene] = true;
    right += weight;
  }
  assert(hidden < spun / 2, `${hidden} of ${spun} are not seen to be in the loop`);
  assert(marked <= right / 20, `${marked} marked, ${right} right`);
  assert.strictEqual(Object.keys(seen).length, scenes.length, JSON.stringify(seen));
}

if (process.argv[2]) {
  check(process.argv[2]);
} else {
  // Most of the time must go to allocation, so that every scene is sampled in the collector often.
  while (process.cpuUsage().user < 2e6) {
    for (const scene of scenes) repeat(scene, scene == makeElse ? 1e6 : 3e5);
    repeat(spinning, 1e4);
  }
}
console.log('ok');
