// node --allow-natives-syntax builtins.js: for each function of the language, prints "PATH name" and
// then V8's own description, which says which builtin it is.
'use strict';
const holders = require('vm').runInNewContext(`({
  ...Object.fromEntries(Object.getOwnPropertyNames(this).map(name => [name, this[name]])),
  TypedArray: Object.getPrototypeOf(Int8Array),
  Generator: Object.getPrototypeOf(function* () {}),
  AsyncGenerator: Object.getPrototypeOf(async function* () {}),
  ArrayIterator: { prototype: Object.getPrototypeOf([].values()) },
})`);
const seen = new Set();

function show(path, value) {
  if (typeof value != 'function' || seen.has(value))
    return;
  seen.add(value);
  %GlobalPrint(`\nPATH ${path}\n`);
  %DebugPrint(value);
}

function showMembers(path, object) {
  for (const key of Reflect.ownKeys(object).filter(key => key != 'constructor')) {
    const { value, get } = Object.getOwnPropertyDescriptor(object, key);
    show(typeof key == 'symbol' ? `${path}[${key.description}]` : `${path}.${key}`, value ?? get);
  }
}

for (const name of Object.getOwnPropertyNames(holders.Intl ?? {}))
  holders['Intl.' + name] = holders.Intl[name];
for (const [name, holder] of Object.entries(holders)) {
  if (Object(holder) !== holder || ['globalThis', 'Temporal', 'WebAssembly'].includes(name))
    continue;
  show(name, holder);
  showMembers(name, holder);
  if (holder.prototype)
    showMembers(name + '.prototype', holder.prototype);
}
