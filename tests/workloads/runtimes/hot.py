"""For CPython and PyPy: hot.py SECONDS, of CPU time."""
import sys
import time


def mix(x, i):
    return ((x * 31 + i) % 1000003 * 31 + i) % 1000003


def crunch(x):
    for i in range(2000000):
        x = mix(x, i)  # The hot line.
    return x


print("ready", flush=True)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    crunch(1)
