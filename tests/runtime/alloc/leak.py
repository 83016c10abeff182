"""Leaks through a global, and makes far more garbage. Prints the bytes of each.

The argument is how many seconds it first spins, while a Python that was loaded late is calibrated.
"""
import sys
import time
from itertools import repeat

kept: object = None


def leak(count: int) -> None:
    """Tuples of this length are past the free lists."""
    global kept
    row = (None,) * 24
    for _ in repeat(None, count):
        kept = row + (kept,)


def churn(count: int, size: int) -> None:
    unit = b"x"
    for _ in repeat(None, count):
        unit * size


start = time.monotonic()
while time.monotonic() < start + int(sys.argv[1]):
    pass
for _ in range(100):
    leak(1000)
    churn(3000, 200)  # from Python's own pools
    churn(300, 2000)  # which Python passes on to malloc
print(100000 * sys.getsizeof(kept),
      300000 * sys.getsizeof(b"x" * 200) + 30000 * sys.getsizeof(b"x" * 2000))
