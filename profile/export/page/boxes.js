// The boxes of the graph. One stands for all lines and modes of a routine on one path of calls.

/**
 * @typedef {object} Box
 * @property {Weights} weights
 * @property {boolean} inverted Whether its children are its callers.
 * @property {Place | null} place One of its places, or null for the root.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number[]} nodes The nodes of the call tree that it stands for.
 * @property {number[]} origins For each of those, the node whose weight it carries.
 * @property {number} weight
 * @property {number} offset The weight to the left of it.
 * @property {Box[] | null} children Made when they are first needed.
 */

/** @type {(weights: Weights, inverted: boolean) => Box} */
const rootBox = (weights, inverted) => ({
  weights, inverted, place: null, parent: null, depth: 0, nodes: [0], origins: [0],
  weight: weights.whole, offset: 0, children: null,
});

/**
 * Of any pair of weights by node, the one that a box's origins index.
 * @type {(box: Box, weights: {self: Float64Array, total: Float64Array}) => Float64Array}
 */
const carriedBy = (box, {self, total}) => box.inverted && box.parent ? self : total;

/**
 * What a box would weigh with other weights for the same tree, such as those of one activity.
 * @type {(box: Box, weights: {self: Float64Array, total: Float64Array}) => number}
 */
const weightIn = (box, weights) => sumAt(carriedBy(box, weights), box.origins);

/** @type {(box: Box, visit: (node: number, origin: number) => void) => void} */
function forEachNextNode(box, visit) {
  const {size, parentOf, firstChild, nextSibling} = box.weights.tree;
  if (!box.inverted) {
    for (const parent of box.nodes) {
      for (let node = firstChild[parent]; node; node = nextSibling[node])
        visit(node, node);
    }
  } else if (box.parent) {
    box.nodes.forEach((node, i) => parentOf[node] && visit(parentOf[node], box.origins[i]));
  } else {
    for (let node = 1; node < size; node++)
      visit(node, node);
  }
}

/** Heaviest first. @type {(box: Box) => Box[]} */
function childrenOf(box) {
  if (box.children)
    return box.children;
  const {weights, inverted} = box, carried = inverted ? weights.self : weights.total;
  /** @type {Map<number, Box>} */
  const found = new Map();
  forEachNextNode(box, (node, origin) => {
    if (!carried[origin])
      return;
    const place = placeAt(weights.tree, node);
    let child = found.get(place.boxId);
    if (!child) {
      found.set(place.boxId, child = {
        weights, inverted, place, parent: box, depth: box.depth + 1, nodes: [], origins: [],
        weight: 0, offset: 0, children: null,
      });
    }
    child.nodes.push(node);
    child.origins.push(origin);
    child.weight += carried[origin];
  });
  box.children = [...found.values()].sort((a, b) => b.weight - a.weight);
  let offset = box.offset;
  for (const child of box.children) {
    child.offset = offset;
    offset += child.weight;
  }
  return box.children;
}

/**
 * The weight of those places of a box that pass.
 * @type {(box: Box, test: (place: Place) => boolean) => number}
 */
function weightWhere(box, test) {
  const carried = carriedBy(box, box.weights), {tree} = box.weights;
  return box.nodes.reduce(
    (sum, node, i) => test(placeAt(tree, node)) ? sum + carried[box.origins[i]] : sum, 0);
}

/** @type {(box: Box) => string} */
const titleOf = box => box.place?.title ?? `all (${amount(box.weight)})`;

/** The boxes from the root to this one. @type {(box: Box) => Box[]} */
function chainTo(box) {
  const chain = [box];
  for (let above = box.parent; above; above = above.parent)
    chain.push(above);
  return chain.reverse();
}

/** @type {(box: Box, outer: Box) => boolean} */
const isWithin = (box, outer) => box === outer || (box.depth > outer.depth &&
  box.offset >= outer.offset && box.offset < outer.offset + outer.weight);

/**
 * Steps go by title, so a path holds in another thread or recording.
 * @type {(box: Box) => string}
 */
const stepTo = box => hashOf(titleOf(box)).toString(36);

/** @type {(box: Box) => string} */
const pathTo = box => chainTo(box).slice(1).map(stepTo).join('.');

/** Follows a path as far as it leads. @type {(root: Box, path: string) => Box} */
function boxAt(root, path) {
  let box = root;
  for (const step of path ? path.split('.') : []) {
    const child = childrenOf(box).find(child => stepTo(child) === step);
    if (!child)
      break;
    box = child;
  }
  return box;
}
