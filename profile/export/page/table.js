// The table of functions. Its rows and figures are those of the report.

/**
 * @typedef {object} Column
 * @property {string} name In the URL.
 * @property {string} heading
 * @property {(weights: Weights, a: Routine, b: Routine) => number} compare
 * @property {(weights: Weights, routine: Routine) => (Node | string)[]} cell
 */

/** The table grows by this many rows at a time. */
const TABLE_STEP = 200;
/** A narrower window starts without the table. page.css puts it under the graph there. */
const WIDE_WINDOW = matchMedia('(min-width: 900px)');

/** @type {(first: Float64Array, second: Float64Array, a: Routine, b: Routine) => number} */
const heavierFirst = (first, second, a, b) =>
  first[b.id] - first[a.id] || second[b.id] - second[a.id];

const compareTitles = new Intl.Collator('en').compare;

/** The first one gives the order at the start. @type {Column[]} */
const COLUMNS = [
  {
    name: 'self', heading: 'Self',
    compare: ({routineSelf, routineTotal}, a, b) => heavierFirst(routineSelf, routineTotal, a, b),
    cell: ({routineSelf, whole}, {id}) =>
      [percent(routineSelf[id], whole), ' ', element('small', '', amount(routineSelf[id]))],
  },
  {
    name: 'total', heading: 'Total',
    compare: ({routineSelf, routineTotal}, a, b) => heavierFirst(routineTotal, routineSelf, a, b),
    cell: ({routineTotal, whole}, {id}) => [percent(routineTotal[id], whole)],
  },
  {
    name: 'function', heading: 'Function',
    compare: (_, a, b) => compareTitles(a.title, b.title),
    cell: (_, routine) => [routine.title],
  },
];

const listing = {
  /** In order. @type {Routine[]} */ listed: [],
  /** By row. @type {WeakMap<Element, Routine>} */ routines: new WeakMap(),
  /** What the rows were made from. @type {unknown[]} */ inputs: [],
};

/** @type {(choices: Choices) => boolean} */
const showsTable = ({table}) => table ? table === 'on' : WIDE_WINDOW.matches;

/** @type {(sort: string) => {column: Column, isReversed: boolean}} */
const orderOf = sort => ({
  column: COLUMNS.find(({name}) => name === sort.replace(/^-/, '')) ?? COLUMNS[0],
  isReversed: sort.startsWith('-'),
});

/** @type {(onSort: (column: Column) => void) => void} */
function drawHeadings(onSort) {
  byId('headings').replaceChildren(...COLUMNS.map(column => {
    const button = element('button', '', column.heading);
    button.onclick = () => onSort(column);
    return Object.assign(element('th', column.name, button), {id: `by-${column.name}`});
  }));
}

/** @param {Shown} shown */
function drawMoreRows({weights}) {
  const rows = byId('rows'), start = rows.childElementCount;
  for (const routine of listing.listed.slice(start, start + TABLE_STEP)) {
    const row = element('tr', '', ...COLUMNS.map(
      column => element('td', column.name, ...column.cell(weights, routine))));
    // The table is one stop of the Tab key, and the arrows move within it.
    row.tabIndex = rows.childElementCount ? -1 : 0;
    listing.routines.set(row, routine);
    rows.append(row);
  }
  const left = listing.listed.length - rows.childElementCount;
  byId('more').hidden = !left;
  byId('more').textContent = `Show more (${counted(left, 'function')} left)`;
}

/** @type {(shown: Shown, filter: Set<Routine> | null) => void} */
function drawRows(shown, filter) {
  const {weights} = shown, {column, isReversed} = orderOf(shown.choices.sort);
  listing.listed = weights.tree.routines
    .filter(routine => weights.routineTotal[routine.id] && (filter?.has(routine) ?? true))
    .sort((a, b) => (isReversed ? -1 : 1) * column.compare(weights, a, b));
  for (const {name} of COLUMNS) {
    const direction = isReversed === (name === 'function') ? 'descending' : 'ascending';
    byId(`by-${name}`).setAttribute('aria-sort', name === column.name ? direction : 'none');
  }
  byId('rows').replaceChildren();
  drawMoreRows(shown);
  byId('functions').scrollTop = 0;
}

/** @param {Shown} shown */
function drawTable(shown) {
  const {weights, search, choices} = shown;
  byId('functions').hidden = !showsTable(choices);
  if (!showsTable(choices))
    return;
  // Picking a row searches for exactly its function, which must not take the other rows away.
  const filter = search && !search.isExact ? search.routines : null;
  const inputs = [weights, filter, choices.sort];
  if (inputs.some((input, i) => input !== listing.inputs[i]))
    drawRows(shown, filter);
  listing.inputs = inputs;
  [...byId('rows').children].forEach((row, i) =>
    row.classList.toggle('picked', !!search?.isExact && search.routines.has(listing.listed[i])));
}
