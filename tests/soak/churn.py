"""One round of the soak's Python thread: callbacks from C, generators, exceptions, the collector,
and code that is compiled, run and freed."""
import gc
import re

VOWELS = re.compile("[aeiou]")


class Node:
    def __init__(self):
        self.itself = self


def squares(count):
    for number in range(count):
        yield number * number


def refuse(depth):
    if depth == 0:
        raise ValueError
    return max([depth - 1], key=refuse)


def run_round():
    for number in range(20):
        words = sorted(["pear", "fig", "apple"], key=lambda word: VOWELS.sub(lambda _: "", word))
        assert words == ["fig", "apple", "pear"] and sum(squares(100)) == 328350
        scope = {"squares": squares}
        exec(compile("\n" * number + "result = sum(squares(50))", "fresh", "exec"), scope)
        assert scope["result"] == 40425
        try:
            refuse(number)
        except ValueError:
            Node()
    gc.collect(1)
