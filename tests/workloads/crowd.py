"""Usage: crowd.py THREADS. That many threads wait. The main one runs each line of its input, and then says "done"."""
import os
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def in_main():
    spin(0.2)


def in_thread():
    spin(0.2)


def in_child():
    spin(0.2)


def asleep():
    time.sleep(0.2)


def start_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def fork(function):
    """Gives the child's pid once it has ended. It is left a zombie."""
    if not (pid := os.fork()):
        function()
        os._exit(0)
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_pid


def move(cgroup):
    with open(f"{cgroup}/cgroup.procs", "w") as members:
        members.write("0")


threading.stack_size(1 << 18)
for _ in range(int(sys.argv[1])):
    start_thread(time.sleep, 1000)
print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
