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

/** Puts the tooltip under a span of the screen, or else over it. @type {(x: number, top: number, bottom: number) => void} */
function placeTip(x, top, bottom) {
  const tip = byId('tip'), margin = 8;
  tip.style.left = '0';
  const {width, height} = tip.getBoundingClientRect(), {clientWidth} = document.documentElement;
  const fitsUnder = bottom + height + 2 * margin < innerHeight;
  tip.style.left = `${Math.max(margin, Math.min(x + 14, clientWidth - width - margin))}px`;
  tip.style.top = `${fitsUnder ? bottom + margin : Math.max(0, top - height - margin)}px`;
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
  const tip = byId('tip'), subject = findSubject(), {mouse} = tooltip;
  tip.hidden = !subject;
  if (!subject)
    return;
  if (subject !== tooltip.subject) {
    tip.replaceChildren(...describeElement(shown, subject)
      .map(section => element('section', '', ...section.filter(line => line !== false))));
  }
  tooltip.subject = subject;
  const {left, top, bottom} = subject.getBoundingClientRect();
  placeTip(mouse?.x ?? left, top, mouse ? Math.max(bottom, mouse.y + 10) : bottom);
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
