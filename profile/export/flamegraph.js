// Draws the profile that html.c puts in the page. Names reach the document only as textContent.
'use strict';

/**
 * @typedef {object} Place A function at one line.
 * @property {string} key Equal for the places that share a box.
 * @property {string} title
 * @property {string} kind
 * @property {boolean} inlined
 * @property {boolean} approximate
 * @property {string} module
 * @property {string} source
 * @property {number} firstLine
 * @property {number} line
 * @property {number} lineEnd The last line, if only a span is known; else 0.
 *
 * @typedef {object} Box
 * @property {Place | null} place null for the root
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number[]} nodes The nodes of the call tree that it stands for.
 * @property {number[]} origins For each, the node whose weight it carries.
 * @property {number[]} split Periods by activity.
 * @property {number} weight
 * @property {Box[]} [children] Made when the box is first wide enough to be drawn.
 */

const ROW_PX = 19, MIN_BOX_PX = 1, MIN_TEXT_PX = 22;
/**
 * In the order of the activities in model.h. Markers share a kind with time of unknown activity.
 */
const KINDS = new Map([
  ['native', 'Native'], ['interpreter', 'Interpreter'], ['jit', 'JIT code'], ['gc', 'GC'],
  ['compiler', 'JIT compiler'], ['marker', 'Missing or unknown frames'],
  ['waiting', 'Waiting'], ['queued', 'Queued for a CPU'],
]);
const ACTIVITIES = [...KINDS.keys() ];

/** @type {(id: string) => any} */
const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);

/** @type {Place[]} */
const places = data.places.map(
    ([ routine, title, kind, inlined, approximate, module, source, firstLine, line, lineEnd ]) => ({
        key : [ routine, kind, inlined, title ].join(),
        title,
        kind,
        inlined,
        approximate,
        module,
        source,
        firstLine,
        line,
        lineEnd,
    }));

const nodeCount = data.nodes.length / 2 + 1;
const [parentOf, placeOf, firstChild, nextSibling] =
  Array.from({length: 4}, () => new Uint32Array(nodeCount));
for (let node = nodeCount - 1; node > 0; node--) {
  parentOf[node] = node - data.nodes[2 * node - 2];
  placeOf[node] = data.nodes[2 * node - 1];
  nextSibling[node] = firstChild[parentOf[node]];
  firstChild[parentOf[node]] = node;
}

const state = {
  inverted: false,
  /** Periods by activity, then by node. @type {Float64Array[]} */ self: [],
  /** @type {Float64Array[]} */ total: [],
  /** @type {Box} */ root: null,
  /** @type {Box} */ focus: null,
  /** @type {Set<Place> | null} */ matches: null,
  /** @type {WeakMap<Element, Box>} */ boxes: new WeakMap(),
};

/** @type {(values: number[]) => number} */
const sum = values => values.reduce((a, b) => a + b, 0);

/** @type {(weights: Float64Array[], node: number) => number} */
const weightOf = (weights, node) => weights.reduce((all, byNode) => all + byNode[node], 0);

/** @param {number} thread 0 for all */
function weigh(thread) {
  state.self = ACTIVITIES.map(() => new Float64Array(nodeCount));
  for (let i = 0; i < data.loads.length; i += 4) {
    if (!thread || data.loads[i] === thread)
      state.self[data.loads[i + 2]][data.loads[i + 1]] += data.loads[i + 3];
  }
  state.total = state.self.map(self => self.slice());
  for (const total of state.total) {
    for (let node = nodeCount - 1; node > 0; node--)
      total[parentOf[node]] += total[node];
  }
}

/** @type {(place: Place | null, parent: Box | null) => Box} */
const newBox = (place, parent) => ({
  place, parent, depth: parent ? parent.depth + 1 : 0, nodes: [], origins: [],
  split: ACTIVITIES.map(() => 0), weight: 0,
});

