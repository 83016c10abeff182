// Totals and stacks as each viewer reports them. The expected ones are those of fixture.c.
'use strict';
const assert = require('node:assert/strict');
const {execFileSync, spawnSync} = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const {setTimeout: sleep} = require('node:timers/promises');
const puppeteer = require('puppeteer-core');

const HOSTILE = String.raw`a"b;c\x0a</script><!--<script>\x1b[2J\xff\xc2\x9b\xe2\x80\xae'\ é`;
const run = (program, ...args) => execFileSync(program, args, {encoding: 'utf8', stdio: 'pipe'});

test('pprof', () => {
  const pprof = (...args) => run(process.env.PPROF, '-sample_index=samples', ...args, 'a.pb.gz');
  const traces = text => Object.fromEntries(text.split(/^-+\+-+\n/m).slice(1, -1).map(trace => {
    const lines = trace.split('\n').filter(line => line && !/^ *\w+:  /.test(line));
    return [+lines[0].slice(0, 10), lines.map(line => line.slice(13)).reverse()];
  }));
  const parse = ['main', 'main chunk (app.lua:0)', 'parse (app.lua:12)'];
  assert.deepEqual(traces(pprof('-traces')), {
    40: [...parse, 'str_gsub (string.gsub)'],
    20: parse,
    15: parse,
    10: [...parse, 'luaC_step', 'sweep (inline)'],
    5: ['work', 'hop (tail call)', '[tail calls]', 'libz.so+0x1a2b0'],
    4: ['[truncated: no unwind data]', 'libz.so+0x1a2b0'],
    6: ['work', HOSTILE],
  });
  assert.match(run(process.env.PPROF, '-top', 'a.pb.gz'), /100% of 100ms total/);
  assert.match(pprof('-top', '-lines'), /^ +35 .* parse \(app.lua:12\) \/srv\/app.lua:15$/m);
  assert.match(pprof('-top', '-lines'), /^ +10 .* sweep \/src\/lgc.c:820 \(inline\)$/m);
  assert.match(pprof('-raw'), /\/opt\/bin\/lua 01abcdef/);
  assert.match(pprof('-raw'), /\/opt\/lib\/libz.so 1234/);
  assert.match(pprof('-top', '-tagfocus=route=/login'), /accounting for 40, /);
  assert.match(pprof('-top', '-tagfocus=thread=worker'), /accounting for 15, /);
  assert.ok(pprof('-tags').includes(HOSTILE));
  assert.match(run(process.env.PPROF, '-raw', 'empty.pb.gz'), /Period: 1000000/);
});

test('pprof names the program, though a library was seen first', () => {
  assert.match(run(process.env.PPROF, '-top', 'namesakes.pb.gz'), /^File: lua$/m);
});

