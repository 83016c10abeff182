// How a box or a routine has changed between two runs. The rule is that of diff/noise.c.

/**
 * @typedef {'noise' | 'drift' | 'more' | 'less'} Verdict Each is a class in page.css.
 * @typedef {{self: Float64Array, total: Float64Array}} ByNode
 * @typedef {{sum: number, variance: number}} Amount
 *
 * @typedef {object} Runs
 * @property {{sums: ByNode, variances: ByNode}[]} sides The old run, then the new.
 * @property {number} drift
 * @property {{self: Change, total: Change}[]} routines By routine.
 *
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} margin
 * @property {Verdict} verdict
 */

/** In the order of enum verdict. @type {Verdict[]} */
const VERDICTS = ['noise', 'drift', 'more', 'less'];

/** @type {(amount: Amount) => number} */
const grainOf = ({sum, variance}) => sum ? variance / sum : 0;

/** `add` sums the part's weights, given those of all nodes. @type {(runs: Runs, add: (byNode: ByNode) => number) => Change} */
function judge({sides, drift}, add) {
  const [before, after] = sides.map(({sums, variances}) => ({sum: add(sums), variance: add(variances)}));
  const [oldGrain, newGrain] = sides.map(({sums, variances}) =>
    grainOf({sum: sums.total[0], variance: variances.total[0]}));
  const ratio = oldGrain && newGrain ? newGrain / oldGrain : 1;
  const crossed = before.sum * (after.sum ? grainOf(after) : grainOf(before) * ratio) +
    after.sum * (before.sum ? grainOf(before) : grainOf(after) / ratio);
  const jitter = (data.diff?.jitterPpm ?? 0) / 1e6 * (before.sum + after.sum) / 2;
  const margin = (data.diff?.marginPpm ?? 0) / 1e6 *
    Math.sqrt(Math.max(before.variance + after.variance, crossed) + jitter ** 2);
  const verdict = after.sum - before.sum * Math.max(1, drift) > margin + 0.5 ? 'more'
    : before.sum * Math.min(1, drift) - after.sum > margin + 0.5 ? 'less'
    : Math.abs(after.sum - before.sum) > margin + 0.5 ? 'drift' : 'noise';
  return {before: before.sum, after: after.sum, margin, verdict};
}

/** @type {(tree: Tree, thread: number, valueOf: (load: number) => number) => ByNode} */
function sumLoads(tree, thread, valueOf) {
  const self = new Float64Array(tree.size);
  for (let load = 0; 4 * load < tree.loads.length; load++) {
    if (tree.loads[4 * load] === thread)
      self[tree.loads[4 * load + 1]] += valueOf(load);
  }
  return {self, total: accumulate(tree, self)};
}

/** @type {(tree: Tree) => Runs} */
function readRuns(tree) {
  const {deviations = [], driftPpm = 1e6} =
    [data.all, data.scripts].find(source => source?.loads === tree.loads) ?? {};
  const sides = [1, 2].map(thread => ({
    sums: sumLoads(tree, thread, load => tree.loads[4 * load + 3]),
    variances: sumLoads(tree, thread, load => deviations[load] ** 2),
  }));
  /** @type {Runs} */
  const runs = {sides, drift: driftPpm / 1e6, routines: []};
  const nodesByRoutine = tree.routines.map(() => /** @type {number[]} */ ([]));
  for (let node = 1; node < tree.size; node++)
    nodesByRoutine[placeAt(tree, node).routine.id].push(node);
  runs.routines = nodesByRoutine.map(nodes => {
    const outermost = nodes.filter(node => tree.opensRoutine[node]);
    return {
      self: judge(runs, ({self}) => sumAt(self, nodes)),
      total: judge(runs, ({total}) => sumAt(total, outermost)),
    };
  });
  return runs;
}

/** @type {Map<Tree, Runs>} */
const runsRead = new Map();

/** @type {(weights: Weights) => Runs} */
function runsOf({tree}) {
  const runs = runsRead.get(tree) ?? readRuns(tree);
  runsRead.set(tree, runs);
  return runs;
}

/** The change in what gives a box its width. @type {(box: Box) => Change} */
const changeOf = box => judge(runsOf(box.weights), byNode => weightIn(box, byNode));

/** @type {(change: Change) => boolean} */
const hasChanged = ({verdict}) => verdict === 'more' || verdict === 'less';
