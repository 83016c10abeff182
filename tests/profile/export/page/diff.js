// The flame graph of `stackweave diff`, held against its text.
'use strict';
const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const test = require('node:test');
const {HOSTILE, stackweave, open} = require('./browser');

execFileSync('make_diff_fixtures');
stackweave('diff', 'old.swv', 'new.swv', '-o', 'diff.html');

/** The rows of the text's tables of functions. @type {(...options: string[]) => Record<string, string>[]} */
function textRows(...options) {
  const figure = String.raw`[\d.]+ m?s`;
  const row = new RegExp(`^(?<verdict>[a-z]+) +(?<change>[+-]${figure}) +\\S+ +(?<margin>${figure}) +` +
                         `(?<before>${figure}) +(?<after>${figure}) +(?<title>.*?)(  \\[\\S+\\])?$`);
  return stackweave('diff', 'old.swv', 'new.swv', '-n', '0', '--full-names', ...options)
    .split('\n\n').filter(table => !/ Caller\n/.test(table))
    .flatMap(table => table.split('\n').flatMap(line => line.match(row)?.groups ?? []));
}

test('frames are coloured by their change, and what is gone is seen', async t => {
  const viewer = await open(t, 'diff.html');
  assert.deepEqual((await viewer.rows())[2], [
    'steady (app.lua:13) noise 42', 'grown (app.lua:23)  +400% more 34',
    'shrunk (app.lua:33)  -80% less 11', 'removed  gone less 8', `${HOSTILE}  new more 5`,
  ]);
  assert.equal(await viewer.text('#legend'), 'slower\nfaster\nwithin the noise');
  assert.match(await viewer.text('#brief'), /^4.40 s → 6.10 s of CPU time · \+1.70 s in all: slower$/);
  const [red, blue] = await viewer.page.$$eval('#legend i', all =>
    all.map(swatch => getComputedStyle(swatch).backgroundColor.match(/\d+/g).map(Number)));
  assert.ok(red[0] > red[2] + 50 && blue[2] > blue[0] + 50);

  await viewer.pick('#thread', 'new run');
  assert.doesNotMatch((await viewer.rows()).join(), /removed/);
  assert.match((await viewer.rows())[2][0], /^grown .* \+400% more 49$/);
});

test('the table and the tooltips have the figures of the text', async t => {
  const viewer = await open(t, 'diff.html');
  for (const options of [[], ['--scripts']]) {
    const rows = textRows(...options), totals = textRows('--sort', 'total', ...options);
    assert.equal(new Set(rows.map(({verdict}) => verdict)).size, options.length ? 2 : 4);
    const table = await viewer.table();
    rows.forEach(({verdict, change, title}, i) => {
      const total = totals.find(row => row.title === title);
      assert.equal(table[i], `${change} ${verdict} ${total.change} ${total.verdict} ${title}`);
    });
    await viewer.page.click('#invert');
    for (const {title, verdict, before, after, margin} of rows) {
      assert.ok((await viewer.pointAt(title))
        .includes(`: ${verdict}\n${before} → ${after}, with a margin of ${margin}`), title);
    }
    await viewer.page.click('#invert');
    await viewer.page.click('#scripts');
  }
});
