// Back, Forward and reloading bring back a view, and every control agrees with it.
'use strict';
const assert = require('node:assert/strict');
const test = require('node:test');
const {makeFixtures, open} = require('./browser');

makeFixtures('plain', 'wall');

/** All that a user can see of the view. */
const snapshot = async viewer => ({
  rows: await viewer.rows(),
  table: await viewer.table().then(async rows => await viewer.text('#functions') ? rows : []),
  order: await viewer.page.$$eval('#functions:not([hidden]) th', all => all.map(th => th.ariaSort)),
  brief: await viewer.text('#brief'),
  matched: await viewer.text('#matched'),
  controls: await viewer.page.$$eval('nav :is(button, select, input)', all =>
    all.map(control => `${control.id} ${control.ariaPressed ?? control.value}`)),
});

/** Moves within the page's own entries. The listener runs after the page's. */
const go = (viewer, steps) => viewer.page.evaluate(steps => new Promise(resolve => {
  addEventListener('popstate', () => setTimeout(resolve), {once: true});
  history.go(steps);
}), steps);

test('each change is one step of the history, and survives a reload', async t => {
  const viewer = await open(t, 'plain.html'), {page} = viewer, views = [await snapshot(viewer)];
  for (const change of [
    () => viewer.click('parse'),
    () => viewer.search('sweep'),
    () => viewer.pick('#thread', 'main'),
    () => page.click('#invert'),
    () => viewer.click('sweep'),
    () => page.click('#by-function button'),
    () => viewer.press('Escape'),
    () => page.click('#scripts'),
    () => page.click('#table'),
  ]) {
    await change();
    views.push(await snapshot(viewer));
    assert.notDeepEqual(views.at(-1), views.at(-2));
  }
  for (const view of views.toReversed().slice(1)) {
    await go(viewer, -1);
    assert.deepEqual(await snapshot(viewer), view);
  }
  for (const view of views.slice(1)) {
    await go(viewer, 1);
    assert.deepEqual(await snapshot(viewer), view);
    await page.reload();
    assert.deepEqual(await snapshot(viewer), view);
  }
});

test('the controls agree with the graph on coming back from another page', async t => {
  const viewer = await open(t, 'plain.html'), {page} = viewer;
  await viewer.pick('#thread', 'worker');
  await viewer.search('</script> & #%');
  const view = await snapshot(viewer);
  assert.deepEqual(view.rows[0], ['all (15 ms) all 100']);
  await page.goto('about:blank');
  await page.goBack();
  await page.waitForSelector('.box');
  assert.deepEqual(await snapshot(viewer), view);
});

test('a link opens its view', async t => {
  const viewer = await open(t, 'wall.html');
  await viewer.pick('#state', 'waiting');
  await viewer.click('serve');
  const view = await snapshot(viewer), {hash} = new URL(viewer.page.url());
  assert.deepEqual(await snapshot(await open(t, `wall.html${hash}`)), view);
});

test('what a link asks for and the recording lacks is left out', async t => {
  const whole = await snapshot(await open(t, 'plain.html'));
  for (const fragment of ['thread=99&state=waiting&zoom=x.y&sort=z', 'thread=length&%=%'])
    assert.deepEqual(await snapshot(await open(t, `plain.html#${fragment}`)), whole);
});
