// node --expose-gc churn.js SECONDS: makes and drops code of every kind, and whole isolates, so that
// addresses are used again. It fails if descriptors or timers of the profiler pile up.
'use strict';
const fs = require('fs'), vm = require('vm');
const { Worker } = require('worker_threads');
const { instantiate } = require('../hosts/v8/wasm.js');

// All the names in one stack of these must end in the same number.
function fresh(n) {
  const imported = vm.runInThisContext(`(() => {
    function inner_${n}(x) { return /(a|b)+c_${n}/.test('ab'.repeat(x % 20)) + x; }
    function middle_${n}(x) { return [x, x + 1].map(inner_${n})[0]; }
    return function outer_${n}() { for (let i = 0; i < 300; i++) middle_${n}(i); return 0; };
  })()`, `fresh_${n}`);
  const { enter } = instantiate(imported);
  for (let i = 0; i < 10; i++)
    enter(12);
}

function runWorker() {
  const worker = new Worker(__dirname + '/../hosts/v8/workload.js', { workerData: 30 });
  return new Promise((resolve, reject) => worker.on('exit', resolve).on('error', reject));
}

const held = () => fs.readdirSync('/proc/self/fd').length +
                   (fs.readFileSync('/proc/self/timers', 'utf8').match(/^ID/gm) ?? []).length;

async function main(seconds) {
  const counts = [];
  for (let n = 0; counts.length < 4 || process.uptime() < seconds; gc()) {
    const worker = runWorker();
    for (const end = n + 10; n < end; n++)
      fresh(n);
    await worker;
    counts.push(held());
  }
  const least = (from, to) => Math.min(...counts.slice(counts.length * from, counts.length * to));
  if (least(0.75, 1) > least(0.25, 0.5) + 4)
    throw new Error(`descriptors and timers grow: ${counts}`);
}
main(+process.argv[2]);
