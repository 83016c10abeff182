"""Stacks as a profile shows them, by way of observer.c."""
import ctypes
import os
import sysconfig

ROOT, SWITCHING = 1, 8
NATIVE, INTERPRETER, JIT, GC = range(4)
GAP = 1 << 5

library = ctypes.PyDLL(os.environ["OBSERVER"])
library.observer_seen.restype = library.observer_name_of.restype = ctypes.c_char_p
assert library.observer_attach() == 1

look = library.observer_look
look_address = ctypes.cast(look, ctypes.c_void_p).value
has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")


class Seen:
    """The last stack that was looked at. A frame is a kind and a name."""

    def __init__(self):
        marks, *lines = library.observer_seen().decode().splitlines()
        self.end, self.activity, self.flags = map(int, marks.split())
        self.frames = [tuple(line.split("\t")) for line in lines]

    def between(self, outer, inner):
        """The frames that show between two named ones, with a module's name for a native one."""
        names = [name or kind for kind, name in self.frames]
        assert outer in names and inner in names, (outer, inner, self.frames)
        return names[names.index(outer) + 1:names.index(inner)]

    def scripts(self):
        return [name for kind, name in self.frames if kind in ("script", "jit")]


def name_of(address):
    name = library.observer_name_of(ctypes.c_void_p(address))
    return name and name.decode()


def expect(value, expected):
    assert value == expected, f"{value!r} is not {expected!r}"
