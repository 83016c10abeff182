"""Every C function that this interpreter holds has a name that is true of it, or has none."""
import array, collections, datetime, gc, io, itertools, json, math, re, select, socket, struct, zlib
import sys
import types

from observer import *

HEADER = object.__basicsize__


def word(address):
    return ctypes.c_size_t.from_address(address).value


def expand(name):
    """All the names that "{a,b}.c" stands for."""
    match = re.search(r"\{([^{}]*)\}", name)
    if not match:
        return {name}
    return {whole for choice in match[1].split(",")
            for whole in expand(name[:match.start()] + choice + name[match.end():])}


def module_functions():
    for module in list(sys.modules.values()):
        for value in list(vars(module).values()):
            if type(value) is types.BuiltinFunctionType and value.__self__ is module:
                owner = "" if module.__name__ == "builtins" else module.__name__ + "."
                yield word(word(id(value) + HEADER) + 8), owner, value.__name__


def all_types(root):
    yield root
    for subclass in type.__subclasses__(root):
        yield from all_types(subclass)


def methods():
    for owner in set(all_types(object)):
        for value in vars(owner).values():
            if type(value) in (types.MethodDescriptorType, types.ClassMethodDescriptorType):
                definition = word(id(value) + HEADER + 3 * 8)
                yield word(definition + 8), value.__objclass__.__name__ + ".", value.__name__


total = exact = 0
for address, owner, member in [*module_functions(), *methods()]:
    name = name_of(address)
    total += 1
    exact += name == owner + member
    # A module may be imported under another name than the one that it gives itself.
    true_names = {member, owner + member, owner.lstrip("_") + member}
    assert not name or true_names & expand(name), (name, owner + member)
assert total > 1500 and exact > 0.6 * total, (exact, total)
print("ok")
