// Shows the tooltip for what the mouse points at, a finger tapped or the keys moved to.

const tooltip = {
  /** Where the mouse is, if it was used last. @type {{x: number, y: number} | null} */
  mouse: null,
  /** Else the element that was tapped or moved to. @type {Element | null} */
  pinned: null,
  /** The element that the tooltip's text is about. @type {Element | null} */
  subject: null,
};

/** @type {(shown: Shown, subject: Element) => Section[]} */
function describeElement(shown, subject) {
  const box = drawing.boxes.get(subject), routine = listing.routines.get(subject);
  return box ? describeBox(box) : routine ? describeRoutine(shown.weights, routine) : [];
}

/**
 * Puts the tooltip under its subject, or else over it. That of a row goes beside the table if there
 * is room, so that the next rows can be read.
 * @param {Element} subject
 */
function placeTip(subject) {
  const tip = byId('tip'), {mouse} = tooltip, margin = 8;
  tip.style.left = '0';
  const {width, height} = tip.getBoundingClientRect();
  const {left, top, bottom} = subject.getBoundingClientRect();
  let x = (mouse?.x ?? left) + 14, y = Math.max(bottom, (mouse?.y ?? 0) + 10) + margin;
  if (listing.routines.has(subject) && left > width + 2 * margin)
    [x, y] = [left - width - margin, Math.min(top, innerHeight - height - margin)];
  else if (y + height + margin > innerHeight)
    y = top - height - margin;
  tip.style.left = `${Math.max(margin, Math.min(x, document.body.clientWidth - width - margin))}px`;
  tip.style.top = `${Math.max(0, y)}px`;
}

/** @returns {Element | null} */
function findSubject() {
  const {mouse, pinned} = tooltip;
  if (mouse)
    return document.elementFromPoint(mouse.x, mouse.y)?.closest('.box, #rows tr') ?? null;
  if (!pinned?.isConnected)
    return null;
  const {top, bottom} = pinned.getBoundingClientRect();
  return bottom > byId('header').offsetHeight && top < innerHeight ? pinned : null;
}

/** Call it whenever the mouse or what is under it may have moved. @param {Shown} shown */
function updateTip(shown) {
  const tip = byId('tip'), subject = findSubject();
  tip.hidden = !subject;
  if (!subject)
    return;
  if (subject !== tooltip.subject) {
    tip.replaceChildren(...describeElement(shown, subject)
      .map(section => element('section', '', ...section.filter(line => line !== false))));
  }
  tooltip.subject = subject;
  placeTip(subject);
}

/** Ties the tooltip to an element, or hides it. @type {(shown: Shown, pinned?: Element) => void} */
function pinTip(shown, pinned) {
  Object.assign(tooltip, {mouse: null, pinned: pinned ?? null});
  updateTip(shown);
}

/** @type {(shown: Shown, x: number, y: number) => void} */
function pointTip(shown, x, y) {
  Object.assign(tooltip, {mouse: {x, y}, pinned: null});
  updateTip(shown);
}
