// node hazards.js: does what a profiler's signals could disturb, and prints what came of each. That
// must be the same alone and under the command.
'use strict';
const child = require('child_process'), inspector = require('inspector'), vm = require('vm');
const { once } = require('events'), { Worker } = require('worker_threads');

function spin(milliseconds) {
  const start = process.cpuUsage().user;
  while (process.cpuUsage().user - start < milliseconds * 1000)
    for (let i = 0; i < 1e5; i++);
}

// Each of these runs out of stack in another kind of code.
function overflow(folder) {
  const { enter } = require(folder + '/wasm.js').instantiate(x => x);
  const plain = () => plain() + 1, builtin = () => [0].map(builtin);
  const cpp = () => JSON.stringify({ toJSON: cpp }), wasm = () => enter(1e8);
  return [plain, builtin, cpp, wasm].map(recurse => {
    let errors = 0;
    for (let i = 0; i < 5; i++) {
      try {
        recurse();
      } catch (error) {
        errors += error instanceof RangeError;
      }
    }
    return errors;
  }).join();
}

function inWorker(body, options) {
  return new Worker(`require('worker_threads').parentPort.postMessage(
                       (${body})(${JSON.stringify(__dirname)}))`, { eval: true, ...options });
}

const endless = [
  () => { for (;;); },
  () => /(a+)+b/.test('a'.repeat(99)),
  folder => require(folder + '/wasm.js').instantiate(x => x).enter(99),
];

async function startEndless(body) {
  const worker = inWorker(`folder => (setImmediate(${body}, folder), 0)`);
  await once(worker, 'message');
  return worker;
}

const hazards = {
  overflows: () => overflow(__dirname),
  async smallStack() {
    return once(inWorker(overflow, { resourceLimits: { stackSizeMb: 0.4 } }), 'message');
  },
  async termination() {
    const workers = await Promise.all(endless.map(startEndless));
    spin(50);
    return Promise.all(workers.map(worker => worker.terminate()));
  },
  timeout() {
    try {
      vm.runInThisContext('for (;;);', { timeout: 30 });
    } catch (error) {
      return error.code;
    }
  },
  async signals() {
    const alive = setInterval(() => {}, 1000), counts = [];
    for (const name of ['SIGURG', 'SIGPROF', 'SIGUSR2', 'SIGWINCH']) {
      let count = 0;
      process.on(name, () => count++);
      for (let i = 0; i < 3; i++) {
        process.kill(process.pid, name);
        spin(5);
        await once(process, name);
      }
      process.removeAllListeners(name);
      counts.push(count);
    }
    clearInterval(alive);
    return counts;
  },
  // V8's own profiler has a thread that sends SIGPROF.
  profiler() {
    const session = new inspector.Session();
    let samples = 0;
    session.connect();
    session.post('Profiler.enable');
    // It takes a few samples with no signal, so only a run with many shows that signals arrive.
    for (let time = 40; time < 2000 && samples < 10; time *= 2) {
      session.post('Profiler.start');
      spin(time);
      session.post('Profiler.stop', (_, { profile }) => samples = profile.samples.length);
    }
    session.disconnect();
    return samples >= 10;
  },
  // SIGUSR1 wakes a thread with a tiny stack, which opens the inspector on loopback.
  async debugging() {
    process.debugPort = 0;
    process.kill(process.pid, 'SIGUSR1');
    while (!inspector.url())
      await new Promise(resolve => setTimeout(resolve, 5));
    const { hostname } = new URL(inspector.url());
    inspector.close();
    return hostname;
  },
  children: () => child.spawnSync('sh', ['-c', 'kill -TERM $$']).signal,
  async exit() {
    await Promise.all(endless.map(startEndless));
    console.log('exits with workers at work');
    process.exit(7);
  },
};

(async () => {
  for (const [name, hazard] of Object.entries(hazards))
    console.log(`${name}: ${await hazard()}`);
})();
