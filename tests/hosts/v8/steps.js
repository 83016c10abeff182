// node steps.js LIBRARY_FOLDER [without-decoder]
// Captures at every instruction of each scene in each tier. Every stack must be right or marked.
// In the environment, ONLY=PATTERN picks among "TIER SCENE", and SHOW_MARKED=1 lists marked stacks.
'use strict';
const fs = require('fs'), v8 = require('v8'), vm = require('vm');
const wasm = require('./wasm.js');

for (const flag of ['--allow-natives-syntax', '--no-lazy-feedback-allocation',
                    '--no-baseline-batch-compilation', '--no-concurrent-osr'])
  v8.setFlagsFromString(flag);
const natives = (...parts) => new Function(...parts);

const stepper = require(process.argv[2] + '/v8_stepper.node');
const { callBack } = require(process.argv[2] + '/v8_callers.node');
const hasDecoder = process.argv[3] != 'without-decoder' && stepper.loadDecoder();

const file = __dirname + '/scenes.js', source = fs.readFileSync(file, 'utf8');
const lines = ['', ...source.split('\n')];

// The numbers are those that frames have.
const tiers = [
  { name: 'Ignition', number: -1, compile: natives('f', '') },
  { name: 'Sparkplug', number: 1, compile: natives('f', '%CompileBaseline(f)') },
  { name: 'TurboFan', number: 3, compile: natives('f', '%OptimizeFunctionOnNextCall(f)') }];
if (parseInt(process.versions.node) >= 24)
  tiers.push({ name: 'Maglev', number: 2, compile: natives('f', '%OptimizeMaglevOnNextCall(f)') });

// What each scene must show somewhere, beside itself.
const sights = {
  calls: ['few', 'many', 'Point', 'size'],
  builtins: ['Array.prototype.sort', 'compare', 'JSON.stringify', 'toJSON'],
  exceptions: ['thrower'],
  generators: ['counter'],
  promises: ['waiter'],
  addon: ['calledBack'],
  patterns: ['RegExp /(a|b)+c\\d/', 'RegExp /o\\w/'],
  webAssembly: ['enter', 'wasm-function[2]', 'fib', 'imported'],
  deoptimisation: ['surprised', 'inlined', 'undone'],
  looping: [],
  promoted: [],
};

// "Array.prototype.sort" is mentioned as "sort", and "RegExp /a/" as "/a/".
const mention = name => name.startsWith('RegExp /') ? name.slice(7) : name.match(/(\w*)\]?$/)[1];

function extent(name) {
  const first = lines.findIndex(line => new RegExp(`(function\\*?|class|get) ${name}\\b`).test(line));
  const closing = first < 0 ? '' : lines[first].match(/^ */)[0] + '}';
  return first < 0 ? null : [first, lines.indexOf(closing, first)];
}

// Returns what is wrong with the frames, if anything. Node's own functions are not judged.
function fault(frames, scene) {
  let allowed = scene;
  for (const { name, line, approximate } of frames) {
    const range = extent(mention(name));
    if (name in wasm.calls) {
      if (!allowed.includes(name))
        return `${name} is not called there`;
      allowed = approximate ? Object.values(wasm.calls).join() : wasm.calls[name];
    } else if (range || !line) {
      if (!allowed.includes(mention(name)) && name != 'RegExp')
        return `${name} is not called there`;
      if (range && line && (line < range[0] || line > range[1]))
        return `${name} has no line ${line}`;
      if (range)
        allowed = approximate ? source : lines[line];
    }
  }
}

function parse(report) {
  return report.trimEnd().split('\n').map(line => {
    const [count, verdict, pc, ...rest] = line.split('\t');
    const frames = rest.map(frame => frame.match(/(-?\d+)(~?) (\d+) (.*)/)).map(parts => (
      { tier: +parts[1], approximate: !!parts[2], line: +parts[3], name: parts[4] }));
    return { count: +count, verdict, pc, frames, line };
  });
}

function prepare(tier) {
  const copy = vm.runInThisContext(`${source}// ${tier.name}`, { filename: file })({
    callBack,
    instantiate: wasm.instantiate,
  });
  const warm = () => Object.values(copy.scenes).forEach(scene => scene());
  const optimisable = [...copy.hot, copy.inlined, copy.scenes.looping];
  optimisable.forEach(natives('f', '%PrepareFunctionForOptimization(f)'));
  for (let round = 0; round < 3; round++)
    warm();
  copy.hot.forEach(tier.compile);
  warm();
  // This compiles the loop, so that the stepped run has only to enter it.
  if (tier.number == 1)
    tier.compile(copy.scenes.looping);
  copy.scenes.looping(false, true);
  copy.scenes.looping();
  return copy.scenes;
}

// Printing leaves work for the next tick, which a scene would then step through.
const said = [], say = (...parts) => said.push(parts);
process.on('exit', () => said.forEach(parts => console.log(...parts)));

function check(what, isRight) {
  if (!isRight) {
    say('FAILED: ' + what);
    process.exitCode = 1;
  }
}

// These resume functions by return addresses that no call pushed.
const resuming = ['exceptions', 'deoptimisation', 'looping', 'promoted'];

function judge(tier, name, stacks, totals) {
  for (const { count, verdict, frames, line } of stacks) {
    const wrong = verdict == 'wrong' || (verdict == 'more' && !resuming.includes(name));
    const problem = verdict == 'marked' ? null : wrong ? 'physical frames' : fault(frames, name);
    check(`${tier.name}, ${name}: ${problem}: ${line}`, !problem);
    if (verdict == 'marked' && process.env.SHOW_MARKED)
      say(`${tier.name}, ${name}: ${line}`);
    totals[verdict == 'marked' ? 'marked' : problem ? 'wrong' : 'right'] += count;
  }
  const seen = stacks.flatMap(stack => stack.verdict == 'marked' ? [] : stack.frames);
  // The optimisers leave nothing of such simple calls.
  for (const sight of [name, ...name == 'calls' && tier.number > 1 ? [] : sights[name]])
    check(`${tier.name}, ${name}: no stack shows ${sight}`,
          seen.some(frame => frame.name == sight || mention(frame.name) == sight));
  check(`${tier.name}, ${name}: no frame is of that tier`,
        ['looping', 'promoted'].includes(name) || seen.some(frame => frame.tier == tier.number));
}

function main() {
  for (const tier of tiers) {
    const plain = { right: 0, marked: 0, wrong: 0 }, resumed = { ...plain };
    for (const [name, scene] of Object.entries(prepare(tier))) {
      if ((name == 'promoted' && tier.number > 0) || (name == 'looping' && tier.number > 1))
        continue;
      if (process.env.ONLY && !`${tier.name} ${name}`.match(process.env.ONLY))
        continue;
      const stacks = parse(stepper.step(scene.bind(null, true)));
      judge(tier, name, stacks, resuming.includes(name) ? resumed : plain);
    }
    say(tier.name, plain, 'and where frames are rewritten', resumed);
    // Maglev keeps no table of positions, so between two calls its inlined functions are in doubt.
    const most = !hasDecoder ? 1 : tier.name == 'Maglev' ? 0.1 : 0.01;
    check(`${tier.name}: too many are marked`, plain.marked <= plain.right * most);
  }
}

main();
