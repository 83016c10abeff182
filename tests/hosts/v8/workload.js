// node workload.js ROUNDS: workers, async code, regular expressions and WebAssembly, all at once.
// judge.js reads this text. A function's body names all that it calls, and "root" stands on the
// first line of one that Node or a promise may call.
'use strict';
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');
const { instantiate } = require('./wasm.js');

function imported(x) {
  let sum = x;
  for (let i = 0; i < 3000; i++)
    sum = (sum * 31 + i) | 0;
  return sum & 0xff;
}
const { enter } = instantiate(imported);
function compute(round) {
  return enter(21 + round % 2);
}

const text = Array.from({ length: 400 }, function line(_, i) { // root
  return `10.0.${i % 256}.${i % 7} user${i}@example.org "GET /items/${i * 7919}?page=${i}" ${200 + i}`;
}).join('\n');
function mask(all, name) {
  return name.length + '@';
}
function scan() {
  const addresses = text.match(/(?:\d{1,3}\.){3}\d{1,3}/g);
  const masked = text.replace(/(\w+)@/g, mask);
  return addresses.length + masked.split(/\s+/).length; // exec
}

function* records(count) {
  for (let id = 0; id < count; id++)
    yield { id, key: (id * 7919) % 1009, tags: [id, id + 1] };
}
function byKey(a, b) {
  return a.key - b.key;
}
function reject(record) {
  if (record.id % 100 == 0)
    throw new RangeError('a round number');
}
function collect() {
  const kept = [];
  for (const record of records(600)) { // next
    try {
      reject(record);
      kept.push(record);
    } catch {
      kept.pop();
    }
  }
  return JSON.parse(JSON.stringify(kept.sort(byKey))).length;
}

async function* stream(round) { // root
  yield compute(round);
  yield scan();
  yield collect();
}
async function drain(round) { // root
  let sum = 0;
  for await (const value of stream(round)) // next
    sum += value;
  return sum;
}
async function serve(rounds) { // root
  let sum = 0;
  for (let round = 0; round < rounds; round++) {
    sum += await drain(round);
    await new Promise(setImmediate);
  }
  return sum;
}

function start(rounds) {
  return new Promise(function listen(resolve) {
    new Worker(__filename, { workerData: rounds }).on('message', resolve);
  });
}
async function main(rounds) { // root
  console.log((await Promise.all([start(rounds), start(rounds), serve(rounds)])).join());
}
async function work() { // root
  parentPort.postMessage(await serve(workerData));
}
if (isMainThread)
  main(+process.argv[2]);
else
  work();
