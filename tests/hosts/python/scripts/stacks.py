"""Stacks at known places: they agree with the interpreter's, and C stands where it belongs."""
import asyncio
import ctypes
import os
import sys
import threading

from harness import *

# 3.10 has a loop for each call. Later versions run a call from Python in the caller's loop.
CALL = " | " if sys.version_info < (3, 11) else " "


def begins(stack, shape):
    """In the shape, "<" stands for a call from Python."""
    shape = shape.replace(" < ", CALL)
    same(stack.shape()[: len(shape)], shape)


def test_the_vm_has_its_version_for_a_name():
    same(probe.vm, "Python %d.%d" % sys.version_info[:2] + ("t" if "t" in sys.abiflags else ""))


def test_python_and_c_alternate():
    def inner():
        return checked()

    def middle():
        return probe.call(inner)

    def outer():
        return middle()

    begins(probe.call(outer), "checked < inner | [call] middle < outer | [call] test_")


def test_callbacks_of_builtins():
    def key(item):
        stacks.append(checked())
        return item

    stacks = []
    sorted([1], key=key)
    begins(stacks[0], "checked < key | test_")


def test_methods_and_constructors():
    class Outer:
        class Inner:
            def __init__(self):
                self.stack = checked()

            @property
            def value(self):
                return checked()

            def __getitem__(self, index):
                return checked()

    for _ in range(100):  # often enough for the calls to be specialised
        made = Outer.Inner()
        made.value, made[0]


def test_generators():
    def inner():
        yield checked()
        try:
            yield
        except KeyError:
            yield parse(probe.stack(0))[0]

    def outer():
        yield from inner()

    generator = outer()
    begins(probe.call(generator.__next__), "checked < inner")
    next(generator)
    # An exception goes straight to the inner generator, and the outer one gets no loop.
    stack = generator.throw(KeyError())
    same(stack.flags, 0)
    begins(stack, "inner | outer test_generators")


def test_running_tasks():
    async def step():
        await asyncio.sleep(0)
        return checked()

    async def job():
        return await step()

    async def jobs():
        return await asyncio.gather(job(), job())

    for stack in asyncio.run(jobs()):
        same([f.name.split(".")[-1] for f in stack.python()[:4]], ["checked", "step", "job", "_run"])


def test_a_callback_through_ctypes():
    def compare(first, second):
        stacks.append(checked())
        return 0

    stacks = []
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), callback)
    begins(stacks[0], "checked < compare | test_")


def test_a_callback_through_cffi():
    if not os.getenv("HAS_CFFI"):
        return
    import _cffi_backend

    stacks = []
    callback = _cffi_backend.FFI().callback("void(void)", lambda: stacks.append(checked()))
    callback()
    begins(stacks[0], "checked < <lambda> | test_")


def test_threads_with_and_without_the_gil():
    def worker():
        started.wait()
        with one_at_a_time:
            stacks.extend([checked(), checked(probe.stack_without_gil)])

    stacks, started, one_at_a_time = [], threading.Barrier(8), threading.Lock()
    threads = [threading.Thread(target=worker) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    same(len(stacks), 16)


def test_threads_that_c_has_made():
    for _ in range(3):
        same(probe.in_native_thread(checked).shape(), "checked |")
        same(probe.in_borrowed_state(checked).shape(), "checked |")


def test_a_forked_child():
    def child():
        try:
            checked()
            probe.in_native_thread(checked)
            os._exit(0)
        finally:
            os._exit(1)

    checked()
    process = os.fork() or child()
    same(os.waitpid(process, 0)[1], 0)


SUBINTERPRETER = """
from harness import *
def inside():
    return parse(probe.stack(0))[0]
stack = probe.call(inside)
same(stack.flags, 0)
names = [frame.name.split(".")[-1] for frame in stack.frames if frame.name != "|"]
same(names[:5], ["inside", "[call]", "<module>", "enter", "[call]"])
same(names[5:], ["test_subinterpreters", "run", "<module>"])
"""


def test_subinterpreters():
    def enter():
        return probe.in_subinterpreter(SUBINTERPRETER.encode())

    same(probe.call(enter), 0)
    checked()


def test_deep_recursion():
    def descend(depth, then):
        return descend(depth - 1, then) if depth else then()

    def cut():
        return parse(probe.stack(64))[0]

    checked_depth = 400
    descend(checked_depth, checked)
    sys.setrecursionlimit(100_000)
    for depth in (checked_depth, 5000 if sys.version_info < (3, 11) else 80_000):
        stack = descend(depth, cut)
        same((stack.end, stack.flags), (END_DEPTH, 0))
        names = [frame.name.split(".")[-1] for frame in stack.python()]
        assert len(names) > 8, stack
        same(names, ["cut"] + ["descend"] * (len(names) - 1))


def test_a_buffer_of_any_size_holds_a_true_beginning():
    def at(frames):
        return probe.stack(frames)

    stacks = [parse(probe.call(lambda: at(frames)))[0] for frames in range(40)]
    for stack in stacks:
        same(stack.flags, 0)
        same(stack.places(), stacks[0].places()[: len(stack.places())])
        assert stack.end == END_DEPTH or stack.places() == stacks[0].places()


def test_frames_beyond_the_end_of_the_native_walk():
    def inner():
        return probe.stack(0), traceback(sys._getframe())

    log, expected = probe.opaque(inner)
    (stack,) = parse(log)
    same(stack.places(), expected)
    if not stack.flags & GAP and stack.end != END_ROOT:
        same(stack.flags, UNPLACED)
        unplaced = [bool(frame.flags & FRAME_UNPLACED) for frame in stack.python()]
        same(unplaced, [False] + [True] * (len(expected) - 1))


def test_the_stack_that_a_capture_takes():
    # The first reads the most, since code without a file is told apart by all that it holds.
    for source in "<string>", "file.py":
        used = eval(compile("(((1, 2.0), 'text', probe.stack_use(0)))[2]", source, "eval"))
        assert used < 5120 or os.getenv("SANITIZED") == "1", used


class Last:
    """Its finaliser runs while the interpreter is being torn down."""

    def __del__(self, stack=probe.stack, write=os.write):
        log = stack(0)
        if not log.startswith(b"stack\t1\t0\n") or b"__del__\t" not in log:
            write(2, log)


last = Last()
run(globals())
