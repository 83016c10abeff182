// Finds the routines that match a query, their boxes and their share.

/**
 * @typedef {object} Search
 * @property {Set<Routine>} routines
 * @property {boolean} isExact Whether the query is one whole title.
 * @property {string} error Why the query is no pattern, or ''.
 * @property {Float64Array} leading By node: the part of what it carries that leads to a match. In
 *     an inverted graph that is all or nothing, and so 1 or 0.
 *
 * @typedef {object} Tour The matches that Enter steps through.
 * @property {Box} base The box that holds them.
 * @property {Box[]} boxes Heaviest first.
 * @property {boolean} isPartial Whether some very light ones are left out.
 * @property {number} index -1 before the first step.
 */

/** Beyond this many matches, a tour takes only those that weigh at least 1 in this many. */
const TOUR_LIMIT = 1000;

/** @type {(routine: Routine) => string} */
const exactQuery = routine => `"${routine.title}"`;

/** @type {(query: string) => boolean} */
const isExactQuery = query => /^".+"$/s.test(query);

/** Throws if the query is a bad pattern. @type {(query: string, tree: Tree) => Routine[]} */
function matchingRoutines(query, tree) {
  if (isExactQuery(query))
    return tree.routines.filter(routine => exactQuery(routine) === query);
  const [, source, flags] = query.match(/^\/(.+)\/([gimsu]*)$/) ?? [];
  const pattern = source ? new RegExp(source, flags.replace('g', '')) : null;
  const lowered = query.toLowerCase();
  /** @type {(text: string) => boolean} */
  const test = text => !!text && (pattern?.test(text) ?? text.toLowerCase().includes(lowered));
  // Folders count only if they are asked for, or "lib" and "usr" would match nearly everything.
  const asksForFolder = (source ?? query).includes('/');
  /** @type {(path: string) => boolean} */
  const testPath = path => test(asksForFolder ? path : basename(path));
  return tree.places
    .filter(place => test(place.title) || testPath(place.routine.module) || testPath(place.source))
    .map(place => place.routine);
}

/** Returns null for an empty query. @type {(root: Box, query: string) => Search | null} */
function searchFor(root, query) {
  const {tree, total} = root.weights;
  query = query.trim();
  if (!query)
    return null;
  /** @type {Set<Routine>} */
  let routines = new Set();
  let error = '';
  try {
    routines = new Set(matchingRoutines(query, tree));
  } catch (thrown) {
    error = /** @type {Error} */ (thrown).message;
  }
  /** @type {(place: Place) => boolean} */
  const matches = place => routines.has(place.routine);
  const leading = root.inverted ? findCalledBy(tree, matches) : weighReaching(tree, total, matches);
  return {routines, isExact: isExactQuery(query), error, leading};
}

/**
 * By node, 1 if it or one of its callers has a chosen place.
 * @type {(tree: Tree, isChosen: (place: Place) => boolean) => Float64Array}
 */
function findCalledBy(tree, isChosen) {
  const called = new Float64Array(tree.size), chosen = tree.places.map(isChosen);
  for (let node = 1; node < tree.size; node++)
    called[node] = called[tree.parentOf[node]] || +chosen[tree.placeOf[node]];
  return called;
}

/** @type {(search: Search | null, box: Box) => boolean} */
const isMatch = (search, box) => !!search && !!box.place && search.routines.has(box.place.routine);

/**
 * The weight of a box that matches, in it or below it. A stack with several matches counts once.
 * @type {(search: Search, box: Box) => number}
 */
function matchedWeight({leading}, box) {
  const {self} = box.weights;
  if (!box.inverted)
    return sumAt(leading, box.nodes);
  if (!box.parent)
    return self.reduce((sum, weight, node) => sum + leading[node] * weight, 0);
  return box.nodes.reduce((sum, node, i) => sum + leading[node] * self[box.origins[i]], 0);
}

/**
 * The matches within the zoomed box, or all if it has none.
 * @type {(search: Search, focus: Box) => Tour}
 */
function planTour(search, focus) {
  const base = matchedWeight(search, focus) ? focus : chainTo(focus)[0];
  /** @type {Tour} */
  const tour = {base, boxes: [], isPartial: false, index: -1};
  for (let pending = [base], box; (box = pending.pop());) {
    if (!matchedWeight(search, box))
      continue;
    if (tour.boxes.length >= TOUR_LIMIT && box.weight < base.weight / TOUR_LIMIT) {
      tour.isPartial = true;
      continue;
    }
    if (isMatch(search, box))
      tour.boxes.push(box);
    for (let children = childrenOf(box), i = children.length - 1; i >= 0; i--)
      pending.push(children[i]);
  }
  tour.boxes.sort((a, b) => b.weight - a.weight);
  return tour;
}
