"""A greenlet's stack ends at its base, even once the frames that it began on are gone."""
import greenlet

from observer import *

main = greenlet.getcurrent()


def leaf(_):
    look()
    seen = Seen()
    expect((seen.end, seen.flags), (ROOT, 0))
    return seen


def body():
    while True:
        main.switch(max([0], key=lambda _: results.append(leaf(0))))


def deep(depth, function):
    """Calls the function from under as many calls of the loop."""
    return function() if depth == 0 else min([0], key=lambda _: deep(depth - 1, function))


results = []
child = greenlet.greenlet(body)
for depth in 6, 0, 3, 12:
    deep(depth, child.switch)
    seen = results.pop()
    expect([name.split(".")[-1] for name in seen.scripts()], ["body", "<lambda>", "leaf"])
    base = seen.frames[:seen.frames.index(("script", "body"))]
    assert base and all(name.startswith("_greenlet.") for _, name in base), seen.frames


# The module also calls Python where no greenlet begins.
class Late(greenlet.greenlet):
    @property
    def run(self):
        results.append(leaf(0))
        return int


Late().switch()
expect([name.split(".")[-1] for name in results.pop().scripts()], ["<module>", "run", "leaf"])
expect(leaf(0).scripts(), ["<module>", "leaf"])
print("ok")
