// node --expose-gc --allow-natives-syntax helpers.js collect|compile: gives V8's helper threads work
// of that kind until one has run for 40 ms, and prints its ID.
'use strict';
const fs = require('fs');

// The 14th field is the time in user code, in hundredths of a second.
const milliseconds = id =>
  10 * fs.readFileSync(`/proc/self/task/${id}/stat`, 'utf8').split(') ').pop().split(' ')[11];
const busyHelper = () =>
  fs.readdirSync('/proc/self/task').find(id => id != process.pid && milliseconds(id) >= 40);

const kept = [];
const jobs = {
  collect() {
    while (kept.length < 3e5)
      kept.push({});
    gc();
  },
  compile(round) {
    const f = new Function('a', `if (a > ${round}) a = a * 3 % 7;`.repeat(300));
    %PrepareFunctionForOptimization(f);
    f(1e9);
    %OptimizeFunctionOnNextCall(f, 'concurrent');
    f(1e9);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  },
};
for (let round = 0; !busyHelper(); round++)
  jobs[process.argv[2]](round);
console.log(busyHelper());
