"""Spends CPU time in each kind of process that multiprocessing starts. edges.c has its lines."""
import functools
import multiprocessing
import time


def idle(**keywords):
    pass


# On Debian's build, a call with a dictionary goes through plumbing that ends in jumps.
def spend():
    call = functools.partial(idle, keyword=1)
    end = time.clock_gettime(-4) + 0.2  # CPU time that the kernel's ticks have seen
    while time.clock_gettime(-4) < end:
        for _ in range(1000):
            call()
            idle(**{})


def forked():
    spend()


def spawned():
    spend()


def served():
    spend()


if __name__ == "__main__":
    for method, target in ("fork", forked), ("spawn", spawned), ("forkserver", served):
        process = multiprocessing.get_context(method).Process(target=target)
        process.start()
        process.join()
        assert process.exitcode == 0
