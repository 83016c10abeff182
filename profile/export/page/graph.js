// Lays the boxes out in rows, and draws the rows that are near the screen.

/**
 * @typedef {object} Row
 * @property {Box[]} boxes From left to right.
 * @property {number} folded If not 0, the row has no boxes and stands for this many rows.
 * @property {boolean} isDrawn
 */

const ROW_PX = 19, MIN_BOX_PX = 1, MIN_MATCH_PX = 2, MIN_TEXT_PX = 22;
/** A fold leaves this many callers in view. */
const KEPT_CALLERS = 2;
/** No fewer rows are folded, above the zoomed box and above the matches. */
const MIN_ZOOM_FOLD = 3, MIN_SEARCH_FOLD = 10;
/** This many rows are drawn beyond each edge of the screen. */
const SPARE_ROWS = 60;

const drawing = {
  /** @type {Row[]} */ rows: [],
  /** @type {Map<Box, number>} */ rowOf: new Map(),
  /** @type {Map<Box, HTMLElement>} */ elements: new Map(),
  /** @type {WeakMap<Element, Box>} */ boxes: new WeakMap(),
  width: 0,
};

/** The boxes to draw, by depth. @type {(shown: Shown, width: number) => Box[][]} */
function findLevels({focus, tour}, width) {
  const levels = chainTo(focus).map(box => [box]), least = MIN_BOX_PX * focus.weight / width;
  for (let level = [focus];;) {
    level = level.flatMap(box => childrenOf(box).filter(child => child.weight >= least));
    if (!level.length)
      break;
    levels.push(level);
  }
  // A match is drawn however thin it is, though its callers may not be.
  for (const box of tour?.boxes ?? []) {
    if (box.weight < least && isWithin(box, focus))
      (levels[box.depth] ??= []).push(box);
  }
  return Array.from(levels, level => level?.sort((a, b) => a.offset - b.offset) ?? []);
}

/**
 * The rows, with those that only lead to the zoom or the matches folded.
 * @type {(shown: Shown, levels: Box[][]) => Row[]}
 */
function foldLevels({focus, search, isUnfolded}, levels) {
  const rows = levels.map(boxes => ({boxes, folded: 0, isDrawn: false}));
  /** @type {(above: number, below: number, least: number) => void} */
  const fold = (above, below, least) => {
    const folded = below - KEPT_CALLERS - above - 1;
    if (folded >= least && !isUnfolded)
      rows.splice(above + 1, folded, {boxes: [], folded, isDrawn: false});
  };
  const firstMatch = levels.findIndex(
    (boxes, depth) => depth >= focus.depth && boxes.some(box => isMatch(search, box)));
  fold(focus.depth, firstMatch, MIN_SEARCH_FOLD);
  fold(0, focus.depth, MIN_ZOOM_FOLD);
  return rows;
}

/** @type {(shown: Shown, box: Box, row: number) => HTMLElement} */
function drawBox({focus, search, cursor}, box, row) {
  const scale = drawing.width / focus.weight, isInside = box.depth > focus.depth;
  const matches = isMatch(search, box), left = isInside ? (box.offset - focus.offset) * scale : 0;
  const width = isInside ? Math.max(box.weight * scale, matches ? MIN_MATCH_PX : 0) : drawing.width;
  const div = element('div', 'box', width >= MIN_TEXT_PX ? titleOf(box) : '');
  div.style.cssText =
    `left:${left}px;top:${row * ROW_PX}px;width:${width > 3 ? width - 1 : width}px`;
  div.id = `box-${drawing.elements.size}`;
  div.setAttribute('role', 'treeitem');
  div.setAttribute('aria-level', `${box.depth + 1}`);
  div.setAttribute('aria-label', `${titleOf(box)}, ${percent(box.weight, box.weights.whole)}`);
  colouring.paint(div, box);
  div.classList.toggle('inlined', weightWhere(box, place => place.inlined) > box.weight / 2);
  div.classList.toggle('ancestor', box.depth < focus.depth);
  div.classList.toggle('match', matches);
  div.classList.toggle('cursor', box === cursor);
  drawing.elements.set(box, div);
  drawing.boxes.set(div, box);
  return div;
}

/** @type {(shown: Shown, index: number) => void} */
function drawRow(shown, index) {
  const row = drawing.rows[index];
  if (!row || row.isDrawn)
    return;
  row.isDrawn = true;
  if (row.folded) {
    const fold = element('div', 'fold', `\u22ef ${counted(row.folded, 'more row')}`);
    fold.style.top = `${index * ROW_PX}px`;
    byId('graph').append(fold);
  }
  for (const box of row.boxes)
    byId('graph').append(drawBox(shown, box, index));
}

/** @param {Shown} shown */
function drawNearRows(shown) {
  const first = Math.floor(-byId('graph').getBoundingClientRect().top / ROW_PX);
  for (let row = first - SPARE_ROWS; row < first + innerHeight / ROW_PX + SPARE_ROWS; row++)
    drawRow(shown, row);
}

/** @param {Shown} shown */
function drawGraph(shown) {
  const graph = byId('graph');
  drawing.width = Math.max(1, graph.clientWidth);
  drawing.rows = foldLevels(shown, findLevels(shown, drawing.width));
  drawing.rowOf.clear();
  drawing.rows.forEach(({boxes}, row) => boxes.forEach(box => drawing.rowOf.set(box, row)));
  drawing.elements.clear();
  graph.replaceChildren();
  graph.style.height = `${drawing.rows.length * ROW_PX}px`;
  graph.classList.toggle('searching', !!shown.search);
  drawNearRows(shown);
  markCursor(shown);
}

/**
 * Returns nothing if the box is folded or too thin.
 * @type {(shown: Shown, box: Box) => HTMLElement | undefined}
 */
function elementOf(shown, box) {
  drawRow(shown, drawing.rowOf.get(box) ?? -1);
  return drawing.elements.get(box);
}

/** @param {Shown} shown */
function markCursor(shown) {
  const graph = byId('graph'), div = elementOf(shown, shown.cursor);
  graph.querySelector('.cursor')?.classList.remove('cursor');
  div?.classList.add('cursor');
  graph.setAttribute('aria-activedescendant', div?.id ?? '');
}

/** Scrolls no further than it takes to show a box. @type {(shown: Shown, box: Box) => void} */
function reveal(shown, box) {
  elementOf(shown, box)?.scrollIntoView({block: 'nearest'});
  drawNearRows(shown);
}
