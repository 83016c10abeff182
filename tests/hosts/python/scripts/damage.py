"""Damaged objects, and threads that end badly. A capture survives, and makes up no frame."""
import _thread
import ctypes
import os
import struct
import sys
import time

from harness import *

HEAD = object.__basicsize__
LINK = {10: 24, 11: 48}.get(sys.version_info.minor, 8)  # from a frame to its caller
UNREADABLE = 0, 8, 2**64 - 1, 1 << 46
OBJECTS = [1, 2], b"x" * 64, int("1" * 200)
GARBAGE = *UNREADABLE, *map(id, OBJECTS)


def word_at(address):
    return ctypes.c_size_t.from_address(address).value


def address_of(frame):
    """From 3.11 the object points to the frame that the interpreter uses."""
    return id(frame) if sys.version_info < (3, 11) else word_at(id(frame) + HEAD + 8)


def words(start, size):
    return range(start, start + size, 8)


def names(stack):
    return [frame.name for frame in stack.python()]


def with_each(damages):
    """damages(frames) gives addresses and words. Yields each stack, with the true names."""

    def innermost():
        frames = sys._getframe(0), sys._getframe(1), sys._getframe(2), sys._getframe(3)
        logs, expected = [], [place[0] for place in traceback(frames[0])]
        for damage in list(damages(frames)):
            logs.append(probe.stack_with(struct.pack("PP", *damage)))
        return [(parse(log)[0], expected) for log in logs]

    def inner():
        return innermost()

    def middle():
        return probe.call(inner)

    def outer():
        return middle()

    return probe.call(outer)


def check_true_or_marked(results):
    assert results
    for stack, expected in results:
        rest = iter(expected)
        assert all(name in rest for name in names(stack)), stack
        assert names(stack) == expected or stack.flags, stack


def fields_that_hold(start, size, *values):
    return [address for address in words(start, size) if word_at(address) in values]


def test_links_that_lead_astray_or_in_circles():
    def damages(frames):
        addresses = [address_of(frame) for frame in frames]
        for index, address in enumerate(addresses):
            for word in *UNREADABLE, *addresses[: index + 1]:
                yield address + LINK, word

    check_true_or_marked(with_each(damages))


def test_pointers_to_what_is_no_code_or_no_string():
    def damages(frames):
        for frame in frames:
            code = frame.f_code
            fields = fields_that_hold(address_of(frame), 40, id(code), id(code) + 1)
            assert fields
            texts = id(name_of(code)), id(code.co_filename)
            for field in fields + fields_that_hold(id(code), type(code).__basicsize__, *texts):
                for word in GARBAGE:
                    yield field, word

    check_true_or_marked(with_each(damages))


def survive_any_word_of_any_object():
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_size_t

    def damages(frames):
        code = frames[1].f_code
        for start, size in (
            (ctypes.pythonapi.PyThreadState_Get(), 280),
            (address_of(frames[0]), 72),
            (id(code), type(code).__basicsize__),
            (id(name_of(code)), HEAD + 24),
            (id(code.co_linetable), HEAD + 16),
        ):
            for address in words(start, size):
                for word in *GARBAGE, address, 2**31 - 1:
                    yield address, word

    results = with_each(damages)
    assert any(names(stack) != expected for stack, expected in results)


def in_new_thread(function, *arguments):
    """Waits until the thread is gone, so that the next one gets its stack and its id."""

    def body():
        ids.append(_thread.get_native_id())
        function(*arguments)

    ids = []
    _thread.start_new_thread(body, ())
    while not ids or os.path.exists(f"/proc/self/task/{ids[0]}"):
        time.sleep(0.001)


def test_a_thread_that_ends_in_the_midst_of_python_leaves_its_successor_alone():
    def below(depth, then):
        return probe.call(lambda: below(depth - 1, then)) if depth else then()

    def end():
        ctypes.CDLL(None).pthread_exit(None)

    stacks = []
    for dead_depth in range(3):
        in_new_thread(below, dead_depth, end)
        for depth in range(4):
            in_new_thread(below, depth, lambda: stacks.append(checked()))
    same(len(stacks), 12)


def test_other_damage_with_and_without_fault_recovery():
    """This comes last, since a name that is read from damaged text may be remembered."""
    survive_any_word_of_any_object()
    same(probe.recover_faults(None), 0)
    survive_any_word_of_any_object()


run(globals())
