"""Stacks go through the traces of the JIT, or the trampolines of -X perf, and show neither."""
import sys

import extension
from observer import *

has_trampolines = "perf" in sys._xoptions


def hot(count, hook_if=extension.hook_if):
    for i in range(count):
        hook_if(i == count - 1)


def key(count):
    hot(count)


def outer():
    for _ in range(3):
        sorted([10000], key=key)


extension.set_hook(look_address)
try:
    outer()
finally:
    if has_trampolines:
        os.remove(f"/tmp/perf-{os.getpid()}.map")
seen = Seen()
expect((seen.end, seen.flags), (ROOT, 0))
between = [name for name in seen.between("<module>", "extension.hook_if") if name != "list.sort"]
expect(between, ["outer", "sorted", "key", "hot"])
assert ("script" if has_trampolines else "jit", "hot") in seen.frames, seen.frames
print("ok")
