// node judge.js SCRIPT FILE.folded: judges the recorded stacks of a script by its text, as
// workload.js explains. Prints the right, marked and wrong weights, and then each wrong stack.
'use strict';
const fs = require('fs'), path = require('path');
const wasm = require('./wasm.js');

const [script, folded] = process.argv.slice(2);
const lines = ['', ...fs.readFileSync(script, 'utf8').split('\n')];
const mark = /\[(truncated|VM |innermost VM|native frames missing)/;

function body(first) {
  const indent = lines[first].match(/^ */)[0];
  return lines.slice(first, lines.findIndex((line, at) => at >= first && line.startsWith(indent + '}')));
}

// `calls` is the text that must name the next function, or null where Node's own code calls it.
function isRight(frames) {
  let calls = null;
  for (const frame of frames) {
    const [, name, source, line] = frame.match(/^(.*?)(?: \((\S+?)(?::(\d+))?\))?(?:_\[.\])?$/);
    if (source == path.basename(script) && line > 1) {
      if (!lines[line].includes(name) ||
          !(calls?.includes(name) || (!calls && lines[line].endsWith('// root'))))
        return false;
      calls = body(+line).slice(1).join();
    } else if (name in wasm.calls) {
      if (!calls?.includes(name))
        return false;
      calls = wasm.calls[name];
    } else if (name.startsWith('RegExp /')) {
      if (calls && !calls.includes(name.slice(7)))
        return false;
    } else if (source?.startsWith('node:') || /RunMicrotasks/.test(name)) {
      calls = null;
    } else if (/^(generated@|0x|\[unknown)/.test(name)) {
      return false;
    }
  }
  return /^(_start|\w*clone3?|.*ld-linux.*|_dl_start\w*)\b/.test(frames[0]);
}

const weights = { right: 0, marked: 0, wrong: 0 }, wrong = [];
for (const line of fs.readFileSync(folded, 'utf8').trimEnd().split('\n')) {
  const [, stack, weight] = line.match(/^(.*) (\d+)$/);
  const verdict = mark.test(stack) ? 'marked' : isRight(stack.split(';')) ? 'right' : 'wrong';
  // Stacks of Node's own work are too easy to count.
  if (verdict != 'right' || stack.includes(path.basename(script)))
    weights[verdict] += +weight;
  if (verdict == 'wrong')
    wrong.push(line);
}
console.log([Object.values(weights).join(' '), ...wrong].join('\n'));
