// Turns the page into that of `stackweave diff`: its colours, tooltips, table and header.

/** @type {(verdict: Verdict) => string} */
const wordOfVerdict = verdict => data.diff?.verdicts[VERDICTS.indexOf(verdict)] ?? '';

/** @type {(change: Change) => string} */
const changeText = ({before, after}) => (after < before ? '-' : '+') + amount(Math.abs(after - before));

/** @type {(change: Change) => string} */
function relativeText(change) {
  const {before, after} = change;
  if (before && after)
    return `${after < before ? '-' : '+'}${fixed(100 * Math.abs(after - before) / before, 0)}%`;
  return !hasChanged(change) ? '' : before ? 'gone' : 'new';
}

/** @type {Colouring} */
const BY_CHANGE = {
  paint(div, box) {
    const change = changeOf(box), {before, after} = change;
    div.classList.add(hasChanged(change) ? change.verdict : 'noise');
    // The root's usual title has its width, which here is the sum of two runs.
    if (!box.place)
      div.textContent = 'all';
    if (!hasChanged(change))
      return;
    // The colour is at its deepest once the cost has tripled, or fallen to a third.
    const depth = Math.min(1, 1.5 * Math.abs(after - before) / Math.max(before, after));
    div.style.setProperty('--shade', `${14 - 22 * depth}%`);
    if (div.textContent)
      div.append(`  ${relativeText(change)}`);
  },

  legend: () => [
    {className: 'more', text: wordOfVerdict('more')},
    {className: 'less', text: wordOfVerdict('less')},
    {className: 'noise', text: 'within the noise'},
  ],
};

/** @type {(label: string, change: Change) => Section} */
function describeChange(label, change) {
  const {before, after, margin, verdict} = change, relative = relativeText(change);
  return before || after ? [
    tipLine('weight', `${label} ${changeText(change)}${relative && ` (${relative})`}: ` +
                      wordOfVerdict(verdict)),
    tipLine('faint line', `${amount(before)} \u2192 ${amount(after)}, with a margin of ${amount(margin)}`),
  ] : [];
}

/** @type {(box: Box) => Section} */
function describeChangeOfBox(box) {
  if (box.inverted && box.parent) {
    const label = box.depth === 1 ? 'Self' : `Self of ${titleOf(chainTo(box)[1])}, with these callers,`;
    return describeChange(label, changeOf(box));
  }
  const self = judge(runsOf(box.weights), ({self}) => sumAt(self, box.nodes));
  return [...describeChange('Total', changeOf(box)), ...describeChange('Self', self)];
}

/** The routine's rows in the text. @type {(weights: Weights, routine: Routine) => Section} */
function describeChangeEverywhere(weights, routine) {
  const {self, total} = runsOf(weights).routines[routine.id];
  return [...describeChange('In all stacks, total', total), ...describeChange('In all stacks, self', self)];
}

/** @type {(box: Box) => Section} */
function describeChangeElsewhere({weights, place, inverted, nodes}) {
  const isAll = !place || (!inverted && nodesOf(weights, place.routine).length === nodes.length);
  return isAll ? [] : describeChangeEverywhere(weights, place.routine);
}

/** @type {(routine: Routine | undefined) => Section} */
const describeAdrift = routine =>
  routine?.isMarker && /^\[(unnamed code in |generated code\])/.test(routine.title)
    ? [tipLine('', 'All of this code that has no name. Its addresses differ between the runs.')]
    : describeMarker(routine);

/** Real changes come before noise, and the largest first. @type {(name: 'self' | 'total', heading: string) => Column} */
const columnOfChange = (name, heading) => ({
  name, heading,
  compare(weights, ...routines) {
    const [a, b] = routines.map(({id}) => runsOf(weights).routines[id][name]);
    return +hasChanged(b) - +hasChanged(a) || Math.abs(b.after - b.before) - Math.abs(a.after - a.before);
  },
  cell(weights, {id}) {
    const change = runsOf(weights).routines[id][name];
    return change.before || change.after ? [
      element('span', `change ${change.verdict}`, changeText(change)), ' ',
      element('small', '', wordOfVerdict(change.verdict)),
    ] : [];
  },
});

/** @type {(shown: Shown) => string[]} */
function factsOfChange({root}) {
  const change = changeOf(root), {before, after} = change;
  const scaled = data.summary.match(/^Scaled: +(.*)/m)?.[1];
  return scaled ? [`Shares are compared: ${scaled}`] : [
    `${amount(before)} \u2192 ${measured(after)}`,
    `${changeText(change)} in all: ${wordOfVerdict(change.verdict)}`,
  ];
}

if (data.diff) {
  document.body.classList.add('diff');
  threadList.ariaLabel = 'Widths';
  colouring = BY_CHANGE;
  factsOf = factsOfChange;
  COLUMNS.splice(0, 2, columnOfChange('self', 'Self'), columnOfChange('total', 'Total'));
  BOX_SECTIONS.splice(0, Infinity, ({place}) => describeName(place?.title ?? 'all', place?.routine, []),
                      box => describeAdrift(box.place?.routine), describeChangeOfBox,
                      describeChangeElsewhere);
  describeRoutine = (weights, routine) => [
    describeName(routine.title, routine, []),
    describeAdrift(routine),
    describeChangeEverywhere(weights, routine),
  ];
}
