// What the tooltip says of a box or a routine.

/** @typedef {(HTMLElement | false)[]} Section The lines of a paragraph; false ones are left out. */

const MAX_LINES = 5, MAX_OTHER_LINES = 3;

/** @type {(className: string, text: string | undefined) => HTMLElement | false} */
const tipLine = (className, text) => !!text && element('div', className, text);

/** @type {(weight: number, weights: Weights) => string} */
const figure = (weight, {whole}) => `${percent(weight, whole)} (${amount(weight)})`;

/** @type {(label: string, parts: [Kind, number][], weights: Weights) => HTMLElement | false} */
function splitLine(label, parts, {whole}) {
  const texts = parts.filter(([, weight]) => weight)
    .map(([kind, weight]) => `${percent(weight, whole)} ${wordFor(kind)}`);
  return texts.length > 0 && tipLine('faint', `${label}: ${texts.join(', ')}`);
}

/**
 * @param {Weights} weights
 * @param {(ofActivity: {self: Float64Array, total: Float64Array}) => number} sum
 */
const activityLine = (weights, sum) =>
  splitLine('Activity', [...weights.activities].map(([kind, of]) => [kind, sum(of)]), weights);

/** @type {(lines: Line[], weights: Weights, hasSelf: boolean) => Section} */
const describeLines = (lines, {whole}, hasSelf) => lines.map(({place, self, total, approximate}) =>
  tipLine('line', `${percent(total, whole)} at ${basename(place.source)}:${place.line}` +
    `${place.lineEnd ? `-${place.lineEnd}` : ''}${approximate ? ' (approximate)' : ''}` +
    `${hasSelf && self ? `, self ${percent(self, whole)}` : ''}`));

/** @type {(title: string, routine: Routine | undefined, traits: string[]) => Section} */
function describeName(title, routine, traits) {
  const {module = '', source = '', firstLine = 0} = routine ?? {};
  return [
    tipLine('name', title),
    tipLine('faint', [...traits, module].filter(Boolean).join(', ')),
    tipLine('faint', source && source + (firstLine ? `:${firstLine}` : '')),
  ];
}

/** @type {(routine: Routine | undefined) => Section} */
function describeMarker(routine) {
  const {what, why, remedy} = (routine && explanationOf(routine)) ?? {};
  /** @type {(label: string, text?: string) => HTMLElement | false} */
  const labelled = (label, text) =>
    !!text && element('div', '', element('b', '', label), ' ', text);
  return why ? [labelled('Missing:', what), labelled('Why:', why), labelled('What to do:', remedy)]
             : [tipLine('', what)];
}

/** @type {(box: Box) => Section} */
function describeKind(box) {
  const kinds = box.place && !box.place.routine.isMarker ? kindsOf(box) : [];
  const inlined = weightWhere(box, place => place.inlined);
  const traits = [
    kinds.map(([kind]) => wordFor(kind)).join(' and '),
    inlined ? inlined < box.weight ? 'partly inlined' : 'inlined' : '',
  ];
  return describeName(titleOf(box), box.place?.routine, traits);
}

/** @type {(box: Box) => string} */
function weightText(box) {
  const {weights} = box, total = figure(box.weight, weights);
  if (!box.parent)
    return `Total ${percent(box.weight, box.weight)} (${measured(box.weight)})`;
  if (!box.inverted)
    return `Total ${total}, self ${figure(sumAt(weights.self, box.nodes), weights)}`;
  return box.depth === 1 ? `Self ${total}`
                         : `Self ${total} of ${titleOf(chainTo(box)[1])}, with these callers`;
}

/** @type {(box: Box) => Section} */
function describeWeight(box) {
  const {weights} = box, carried = carriedBy(box, weights), modes = modesOf(box);
  const lines = sumByLine(weights.tree, box.nodes,
    (node, i) => ({self: weights.self[node], total: carried[box.origins[i]]}));
  return [
    tipLine('weight', weightText(box)),
    modes.length > 1 && splitLine('Ran as', modes, weights),
    activityLine(weights, of => weightIn(box, of)),
    ...describeLines(lines.slice(0, MAX_LINES), weights, !box.inverted),
  ];
}

/**
 * The routine's row and lines in the report.
 * @type {(weights: Weights, routine: Routine, count: number) => Section}
 */
function describeEverywhere(weights, routine, count) {
  const {tree, self, total, routineSelf, routineTotal} = weights, nodes = nodesOf(weights, routine);
  const outermost = nodes.filter(node => tree.opensRoutine[node]);
  const lines = sumByLine(tree, nodes,
                          node => ({self: self[node], total: tree.opensLine[node] * total[node]}));
  return [
    tipLine('weight', `In all stacks: total ${figure(routineTotal[routine.id], weights)}, ` +
                      `self ${figure(routineSelf[routine.id], weights)}`),
    activityLine(weights, of => sumAt(of.total, outermost)),
    ...describeLines(lines.slice(0, count), weights, true),
  ];
}

/** Says nothing if the box is all that there is of its routine. @type {(box: Box) => Section} */
function describeElsewhere(box) {
  const {weights, place} = box;
  const isAll =
    !place || (!box.inverted && nodesOf(weights, place.routine).length === box.nodes.length);
  return isAll ? [] : describeEverywhere(weights, place.routine, MAX_OTHER_LINES);
}

/** The paragraphs of a box's tooltip, in order. @type {((box: Box) => Section)[]} */
const BOX_SECTIONS =
  [describeKind, box => describeMarker(box.place?.routine), describeWeight, describeElsewhere];

/** @type {(box: Box) => Section[]} */
const describeBox = box => BOX_SECTIONS.map(section => section(box));

/** @type {(weights: Weights, routine: Routine) => Section[]} */
let describeRoutine = (weights, routine) => [
  describeName(routine.title, routine, []),
  describeMarker(routine),
  describeEverywhere(weights, routine, MAX_LINES),
];
