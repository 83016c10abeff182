// Keeps the user's choices in the URL's fragment, and so in the browser's history.

/**
 * @typedef {object} Choices
 * @property {string} zoom A path of boxes.
 * @property {string} search
 * @property {number} thread 0 for all.
 * @property {string} state One of data.states, or '' for all.
 * @property {boolean} inverted
 * @property {boolean} scripts
 * @property {string} sort A column of the table, after "-" if its order is reversed; or ''.
 * @property {string} table "on", "off", or '' to go by the window's width.
 */

/** Whatever does not apply to this recording is left out. @returns {Choices} */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @type {(name: string) => string} */
  const field = name => fields.get(name) ?? '';
  /** @type {(samples?: number[]) => boolean} */
  const hasAny = samples => !!samples?.some(Boolean);
  const thread = Number(field('thread')), state = data.states.indexOf(field('state'));
  return {
    zoom: field('zoom'),
    search: field('search'),
    thread: hasAny(data.threads[thread]?.samples) ? thread : 0,
    state: data.threads[0].samples[state] ? field('state') : '',
    inverted: field('inverted') === 'true',
    scripts: field('scripts') === 'true',
    sort: field('sort'),
    table: field('table'),
  };
}

/** @type {(choices: Choices) => string} */
const fragmentOf = choices => new URLSearchParams(
  Object.entries(choices).filter(([, value]) => value).map(([name, value]) => [name, `${value}`])
).toString();

/** The gesture that made the current entry of the history, if it may still change that entry. */
let openGesture = '';

/**
 * Adds an entry to the history. A run of one gesture, such as typing, makes only one.
 * @type {(choices: Choices, gesture: string) => void}
 */
function writeAddress(choices, gesture) {
  const fragment = fragmentOf(choices);
  if (fragment === fragmentOf(readAddress()))
    return;
  const url = location.href.split('#')[0] + (fragment && `#${fragment}`);
  try {
    history[gesture && gesture === openGesture ? 'replaceState' : 'pushState'](null, '', url);
    openGesture = gesture;
  } catch {
    // A browser may refuse, in a sandboxed frame or after many changes. The page works without.
  }
}

/** @type {(listener: (choices: Choices) => void) => void} */
function onAddressChange(listener) {
  addEventListener('popstate', () => {
    openGesture = '';
    listener(readAddress());
  });
}
