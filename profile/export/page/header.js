// The header: what is shown, the controls and the legend.

const searchField = /** @type {HTMLInputElement} */ (byId('search'));
const threadList = /** @type {HTMLSelectElement} */ (byId('thread'));
const stateList = /** @type {HTMLSelectElement} */ (byId('state'));

/** By thread, heaviest first. @returns {[number, number][]} */
function weighThreads() {
  const {loads} = /** @type {TreeData} */ (data.all ?? data.scripts), byThread = new Map();
  for (let i = 0; i < loads.length; i += 4)
    byThread.set(loads[i], (byThread.get(loads[i]) ?? 0) + loads[i + 3]);
  return [...byThread].sort((a, b) => b[1] - a[1]);
}

const threadWeights = weighThreads();

/** Fills in what never changes. */
function setUpHeader() {
  document.title = `${data.title} - stackweave`;
  byId('title').textContent = byId('title').title = data.title;
  byId('summary').textContent = data.summary;
  byId('scripts').hidden = !data.scripts;
  byId('scripts').toggleAttribute('disabled', !data.all);

  threadList.add(new Option(data.threads[0].name, '0'));
  for (const [thread, weight] of threadWeights)
    threadList.add(new Option(`${data.threads[thread].name}: ${amount(weight)}`, `${thread}`));
  threadList.hidden = threadWeights.length < 2;

  stateList.add(new Option('All states', ''));
  for (const state of data.states.filter((_, state) => data.threads[0].samples[state]))
    stateList.add(new Option(state, state));
  stateList.hidden = stateList.length < 3;
}

/** The first clause of the main lines of the summary. @returns {string[]} */
function factsOfRecording() {
  /** @type {(name: string) => string} */
  const fact = name => data.summary.match(new RegExp(`^${name}: +([^;\\n]*)`, 'm'))?.[1] ?? '';
  return [
    fact('Samples').replace(/^[\d,]*\d/, count => counted(+count.replaceAll(',', ''), 'sample')),
    fact('States'), fact('Rate'), fact('Losses'), fact('Stacks').replace(/.+/, '$& stacks'),
  ];
}

/** @type {(shown: Shown) => string[]} */
function factsOfSelection({choices: {thread, state}, weights: {whole}}) {
  const {name, samples} = data.threads[thread];
  const count =
    samples.reduce((sum, n, i) => !state || data.states[i] === state ? sum + n : sum, 0);
  const all = threadWeights.reduce((sum, [, weight]) => sum + weight, 0);
  return [
    `${counted(count, 'sample')}, for ${measured(whole)}${state && ` spent ${state}`}` +
      (thread ? ` in ${name}` : ''),
    `${percent(whole, all)} of the recording`,
  ];
}

/** @type {(shown: Shown) => string[]} */
let factsOf = shown =>
  shown.choices.thread || shown.choices.state ? factsOfSelection(shown) : factsOfRecording();

/** @type {(shown: Shown) => string} */
function matchText({search, tour, root, focus}) {
  if (!search || !tour)
    return '';
  if (!tour.boxes.length)
    return search.error || 'No match';
  /** @type {(box: Box) => string} */
  const share = box => percent(matchedWeight(search, box), box.weight);
  const count = `${tour.boxes.length.toLocaleString('en')}${tour.isPartial ? '+' : ''}`;
  const shares = focus === root ? `${share(root)} match`
                                : `${share(focus)} of the zoom, ${share(root)} of all`;
  const step = tour.index < 0 ? '' : `${tour.index + 1} of `;
  return `${shares} \u00b7 ${step}${count} frame${count === '1' ? '' : 's'}`;
}

/**
 * Every control is set from the choices, so that none can disagree with the graph.
 * @param {Shown} shown
 */
function drawHeader(shown) {
  const {choices, weights, root, focus} = shown;
  byId('brief').textContent = [
    focus === root ? '' : `Zoomed to ${figure(focus.weight, weights)}`,
    ...factsOf(shown),
  ].filter(Boolean).join(' \u00b7 ');

  byId('invert').setAttribute('aria-pressed', `${choices.inverted}`);
  byId('scripts').setAttribute('aria-pressed', `${choices.scripts || !data.all}`);
  byId('table').setAttribute('aria-pressed', `${showsTable(choices)}`);
  // Disabling the button would drop the focus from it as it is pressed.
  byId('reset').setAttribute('aria-disabled', `${focus === root && !choices.search}`);
  threadList.value = `${choices.thread}`;
  stateList.value = choices.state;
  if (searchField.value !== choices.search)
    searchField.value = choices.search;
  byId('matched').textContent = matchText(shown);
  byId('legend').replaceChildren(...colouring.legend(weights)
    .map(({className, text}) => element('li', '', element('i', className), text)));
}
