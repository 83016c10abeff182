// The mouse, the wheel and touch, on the graph and the table.

/** How the last press began. */
const press = {
  isTouch: false,
  /** What the tooltip was pinned to until then. @type {Element | null} */ pinned: null,
};

/**
 * A finger cannot point, so its first tap shows the tooltip and its second zooms.
 * @param {Element} target
 */
function onGraphClick(target) {
  const div = target.closest('.box'), box = div && drawing.boxes.get(div);
  if (target.matches('.fold'))
    unfold();
  else if (box && (!press.isTouch || press.pinned === div))
    zoomTo(box);
  else if (box)
    moveCursor(box);
}

/** Picks a row's function in the graph, or drops it again. @param {Element} target */
function onTableClick(target) {
  const row = target.closest('tr'), routine = row && listing.routines.get(row);
  if (!routine)
    return;
  const query = exactQuery(routine);
  choose({search: shown.choices.search === query ? '' : query});
  // The rows are made anew if a search had narrowed them.
  const picked = [...byId('rows').children].find(row => listing.routines.get(row) === routine);
  /** @type {HTMLElement | undefined} */ (picked)?.focus();
  if (!tooltip.mouse)
    pinTip(shown, picked);
}

function listenToPointers() {
  addEventListener('pointerdown', ({pointerType}) => {
    Object.assign(press, {isTouch: pointerType === 'touch', pinned: tooltip.pinned});
    if (press.isTouch)
      pinTip(shown);
  });
  addEventListener('pointermove', ({pointerType, clientX, clientY}) => {
    if (pointerType !== 'touch')
      pointTip(shown, clientX, clientY);
  });
  document.documentElement.onpointerleave = () => tooltip.mouse && pinTip(shown);
  // Scroll events do not bubble, and the table has its own.
  addEventListener('scroll', () => {
    drawNearRows(shown);
    updateTip(shown);
  }, {capture: true, passive: true});
  byId('graph').onclick = ({target}) => onGraphClick(/** @type {Element} */ (target));
  byId('rows').onclick = ({target}) => onTableClick(/** @type {Element} */ (target));
}
