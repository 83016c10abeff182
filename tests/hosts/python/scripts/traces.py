"""In the JIT's traces, a line is true or is marked as approximate."""
import sys

from harness import *

APPROXIMATE = 1 << 7
WARM = 20_000


def other():
    pass


def multiply(a, b, count):
    for _ in range(count):
        other()
        c = a * b


def concatenate(a, b, count):
    for _ in range(count):
        other()
        c = a + b


def check_costly_line(function, small, large):
    """Larger operands add instructions to the last line alone."""
    costly = function.__code__.co_firstlineno + 3

    def count_elsewhere(operand):
        stacks = parse(probe.step(lambda: function(operand, operand, 4)))
        frames = [(s.python()[0], s.count) for s in stacks if not s.flags and s.python()]
        frames = [(frame, count) for frame, count in frames if frame.name == function.__name__]
        assert any(frame.flags & APPROXIMATE for frame, _ in frames), "no trace has run"
        return sum(n for f, n in frames if f.line != costly and not f.flags & APPROXIMATE)

    function(small, small, WARM)
    with_small, with_large = count_elsewhere(small), count_elsewhere(large)
    assert with_large < with_small + 500, (with_small, with_large)


def test_helpers_that_run_no_python():
    same(probe.recover_faults(None), 0)
    check_costly_line(multiply, 2**40, 7**300)
    check_costly_line(concatenate, "ab", "ab" * 900)


class Finalized:
    def __del__(self):
        logs.append(probe.stack(0))


def release(objects):
    for _ in range(len(objects)):
        held = objects.pop()
        held = None


def test_a_finaliser():
    """On 3.13, f_lineno too has the line before."""
    logs.clear()
    release([Finalized(), Finalized()] + [[] for _ in range(WARM)])
    for log in logs:
        caller = parse(log)[0].python()[1]
        same(caller.name, "release")
        if caller.flags & APPROXIMATE:
            same(sys.version_info[:2], (3, 13))
        else:
            same(caller.line, caller.first_line + 3)
    same(len(logs), 2)


logs = []
run(globals())
