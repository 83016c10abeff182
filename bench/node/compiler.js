// node compiler.js TYPESCRIPT_DIR FILE.gecko.json: judges a recording of tsc by a parse of its source.
//
// A stack is right if it reaches the root and has no unnamed frame, and for each of tsc's frames:
//   - a function is defined at that line, under that name if it has one, and holds the running line;
//   - if it calls another of tsc's functions, the running line has a call or may run an accessor;
//   - if the program mentions that callee only to call it, the running line calls it by name.
// Wrong stacks go to stderr.
'use strict';
const fs = require('fs'), path = require('path');
const [folder, recording] = process.argv.slice(2), ts = require(folder);

const file = path.join(folder, 'lib/_tsc.js');
const source = ts.createSourceFile(file, fs.readFileSync(file, 'utf8'), ts.ScriptTarget.Latest, true);
const lineAt = position => source.getLineAndCharacterOfPosition(position).line + 1;
const definitions = new Map(), calls = new Map(), escaped = new Set();
const add = (map, key, value) => map.set(key, [...map.get(key) ?? [], value]);

function visit(node) {
  const { parent } = node;
  if (ts.isFunctionLike(node) || ts.isClassLike(node) || node === source) {
    const name = ts.isFunctionDeclaration(node) ? node.name.text : null;
    if (node.asteriskToken) escaped.add(name); // a generator is resumed from anywhere
    add(definitions, node === source ? 1 : lineAt(node.getStart()), { name, last: lineAt(node.end) });
  }
  if (ts.isCallExpression(node) || ts.isNewExpression(node)) {
    for (const position of [node.getStart(), node.expression.end])
      add(calls, lineAt(position), node.expression.text);
  } else if (ts.isPropertyAccessExpression(node) || ts.isElementAccessExpression(node) ||
             ts.isForOfStatement(node) || ts.isBindingElement(node) || ts.isSpreadElement(node)) {
    add(calls, lineAt(node.name?.getStart() ?? node.getStart()), null);
  } else if (ts.isIdentifier(node) && !ts.isFunctionDeclaration(parent) &&
             !(ts.isCallExpression(parent) && parent.expression === node)) {
    escaped.add(node.text);
  }
  ts.forEachChild(node, visit);
}
visit(source);

const totals = { right: 0, marked: 0, wrong: 0, calls: 0, checked: 0 };

// Returns what is wrong, if anything. `caller` is the line that is calling, if it is one of tsc's.
function fault(frames, weight) {
  let caller = 0;
  for (const { title, line } of frames) {
    if (/^(generated@|\[unknown)/.test(title)) return title;
    const [, name, first] = /^(\S+).* \(.*\/_tsc\.js:(\d+)\)/.exec(title) ?? [];
    if (name) {
      const found = definitions.get(+first)?.find(each => (each.name ?? name) === name && line <= each.last);
      if (!found || line < first) return `${title} at line ${line}`;
      const isDirect = found.name !== null && !escaped.has(name);
      totals.calls += weight;
      totals.checked += isDirect * weight;
      if (isDirect ? !calls.get(caller)?.includes(name) : caller && !calls.has(caller))
        return `line ${caller} does not call ${title}`;
    }
    caller = name ? line : 0;
  }
  return /^(_start|\w*clone3?|_dl_start\w*)\b/.test(frames[0].title) ? null : frames[0].title;
}

const mark = /^\[(truncated|VM |innermost VM|native frames missing)/;
const { threads, processes } = JSON.parse(fs.readFileSync(recording));
for (const thread of [...threads, ...processes.flatMap(each => each.threads)]) {
  const { samples, stackTable, frameTable, stringTable } = thread, weights = new Map();
  for (const [stack] of samples.data) weights.set(stack, (weights.get(stack) ?? 0) + 1);
  for (const [stack, weight] of weights) {
    const frames = [];
    for (let at = stack; at !== null; at = stackTable.data[at][0]) {
      const fields = frameTable.data[stackTable.data[at][1]];
      frames.unshift({ title: stringTable[fields[0]], line: fields[frameTable.schema.line] });
    }
    const isMarked = frames.some(({ title }) => mark.test(title));
    // The stacks of V8's helper threads and of Node's start are too easy to count.
    if (!isMarked && !frames.some(({ title }) => title.includes('_tsc.js'))) continue;
    const wrong = !isMarked && fault(frames, weight);
    if (wrong) console.error(weight, wrong);
    totals[isMarked ? 'marked' : wrong ? 'wrong' : 'right'] += weight;
  }
}
const { right, marked, wrong } = totals, all = right + marked + wrong;
console.log([all, ...[right, marked, wrong].map(part => (100 * part / all).toFixed(2)),
             (100 * totals.checked / totals.calls).toFixed(0)].join(' | '));
