// What the page shows. The expected figures follow from fixture.c and make_fixtures.c.
'use strict';
const assert = require('node:assert/strict');
const test = require('node:test');
const {HOSTILE, stackweave, makeFixtures, open} = require('./browser');

makeFixtures('plain', 'markers', 'wall', 'bytes');

test('a function is one box, with its modes inside it', async t => {
  const viewer = await open(t, 'plain.html');
  assert.deepEqual(await viewer.rows(), [
    ['all (100 ms) all 100'],
    ['main native 85', 'work native 11', '[truncated: no unwind data] marker 4'],
    ['main chunk (app.lua:0) interpreter 85', `${HOSTILE} native 6`, 'hop (tail call) native 5',
     'libz.so+0x1a2b0 native 4'],
    ['parse (app.lua:12) interpreter+jit 85', '[tail calls] marker 5'],
    ['str_gsub (string.gsub) native 40', 'luaC_step gc 10', 'libz.so+0x1a2b0 native 5'],
    ['sweep gc 10'],
  ]);
  assert.equal(await viewer.page.$eval(
    '.part', part => Math.round(85 * part.offsetWidth / part.parentElement.offsetWidth)), 15);
  assert.deepEqual((await viewer.pointAt('parse')).split('\n'), [
    'parse (app.lua:12)', 'interpreter and JIT', '/srv/app.lua:12',
    'Total 85.0% (85 ms), self 35.0% (35 ms)',
    'Ran as: 70.0% interpreter, 15.0% JIT',
    'Activity: 40.0% native, 20.0% interpreter, 15.0% JIT, 10.0% GC',
    '40.0% at app.lua:14', '35.0% at app.lua:15, self 35.0%', '10.0% at app.lua:16',
  ]);
  assert.match(await viewer.pointAt('libz'), /\nTotal 5.0%[^]*\nIn all stacks: total 9.0% /);
  assert.equal(await viewer.text('h1'), `lua app.lua ${HOSTILE}`);
  assert.equal(await viewer.text('#legend'), 'native\ninterpreter\nJIT\nGC\nmissing frames');
  const colours = await viewer.page.$$eval(
    '#legend i', all => all.map(swatch => getComputedStyle(swatch).backgroundColor));
  assert.equal(new Set(colours).size, 5);
});

test('inverted, callers keep their kind and self time is called self', async t => {
  const viewer = await open(t, 'plain.html');
  await viewer.page.click('#invert');
  assert.deepEqual((await viewer.rows())[1], [
    'str_gsub (string.gsub) native 40', 'parse (app.lua:12) interpreter+jit 35', 'sweep gc 10',
    'libz.so+0x1a2b0 native 9', `${HOSTILE} native 6`,
  ]);
  assert.match(await viewer.pointAt('parse (app.lua:12), 35'), /^Self 35.0% \(35 ms\)$/m);
  await viewer.click('sweep');
  assert.deepEqual((await viewer.rows()).slice(2).flat(), [
    'luaC_step gc 100', 'parse (app.lua:12) interpreter 100',
    'main chunk (app.lua:0) interpreter 100', 'main native 100',
  ]);
  assert.match(await viewer.pointAt('main,'), /^Self 10.0% \(10 ms\) of sweep, with these callers$/m);
});

test('a caller of scripts keeps its kind when all its time is the collector\'s', async t => {
  stackweave('export', 'plain.swv', '--from', '80ms', '--to', '90ms', '-o', 'collecting.html');
  const rows = await (await open(t, 'collecting.html')).rows();
  assert.deepEqual([rows[1], rows[4]], [['main native 100'], ['luaC_step gc 100']]);
});

test('every marker says what is missing, why, and what to do', async t => {
  const viewer = await open(t, 'markers.html');
  const markers = await viewer.page.$$eval('.box.marker', all => all.map(box => box.ariaLabel));
  assert.equal(markers.length, 17);
  for (const marker of markers)
    assert.match(await viewer.pointAt(marker), /\nMissing: .+\nWhy: .+\nWhat to do: .+\nTotal/);
  assert.match(await viewer.pointAt('[truncated: too deep]'), /--depth/);
});

test('the header and the share of matches follow the thread and the zoom', async t => {
  const viewer = await open(t, 'plain.html');
  assert.match(await viewer.text('#brief'), /^8 samples, for 100 ms of CPU time in 2 threads/);
  assert.equal(await viewer.search('libz'), '9.0% match · 2 frames');
  await viewer.pick('#thread', 'worker');
  assert.equal(await viewer.text('#brief'),
               '4 samples, for 15 ms of CPU time in lua: worker (101) · 15.0% of the recording');
  assert.equal(await viewer.text('#matched'), '60.0% match · 2 frames');
  assert.equal(await viewer.text('#legend'), 'native\nmissing frames');
  await viewer.click('work');
  assert.match(await viewer.text('#brief'), /^Zoomed to 73.3% \(11 ms\) · 4 samples/);
  assert.equal(await viewer.text('#matched'), '45.5% of the zoom, 60.0% of all · 1 frame');
  await viewer.page.click('#invert');
  await viewer.click('libz');
  assert.equal(await viewer.search('hop'), '55.6% of the zoom, 33.3% of all · 1 frame');
});

