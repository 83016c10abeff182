"""mixed.py ROUNDS: Python and C that call each other, in an order that `order` knows."""
import ctypes
import json
import re
import sys
import time
import zlib

TEXT = " ".join(f"item{number * 2654435761 % 4093}" for number in range(400))
Pointer = ctypes.POINTER(ctypes.c_int)
libc = ctypes.CDLL(None)


def work(count):
    state = 1
    for step in range(count):
        state = (state * 31 + step) & 0xFFFF
    return state


def replace(match):
    return str(work(12))


def rank(word):
    return DIGITS.sub(replace, word)


def by_sorted():
    for _ in range(6):
        sorted(TEXT.split(), key=rank)


@ctypes.CFUNCTYPE(ctypes.c_int, Pointer, Pointer)
def compare(left, right):
    work(12)
    return left[0] - right[0]


def by_qsort():
    numbers = (ctypes.c_int * 300)(*(number * 389 % 601 for number in range(300)))
    libc.qsort(numbers, ctypes.c_size_t(300), ctypes.c_size_t(4), compare)


def produce():
    for _ in range(2500):
        yield work(12)


def by_sum():
    sum(produce())


def in_libraries():
    for _ in range(6):
        json.loads(zlib.decompress(zlib.compress(json.dumps(TEXT.split()).encode())))


DIGITS = re.compile("[0-9]+")
for _ in range(int(sys.argv[1])):
    by_sorted()
    by_qsort()
    by_sum()
    in_libraries()
print("CPU", time.process_time())
