// The profile that html.c puts in the page, and the call trees in it.

/**
 * @typedef {'native' | 'interpreter' | 'jit'} Mode How a frame's own code ran.
 * @typedef {Mode | 'gc' | 'compiler' | 'unknown' | 'waiting' | 'queued'} Activity
 *
 * @typedef {[routine: number, title: string, marks: string, kind: Mode | 'marker',
 *            inlined: boolean, approximate: boolean, module: string, source: string,
 *            firstLine: number, line: number, lineEnd: number]} PlaceRow
 *
 * @typedef {object} TreeData
 * @property {PlaceRow[]} places
 * @property {number[]} nodes Two for each node but the root: how far back its parent is; its place.
 * @property {number[]} loads Fours: a thread, a node, an activity and their weight.
 * @property {number[]} [deviations] In a diff, the standard deviation of each load.
 * @property {number} [driftPpm] In a diff, the factor that the machine's speed may explain.
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} summary
 * @property {number} periodNs
 * @property {'allocated' | 'live'} [bytes] Present if weights are bytes, and not periods.
 * @property {'CPU' | 'wall'} clock
 * @property {string[]} activities The reports' word for each of ACTIVITIES.
 * @property {string[]} states The reports' word for each state of a thread.
 * @property {{name: string, samples: number[]}[]} threads Samples by state. Thread 0 is all.
 * @property {TreeData} [all] Absent if only scripts were exported.
 * @property {TreeData} [scripts] Absent if no script ran.
 * @property {{marginPpm: number, jitterPpm: number, verdicts: string[]}} [diff] Present if two runs
 *   are compared. Thread 1 is then the old run, and thread 2 the new.
 *
 * @typedef {object} Routine A function or a marker: one row of the report.
 * @property {number} id
 * @property {string} title
 * @property {boolean} isMarker
 * @property {string} module
 * @property {string} source
 * @property {number} firstLine
 *
 * @typedef {object} Place A routine at one line, in one mode.
 * @property {Routine} routine
 * @property {string} title The routine's, with any marks such as "(tail call)".
 * @property {number} boxId Equal for the places that share a box.
 * @property {number} lineId Equal for the places that share a row of `report --lines`.
 * @property {Mode | 'marker'} kind
 * @property {boolean} inlined
 * @property {boolean} approximate
 * @property {string} source
 * @property {number} line
 * @property {number} lineEnd The last line, if only a span is known; else 0.
 *
 * @typedef {object} Tree Node 0 is the root, and a parent's number is lower than its children's.
 * @property {Routine[]} routines
 * @property {Place[]} places
 * @property {number} size
 * @property {Uint32Array} parentOf
 * @property {Uint32Array} placeOf
 * @property {Uint32Array} firstChild
 * @property {Uint32Array} nextSibling
 * @property {Uint8Array} opensRoutine Whether no ancestor of the node has its routine.
 * @property {Uint8Array} opensLine Whether no ancestor has its routine and line.
 * @property {number[]} loads
 */

/** In the order of the activities in model.h. @type {Activity[]} */
const ACTIVITIES =
  ['native', 'interpreter', 'jit', 'gc', 'compiler', 'unknown', 'waiting', 'queued'];

/** @type {Data} */
const data = JSON.parse(document.getElementById('data')?.textContent ?? '');

/** The index in data.states of an activity's state. @type {(activity: number) => number} */
const stateOf = activity => Math.max(0, activity - ACTIVITIES.indexOf('waiting') + 1);

/** @type {(tree: Tree, node: number) => Place} */
const placeAt = (tree, node) => tree.places[tree.placeOf[node]];

/** Gives each new key the next number, from 0. @returns {(key: string) => number} */
function numbering() {
  /** @type {Map<string, number>} */
  const numbers = new Map();
  return key => numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
}

/** @type {(rows: PlaceRow[]) => {routines: Routine[], places: Place[]}} */
function readPlaces(rows) {
  /** @type {Routine[]} */
  const routines = [];
  const routineId = numbering(), boxId = numbering(), lineId = numbering();
  const places = rows.map(row => {
    const [number, title, marks, kind, inlined, approximate, module, source, firstLine, line,
           lineEnd] = row;
    // As in the report, a restored tail caller counts with its function, and a scanned one apart.
    const id = routineId(`${number} ${marks.includes('(scanned)')}`);
    const routine = routines[id] ??= {
      id, module, source, firstLine, isMarker: kind === 'marker',
      title: title.slice(0, title.length - marks.length) + marks.replace(' (tail call)', ''),
    };
    return {
      routine, title, kind, inlined, approximate, source, line, lineEnd,
      boxId: boxId(`${id}${marks}`),
      lineId: lineId(line ? `${id} ${line} ${lineEnd} ${source}` : `${id}`),
    };
  });
  return {routines, places};
}

/**
 * Finds the nodes whose key no ancestor has, so that recursion can be counted once.
 * @type {(tree: Tree, keyOf: (place: Place) => number) => Uint8Array}
 */
function findOutermost(tree, keyOf) {
  const outermost = new Uint8Array(tree.size), open = new Uint32Array(tree.places.length);
  const keys = Uint32Array.from(tree.places, keyOf);
  for (let node = tree.firstChild[0]; node;) {
    outermost[node] = +(open[keys[tree.placeOf[node]]]++ === 0);
    let next = tree.firstChild[node];
    for (; node && !next; node = tree.parentOf[node]) {
      open[keys[tree.placeOf[node]]]--;
      next = tree.nextSibling[node];
    }
    node = next;
  }
  return outermost;
}

/** @type {(source: TreeData) => Tree} */
function readTree({places, nodes, loads}) {
  const size = nodes.length / 2 + 1;
  const [parentOf, placeOf, firstChild, nextSibling] =
    Array.from({length: 4}, () => new Uint32Array(size));
  for (let node = size - 1; node > 0; node--) {
    parentOf[node] = node - nodes[2 * node - 2];
    placeOf[node] = nodes[2 * node - 1];
    nextSibling[node] = firstChild[parentOf[node]];
    firstChild[parentOf[node]] = node;
  }
  const tree = {
    ...readPlaces(places), size, parentOf, placeOf, firstChild, nextSibling, loads,
    opensRoutine: new Uint8Array(), opensLine: new Uint8Array(),
  };
  tree.opensRoutine = findOutermost(tree, place => place.routine.id);
  tree.opensLine = findOutermost(tree, place => place.lineId);
  return tree;
}

/** @type {Map<TreeData, Tree>} */
const treesRead = new Map();

/** The tree asked for, or the only one that there is. @type {(scripts: boolean) => Tree} */
function treeOf(scripts) {
  const source = /** @type {TreeData} */ ((scripts && data.scripts) || data.all || data.scripts);
  const tree = treesRead.get(source) ?? readTree(source);
  treesRead.set(source, tree);
  return tree;
}
