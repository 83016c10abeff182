// Usage: node --allow-natives-syntax --expose-gc names.js ADDON
// Every call of `look` checks the whole stack against Error.stack. Each case runs in each tier.
'use strict';
const assert = require('assert'), fs = require('fs'), vm = require('vm');
const witness = require('./witness.js')(require(process.argv[2]));

let seen = null, isLooking = true, mostInlined = 0;
function look() {
  if (!isLooking) return 1;
  seen = witness().slice(1);
  mostInlined = Math.max(mostInlined, seen.findIndex(frame => !frame.inlined));
  return 1;
}
%NeverOptimizeFunction(look);
%NeverOptimizeFunction(witness);

const optimise = next => functions => {
  for (const each of functions) %PrepareFunctionForOptimization(each);
  isLooking = false;
  for (let i = 0; i < 12; i++) functions[0](i);
  isLooking = true;
  next(functions[0]);
};

// In the order of their numbers. Builds before Node 24 may have no Maglev.
const tiers = [
  function ignition() {},
  function sparkplug(functions) { for (const each of functions) %CompileBaseline(each); },
  parseInt(process.versions.node) >= 24 && optimise(eval('entry => %OptimizeMaglevOnNextCall(entry)')),
  optimise(entry => %OptimizeFunctionOnNextCall(entry)),
];

// The text ends by returning its functions, of which the first is called.
function load(text, options = {}) {
  return vm.compileFunction(text, ['look'], { filename: 'case.js', ...options })(look);
}

// `names` are those of the innermost frames. Returns those frames, for each tier.
function inEachTier(names, text, options) {
  return tiers.flatMap((prepare, tier) => {
    if (!prepare) return [];
    const functions = load(text, options);
    prepare(functions);
    seen = null;
    functions[0](1);
    const frames = seen.slice(0, names.length);
    assert.deepStrictEqual(frames.map(frame => frame.name), names);
    assert.strictEqual(frames.at(-1).tier, tier, `the tier of ${names.at(-1)}`);
    return [frames];
  });
}

const chain = `
  function inner(x) {
    return x +
      look();
  }
  function middle(x) {
    const y = x + 1;
    return y > 100 ? 0 :
      inner(y) +
      1;
  }
  function outer(x) {
    let sum = 0;
    for (let i = 0; i < 2; i++)
      sum += middle(x + i);
    return sum;
  }
  return [outer, middle, inner];`;
const chainNames = ['inner', 'middle', 'outer'];

// Each function calls the one before it, and then `look`. Returns the last.
function assemble(names, padding = 0) {
  const own = names.map((_, i) => i + 1);
  const sized = bytes => [bytes.length, ...bytes], text = name => sized(Buffer.from(name));
  const section = (id, items) => [id, ...sized([items.length, ...items.flat()])];
  return new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from([
    0, ...Buffer.from('asm'), 1, 0, 0, 0,
    ...section(1, [[0x60, 1, 0x7f, 1, 0x7f]]),
    ...section(2, [[...text('js'), ...text('look'), 0, 0]]),
    ...section(3, own.map(() => 0)),
    ...section(7, [[...text('last'), 0, names.length]]),
    ...section(10, own.map(i => sized([0, 0x20, 0, 0x10, i - 1, 0x10, 0, 0x0b]))),
    0, ...sized([...text('name'), ...section(1, own.map(i => [i, ...text(names[i - 1])]))]),
    ...Array(padding).fill([0, ...sized(text('x'.repeat(100)))]).flat(),
  ])), { js: { look } }).exports.last;
}

