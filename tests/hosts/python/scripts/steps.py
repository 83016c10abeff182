"""
Captures at every instruction. The interpreter's tracing says which stacks a workload goes through,
and in what order. The unmarked captures must go through just the same ones.
"""
import sys

from harness import *

# Before 3.13 a loop publishes its record before it has filled that in.
MOST_MARKED = 0.01 if sys.version_info < (3, 13) else 0.0003


def leaf(x):
    y = x + 1
    return y


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def first_from_c():
    return leaf(1)


def second_from_c():
    return probe.call(first_from_c)


def calls():
    fib(3)
    probe.call(second_from_c)
    leaf(2)
    probe.call(first_from_c)
    sorted([2, 1], key=leaf)
    sum(map(fib, (1, 2)))


class Point:
    def __init__(self, x):
        self.x = leaf(x)

    def __add__(self, other):
        return self.x

    def __getitem__(self, index):
        return index

    @property
    def size(self):
        return self.x

    def __del__(self):
        leaf(0)


def finalises_on_return():
    local = Point(3)


def objects():
    point = Point(1)
    point + point
    point[0]
    point.size
    Point(2)
    finalises_on_return()
    leaf(0)


def inner():
    yield leaf(1)
    yield 2


def outer():
    yield from inner()
    for value in inner():
        yield value


def generators():
    sum(outer())
    # Loops that run a function and a generator by turns leave each other's records on the stack.
    generator = inner()
    for _ in range(2):
        max(map(leaf, (1,)))
        max(map(next, (generator,)))
    for _ in generator:
        pass


class Pause:
    def __await__(self):
        yield


async def nested():
    await Pause()
    return leaf(1)


async def job():
    await nested()
    await nested()


def coroutines():
    for _ in job().__await__():
        leaf(0)


def fail():
    raise KeyError


def fail_from_c():
    fail()


def exceptions():
    try:
        probe.call(fail_from_c)
    except KeyError:
        leaf(0)


def churn():
    for code in MADE:
        eval(code.replace())


MADE = [compile("\n" * line + "leaf(0)", f"made{line}.py", "eval") for line in range(3)]
WORKLOADS = calls, objects, generators, coroutines, exceptions, churn


class Visit:
    """A stretch of the run in one function, with the same callers at the same lines."""

    def __init__(self, key):
        self.key, self.lines = key, set()


def add_visit(visits, key, line):
    if not visits or visits[-1].key != key:
        visits.append(Visit(key))
    visits[-1].lines.add(line)


def key_of(places):
    """Callers count with their lines, and the innermost frame without."""
    return (places[0][:3], *places[1:]) if places else ()


def traced(workload):
    def note(frame):
        places = traceback(frame)[:-outside]
        add_visit(visits, key_of(places), places and places[0][3] or 0)

    def trace(frame, event, argument):
        note(frame)
        if event == "return":
            note(frame.f_back)
        return trace

    visits, outside = [Visit(())], len(traceback(sys._getframe()))
    sys.settrace(trace)
    workload()
    sys.settrace(None)
    return visits


def check_order(stack):
    """Python frames stand just inward of a loop, and `call` is where the workload uses it."""
    names = [frame.name for frame in stack.frames]
    for index, name in enumerate(names):
        if name.endswith("_from_c"):
            assert names[index + 1 : index + 3] == ["|", "[call]"], stack
        elif name == "[call]":
            before = [other for other in names[:index] if other != "|"]
            assert not before or before[-1].endswith("_from_c"), stack
    assert names[-1] == "|", stack


GENERATORS = "inner", "outer", "__await__", "nested", "job"


def without_making(visits):
    """From 3.11 a function runs to make its generator, and tracing does not see that."""
    kept = []
    for visit in visits:
        if not (visit.key and visit.lines == {visit.key[0][2]} and visit.is_generator):
            for line in visit.lines:
                add_visit(kept, visit.key, line)
    return kept


def stepped(workload):
    log, outside = probe.step(workload), traceback(sys._getframe())
    visits, marked, stacks = [], [], parse(log)
    for stack in stacks:
        places = stack.places()
        if stack.flags or stack.end != END_ROOT:
            marked.append(stack)
            continue
        check_order(stack)
        same(places[-len(outside) :], outside)
        places = places[: -len(outside)]
        add_visit(visits, key_of(places), places and places[0][3] or 0)
        visits[-1].is_generator = places and places[0][0].split(".")[-1] in GENERATORS
    return without_making(visits), marked, sum(stack.count for stack in stacks), len(outside)


def check_visits(found, expected):
    for index, (one, other) in enumerate(zip(found, expected)):
        assert one.key == other.key, f"visit {index} is\n{one.key}, and not\n{other.key}"
        if not one.key:
            continue
        # A function is at its first line until it starts, and at a yield until it is resumed.
        name, _, first_line = one.key[0]
        earlier = [v for v in expected[:index] if v.key[:1] == one.key[:1]]
        allowed = other.lines | {0, first_line}
        if name.split(".")[-1] in GENERATORS:
            allowed = allowed.union(*(visit.lines for visit in earlier))
        # When a loop's generator ends, 3.12 moves f_lineno to the end of the loop's body.
        if name == "generators" and sys.version_info[:2] == (3, 12):
            allowed |= {max(line or 0 for _, _, line in generators.__code__.co_lines())}
        assert one.lines <= allowed, f"{one.key} was at {one.lines}, and not {other.lines}"
        assert other.lines - {0, first_line} <= one.lines, f"{one.key} missed {other.lines}"
    same(len(found), len(expected))


def check_marked(stack, expected, outside):
    """A trimmed stack is still the outer part of a true one."""
    if stack.flags == TRIMMED:
        assert len(stack.places()) >= outside, stack
        places = tuple(stack.places()[:-outside])
        assert not places or any(v.key[-len(places) :] == places for v in expected), stack


def test_every_instruction():
    same(probe.recover_faults(None), 0)
    steps = marks = 0
    for workload in WORKLOADS:
        # Once as it was compiled, and once after the interpreter has specialised it.
        runs = [stepped(workload)]
        for _ in range(80):
            workload()
        runs.append(stepped(workload))
        expected = traced(workload)
        for found, marked, count, outside in runs:
            check_visits(found, expected)
            for stack in marked:
                check_marked(stack, expected, outside)
            steps += count
            marks += sum(stack.count for stack in marked)
            if "-vv" in sys.argv:
                print(workload.__name__, *marked, sep="\n")
    if "-v" in sys.argv:
        print(f"{steps} instructions, {marks / steps:.2%} marked")
    assert steps > 20_000 and marks < MOST_MARKED * steps, (steps, marks)


run(globals())
