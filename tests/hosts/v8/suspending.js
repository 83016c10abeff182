// WebAssembly that waits for promises, and so runs on stacks of its own. From Node 25 on.
'use strict';
async function waiting() {
  let sum = 0;
  for (let i = 0; i < 30000; i++)
    sum = (sum * 31 + i) | 0;
  await null;
  return sum & 1;
}

async function main() {
  const { enter } = require('./wasm.js').instantiate(new WebAssembly.Suspending(waiting));
  const promising = WebAssembly.promising(enter);
  for (let i = 0; i < 2000; i++)
    await promising(20);
}

if (WebAssembly.promising)
  main();
else
  process.exitCode = 77;
