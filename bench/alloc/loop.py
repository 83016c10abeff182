"""A loop that only allocates. Each object takes the place of one of the last 1024."""
import sys
import time


def loop(rounds: int) -> None:
    held: list[object] = [None] * 1024
    places = list(range(1024))
    for _ in range(rounds):
        for i in places:
            held[i] = object()


loop(int(sys.argv[1]) // 1024)
print("CPU", time.process_time())
