"""Spends its CPU time in spin(), reached in one of the ways that Python has of calling.
Run: python3 shapes.py CPU_SECONDS SHAPE... It takes the shapes in turn, and prints "ready" first.
"""
import asyncio
import os
import sys
import threading
import time
import zlib


def spin():
    total = 0
    for i in range(60000):  # line: loop
        total = (total * 31 + i) & 0xffff  # line: body
    return total


def plain():
    spin()  # line: call


def sort_key(_):
    return spin()


def through_c():
    sorted([1], key=sort_key)


def numbers():
    yield spin()


def delegate():
    yield from numbers()


def generator():
    for _ in delegate():
        pass


async def fetch():
    await asyncio.sleep(0)
    spin()


async def serve():
    for _ in range(3):
        await fetch()


def coroutine():
    asyncio.run(serve())


class Shape:
    def __init__(self, busy):
        if busy:
            spin()


def method():
    for i in range(100):
        Shape(i == 99)


def größe():
    面积()


def 面积():
    𠮷()


def 𠮷():
    spin()


def descend(depth):
    return descend(depth - 1) if depth else spin()


def deep():
    descend(500)


def descend_through_c(depth):
    return max([depth - 1], key=descend_through_c) if depth else spin()


def deep_in_c():
    descend_through_c(200)


def work():
    spin()
    spin()


def threaded():
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def compress():
    zlib.compress(bytes(range(256)) * 2000)


def in_child():
    for _ in range(100):
        spin()


def forked():
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def subinterpreter():
    from concurrent import interpreters
    interpreters.create().exec("def inside():\n  for i in range(9_000_000): pass\ninside()")


def nap():
    time.sleep(0.02)


def main():
    print("ready", flush=True)
    while sum(os.times()[:4]) < float(sys.argv[1]):
        for shape in sys.argv[2:]:
            globals()[shape]()


main()
