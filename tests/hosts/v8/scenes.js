// The programs that steps.js runs. A line that calls a function mentions that function's name, in a
// comment if need be, so the text says which frame may follow which. Each copy of this file has
// functions of its own. Those in `hot` are compiled for the tier under test.
({ callBack, instantiate }) => {
  function leaf(x) {
    return x + 1;
  }
  function few(a, b, c) {
    const sum = leaf(a);
    return c === undefined ? sum : 0;
  }
  function many() {
    return leaf(arguments.length);
  }
  class Point {
    constructor(x) {
      this.x = leaf(x);
    }
    get size() {
      return leaf(this.x);
    }
  }
  function down(n) {
    if (!n)
      return 0;
    return down(n - 1);
  }
  const bound = few.bind(null, 1);
  const old = { field: null };
  function calls() {
    let sum = few(1);
    sum += many(1, 2, 3, 4);
    sum += few(1, 2, 3, 4, 5);
    sum += few.call(null, 1);
    sum += many.apply(null, [1, 2]);
    sum += few(...[1, 2, 3]);
    sum += bound(2); // few
    sum += down(2);
    const point = new Point(sum);
    old.field = point;
    return point.size;
  }

  function compare(a, b) {
    return leaf(a) - b;
  }
  function toJSON() {
    return leaf(1);
  }
  function builtins() {
    const sorted = [3, 1, 2].sort(compare);
    const mapped = sorted.map(leaf);
    const joined = mapped.join('-');
    return joined + JSON.stringify({ toJSON });
  }

  function thrower(x) {
    if (x)
      throw x;
  }
  function between(x) {
    thrower(x);
    return 1;
  }
  function exceptions() {
    try {
      between(1);
    } catch {
      return leaf(1);
    }
  }

  function* counter() {
    yield leaf(1);
    yield leaf(2);
  }
  function generators() {
    let sum = 0;
    for (const x of counter()) // next
      sum += x;
    return sum;
  }
  async function waiter() {
    leaf(1);
    await null;
    leaf(2);
  }
  function promises() {
    waiter();
    process._tickCallback(); // waiter processTicksAndRejections runNextTicks
  }

  function calledBack() {
    return leaf(1);
  }
  function addon() {
    return callBack(calledBack);
  }

  function patterns() {
    const found = /(a|b)+c\d/.test('xababc ababc1'); // exec
    return found + 'one two'.replace(/o\w/g, '$&!'); // exec
  }

  function imported(x) {
    return leaf(x);
  }
  const { enter } = instantiate(imported);
  function webAssembly() {
    return enter(3);
  }

  function inlined(x) {
    return x + 1;
  }
  function surprised(x) {
    const sum = inlined(x);
    return leaf(sum);
  }
  function deoptimise(now) {
    if (now)
      %DeoptimizeFunction(undone);
  }
  %NeverOptimizeFunction(deoptimise);
  function undone(now) {
    deoptimise(now);
    return leaf(1);
  }
  function deoptimisation(now) {
    surprised(now ? 'text' : 1);
    return undone(now);
  }

  function looping(now, compiles) {
    let sum = 0;
    for (let i = 0; i < 4; i++) {
      if (compiles && i == 1)
        %OptimizeOsr();
      sum += leaf(i);
    }
    return sum;
  }

  function promoted(now) {
    let sum = 0;
    for (let i = 0; i < 3; i++) {
      if (now && i == 1)
        %BaselineOsr();
      sum += leaf(i);
    }
    return sum;
  }

  return {
    scenes: { calls, builtins, exceptions, generators, promises, addon, patterns, webAssembly,
              deoptimisation, looping, promoted },
    hot: [leaf, few, many, down, Point, calls, compare, toJSON, builtins, thrower, between,
          exceptions, counter, generators, waiter, promises, calledBack, addon, patterns, imported,
          webAssembly, surprised, undone],
    inlined,
  };
}
