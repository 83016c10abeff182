// What each marker means. Every one is listed in docs/reports.md too.

/**
 * @typedef {object} Explanation
 * @property {string} what
 * @property {string} [why]
 * @property {string} [remedy]
 * @property {Activity} [activity] Set if the marker stands for this, and not for missing frames.
 */

/** @type {(why: string, remedy: string) => Explanation} */
const truncated = (why, remedy) => ({what: 'The outer callers of these stacks.', why, remedy});

const IF_LARGE = 'Nothing, if the share is small. If not, ';
const ASK_DOCTOR = `${IF_LARGE}run "stackweave doctor PROGRAM".`;
const OPEN_VM = 'Export with --vm-internals to see its frames.';

/** By title, without its brackets. @type {Map<string, Explanation>} */
const MARKERS = new Map(Object.entries({
  'truncated: too deep': truncated(
    'There was room only for their innermost frames.',
    'Record with a larger --depth, up to 2048.'),
  'truncated: no unwind data': truncated(
    'Nothing describes how to find the caller of the outermost frame that is shown.',
    'Build that code with -fasynchronous-unwind-tables, or register it if it is generated. ' +
    'Recording with --scan and --show-scanned guesses at the callers.'),
  'truncated: bad unwind data': truncated(
    'The unwind data of the outermost frame that is shown is corrupt, or needs a lost register.',
    `${IF_LARGE}check that function's CFI directives, or build it with a newer compiler.`),
  'truncated: unreadable memory': truncated(
    'The unwind data of the outermost frame that is shown led to memory that cannot be read.',
    ASK_DOCTOR),
  'truncated: bad return address': truncated(
    'The next return address did not follow a call, so it was not trusted.', ASK_DOCTOR),
  'truncated: cycle': truncated(
    'The next caller would have been a frame already seen.', ASK_DOCTOR),
  'truncated: switching stacks': truncated(
    'The thread was changing stacks, as in longjmp, swapcontext or a C++ throw.',
    'Nothing. A large share means that the program spends that much on switching.'),
  'truncated: unknown': truncated(
    'The unwinder stopped, and did not say why.',
    'If you chose another --unwinder, record with the default one, which gives the reason.'),
  'tail calls': {
    what: 'Any functions that ran between the caller and the callee. There may have been none.',
    why: 'A tail call replaces its caller\'s frame, and nothing tells which one was here.',
    remedy: 'The weights are right. To see the callers, build C with -g and ' +
      '-fno-optimize-sibling-calls; in Lua, write "return (f(x))" where one result will do.',
  },
  'native frames missing': {
    what: 'Native frames between the caller and the callee.',
    why: 'Some code could not be unwound. A VM\'s records led on to the frames beyond it.',
    remedy: 'Build that code with -fasynchronous-unwind-tables, or register it if it is generated.',
  },
  'innermost VM frames missing': {
    what: 'Any script calls that had just begun.',
    why: 'The VM was between frames, as during a call or a return.',
    remedy: 'Nothing. The frames that are shown are exact.',
  },
  'VM frames lost': {
    what: 'Any of the script frames of these stacks.',
    why: 'The VM\'s records could not be read at that moment.',
    remedy: ASK_DOCTOR,
  },
  'VM not yet read': {
    what: 'The script frames of these stacks, and any callers of JIT code.',
    why: 'The VM had just been loaded, and ran before stackweave had learned its layout.',
    remedy: 'Record for longer, or leave out the start with --from.',
  },
  'unplaced VM frames': {
    what: 'The places of these script frames among the native ones.',
    why: 'The two stacks could not be woven. Each is in order, but neither called the other.',
    remedy: 'Choose "Scripts only", which needs no such order.',
  },
  'native stack, order unknown': {
    what: 'The places of these native frames among those of the script.',
    why: 'The two stacks could not be woven. Each is in order, but neither called the other.',
    remedy: 'Choose "Scripts only", which needs no such order.',
  },
  'stack not seen': {
    what: 'The whole stack. The time is known from clocks.',
    why: 'The wait ended before it could be walked, or the thread could not be inspected.',
    remedy: `${IF_LARGE}read the notes in the summary above, or record with a higher -F.`,
  },
  'no frames': {
    what: 'The whole stack.',
    why: 'It had no frames, or only ones that are hidden.',
    remedy: 'Export with --vm-internals and --show-scanned.',
  },
  'outside scripts': {what: 'Stacks that have only native code.', activity: 'native'},
  'garbage collector': {
    what: `The VM's own code, collecting garbage for the caller. ${OPEN_VM}`,
    activity: 'gc',
  },
  'JIT compiler': {
    what: `The VM's own code, compiling the script. ${OPEN_VM}`,
    activity: 'compiler',
  },
  'VM internals': {what: `Functions of the VM that have no names. ${OPEN_VM}`, activity: 'native'},
  'waiting': {
    what: 'Time in which a thread was blocked, as on I/O, a lock or a timer.',
    activity: 'waiting',
  },
  'queued for a CPU': {
    what: 'Time in which a thread was ready to run, but had no CPU.',
    activity: 'queued',
  },
}));

/** @type {(routine: Routine) => Explanation | undefined} */
const explanationOf = routine =>
  routine.isMarker ? MARKERS.get(routine.title.slice(1, -1)) : undefined;
