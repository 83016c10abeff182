// Compares the woven stack with V8's own account of it, the call sites behind Error.stack.
'use strict';
const assert = require('assert'), url = require('url');

function callSites() {
  const { prepareStackTrace, stackTraceLimit } = Error, holder = {};
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: Infinity });
  Error.captureStackTrace(holder, callSites);
  const sites = holder.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.filter(site => !site.isAsync());
}

// What a C string of this many bytes keeps of a text.
function cut(text, bytes) {
  const characters = [...Buffer.from(text).toString()];
  while (Buffer.byteLength(characters.join('')) > bytes) characters.pop();
  return characters.join('');
}

function expectedFrame(site) {
  const source = site.getScriptNameOrSourceURL() || '<anonymous>';
  if (source.startsWith('wasm://'))
    return { name: site.getFunctionName(), source: 'wasm', line: 0, firstLine: 0 };
  return {
    name: cut(site.getFunctionName() || '<anonymous>', 255),
    source: cut(source.startsWith('file:///') ? url.fileURLToPath(source) : source, 1023),
    line: site.getLineNumber(),
    firstLine: site.getEnclosingLineNumber(),
  };
}

// Returns a function that checks the stack of its caller, and returns all its frames.
module.exports = addon => function witness() {
  const stack = JSON.parse(addon.capture()), sites = callSites();
  assert(!stack.marks, JSON.stringify(stack));
  assert.deepStrictEqual(
    stack.frames.filter(frame => frame.source)
      .map(({ name, source, line, firstLine }) => ({ name, source, line, firstLine })),
    sites.filter(site => site.getLineNumber()).map(expectedFrame));
  return stack.frames.slice(stack.frames.findIndex(frame => frame.name === 'witness') + 1);
};