test('pprof keeps namesakes apart', () => {
    const top = (...args) =>
        run(process.env.PPROF, '-sample_index=samples', '-top', ...args, 'namesakes.pb.gz');
    assert.match(top(), /^ +9 .* step \[b.c\]\n.*\n +1 .* step \[a.c\]$/m);
    assert.match(top('-files'), /^ +9 .* \/src\/b.c\n.*\n +1 .* \/src\/a.c$/m);
    assert.equal(new Set(top().match(/main chunk \(user_script:0\) #\w+/g)).size, 2);
});

/**
 * Loads a file into the Firefox Profiler. Returns a way to ask about it, and one to list stacks.
 */
async function openInFirefoxProfiler(t, file)
{
    process.env.PROFILER_CLI_SESSION_DIR = path.resolve('sessions');
    process.env.PROFILER_CLI_NO_SYMBOLICATE = '1';
    const cli = path.join(process.env.NODE_PATH, '.bin/profiler-cli'), session = file.split('.')[0];
    // On a busy machine, load stops waiting for its daemon after half a second; the daemon goes on.
    const {stderr, status} =
        spawnSync(cli, [ 'load', file, '--session', session ], {encoding : 'utf8'});
    t.after(() => run(cli, 'stop', session));
    assert.ok(status === 0 || stderr.includes('did not become ready'), stderr);
    for (let tries = 0;
         tries < 200 && spawnSync(cli, [ 'profile', 'info', '--session', session ]).status; tries++)
        await sleep(500);
    const ask = (...args) => JSON.parse(run(cli, ...args, '--session', session, '--json'));
    const fold = (node, prefix = '') =>
        node.children
            .flatMap(
                child => [...child.selfSamples ? [ `${prefix}${child.name} ${child.selfSamples}` ]
                                               : [],
                          ...fold(child, `${prefix}${child.name} > `),
    ]).sort();
    const stacks = () => fold(ask('thread', 'samples-top-down').regularCallTree);
    return {ask, stacks};
}

test('the Firefox Profiler keeps namesakes apart', async t => {
    const {stacks} = await openInFirefoxProfiler(t, 'namesakes.gecko.json');
    assert.deepEqual(
        stacks().map(stack => stack.replace(/#\w{4}/, '#TAG')).sort(),
        [ 'main chunk #TAG > cheap > step [a.c] 1', 'main chunk #TAG > costly > step [b.c] 9', 'start 2' ]);
});

test('Firefox Profiler', async t => {
    const {ask, stacks} = await openInFirefoxProfiler(t, 'a.gecko.json');
    const [process0] = ask('profile', 'info').processes;
    assert.deepEqual(process0.threads.map(({name, tid}) => [name, tid]),
                     [ [ 'main', 100 ], [ 'worker', 101 ] ]);
    assert.deepEqual(stacks(), [
        'main > main chunk > parse 35',
        'main > main chunk > parse > luaC_step > sweep 10',
        'main > main chunk > parse > str_gsub (string.gsub) 40',
    ]);
    const {categories} = ask('thread', 'samples').categoryBreakdown;
    assert.deepEqual(
        categories.flatMap(c => [c, ...c.subcategories]).map(c => `${c.name} ${c.samples}`),
        [ 'Native 40', 'Script 35', 'Interpreter 20', 'JIT 15', 'GC 10' ]);

    const parse = ask('thread', 'functions').functions.find(({name}) => name === 'parse');
    const {lines} =
        ask('function', 'annotate', parse.functionHandle, '--symbol-server', 'file:///none')
            .srcAnnotation;
    assert.deepEqual(
        lines.filter(line => line.totalSamples).map(l => [l.lineNumber, l.totalSamples]),
        [ [ 14, 40 ], [ 15, 35 ], [ 16, 10 ], [ 30, 85 ] ]);

    ask('thread', 'select', 't-1');
    assert.deepEqual(stacks(), [
        '[truncated: no unwind data] > libz.so+0x1a2b0 4',
        `work > ${HOSTILE} 6`,
        'work > hop (tail call) > [tail calls] > libz.so+0x1a2b0 5',
    ]);

    // The timeline starts at 1 ms, so this is the span from 61 ms to 75 ms.
    ask('thread', 'select', 't-0');
    ask('zoom', 'push', '0.0595,0.0745');
    assert.deepEqual(stacks(), [ 'main > main chunk > parse 15' ]);
});

async function openPage(t, file) {
  const browser = await puppeteer.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--no-sandbox', '--host-resolver-rules=MAP * ~NOTFOUND', '--enable-unsafe-swiftshader'],
    pipe: true,
    timeout: 300e3,
  });
  t.after(() => browser.close());
  const page = await browser.newPage(), errors = [];
  page.setDefaultTimeout(120e3);
  page.on('pageerror', error => errors.push(error.message));
  await page.setViewport({width: 2058, height: 800});
  await page.goto(`file://${path.resolve(file)}`);
  return {page, errors};
}

test('speedscope', async t => {
  const {page, errors} =
    await openPage(t, path.join(process.env.NODE_PATH, 'speedscope/dist/release/index.html'));
  await (await page.waitForSelector('input[type=file]')).uploadFile('a.speedscope.json');
  await page.waitForFunction(() => document.body.innerText.includes('lua: main (100)'));

  const table = async name => {
    await page.keyboard.press('3');
    await page.waitForFunction(text => document.querySelector('table tr td') &&
      document.body.innerText.includes(text), {}, name);
    const rows = await page.$$eval('table tr', trs => trs.map(tr => [...tr.cells].map(td => td.textContent)));
    return Object.fromEntries(rows.filter(row => row[0]?.includes('ms ('))
      .map(([total, self, title]) => [title, [parseFloat(total), parseFloat(self)]]));
  };
  assert.deepEqual(await table('str_gsub'), {
    'main': [85, 0], 'main chunk (app.lua:0)': [85, 0], 'parse (app.lua:12)': [70, 20],
    'parse (app.lua:12)_[j]': [15, 15], 'str_gsub (string.gsub)': [40, 40], 'luaC_step': [10, 0],
    'sweep_[i]': [10, 10],
  });
  await page.keyboard.press('n');
  await page.waitForFunction(() => document.body.innerText.includes('lua: worker (101)'));
  const worker = await table('hop');
  assert.deepEqual([worker.work, worker[HOSTILE], worker['libz.so+0x1a2b0']], [[11, 0], [6, 6], [9, 9]]);
  assert.deepEqual(errors, []);

  // Its time-order view is drawn on a canvas, so the order is read from the file.
  const {profiles} = JSON.parse(fs.readFileSync('a.speedscope.json', 'utf8'));
  assert.deepEqual(profiles.map(({weights}) => weights), [[40, 20, 15, 10], [5, 4, 6]]);
});
