"""Something for each event, for ever. litter makes garbage while contend waits for its lock, and then doze sleeps."""
import threading
import time

sink = [None]


def litter():
    for i in range(500000):
        sink[0] = [i, i]


def doze():
    time.sleep(0.005)


def contend():
    while True:
        time.sleep(0.001)  # On waking, it needs the GIL.


def serve():
    litter()
    doze()


threading.Thread(target=contend).start()
print("ready", flush=True)
while True:
    serve()