const cases = {
  inlinedCallsKeepOneDefinitionInAllTiers() {
    const all = inEachTier(chainNames, chain);
    for (const frames of all) {
      assert.deepStrictEqual(frames.map(frame => frame.line), [4, 9, 15]);
      assert.deepStrictEqual(frames.map(frame => frame.inlined),
                             frames[2].tier >= 2 ? [1, 1, 0] : [0, 0, 0]);
      assert.deepStrictEqual(frames.map(frame => frame.definition),
                             all[0].map(frame => frame.definition));
    }
  },

  // Later translations are written as differences from earlier ones.
  manyCallsInOneFunction() {
    const calls = Array.from({ length: 12 }, (_, i) =>
      `a += ${['look()', 'one(a)', 'two(b)'][i % 3]}; b = a * ${i + 0.5};`);
    inEachTier(['one', 'two', 'many'], `
      function one(x) { return look() + x; }
      function two(x) {
        return one(x) + look() +
          one(1);
      }
      function many(a) { let b = 0.5;\n${calls.join('\n')}\nreturn a + b; }
      return [many, one, two];`);
  },

  namesThatV8Infers() {
    inEachTier(['list', 'arrow', 'Shape.area', 'table.cell', 'entry'], `
      function Shape() {}
      const table = {}, list = [() => look()];
      const arrow = () => list[0]() + 1;
      Shape.prototype.area = function () { return arrow() + 1; };
      table.cell = function () { return new Shape().area() + 1; };
      function entry() { return table.cell() + 1; }
      return [entry, table.cell, Shape.prototype.area, arrow, list[0], Shape];`);
  },

  classesAndAccessors() {
    inEachTier(['get size', 'set size', '#grow', 'Box', 'Crate', 'make', 'entry'], `
      class Box {
        constructor() { this.#grow(); }
        #grow() { this.size = 2; }
        get size() { return look(); }
        set size(value) { this.last = value + this.size; }
      }
      class Crate extends Box {
        static make() { return new Crate(); }
      }
      function entry() { return Crate.make(); }
      return [entry, Crate.make, Box];`);
  },

  initialisersOfFields() {
    load(`class Fields {
        static first = look();
        second = look();
        static { look(); }
        third = look();
      }
      class Others { first = look(); static second = look(); }
      new Fields(), new Others();`);
  },

  generatorsAndCatchers() {
    inEachTier(['steps', 'Generator.prototype.next', 'entry'], `
      function* steps() {
        yield look();
        try { throw 1; } catch {
          yield look();
        }
      }
      function entry() { const it = steps(); it.next();
        return it.next().value; }
      return [entry, steps];`);
  },

  aBuiltinShowsEvenIfItIsInlined() {
    const all = inEachTier(['visit', 'Array.prototype.forEach', 'entry'], `
      const items = [1, 2];
      function visit() { look(); }
      function entry() {
        items.forEach(visit);
      }
      return [entry, visit];`);
    assert(all.at(-1)[1].inlined);
  },

  // The return address then leads to an exit at the end of the code.
  codeThatIsInvalidatedWhileItRuns() {
    const invalidate = function invalidate(target) {
      if (isLooking) %DeoptimizeFunction(target);
      return look();
    };
    %NeverOptimizeFunction(invalidate);
    globalThis.invalidate = invalidate;
    inEachTier(['invalidate', 'inner', 'entry'], `
      function inner() { look();
        return invalidate(entry) + 1; }
      function entry() { look();
        return inner() + 1; }
      return [entry, inner];`);
  },

  // These take prefixed bytecodes, and a table in place of the list of captured variables.
  manyVariables() {
    for (const count of [74, 75, 300]) {
      const names = Array.from({ length: count }, (_, i) => `v${i}`);
      inEachTier(['entry'], `function entry(x) {
        ${names.map((name, i) => `let ${name} = x + ${100000 * i};`).join('\n')}
        look();
        return () => ${names.join(' + ')}; }
        return [entry];`);
    }
  },

  everyKindOfLineEnd() {
    for (const end of ['\r\n', '\r', '\u2028', '\u2029'])
      inEachTier(chainNames, ('\n'.repeat(3001) + chain).replaceAll('\n', end));
    inEachTier(chainNames, ` ${'\r\n'.repeat(3000)}${chain}`, { lineOffset: 70 });
  },

  aScriptOfNineMegabytes() {
    for (const filler of ['// padding\n', '// π is two bytes\n']) {
      const third = filler.repeat(3e6 / filler.length | 0);
      const [outer] = load(chain.replace(/ {2}function/g, match => third + match));
      outer(1);
      assert(seen[2].line > 400000);
    }
  },

  namesInAnyScript() {
    const name = `größe_λ_𝒳${'x'.repeat(240)}λλλ`;
    load(`return function ${name}() { look(); }`)();
    load('return function é() { look(); }')();
  },

  everyKindOfString() {
    const long = 'folder/'.repeat(10) + Date.now(), key = long + '.key';
    ({})[key]; // as a key it is interned, and this copy then only points to that
    fs.writeFileSync('text', 'external/'.repeat(150000));
    const external = fs.readFileSync('text', 'latin1');
    let deep = long;
    for (let i = 0; i < 100; i++) deep = i % 2 ? deep + i : `λ${deep}`;
    for (const filename of [long + long, long.slice(3, 60), key, deep, 'lone \ud800 \udc00😀',
                            external.slice(5, 90), '', 'file:///a%20b/%C3%A9.mjs',
                            'file:///a%3F.mjs?query', 'file:///a%23.mjs#fragment'])
      vm.runInThisContext(`(function named(look) { look(); }) // ${Math.random()}`, { filename })(look);
  },

  evalAndSourceURL() {
    eval('(function evaluated() {\nlook(); })')();
    assert.strictEqual(seen[0].source, '<anonymous>');
    eval('(function evaluated() {\nlook(); })\n//# sourceURL=given.js')();
    assert.strictEqual(seen[0].source, 'given.js');
  },

  twinsOnOneLineStayApart() {
    const definitionsOf = text => load(text).map(each => (each(), seen[0].definition));
    const twins = 'return [function t(){look()},function t(){look()}]';
    const first = definitionsOf(twins);
    assert.notStrictEqual(first[0], first[1]);
    assert.deepStrictEqual(definitionsOf(`${twins} // loaded anew`), first);
    assert.notStrictEqual(definitionsOf(twins.replace('look()}]', 'look(1)}]'))[1], first[1]);
  },

  inlinedWebAssembly() {
    const outer = assemble(chainNames);
    outer(1);
    assert.strictEqual(seen[0].name, 'outer');
    if (parseInt(process.versions.node) < 24) return;
    isLooking = false;
    for (let i = 0; i < 50; i++) outer(1);
    eval('%WasmTierUpFunction(outer)');
    isLooking = true;
    mostInlined = 0;
    outer(1);
    assert.strictEqual(mostInlined, 2);
  },

  // Functions of one shape are made and collected, so that later ones lie where earlier ones did.
  addressesThatAreUsedAgain() {
    for (let round = 0; round < 12; round++) {
      const text = '\n'.repeat(round) + chain + '\n'.repeat(12 - round);
      const suffix = String.fromCharCode(97 + round);
      inEachTier(chainNames.map(name => name + suffix),
                 text.replace(/inner|middle|outer/g, name => name + suffix));
      assemble(chainNames.map(name => name + suffix), 30)(1);
      gc();
    }
  },
};

for (const name in cases) cases[name]();
console.log('ok');
