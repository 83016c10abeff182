"""Cython's functions have their names, though it gives each a table of its own."""
import compiled
from observer import *


def inner():
    look()


def outer(function):
    function(inner)
    seen = Seen()
    expect((seen.end, seen.flags), (ROOT, 0))
    return [name for name in seen.between("outer", "inner") if name != "compiled.so"]


expect(outer(compiled.call), ["call"])
assert outer(compiled.Holder().call) in (["Holder.call"], ["call"])
print("ok")
