// The keyboard, the wheel and touch, in deep and large graphs.
'use strict';
const assert = require('node:assert/strict');
const test = require('node:test');
const {PHONE, makeFixtures, open} = require('./browser');

makeFixtures('plain', 'deep', 'large');
const SMALL = {width: 1000, height: 500};

/** The title in the tooltip. */
const tipped = viewer => viewer.text('#tip .name');
const focused = viewer => viewer.page.evaluate(() => document.activeElement.id);

test('arrows move among frames, the focus stays, and Esc resets', async t => {
  const viewer = await open(t, 'plain.html'), whole = await viewer.rows();
  await viewer.page.focus('#search');
  await viewer.press('Tab');
  assert.equal(await focused(viewer), 'graph');
  for (const [key, title] of [
    ['ArrowDown', 'main'], ['ArrowLeft', 'main'], ['ArrowRight', 'work'], ['ArrowLeft', 'main'],
    ['ArrowDown', 'main chunk (app.lua:0)'], ['ArrowDown', 'parse (app.lua:12)'],
    ['ArrowDown', 'str_gsub (string.gsub)'], ['ArrowRight', 'luaC_step'], ['Enter', 'luaC_step'],
    ['ArrowDown', 'sweep'], ['ArrowDown', 'sweep'], ['ArrowUp', 'luaC_step'],
  ]) {
    await viewer.press(key);
    assert.deepEqual([await tipped(viewer), await focused(viewer)], [title, 'graph']);
  }
  assert.deepEqual((await viewer.rows()).at(-1), ['sweep gc 100']);
  await viewer.press('/', 's', 'i');
  assert.equal(await viewer.page.$eval('#search', field => field.value), 'si');
  await viewer.press('Escape');
  assert.deepEqual([await viewer.rows(), await viewer.text('#matched')], [whole, '']);

  await viewer.page.focus('#by-function button');
  await viewer.press('Tab', 'ArrowDown', 'Enter');
  assert.equal(await viewer.text('.match'), 'parse (app.lua:12)');
  assert.ok(await viewer.page.$('.picked:focus'));

  await viewer.page.click('#invert');
  await viewer.press('ArrowDown');
  assert.equal(await tipped(viewer), 'str_gsub (string.gsub)');
});

test('a zoom folds its ancestors, which a click or the arrows unfold', async t => {
  const viewer = await open(t, 'deep.html', SMALL);
  await viewer.click('hay');
  assert.deepEqual((await viewer.rows()).flat(), [
    'all (10.00 s) all 100', '⋯ 48 more rows', 'caller_49 native 100', 'caller_50 native 100',
    'hay native 100',
  ]);
  assert.ok(await viewer.isOnScreen('hay'));
  await viewer.page.click('.fold');
  assert.equal((await viewer.rows()).length, 52);
  await viewer.click('caller_40');
  await viewer.press('ArrowUp', 'ArrowUp', 'ArrowUp');
  assert.equal(await tipped(viewer), 'caller_37');
  assert.ok(await viewer.isOnScreen('caller_37'));
});

test('a search shows its matches, and Enter steps through them, heaviest first', async t => {
  const viewer = await open(t, 'deep.html', SMALL);
  assert.equal(await viewer.search('needle'), '69.0% match · 3 frames');
  assert.deepEqual((await viewer.rows())[1], ['⋯ 48 more rows']);
  assert.ok(await viewer.isOnScreen('heavy_needle'));
  for (const [i, name] of ['heavy_needle', 'light_needle', 'thin_needle', 'heavy_needle'].entries()) {
    await viewer.press('Enter');
    assert.equal(await viewer.text('.cursor'), name);
    assert.match(await viewer.text('#matched'), new RegExp(`${i % 3 + 1} of 3 frames$`));
    assert.ok(await viewer.isOnScreen(name));
  }
  await viewer.page.keyboard.down('Shift');
  await viewer.press('Enter');
  assert.deepEqual([await tipped(viewer), await focused(viewer)], ['thin_needle', 'search']);
});

test('the tooltip follows the wheel', async t => {
  const viewer = await open(t, 'deep.html', SMALL), {page} = viewer;
  assert.match(await viewer.pointAt('caller_5,'), /^caller_5\n/);
  await page.mouse.wheel({deltaY: 10 * 19});
  await page.waitForFunction(() => document.querySelector('#tip .name').innerText === 'caller_15');
});

test('on a phone, a tap shows the tooltip and a second one zooms', async t => {
  const viewer = await open(t, 'plain.html', PHONE), {page} = viewer, whole = await viewer.rows();
  for (const title of ['parse (app.lua:12)', 'luaC_step']) {
    await (await viewer.box(title)).tap();
    await page.waitForFunction(
      title => document.querySelector('#tip:not([hidden]) .name')?.innerText === title, {}, title);
    assert.deepEqual(await viewer.rows(), whole);
  }
  const {x, width} = await (await page.$('#tip')).boundingBox();
  assert.ok(x >= 0 && x + width <= PHONE.width);
  await (await viewer.box('luaC_step')).tap();
  await page.waitForFunction(() => location.hash);
  assert.deepEqual((await viewer.rows()).at(-1), ['sweep gc 100']);
  await page.tap('#table');
  await page.waitForSelector('#rows tr', {visible: true});
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
});

test('a large recording is drawn only as far as it is seen', async t => {
  const viewer = await open(t, 'large.html', SMALL), {page} = viewer;
  assert.ok((await viewer.rows()).length < 200);
  assert.equal((await viewer.table()).length, 200);
  await page.click('#more');
  assert.equal((await viewer.table()).length, 400);
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  await page.waitForSelector('[aria-label^=bottom]');
  assert.match(await viewer.search('"recurse"'), /^50.0% match · 2,000 frames/);
  assert.match(await viewer.search('f1'), /match · [\d,]+\+ frames/);
  await page.click('#invert');
  assert.match(await viewer.search('"f0"'), /^50.0% match/);
  await viewer.press('Enter');
  assert.equal(await viewer.text('.cursor'), 'f0');
});
