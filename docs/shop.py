"""The server of recipes.md. Two threads handle COUNT requests each, or go on until killed."""

import json
import re
import sys
import threading
import time

database = threading.Lock()
history: list[str] = []


def query() -> list[str]:
    with database:
        time.sleep(0.002)
    return [f"order {number}" for number in range(500)]


def render(rows: list[str]) -> str:
    return json.dumps([re.sub(r"\d+", "#", row) for row in rows])


def serve(count: int) -> None:
    for _ in range(count):
        history.append(render(query()))


count = int(sys.argv[1]) if len(sys.argv) > 1 else sys.maxsize
for _ in range(2):
    threading.Thread(target=serve, args=(count,)).start()
