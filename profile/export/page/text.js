// Figures as the reports write them, and elements. Names reach the document only as text.

/** @type {(id: string) => HTMLElement} */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...content: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

/**
 * Rounds as printf does. It takes an exact tie to the even digit, where toFixed takes it up.
 * @type {(value: number, digits: number) => string}
 */
function fixed(value, digits) {
  const isTie = value * 2 ** (digits + 1) % 2 === 1, scale = 10 ** digits;
  return (isTie ? 2 * Math.round(value * scale / 2) / scale : value).toFixed(digits);
}

/** @type {(part: number, whole: number) => string} */
const percent = (part, whole) => `${fixed(whole ? 100 * part / whole : 0, 1)}%`;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @type {(ns: number) => string} */
function timeText(ns) {
  return ns < 999.5e6 ? `${fixed(ns / 1e6, ns < 9.95e6 ? 1 : 0)} ms`
                      : `${fixed(ns / 1e9, ns < 99.995e9 ? 2 : 0)} s`;
}

/** @type {(bytes: number) => string} */
function bytesText(bytes) {
  let unit = 0;
  for (; bytes >= 999.5; unit++)
    bytes /= 1024;
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  return `${fixed(bytes, unit && bytes < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @type {(weight: number) => string} */
const amount = weight => data.bytes ? bytesText(weight) : timeText(weight * data.periodNs);

/** An amount, and what it is of. @type {(weight: number) => string} */
const measured = weight => `${amount(weight)} ${data.bytes ?? `of ${data.clock} time`}`;

/** @type {(path: string) => string} */
const basename = path => path.slice(path.lastIndexOf('/') + 1);

/** FNV-1a. @type {(text: string) => number} */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++)
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
