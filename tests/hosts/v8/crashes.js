// node crashes.js LIBRARY_FOLDER addon|traps|both
'use strict';
const { callBack, crash } = require(process.argv[2] + '/v8_callers.node');
const { peek } = require('./wasm.js').instantiate(x => x);

function doomed() {
  crash();
}
function through() {
  callBack(doomed);
}

// V8 finds an address beyond the memory by the fault that it causes.
function trap() {
  try {
    return peek(0x7ffffff0);
  } catch (error) {
    return error instanceof WebAssembly.RuntimeError ? 1 : 0;
  }
}

let traps = 0;
for (let i = 0; process.argv[3] != 'addon' && i < 2000; i++)
  traps += trap();
console.log(traps + ' traps');
if (process.argv[3] != 'traps')
  [1].forEach(through);
