"""libraries.py NAME: keeps one library with extension modules busy for two seconds of CPU time."""
import sys
import time


def use_numpy():
    import numpy

    matrix = numpy.random.default_rng(1).random((200, 200))
    while True:
        yield numpy.linalg.solve(matrix @ matrix.T + numpy.eye(200), matrix[0])
        for _ in range(8):
            yield numpy.sort(numpy.exp(matrix) * numpy.sin(matrix)), numpy.fft.fft(matrix)
        yield numpy.apply_along_axis(lambda row: row.std(), 0, matrix)


def use_lxml():
    from lxml import etree

    text = "<a>" + "".join(f"<b n='{number}'>text</b>" for number in range(2000)) + "</a>"
    is_odd = {(None, "odd"): lambda context, numbers: int(numbers[0]) % 2 == 1}
    while True:
        yield [etree.tostring(node) for node in etree.XML(text).xpath("b[odd(@n)]", extensions=is_odd)]


def use_yaml():
    import yaml

    data = [{"name": f"item {number}", "sizes": [number, 1.5]} for number in range(300)]
    while True:
        yield yaml.load(yaml.dump(data, Dumper=yaml.CSafeDumper), Loader=yaml.CSafeLoader)


def use_cffi():
    import cffi

    ffi = cffi.FFI()
    ffi.cdef("void qsort(void *, size_t, size_t, int (*)(int *, int *));")
    libc = ffi.dlopen(None)
    compare = ffi.callback("int(int *, int *)", lambda left, right: left[0] - right[0])
    while True:
        numbers = ffi.new("int[]", [number * 389 % 2003 for number in range(2000)])
        yield libc.qsort(numbers, 2000, 4, compare)


def use_greenlet():
    import greenlet

    hub = greenlet.getcurrent()

    def serve(depth):
        while not depth:
            hub.switch(sum(number * number for number in range(300)))
        max([depth - 1], key=serve)

    tasks = [greenlet.greenlet(serve) for _ in range(200)]
    while True:
        yield [task.switch(number % 5) for number, task in enumerate(tasks)]


for _ in globals()["use_" + sys.argv[1]]():
    if time.process_time() > 2:
        break
