// How boxes are coloured, and the legend that says so.

/**
 * @typedef {Activity | 'marker' | 'all'} Kind Each is a class in page.css.
 *
 * @typedef {object} Colouring
 * @property {(div: HTMLElement, box: Box) => void} paint
 * @property {(weights: Weights) => {className: string, text: string}[]} legend
 */

/** @type {Mode[]} */
const MODES = ['interpreter', 'jit', 'native'];

/** @type {(kind: Kind) => string} */
const wordFor = kind => kind === 'marker' || kind === 'all'
  ? 'missing frames' : data.activities[ACTIVITIES.indexOf(kind)];

/**
 * The modes in which a box's own code ran, with their weights.
 * @type {(box: Box) => [Mode, number][]}
 */
const modesOf = box => MODES
  .map(mode => /** @type {[Mode, number]} */ ([mode, weightWhere(box, ({kind}) => kind === mode)]))
  .filter(([, weight]) => weight);

/** @type {(routine: Routine) => Kind} */
const kindOfMarker = routine => explanationOf(routine)?.activity ?? 'marker';

/**
 * Native code takes the colour of the collector or the compiler if it does little else and leads to
 * no script. That goes by all that its nodes do, so a caller keeps its kind in an inverted graph.
 * @type {(box: Box) => Activity}
 */
function kindOfNative(box) {
  const {total, scripted, activities} = box.weights, nodes = [...new Set(box.nodes)];
  const whole = sumAt(total, nodes), leadsToScripts = sumAt(scripted, nodes) > 0.1 * whole;
  for (const [activity, weights] of activities) {
    const fills = activity === 'gc' || activity === 'compiler'
      ? !leadsToScripts && sumAt(weights.total, nodes) > 0.9 * whole
      : (activity === 'waiting' || activity === 'queued') && !(box.inverted && box.depth > 1) &&
        weightIn(box, weights) > 0.9 * box.weight;
    if (fills)
      return activity;
  }
  return 'native';
}

/**
 * The kinds of a box with their weights, from left to right.
 * @type {(box: Box) => [Kind, number][]}
 */
function kindsOf(box) {
  if (!box.place)
    return [['all', box.weight]];
  if (box.place.routine.isMarker)
    return [[kindOfMarker(box.place.routine), box.weight]];
  return modesOf(box)
    .map(([mode, weight]) => [mode === 'native' ? kindOfNative(box) : mode, weight]);
}

/**
 * Colours by kind. A function that ran in several modes is one box in several colours.
 * @type {Colouring}
 */
const BY_KIND = {
  paint(div, box) {
    const [[kind, first], ...others] = kindsOf(box);
    div.classList.add(kind);
    // A steady shade for each name keeps neighbours apart.
    div.style.setProperty('--shade', `${hashOf(titleOf(box)) % 9 - 4}%`);
    let left = first;
    for (const [kind, weight] of others) {
      const part = element('i', `part ${kind}`);
      part.style.cssText = `left:${100 * left / box.weight}%;width:${100 * weight / box.weight}%`;
      div.append(part);
      left += weight;
    }
  },

  legend({tree, activities, routineTotal}) {
    const places = tree.places.filter(({routine}) => routineTotal[routine.id]);
    /** @type {Set<Kind>} */
    const kinds =
      new Set(places.map(({kind, routine}) => routine.isMarker ? kindOfMarker(routine) : kind));
    const hasNative = places.some(({kind}) => kind === 'native');
    for (const activity of activities.keys()) {
      if (hasNative && (activity === 'gc' || activity === 'compiler'))
        kinds.add(activity);
    }
    return [...ACTIVITIES, /** @type {Kind} */ ('marker')].filter(kind => kinds.has(kind))
      .map(kind => ({className: kind, text: wordFor(kind)}));
  },
};

/** The colouring in use. @type {Colouring} */
let colouring = BY_KIND;
