"""As churn.py, but only the class tells the kinds apart: their methods have the same name, file and lines.
Run: python3 churn_methods.py CPU_SECONDS
"""
import gc
import sys
import time
from typing import Any

SOURCE = """
class kind{kind}:
    def __call__(self, x):
        for i in range(2000):
            x = (x * 31 + i) & 0xffff
        return x
"""


def via_0(f: Any) -> None:
    for i in range(8):
        f.__call__(i)


def via_1(f: Any) -> None:
    sum(map(f, range(8)))


def via_2(f: Any) -> None:
    sorted(range(8), key=f)


gc.freeze()
while time.process_time() < float(sys.argv[1]):
    for kind, via in enumerate([via_0, via_1, via_2]):
        names: Any = {}
        exec(SOURCE.format(kind=kind), names)
        via(names.pop(f"kind{kind}")())
        gc.collect()
