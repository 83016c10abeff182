// What the chosen samples weigh in each node, routine and line. The sums are those of the report.

/**
 * @typedef {object} Weights
 * @property {Tree} tree
 * @property {number} whole
 * @property {Float64Array} self By node.
 * @property {Float64Array} total By node.
 * @property {Float64Array} scripted By node: of the stacks with a script frame in it or beyond it.
 * @property {Map<Activity, {self: Float64Array, total: Float64Array}>} activities Those that occur.
 * @property {Float64Array} routineSelf By routine.
 * @property {Float64Array} routineTotal By routine.
 *
 * @typedef {object} Line
 * @property {Place} place
 * @property {number} self
 * @property {number} total
 * @property {boolean} approximate
 */

/** @type {(byNode: ArrayLike<number>, nodes: number[]) => number} */
const sumAt = (byNode, nodes) => nodes.reduce((sum, node) => sum + byNode[node], 0);

/**
 * Adds each node's weight to its ancestors'.
 * @type {(tree: Tree, self: Float64Array) => Float64Array}
 */
function accumulate(tree, self) {
  const total = self.slice();
  for (let node = tree.size - 1; node > 0; node--)
    total[tree.parentOf[node]] += total[node];
  return total;
}

/**
 * By node, the weight of the stacks that have a chosen place in that node or beyond it.
 * @type {(tree: Tree, total: Float64Array, isChosen: (place: Place) => boolean) => Float64Array}
 */
function weighReaching(tree, total, isChosen) {
  const reaching = new Float64Array(tree.size), chosen = tree.places.map(isChosen);
  for (let node = tree.size - 1; node > 0; node--) {
    if (chosen[tree.placeOf[node]])
      reaching[node] = total[node];
    reaching[tree.parentOf[node]] += reaching[node];
  }
  return reaching;
}

/** @type {(tree: Tree, isChosen: (thread: number, activity: number) => boolean) => Weights} */
function weigh(tree, isChosen) {
  const {loads, size} = tree, self = new Float64Array(size);
  /** @type {Float64Array[]} */
  const byActivity = [];
  for (let i = 0; i < loads.length; i += 4) {
    if (isChosen(loads[i], loads[i + 2])) {
      self[loads[i + 1]] += loads[i + 3];
      (byActivity[loads[i + 2]] ??= new Float64Array(size))[loads[i + 1]] += loads[i + 3];
    }
  }
  const total = accumulate(tree, self), activities = new Map();
  byActivity.forEach((self, i) =>
    activities.set(ACTIVITIES[i], {self, total: accumulate(tree, self)}));

  const routineSelf = new Float64Array(tree.routines.length), routineTotal = routineSelf.slice();
  for (let node = 1; node < size; node++) {
    const {id} = placeAt(tree, node).routine;
    routineSelf[id] += self[node];
    routineTotal[id] += tree.opensRoutine[node] * total[node];
  }
  const scripted = weighReaching(tree, total, ({kind}) => kind === 'interpreter' || kind === 'jit');
  return {tree, whole: total[0], self, total, scripted, activities, routineSelf, routineTotal};
}

/**
 * The nodes of a routine that have weight.
 * @type {(weights: Weights, routine: Routine) => number[]}
 */
function nodesOf({tree, total}, routine) {
  const nodes = [], isOwn = Uint8Array.from(tree.places, place => +(place.routine === routine));
  for (let node = 1; node < tree.size; node++) {
    if (isOwn[tree.placeOf[node]] && total[node])
      nodes.push(node);
  }
  return nodes;
}

/**
 * Sums some nodes by line, hottest first. As in the report, a line is approximate if over a quarter
 * of its weight is.
 * @param {Tree} tree
 * @param {number[]} nodes
 * @param {(node: number, index: number) => {self: number, total: number}} weightsOf
 * @returns {Line[]}
 */
function sumByLine(tree, nodes, weightsOf) {
  /** @type {Map<number, {place: Place, self: number, total: number, rough: number}>} */
  const lines = new Map();
  nodes.forEach((node, index) => {
    const place = placeAt(tree, node), {self, total} = weightsOf(node, index);
    const line = lines.get(place.lineId) ?? {place, self: 0, total: 0, rough: 0};
    lines.set(place.lineId, line);
    line.self += self;
    line.total += total;
    line.rough += place.approximate ? total : 0;
  });
  return [...lines.values()].filter(line => line.place.line)
    .map(line => ({...line, approximate: line.rough > line.total / 4}))
    .sort((a, b) => b.total - a.total || b.self - a.self);
}
