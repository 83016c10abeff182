// The page's figures are those of `report`, on a real recording of LuaJIT and on the fixtures.
'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const test = require('node:test');
const {stackweave, makeFixtures, open} = require('./browser');

makeFixtures('plain', 'markers', 'wall', 'bytes');
stackweave('record', '-o', 'luajit.swv', '-o', 'luajit.html', '--', 'luajit',
           path.join(__dirname, 'modes.lua'));

const SPLIT = String.raw`(?: +(?:[\d.]+|-))*`;
const ROW = new RegExp(
  String.raw`^ *([\d.]+%) +([\d.]+ \w+)${SPLIT} +([\d.]+%)${SPLIT}  (.*?)(?:  \[.*\])?$`);

/**
 * The rows of the report's table of functions, or of lines.
 * @type {(...args: string[]) => {self: string, amount: string, total: string, title: string}[]}
 */
function report(...args) {
  const table = stackweave('report', '--limit', '0', ...args).split('\n\n')
    .find(part => /^.* Function( and line)?\n/.test(part));
  return table.trimEnd().split('\n').slice(1).map(line => {
    const [, self, amount, total, title] = line.match(ROW);
    return {self, amount, total, title};
  });
}

async function assertTableIsReport(viewer, ...args) {
  while (await viewer.text('#more'))
    await viewer.page.click('#more');
  assert.deepEqual((await viewer.table()).sort(),
                   report(...args).map(row => Object.values(row).join(' ')).sort());
}

for (const name of ['luajit', 'plain', 'markers', 'wall', 'bytes']) {
  test(`the table of ${name} is the report's, with all frames and with scripts only`, async t => {
    const viewer = await open(t, `${name}.html`);
    await assertTableIsReport(viewer, `${name}.swv`);
    await viewer.page.click('#scripts');
    await assertTableIsReport(viewer, `${name}.swv`, '--scripts');
  });
}

test('the table is the report\'s for a thread, a state, and the internals of a VM', async t => {
  const plain = await open(t, 'plain.html');
  await plain.pick('#thread', 'worker');
  await assertTableIsReport(plain, 'plain.swv', '--thread', 'worker');
  const wall = await open(t, 'wall.html');
  await wall.pick('#state', 'waiting');
  await assertTableIsReport(wall, 'wall.swv', '--state', 'waiting');
  stackweave('export', 'luajit.swv', '--vm-internals', '-o', 'internals.html');
  await assertTableIsReport(await open(t, 'internals.html'), 'luajit.swv', '--vm-internals');
});

test('a function that was interpreted and compiled has the report\'s figures', async t => {
  const viewer = await open(t, 'luajit.html');
  for (const name of ['work (', 'recurse (']) {
    const {title, self, amount, total} = report('luajit.swv').find(row => row.title.startsWith(name));
    const tip = await viewer.pointAt(title), [, everywhere] = tip.split('\nIn all stacks: ');
    assert.equal(everywhere.split('\n')[0].replace(/ \(.*?\)/, ''),
                 `total ${total}, self ${self} (${amount})`);

    // Lines may tie, so the page's hottest is looked up among the report's.
    const lines = report('luajit.swv', '--lines', '--sort', 'total')
      .filter(row => row.title.startsWith(`${title} at `));
    const [, lineTotal, place, lineSelf = '0.0%'] = everywhere.match(/^(\S+) (at .*?)(?:, self (.*))?$/m);
    const line = lines.find(row => row.title === `${title} ${place}`);
    assert.deepEqual([lineTotal, lineTotal, lineSelf], [lines[0].total, line.total, line.self]);
  }
  assert.match(await viewer.pointAt('work ('), /^Ran as: \S+ interpreter, \S+ JIT$/m);
  assert.ok((await viewer.rows()).flat().some(box => /^work .* interpreter\+jit /.test(box)));
});

test('the activities have the words and the shares of the summary', async t => {
  const viewer = await open(t, 'luajit.html');
  // Only the summary gives a tiny share more digits, so shares are compared from 1% up.
  const shares = text => text.match(/^Activity: +(.*)/m)[1].split(', ')
    .filter(share => parseFloat(share) >= 1).sort();
  assert.deepEqual(shares(await viewer.pointAt('all')), shares(stackweave('report', 'luajit.swv')));
});

test('the collector of a VM without symbols is shown as work, not as missing frames', async t => {
  const viewer = await open(t, 'luajit.html');
  assert.ok(await viewer.page.$('.box.gc[aria-label^="[garbage collector]"]'));
  assert.match(await viewer.pointAt('[garbage collector]'), /\nThe VM's own code, .*--vm-internals/);
});

test('a search finds the functions of a library', async t => {
  const viewer = await open(t, 'luajit.html');
  assert.match(await viewer.search('libc.so'), /^[\d.]+% match/);
  assert.ok((await viewer.table()).some(row => /qsort/.test(row)));
  assert.ok(!(await viewer.table()).some(row => /modes.lua/.test(row)));
});
