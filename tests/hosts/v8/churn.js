// Usage: node --stress-compaction --expose-gc churn.js [FILE.folded]
// Makes, runs and drops scripts, while the collector moves what is left of them. With a file, it
// checks a recording of that. A function's name says which script and line it must show, and which
// function calls it.
'use strict';
const assert = require('assert'), fs = require('fs'), vm = require('vm');
const DEPTH = 6, lineOf = (script, depth) => 1 + script % 50 + 2 * depth;

function load(script) {
  let text = '\n'.repeat(script % 50);
  for (let depth = 0; depth < DEPTH; depth++) {
    const next = depth + 1 < DEPTH ? `f${script}_${depth + 1}(n)` : 'n % 4000 ? [n] : collect()';
    text += `function f${script}_${depth}(n) {\nreturn [${next}, n]; }\n`;
  }
  return vm.compileFunction(`${text}return f${script}_0`, ['collect'],
                            { filename: `s${script}.js` })(gc);
}

function run() {
  const kept = [];
  for (let script = 0; process.cpuUsage().user < 700e3 || script < 4; script++) {
    kept[script * 7 % 5] = load(script);
    kept.forEach((entry, i) => {
      for (let n = 1; n <= (script % 5 === i ? 8000 : 10); n++) entry(n);
    });
  }
}

function check(file) {
  let whole = 0, lost = 0;
  for (const row of fs.readFileSync(file, 'utf8').trim().split('\n')) {
    const weight = Number(row.slice(row.lastIndexOf(' '))), frames = row.split(';');
    const isMarked = /\[(VM frames lost|truncated)/.test(row);
    let last = null;
    for (const frame of frames.filter(each => /^f\d+_|\(s\d+\.js/.test(each))) {
      const match = /^f(\d+)_(\d+) \(s(\d+)\.js:(\d+)\)/.exec(frame);
      if (!match && /^<anonymous> \(s\d+\.js:1\)/.test(frame)) continue;
      assert(match, row);
      const [script, depth, source, line] = match.slice(1).map(Number);
      assert.deepStrictEqual([source, line], [script, lineOf(script, depth)], row);
      assert(!last || (script === last.script && depth > last.depth), row);
      assert(isMarked || depth === (last ? last.depth + 1 : 0), row);
      last = { script, depth };
    }
    if (row.includes('[VM frames lost]')) lost += weight;
    else if (last?.depth === DEPTH - 1) whole += weight;
  }
  assert(whole >= 20 && lost <= whole / 20, `${whole} whole and ${lost} lost`);
}

if (process.argv[2]) check(process.argv[2]); else run();
console.log('ok');
