// Works out what to show from the user's choices, and has it drawn.

/**
 * @typedef {object} Shown
 * @property {Choices} choices
 * @property {Weights} weights
 * @property {Box} root
 * @property {Box} focus The box that is zoomed to.
 * @property {Box} cursor The box that the keys act on.
 * @property {Search | null} search
 * @property {Tour | null} tour
 * @property {boolean} isUnfolded Whether the user asked to see the folded rows.
 */

/** A step through the matches zooms in until its match is this wide. */
const MIN_STEP_PX = 40;

/** @type {Shown} */
let shown;

/** Keeps all of the old view that still holds. @type {(choices: Choices, old?: Shown) => Shown} */
function derive(choices, old) {
  /** @type {(...names: (keyof Choices)[]) => boolean} */
  const same = (...names) => names.every(name => choices[name] === old?.choices[name]);
  const {thread} = choices, state = data.states.indexOf(choices.state);
  const weights = old && same('scripts', 'thread', 'state') ? old.weights : weigh(
    treeOf(choices.scripts),
    (its, activity) => (!thread || its === thread) && (state < 0 || stateOf(activity) === state));
  const root = old?.weights === weights && same('inverted') ? old.root
                                                            : rootBox(weights, choices.inverted);
  const search = old?.root === root && same('search') ? old.search
                                                      : searchFor(root, choices.search);
  const focus = boxAt(root, choices.zoom);
  if (old?.focus === focus && old.search === search)
    return {...old, choices};
  const tour = search && planTour(search, focus);
  return {choices, weights, root, focus, cursor: focus, search, tour, isUnfolded: false};
}

function draw() {
  drawHeader(shown);
  drawTable(shown);
  drawGraph(shown);
  updateTip(shown);
}

/** Scrolls to the heaviest match in the zoom, or else to the top. */
function revealResult() {
  const match = shown.tour?.boxes.find(box => isWithin(box, shown.focus));
  scrollTo(0, 0);
  reveal(shown, match ?? shown.root);
  updateTip(shown);
}

/** Shows a view that is already in the history. @param {Choices} choices */
function restore(choices) {
  shown = derive(choices, shown);
  draw();
}

/**
 * Changes some choices, as a step in the history.
 * @type {(changes: Partial<Choices>, gesture?: string) => void}
 */
function choose(changes, gesture = '') {
  const old = shown, choices = {...shown.choices, ...changes};
  writeAddress(choices, gesture);
  restore(choices);
  if (shown.focus !== old.focus || shown.search !== old.search)
    revealResult();
}

/** @param {Box} box */
function zoomTo(box) {
  choose({zoom: pathTo(box)});
}

function unfold() {
  shown.isUnfolded = true;
  draw();
}

/** @param {Box} box */
function moveCursor(box) {
  shown.cursor = box;
  if (!drawing.rowOf.has(box))
    unfold();
  markCursor(shown);
  reveal(shown, box);
  pinTip(shown, elementOf(shown, box));
}

/**
 * Goes to the next match or the one before, and zooms if it is too thin to read.
 * @param {1 | -1} way
 */
function stepThroughMatches(way) {
  const {tour} = shown, count = tour?.boxes.length;
  if (!tour || !count)
    return;
  tour.index = (Math.max(tour.index, way < 0 ? 0 : -1) + way + count) % count;
  const match = tour.boxes[tour.index];
  const focus = chainTo(match).slice(tour.base.depth)
    .find(box => match.weight * drawing.width >= box.weight * MIN_STEP_PX) ?? match;
  const choices = {...shown.choices, zoom: pathTo(focus)};
  writeAddress(choices, 'step');
  shown = {...shown, choices, focus, cursor: match};
  draw();
  moveCursor(match);
}
