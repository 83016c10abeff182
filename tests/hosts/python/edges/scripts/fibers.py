"""A suspended fiber shows its own frames, though one list holds them and the running fiber's."""
import sys

from observer import *

results = []


def task():
    library.observer_look_at_fiber(0)
    results.append(Seen())
    max([0], key=wait)


def wait(_):
    library.observer_suspend()


def meanwhile():
    library.observer_look_at_fiber(1)
    results.append(Seen())


def main(apart):
    callback = ctypes.PYFUNCTYPE(None)
    library.observer_run_fiber(callback(task), callback(meanwhile), apart)


# From 3.14, Python refuses to run outside the bounds of the thread's stack.
for apart in False, sys.version_info < (3, 14):
    main(apart)
    expect([seen.scripts() for seen in results], [["<module>", "main"], ["task", "wait"]])
    expect([(seen.end, seen.flags) for seen in results], [(ROOT, 0)] * 2)
    results.clear()
print("ok")
