// Usage: node refused.js [FILE.folded]
// Spends its time in a known order of calls, for a build that stackweave refuses. With a file, it
// checks that those stacks are whole, and named if there was a perf map.
'use strict';
const assert = require('assert'), fs = require('fs');
const rows = Array.from({ length: 20000 }, (_, id) => ({ id }));

function inner() { return JSON.stringify(rows).length; }
function outer() { return [1, 2].sort(inner); }

function check(file) {
  const [pid, hasMap] = JSON.parse(fs.readFileSync('run.json'));
  if (hasMap) fs.rmSync(`/tmp/perf-${pid}.map`);
  let whole = 0, cut = 0;
  for (const row of fs.readFileSync(file, 'utf8').split('\n')) {
    if (!/Builtins?_JsonStringify\b.*;/.test(row)) continue;
    const weight = Number(row.slice(row.lastIndexOf(' ')));
    if (row.startsWith('[truncated')) {
      cut += weight;
      continue;
    }
    assert.match(row, hasMap ? /^_start;.*node::Start.*:outer .*:inner / : /^_start;.*node::Start/);
    assert(!row.includes(' (node:internal'), row);
    whole += weight;
  }
  assert(whole >= 10 && cut <= whole / 5, `${whole} whole and ${cut} cut`);
}

if (process.argv[2]) {
  check(process.argv[2]);
} else {
  const hasMap = process.execArgv.includes('--perf-basic-prof');
  fs.writeFileSync('run.json', `[${process.pid}, ${hasMap}]`);
  for (const until = process.cpuUsage().user + 100e3; process.cpuUsage().user < until;) outer();
}
console.log('ok');
