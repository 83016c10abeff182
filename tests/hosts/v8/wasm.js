// Assembles the tests' WebAssembly module.
'use strict';

const text = name => [name.length, ...Buffer.from(name)];
const sized = bytes => [bytes.length, ...bytes];
const list = items => [items.length, ...items.flat()];
const section = (id, bytes) => [id, ...sized(bytes)];
const body = (...code) => sized([0, ...code.flat(), 0x0b]);

const argument = [0x20, 0], constant = n => [0x41, n], call = index => [0x10, index];
const [add, subtract, less, load] = [0x6a, 0x6b, 0x48, [0x28, 2, 0]];
const choose = (yes, no) => [0x04, 0x7f, ...yes.flat(), 0x05, ...no.flat(), 0x0b];

// Every function takes an integer and returns one. Only `fib` is in the section of names.
const bytes = Uint8Array.from([
  0, ...Buffer.from('asm'), 1, 0, 0, 0,
  ...section(1, list([[0x60, 1, 0x7f, 1, 0x7f]])),
  ...section(2, list([[...text('js'), ...text('imported'), 0, 0]])),
  ...section(3, list([0, 0, 0, 0])),
  ...section(5, list([[0, 1]])),
  ...section(7, list([[...text('enter'), 0, 3], [...text('peek'), 0, 4]])),
  ...section(10, list([
    // 1: fib
    body(argument, constant(2), less,
         choose([argument], [argument, constant(1), subtract, call(1),
                             argument, constant(2), subtract, call(1), add])),
    // 2: has no name
    body(argument, call(1), call(0)),
    // 3: enter
    body(argument, call(2), constant(1), add),
    // 4: peek, which traps if the address is beyond the memory
    body(argument, load)])),
  ...section(0, [...text('name'), ...section(1, list([[1, ...text('fib')]]))]),
]);

module.exports = {
  instantiate: imported =>
    new WebAssembly.Instance(new WebAssembly.Module(bytes), { js: { imported } }).exports,
  // What each function calls. The import is named by the function that the tests pass.
  calls: { __proto__: null, 'enter': 'wasm-function[2]', 'wasm-function[2]': 'fib imported', 'fib': 'fib' },
};
