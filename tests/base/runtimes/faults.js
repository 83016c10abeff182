// V8 finds a WebAssembly load that is out of bounds by its fault.
const bytes = [
  0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
  1, 6, 1, 0x60, 1, 0x7f, 1, 0x7f,       // one type: i32 to i32
  3, 2, 1, 0,                            // one function of it
  5, 3, 1, 0, 1,                         // one page of memory
  7, 8, 1, 4, ...Buffer.from("load"), 0, 0,
  10, 9, 1, 7, 0, 0x20, 0, 0x28, 2, 0, 0x0b, // return the word at the argument
];
const { load } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports;
let traps = 0;
for (let i = 0; i < 10000000; i++) {
  try {
    load(i % 2000 ? 0 : 1 << 20);
  } catch (error) {
    traps += error instanceof WebAssembly.RuntimeError;
  }
}
console.log(`${traps} traps`);
