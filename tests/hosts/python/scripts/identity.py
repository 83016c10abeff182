"""A function is its definition, and nothing of a freed function shows in its successor."""
import gc
import sys

from harness import *


def innermost(log):
    return parse(log)[0].python()[0]


def define(source, file):
    scope = {"stack": probe.stack, "a": 1, "b": 2}
    exec(compile(source, file, "exec"), scope)
    return scope.pop("f")


def definition(source, file="<string>"):
    return innermost(define(source, file)()[0]).definition


def all_differ(values):
    values = list(values)
    same(len(set(values)), len(values))


def test_lambdas_on_one_line():
    pair = define("f = (lambda: (stack(0), a)), (lambda: (stack(0), b))", "file.py")
    all_differ(innermost(function()[0]).definition for function in pair)


BODIES = (
    "a", "b", "1", "2", "-1", "1000", "1001", str(1 << 70), str(1 + (1 << 70)), "1.5", "2.5", "1j",
    "2j", "'x'", "'y'", "b'x'", "b'y'", "(1, (2, 3))", "(1, (2, 4))", "a + b", "a - b", "a < b",
    "a > b", "None", "...", "True",
)


def test_code_without_a_file_goes_by_what_it_holds():
    sources = [f"def f(): return stack(0), {body}" for body in BODIES]
    first = [definition(source) for source in sources]
    all_differ(first)
    same([definition(source) for source in sources], first)


def test_texts_that_are_cut():
    all_differ(definition("def f(): return stack(0),", "d" * 2000 + end) for end in "12")
    name = "n" * 400
    all_differ(
        definition(f"def {name}{end}(): return stack(0),\nf = {name}{end}", "file.py") for end in "12"
    )


def test_a_definition_lasts_while_its_code_is_specialised():
    source = """def f(n=0):
    x = 0
    for i in range(n):
        x += len([i]) * 2 if i < n else a
    if n > 1:
        return stack(0),
    return stack(0),
"""
    for file in "<string>", "file.py":
        function = define(source, file)
        before = innermost(function()[0]).definition
        for _ in range(20):
            function(1000)
        same(innermost(function(2)[0]).definition, before)


def churn(sources):
    """Each function is freed before the next is made. Returns how many addresses were reused."""
    addresses = []
    for source, file, expected in sources * 20:
        function = define(source, file)
        addresses.append(id(function.__code__))
        frame = innermost(function())
        del function
        if "t" in sys.abiflags:
            gc.collect()  # with no GIL, only the collector frees code
        same((frame.name, frame.source, frame.line), expected)
    assert len(set(addresses)) < len(addresses) / 2


def test_freed_code_leaves_no_name():
    for file in "<made>", "file.py":
        churn([(f"def n{k}(): return stack(0)\nf = n{k}; del n{k}", file, (f"n{k}", file, 1))
               for k in range(3)])


def test_freed_code_leaves_no_file():
    churn([("def f(): return stack(0)", f"f{k}.py", ("f", f"f{k}.py", 1)) for k in range(3)])


def test_freed_code_leaves_no_line():
    for file in "<made>", "file.py":
        churn([("def f():" + "\n" * k + " return stack(0)", file, ("f", file, 1 + k))
               for k in range(4, 7)])


IN_TURN = """
import probe
def made_%d():
    return probe.stack(0)
assert b"made_%d" in made_%d()
"""


def test_interpreters_that_count_their_code_alike():
    for k in range(4):
        source = f"exec(compile({IN_TURN % (k, k, k)!r}, 'file.py', 'exec'))"
        same(probe.in_subinterpreter(source.encode()), 0)


run(globals())
