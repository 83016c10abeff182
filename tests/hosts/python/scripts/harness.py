"""Loads the probe, and reads the stacks that it writes. Frames are listed innermost first."""
import collections
import os
import sys

if "probe" not in sys.modules:
    import ctypes

    assert ctypes.PyDLL(os.environ["PROBE"]).probe_install() == 0
import probe

END_ROOT, END_DEPTH = 1, 2
TRIMMED, LOST, UNPLACED, GAP = 1, 2, 4, 32
FRAME_UNPLACED = 1 << 6

Frame = collections.namedtuple("Frame", "flags first_line line definition name source")


class Stack:
    def __init__(self, end, flags):
        self.end, self.flags, self.count, self.frames = end, flags, 1, []

    def python(self):
        return [frame for frame in self.frames if frame.name not in ("|", "[call]")]

    def places(self):
        return [(f.name, f.source, f.first_line, f.line) for f in self.python()]

    def shape(self):
        """The plain names, with "|" for each loop."""
        return " ".join(frame.name.split(".")[-1] for frame in self.frames)

    def __repr__(self):
        frames = " ".join(f"{frame.name}:{frame.line}" for frame in self.frames)
        return f"<{self.count} times, end {self.end}, flags {self.flags}: {frames}>"


def parse(log):
    stacks = []
    for line in log.decode(errors="surrogateescape").split("\n")[:-1]:
        kind, *fields = line.split("\t")
        assert kind != "stale", f"the caches changed {stacks[-1]}"
        if kind == "stack":
            stacks.append(Stack(*map(int, fields)))
        elif kind == "count":
            stacks[-1].count = int(fields[0])
        else:
            stacks[-1].frames.append(Frame(*map(int, fields[:4]), *fields[4:]))
    return stacks


def name_of(code):
    """3.10 has no qualified names until its frames are resolved."""
    return getattr(code, "co_qualname", code.co_name)


def traceback(frame):
    """What the interpreter itself says, in the form of Stack.places."""
    places = []
    while frame:
        code = frame.f_code
        places.append((name_of(code), code.co_filename, code.co_firstlineno, frame.f_lineno or 0))
        frame = frame.f_back
    return places


def same(found, expected):
    assert found == expected, f"\nfound    {found!r}\nexpected {expected!r}"


def checked(capture=probe.stack):
    """A whole, unmarked stack that agrees with the interpreter's own."""
    log, expected = capture(0), traceback(sys._getframe())
    (stack,) = parse(log)
    same((stack.end, stack.flags), (END_ROOT, 0))
    same(stack.places(), expected)
    return stack


def run(scope):
    """Calls each function whose name begins with "test_"."""
    for name, test in list(scope.items()):
        if name.startswith("test_"):
            test()
    print("ok")
