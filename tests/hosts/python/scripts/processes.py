"""For `record`: a method at work in the main process, in children, and in a daemon at the end."""
import multiprocessing
import threading
import time


class Job:
    def run(self):
        def spin():
            end = time.clock_gettime(-4) + 0.06  # CPU time that the kernel's ticks have seen
            while time.clock_gettime(-4) < end:
                sum(range(1000))

        spin()


def in_parent():
    Job().run()


def in_fork():
    Job().run()


def in_spawn():
    Job().run()


def in_daemon():
    while True:
        Job().run()


if __name__ == "__main__":
    in_parent()
    for method, target in ("fork", in_fork), ("spawn", in_spawn):
        child = multiprocessing.get_context(method).Process(target=target)
        child.start()
        child.join()
        assert child.exitcode == 0
    threading.Thread(target=in_daemon, daemon=True).start()
    print("ok")