/** @type {(box: Box) => Box[]} */
function childrenOf(box) {
  if (box.children)
    return box.children;
  const weights = state.inverted ? state.self : state.total, byKey = new Map();
  const add = (node, origin) => {
    const weight = weightOf(weights, origin), place = places[placeOf[node]];
    if (!node || !weight)
      return;
    if (!byKey.has(place.key))
      byKey.set(place.key, newBox(place, box));
    const child = byKey.get(place.key);
    child.nodes.push(node);
    child.origins.push(origin);
    child.weight += weight;
    weights.forEach((byNode, activity) => child.split[activity] += byNode[origin]);
  };

  if (!state.inverted) {
    for (const parent of box.nodes) {
      for (let node = firstChild[parent]; node; node = nextSibling[node])
        add(node, node);
    }
  } else if (box.parent) {
    box.nodes.forEach((node, i) => add(parentOf[node], box.origins[i]));
  } else {
    for (let node = 1; node < nodeCount; node++)
      add(node, node);
  }
  return box.children = [...byKey.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * Native code that served only the collector or the compiler, or had no CPU, takes that colour.
 * @param {Box} box
 */
function kindOf(box) {
  if (box.place?.kind !== 'native')
    return box.place?.kind ?? 'all';
  const isMostly = kind => box.split[ACTIVITIES.indexOf(kind)] > 0.9 * box.weight;
  return ['gc', 'compiler', 'waiting', 'queued'].find(isMostly) ?? 'native';
}

/** @type {(tag: string, className: string, text?: string) => HTMLElement} */
function element(tag, className, text = '') {
  return Object.assign(document.createElement(tag), {className, textContent: text});
}

/** @type {(weight: number, whole?: number) => string} */
const percent = (weight, whole = state.root.weight) => `${(100 * weight / (whole || 1)).toFixed(1)}%`;

/** @type {(weight: number) => string} */
function amount(weight) {
  if (data.bytes) return `${weight.toLocaleString('en')} bytes ${data.bytes}`;
  const ms = weight * data.periodMs;
  return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${+ms.toFixed(1)} ms`;
}

/** @type {(box: Box) => string} */
const titleOf = box => box.place?.title ?? `all (${amount(box.weight)})`;

/** @type {(box: Box, left: number, width: number) => HTMLElement} */
function drawBox(box, left, width) {
  const title = titleOf(box);
  const div = element('div', `box ${kindOf(box)}`, width >= MIN_TEXT_PX ? title : '');
  div.classList.toggle('inlined', !!box.place?.inlined);
  div.classList.toggle('ancestor', box.depth < state.focus.depth);
  div.classList.toggle('match', !!state.matches?.has(box.place));
  // A steady shade for each name keeps neighbours apart.
  const shade = [...title.slice(0, 24)].reduce((hash, c) => (hash * 31 + c.codePointAt(0)) % 997, 0);
  div.style.cssText = `left:${left}px;top:${box.depth * ROW_PX}px;` +
    `width:${width > 3 ? width - 1 : width}px;--shade:${shade % 9 - 4}%`;
  if (width >= MIN_TEXT_PX)
    div.tabIndex = 0;
  state.boxes.set(div, box);
  return div;
}

function draw() {
  const graph = byId('graph'), {focus} = state, scale = graph.clientWidth / (focus.weight || 1);
  const drawn = document.createDocumentFragment();
  for (let box = focus.parent; box; box = box.parent)
    drawn.prepend(drawBox(box, 0, graph.clientWidth));
  let deepest = 0;
  for (const pending = [{box: focus, left: 0}]; pending.length;) {
    let {box, left} = pending.pop();
    drawn.append(drawBox(box, left, box === focus ? graph.clientWidth : box.weight * scale));
    deepest = Math.max(deepest, box.depth);
    const wide = childrenOf(box).filter(child => child.weight * scale >= MIN_BOX_PX);
    left += sum(wide.map(child => child.weight)) * scale;
    for (const child of wide.reverse())
      pending.push({box: child, left: left -= child.weight * scale});
  }
  graph.style.height = `${(deepest + 1) * ROW_PX}px`;
  graph.classList.toggle('searching', !!state.matches);
  graph.replaceChildren(drawn);
  byId('reset').disabled = focus === state.root;
  byId('tip').hidden = true;
}

/** @param {Box} box */
function zoom(box) {
  state.focus = box;
  draw();
}

/** @type {(query: string) => (title: string) => boolean} */
function matcher(query) {
  if (query.length > 2 && query.startsWith('/') && query.endsWith('/')) {
    const pattern = new RegExp(query.slice(1, -1));
    return title => pattern.test(title);
  }
  return title => title.toLowerCase().includes(query.toLowerCase());
}

/** The periods whose stack holds a match; one with several counts once. @returns {number} */
function matchedWeight() {
  const inside = new Uint8Array(nodeCount);
  let weight = 0;
  for (let node = 1; node < nodeCount; node++) {
    inside[node] = inside[parentOf[node]] || +state.matches.has(places[placeOf[node]]);
    if (inside[node] && !inside[parentOf[node]])
      weight += weightOf(state.total, node);
  }
  return weight;
}

function search() {
  const query = byId('search').value;
  state.matches = null;
  byId('matched').textContent = '';
  try {
    if (query) {
      const test = matcher(query);
      state.matches = new Set(places.filter(place => test(place.title)));
      const weight = matchedWeight();
      byId('matched').textContent = weight ? `${percent(weight)} match` : 'No match';
    }
  } catch (error) {
    byId('matched').textContent = error.message;
  }
  draw();
}

function rebuild() {
  const root = newBox(null, null);
  root.nodes = root.origins = [0];
  root.split = state.total.map(total => total[0]);
  root.weight = sum(root.split);
  state.root = state.focus = root;
  byId('invert').setAttribute('aria-pressed', state.inverted);
  search();
}

/** The lines of a box's function that were running, hottest first. @type {(box: Box) => string[]} */
function hottestLines(box) {
  const weights = state.inverted ? state.self : state.total, byLine = new Map();
  box.nodes.forEach((node, i) => {
      const {source, line, lineEnd, approximate} = places[placeOf[node]];
      const lines = lineEnd ? `${line}-${lineEnd}` : line;
      const text = `${source.split('/').pop()}:${lines}${approximate ? ' (approximate)' : ''}`;
      if (line)
          byLine.set(text, (byLine.get(text) ?? 0) + weightOf(weights, box.origins[i]));
  });
  return [...byLine].sort((a, b) => b[1] - a[1]).slice(0, 5)
    .map(([text, weight]) => `${percent(weight)} at ${text}`);
}

/** @type {(box: Box) => HTMLElement[]} */
function describe(box) {
  const {place} = box, rows = [];
  const row = (className, text) => text && rows.push(element('div', className, text));
  row('name', titleOf(box));
  if (place) {
    row('faint', [KINDS.get(kindOf(box)), place.inlined && 'inlined', place.module]
      .filter(Boolean).join(', '));
    row('faint', place.source && place.source + (place.firstLine ? `:${place.firstLine}` : ''));
  }
  const self = state.inverted ? 0 : box.weight - sum(childrenOf(box).map(child => child.weight));
  row('apart', `${state.inverted ? 'Through here' : 'Total'} ${percent(box.weight)} ` +
    `(${amount(box.weight)})${self ? `, self ${percent(self)} (${amount(self)})` : ''}`);
  row('faint', ACTIVITIES.map((kind, i) => box.split[i] && `${KINDS.get(kind)} ${percent(box.split[i])}`)
    .filter(Boolean).join(', '));
  hottestLines(box).forEach((text, i) => row(i ? '' : 'apart', text));
  return rows;
}

/** @type {(target: Element, x: number, y: number) => void} */
function showTip(target, x, y) {
  const tip = byId('tip'), box = state.boxes.get(target);
  tip.hidden = !box;
  if (!box)
    return;
  if (state.boxes.get(tip) !== box)
    tip.replaceChildren(...describe(box));
  state.boxes.set(tip, box);
  tip.style.left = '0';
  const {width, height} = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - width - 24))}px`;
  tip.style.top = `${y + 20 + height < innerHeight ? y + 20 : Math.max(0, y - height - 12)}px`;
}

function fillHeader() {
  document.title = `${data.title} - stackweave`;
  byId('title').textContent = byId('title').title = data.title;
  byId('summary').textContent = data.summary;
  const fact = name => data.summary.match(new RegExp(`^${name}: +([^;\\n]*)`, 'm'))?.[1];
  byId('brief').textContent = [
    fact('Samples').replace(/^[\d,]*\d/, '$& samples'), fact('Rate'), fact('Losses'),
    fact('Stacks')?.concat(' stacks'),
  ].filter(Boolean).join(' \u00b7 ');

  const kinds = new Set(places.slice(1).map(place => place.kind)), byThread = new Map();
  for (let i = 0; i < data.loads.length; i += 4) {
    kinds.add(ACTIVITIES[data.loads[i + 2]]);
    byThread.set(data.loads[i], (byThread.get(data.loads[i]) ?? 0) + data.loads[i + 3]);
  }
  for (const [kind, name] of [...KINDS].filter(([kind]) => kinds.has(kind))) {
    const item = element('li', '', name);
    item.prepend(element('i', kind));
    byId('legend').append(item);
  }
  byId('thread').add(new Option(data.threads[0], '0'));
  for (const [thread, weight] of [...byThread].sort((a, b) => b[1] - a[1]))
    byId('thread').add(new Option(`${data.threads[thread]}: ${amount(weight)}`, thread));
  byId('thread').hidden = byThread.size < 2;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select'))
    return;
  if (event.key === '/') {
    event.preventDefault();
    byId('search').focus();
  } else if (event.key === 'i') {
    byId('invert').click();
  } else if (event.key === 'Escape') {
    zoom(state.root);
  } else if (event.key === 'Enter' && state.boxes.has(event.target)) {
    zoom(state.boxes.get(event.target));
  }
}

function listen() {
  const graph = byId('graph');
  graph.onclick = ({target}) => state.boxes.has(target) && zoom(state.boxes.get(target));
  graph.onmousemove = event => showTip(event.target, event.clientX, event.clientY);
  graph.onmouseleave = () => byId('tip').hidden = true;
  graph.addEventListener('focusin', ({target}) => {
    const {left, top} = target.getBoundingClientRect();
    if (target.matches(':focus-visible'))
      showTip(target, left, top);
  });
  byId('reset').onclick = () => zoom(state.root);
  byId('search').oninput = search;
  byId('invert').onclick = () => {
    state.inverted = !state.inverted;
    rebuild();
  };
  byId('thread').onchange = () => {
    weigh(+byId('thread').value);
    rebuild();
  };
  document.onkeydown = onKey;
  window.onresize = draw;
}

fillHeader();
listen();
weigh(0);
rebuild();
