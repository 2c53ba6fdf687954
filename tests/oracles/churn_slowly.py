"""Like churn.py, but each function runs for so long that a profiler may have come to trust its address.
Run: python3 churn_slowly.py GENERATIONS CPU_SECONDS_EACH
"""
import sys
import time
from typing import Any, Callable

SOURCE = """
def kind{kind}_gen{generation}(end):
    while clock() < end:
        for i in range(20000):
            pass
"""


def via_0(f: Callable[[float], None], end: float) -> None:
    f(end)


def via_1(f: Callable[[float], None], end: float) -> None:
    list(map(f, [end]))


for generation in range(int(sys.argv[1])):
    kind = generation % 2
    names: dict[str, Any] = {"clock": time.process_time}
    exec(SOURCE.format(kind=kind, generation=generation), names)
    (via_0, via_1)[kind](names.pop(f"kind{kind}_gen{generation}"), time.process_time() + float(sys.argv[2]))