test('a search takes spaces, flags, libraries and files', async t => {
  const viewer = await open(t, 'plain.html');
  for (const [query, share] of [
    [' gsub ', 40], ['APP.lua', 85], ['/^(libz|sw)/', 19], ['/GSUB/i', 40], ['/gsub/g', 40],
    ['lgc.c', 10], ['/opt/lib', 9], ['"work"', 11], ['</script>', 6],
  ])
    assert.match(await viewer.search(query), new RegExp(`^${share}.0% match`), query);
  for (const query of ['/GSUB/', 'opt', '"wor"'])
    assert.equal(await viewer.search(query), 'No match', query);
  assert.match(await viewer.search('/(/'), /Invalid regular expression/);
});

test('the table sorts, follows a search, and picks a function', async t => {
  const viewer = await open(t, 'plain.html'), {page} = viewer;
  const first = async () => (await viewer.table()).slice(0, 2);
  assert.deepEqual(await first(),
                   ['40.0% 40 ms 40.0% str_gsub (string.gsub)', '35.0% 35 ms 85.0% parse (app.lua:12)']);
  await page.click('#by-total button');
  assert.equal((await first())[0], '35.0% 35 ms 85.0% parse (app.lua:12)');
  await page.click('#by-function button');
  await page.click('#by-function button');
  assert.deepEqual(await first(), ['0.0% 0.0 ms 11.0% work', '10.0% 10 ms 10.0% sweep']);
  assert.ok((await viewer.table()).includes(`6.0% 6.0 ms 6.0% ${HOSTILE}`));

  await viewer.search('main');
  assert.equal((await viewer.table()).length, 2);
  await page.click('#rows tr:last-child');
  assert.deepEqual(await page.$$eval('.match', all => all.map(box => box.textContent)), ['main']);
  assert.match(await viewer.text('#rows .picked'), /\smain$/);
  await page.click('#table');
  assert.equal(await viewer.text('#functions'), '');
});

test('the switch for scripts only', async t => {
  const scripts = [
    ['all (100 ms) all 100'],
    ['main chunk (app.lua:0) interpreter 85', '[outside scripts] native 11',
     '[truncated: no unwind data] marker 4'],
    ['parse (app.lua:12) interpreter+jit 85'],
  ];
  const viewer = await open(t, 'plain.html');
  await viewer.page.click('#scripts');
  assert.deepEqual(await viewer.rows(), scripts);

  stackweave('export', 'plain.swv', '--scripts', '-o', 'scripts.html');
  const fixed = await open(t, 'scripts.html');
  assert.deepEqual(await fixed.rows(), scripts);
  assert.ok(await fixed.page.$('#scripts:disabled[aria-pressed=true]'));

  stackweave('export', 'plain.swv', '--thread', 'worker', '-o', 'native.html');
  assert.equal(await (await open(t, 'native.html')).text('#scripts'), '');
});

test('wall time', async t => {
  const viewer = await open(t, 'wall.html');
  assert.deepEqual((await viewer.rows()).slice(1, 3), [
    ['[waiting] waiting 85', 'main native 10', '[queued for a CPU] queued 5'],
    ['main waiting 85', 'serve (app.lua:3) interpreter 10', 'main queued 5'],
  ]);
  assert.match(await viewer.pointAt('serve'), /In all stacks: total 83.0% \(83 ms\), self 15.0%/);
  await viewer.pick('#state', 'running');
  assert.equal(await viewer.text('#brief'),
               '10 samples, for 10 ms of wall time spent running · 10.0% of the recording');
  assert.equal((await viewer.table())[0], '100.0% 10 ms 100.0% serve (app.lua:3)');
  await viewer.pick('#state', 'waiting');
  await viewer.page.click('#invert');
  assert.deepEqual((await viewer.rows()).slice(1, 3), [
    ['read waiting 80', 'poll waiting 20'], ['serve (app.lua:3) interpreter 80', 'main native 20'],
  ]);
});

test('bytes', async t => {
  const viewer = await open(t, 'bytes.html');
  assert.match(await viewer.pointAt('all'), /Total 100.0% \(16.0 MiB allocated\)/);
  assert.match(await viewer.pointAt('churn'), /Total 93.8% \(15.0 MiB\)/);
  stackweave('export', 'bytes.swv', '--live', '-o', 'live.html');
  assert.match(await (await open(t, 'live.html')).pointAt('all'), /\(1.0 MiB live\)/);
});

test('no samples', async t => {
  stackweave('export', 'plain.swv', '--from', '1h', '-o', 'empty.html');
  const viewer = await open(t, 'empty.html');
  await viewer.press('i', 'ArrowDown', 'Enter');
  assert.deepEqual(await viewer.rows(), [['all (0.0 ms) all 100']]);
  assert.equal(await viewer.search('main'), 'No match');
});
