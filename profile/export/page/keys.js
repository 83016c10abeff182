// The keyboard. The graph is one stop of the Tab key, and keeps the focus as its boxes are redrawn.

/** The box beside the cursor in its row. @type {(way: 1 | -1) => Box | undefined} */
function besideCursor(way) {
  const boxes = drawing.rows[drawing.rowOf.get(shown.cursor) ?? -1]?.boxes ?? [];
  return boxes[boxes.indexOf(shown.cursor) + way];
}

/** Above the zoomed box, only the path to it is drawn. @returns {Box | undefined} */
function belowCursor() {
  const {cursor, focus} = shown;
  if (cursor.depth < focus.depth)
    return chainTo(focus)[cursor.depth + 1];
  const [heaviest] = childrenOf(cursor);
  return heaviest?.weight * drawing.width >= MIN_BOX_PX * focus.weight ? heaviest : undefined;
}

/** @type {Map<string, () => Box | null | undefined>} */
const GRAPH_MOVES = new Map(Object.entries({
  ArrowUp: () => shown.cursor.parent,
  ArrowDown: belowCursor,
  ArrowLeft: () => besideCursor(-1),
  ArrowRight: () => besideCursor(1),
}));

/** Each of these returns whether it took the key. @type {(event: KeyboardEvent) => boolean} */
function onGraphKey({key}) {
  const move = GRAPH_MOVES.get(key);
  if (!move && key !== 'Enter')
    return false;
  byId('graph').focus({preventScroll: true});
  if (!move)
    zoomTo(shown.cursor);
  moveCursor(move?.() ?? shown.cursor);
  return true;
}

/** @type {(event: KeyboardEvent) => boolean} */
function onSearchKey({key, shiftKey}) {
  if (key === 'Enter') {
    stepThroughMatches(shiftKey ? -1 : 1);
  } else if (key === 'ArrowDown') {
    byId('graph').focus({preventScroll: true});
    moveCursor(shown.cursor);
  }
  return key === 'Enter' || key === 'ArrowDown';
}

/** @type {(event: KeyboardEvent, row: HTMLElement) => boolean} */
function onRowKey({key}, row) {
  if (key === 'Enter') {
    row.click();
  } else if (key === 'ArrowUp' || key === 'ArrowDown') {
    const next = key === 'ArrowUp' ? row.previousElementSibling : row.nextElementSibling;
    /** @type {HTMLElement | null} */ (next)?.focus();
    pinTip(shown, next ?? row);
  }
  return ['Enter', 'ArrowUp', 'ArrowDown'].includes(key);
}

/** The controls that one key presses. */
const SHORTCUTS = new Map([['i', 'invert'], ['s', 'scripts'], ['f', 'table']]);

/** @type {(event: KeyboardEvent) => boolean} */
function takeKey(event) {
  const {key} = event, target = /** @type {HTMLElement} */ (event.target);
  const control = SHORTCUTS.get(key);
  if (key === 'Escape') {
    byId('reset').click();
    pinTip(shown);
  } else if (target === searchField) {
    return onSearchKey(event);
  } else if (target.matches('select')) {
    return false;
  } else if (key === '/') {
    searchField.focus();
    searchField.select();
  } else if (control && !byId(control).hidden) {
    byId(control).click();
  } else if (listing.routines.has(target)) {
    return onRowKey(event, target);
  } else {
    // A button needs Enter, but has no use for the arrows.
    return target.matches(key === 'Enter' ? 'body, #graph' : 'body, #graph, nav button') &&
      onGraphKey(event);
  }
  return true;
}

function listenToKeys() {
  addEventListener('keydown', event => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && !event.isComposing && takeKey(event))
      event.preventDefault();
  });
  byId('graph').onfocus = () => byId('graph').matches(':focus-visible') && moveCursor(shown.cursor);
  addEventListener('focusout', () => tooltip.pinned && pinTip(shown));
}
