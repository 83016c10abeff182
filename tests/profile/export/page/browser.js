// What the tests of the flame graph share. They use the page as a user does, and read only the DOM.
'use strict';
const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const path = require('node:path');
const {after} = require('node:test');
const puppeteer = require('puppeteer-core');

/** How the fixture's hostile name must be shown. */
const HOSTILE = String.raw`a"b;c\x0a</script><!--<script>\x1b[2J\xff\xc2\x9b\xe2\x80\xae'\ é`;
const PHONE = {width: 375, height: 700, isMobile: true, hasTouch: true};

/** @type {(...args: string[]) => string} */
const stackweave = (...args) => execFileSync('stackweave', args, {encoding: 'utf8', stdio: 'pipe'});

/** Writes NAME.swv and NAME.html for each of make_fixtures.c's names. @param {string[]} names */
function makeFixtures(...names) {
  execFileSync('make_page_fixtures', names);
  for (const name of names)
    stackweave('export', `${name}.swv`, '-o', `${name}.html`);
}

class Viewer {
  /** @param {import('puppeteer-core').Page} page */
  constructor(page) {
    this.page = page;
  }

  /** Each row as its boxes' names, kinds and shares of the width. @returns {Promise<string[][]>} */
  rows() {
    return this.page.$eval('#graph', graph => {
      const byTop = {};
      for (const box of [...graph.children].sort((a, b) => a.offsetLeft - b.offsetLeft)) {
        const kinds = [box, ...box.children].map(part => part.classList[1]).join('+');
        const share = Math.round(100 * box.offsetWidth / graph.clientWidth);
        (byTop[box.offsetTop] ??= [])
          .push(box.matches('.fold') ? box.textContent : `${box.textContent} ${kinds} ${share}`);
      }
      return Object.values(byTop);
    });
  }

  /** The table's rows, with their cells joined. @returns {Promise<string[]>} */
  table() {
    return this.page.$$eval('#rows tr', rows =>
      rows.map(row => [...row.cells].map(cell => cell.textContent).join(' ')));
  }

  /** The widest box whose title begins so. @param {string} title */
  async box(title) {
    const handle = await this.page.evaluateHandle(title => [...document.querySelectorAll('.box')]
      .filter(box => box.ariaLabel.startsWith(title))
      .sort((a, b) => b.offsetWidth - a.offsetWidth)[0], title);
    assert.ok(handle.asElement(), `no box is called ${title}`);
    return handle;
  }

  /** @param {string} title */
  async click(title) {
    await (await this.box(title)).click();
  }

  /** The tooltip that pointing at a box gives. @type {(title: string) => Promise<string>} */
  async pointAt(title) {
    await this.page.mouse.move(0, 0);
    await (await this.box(title)).hover();
    return this.text('#tip');
  }

  /** The visible text of an element. @type {(selector: string) => Promise<string>} */
  text(selector) {
    return this.page.$eval(selector, element =>
      element.checkVisibility() ? element.innerText.replace(/\n+/g, '\n') : '');
  }

  /** Types a query over the last one, and returns what is said of its matches. @param {string} query */
  async search(query) {
    await this.page.click('#search', {count: 3});
    await this.page.keyboard.type(query);
    return this.text('#matched');
  }

  /** Picks the entry of a list that holds some text. @type {(list: string, text: string) => Promise<void>} */
  async pick(list, text) {
    await this.page.select(list, await this.page.$eval(
      list, ({options}, text) => [...options].find(option => option.text.includes(text)).value, text));
  }

  /** @param {string[]} keys */
  async press(...keys) {
    for (const key of keys)
      await this.page.keyboard.press(key);
  }

  /** Whether a user can see a box without scrolling. @type {(title: string) => Promise<boolean>} */
  async isOnScreen(title) {
    return (await this.box(title)).evaluate(box => {
      const {left, top, width, height} = box.getBoundingClientRect();
      return document.elementsFromPoint(left + width / 2, top + height / 2).includes(box) &&
        top >= document.querySelector('header').offsetHeight;
    });
  }
}

/** @type {Promise<import('puppeteer-core').Browser> | undefined} */
let launched;
after(async () => (await launched)?.close());

/**
 * Opens a page. The test fails if the page throws, or asks for anything but a file that it opens.
 * @type {(t: import('node:test').TestContext, file: string, viewport?: object) => Promise<Viewer>}
 */
async function open(t, file, viewport = {width: 2400, height: 800}) {
  launched ??= puppeteer.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--no-sandbox', '--host-resolver-rules=MAP * ~NOTFOUND'],
    pipe: true,
    timeout: 300e3,
  });
  const page = await (await launched).newPage(), faults = [];
  page.setDefaultTimeout(120e3);
  page.on('pageerror', error => faults.push(error.message));
  page.on('console', message => message.type() === 'error' && faults.push(message.text()));
  page.on('request', request => request.isNavigationRequest() || faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.setViewport(viewport);
  await page.goto(`file://${path.resolve(file)}`);
  return new Viewer(page);
}

module.exports = {HOSTILE, PHONE, stackweave, makeFixtures, open};
