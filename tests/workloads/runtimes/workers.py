"""Two workers in turn, which compile nothing before they are forked."""
import os
import time


def crunch(x):
    for i in range(2000000):
        x = (x * 31 + i) % 1000003
    return x


for worker in range(2):
    if not os.fork():
        while time.process_time() < 0.25:
            crunch(1)
        os._exit(0)
    os.wait()
