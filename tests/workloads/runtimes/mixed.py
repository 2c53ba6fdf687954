"""Something for each event, for ever. litter makes garbage while contend waits for its lock, and then doze sleeps."""
import threading
import time


def litter():
    for i in range(200000):
        sink = [i, i]
    return sink


def doze():
    time.sleep(0.01)


def contend():
    while True:
        time.sleep(0.001)  # On waking, it needs the GIL.


threading.Thread(target=contend).start()
print("ready", flush=True)
while True:
    litter()
    doze()
