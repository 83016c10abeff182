"""Between a script and its callback stand the built-in functions that it named, and nothing else."""
import functools
import gc
import re

from observer import *

MODULE = "extension.abi3.so"


def inner(*arguments):
    look()
    return ""


def outer(function, *arguments, **keywords):
    function(*arguments, **keywords)
    seen = Seen()
    expect((seen.end, seen.flags), (ROOT, 0))
    return seen.between("outer", "inner")


def is_one_of(name, choices):
    return name in choices.strip("{}").split(",")


class Thing:
    def __init__(self):
        inner()


def generate():
    yield len(inner())


# A build may inline one of two functions in the other, or share one body between two.
assert outer(sorted, [1], key=inner) in (["sorted"], ["sorted", "list.sort"])
assert is_one_of("Pattern.sub", outer(re.compile("a").sub, inner, "a")[0])
assert is_one_of("max", outer(max, [1], key=inner)[0])
expect(outer(sum, generate()), ["sum", "generate"])
expect(outer(any, map(inner, [1])), ["any", "map.__next__"])
expect(outer(functools.reduce, inner, [1, 2]), ["_functools.reduce"])
expect([name.split(".")[-1] for name in outer(Thing)], ["__init__"])

if has_gil:
    import extension

    expect(outer(extension.plain, inner), ["extension.plain"])
    expect(outer(extension.Left().method, inner), ["Left.method"])
    expect(outer(extension.Left().__add__, inner), ["Left.__add__"])
    expect(outer(extension.rarely, inner), ["extension.rarely"])

    expect(outer(extension.alias_b, inner), ["extension.{alias_a,alias_b}"])
    expect(outer(extension.Right().shared, inner), ["{Left,Right}.shared"])
    expect(outer(extension.c, inner), [MODULE])

    expect(outer(extension.jumps, inner), ["extension.jumps"])
    expect(outer(extension.jumps_left, inner), ["{extension.jumps_left,extension.jumps_right}"])
    expect(outer(extension.jumps_to_called, inner), ["extension.jumps_to_called"])
    expect(outer(extension.calls_called, inner), ["extension.calls_called", MODULE])

    def beyond_a_gap():
        extension.opaque(inner)

    for depth in range(4):
        functools.reduce(lambda f, _: lambda: extension.plain(f), range(depth), beyond_a_gap)()
        seen = Seen()
        if os.uname().machine == "x86_64":
            expect((seen.end, seen.flags), (ROOT, GAP))
            expect(seen.between("beyond_a_gap", "inner"), ["gap", MODULE])
            expect([name for _, name in seen.frames].count("extension.plain"), depth)

    def call_c():
        extension.hook_if(True)

    def collect():
        gc.collect()

    def allocate():
        return [[] for _ in range(20000)]

    extension.set_hook(look_address)
    call_c()
    expect(Seen().activity, NATIVE)
    for function in collect, allocate:
        traversed = extension.Right()
        call_c()
        function()
        seen = Seen()
        expect(seen.activity, GC)
        assert "[garbage collector]" in seen.between(function.__name__, MODULE), seen.frames
    extension.set_hook(0)


class Finalized:
    def __del__(self):
        inner()


cycle = Finalized()
cycle.itself = cycle
del cycle
expect(outer(gc.collect)[:2], ["gc.collect", "[garbage collector]"])
assert Seen().activity != GC
print("ok")
