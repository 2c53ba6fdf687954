"""For each line of seconds on its input, reads the clock for that long, 40 frames deep, and prints the share lost to
gaps. Each frame is of another function, since recursion would be cheaper to read."""
import sys
import time
from collections.abc import Callable
from types import FunctionType

SHORTEST_GAP_SECONDS = 1e-6


def spin(seconds: float) -> float:
    clock, lost = time.perf_counter, 0.0
    start = last = clock()
    while last - start < seconds:
        now = clock()
        if now - last > SHORTEST_GAP_SECONDS:
            lost += now - last
        last = now
    return lost / (last - start)


def caller_of(callee: Callable[[float], float], name: str) -> Callable[[float], float]:
    def call(seconds: float) -> float:
        return callee(seconds)
    return FunctionType(call.__code__.replace(co_name=name, co_qualname=name), globals(), closure=call.__closure__)


outermost: Callable[[float], float] = spin
for depth in range(40):
    outermost = caller_of(outermost, f"level_{depth}")
for line in sys.stdin:
    print(outermost(float(line)), flush=True)
