"""Leaves a thread waiting in each kind of function. Prints as JSON, for each thread, the qualified name that the
function has in its source, and the line at which Python itself says that it stands.
"""
import functools
import json
import sys
import threading

places = {}
arrived = threading.Semaphore(0)


def wait(name):
    places[threading.current_thread().name] = name, sys._getframe(1).f_lineno
    arrived.release()
    threading.Event().wait()


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments) if arguments else wait("logged.<locals>.wrapper")
    return wrapper


class Base:
    def inherited(self):
        wait("Base.inherited")

    def overridden(self):
        wait("Base.overridden")

    def __len__(self):
        wait("Base.__len__")


class Shop(Base):
    def overridden(self):
        super().overridden()

    def __private(self):
        wait("Shop.__private")

    def calls_private(self):
        self.__private()

    def __neg__(self):
        wait("Shop.__neg__")
        return lambda: self

    @property
    def price(self):
        wait("Shop.price")

    @staticmethod
    def static():
        wait("Shop.static")

    @classmethod
    def create(cls):
        wait("Shop.create")

    @logged
    def decorated(self):
        wait("Shop.decorated")

    def items(self):
        yield wait("Shop.items")

    async def serve(self):
        wait("Shop.serve")

    def outer(self):
        def inner(_):
            wait("Shop.outer.<locals>.inner")
        sorted([1], key=inner)

    class Till:
        def __new__(cls):
            wait("Shop.Till.__new__")


def plain(_):
    wait("plain")


def with_gaps(before, after):
    """Its lines and instructions are further apart than one entry of a line table reaches, and it jumps back."""
    source = "def spread(x):\n" + before + " wait(\n" + "\n" * 300 + "  'spread')\n" + after
    exec(source, globals())
    return functools.partial(globals()["spread"], 1)


shop = Shop()
CALLS = [
    lambda: shop.inherited(), lambda: shop.overridden(), lambda: len(shop), lambda: shop.calls_private(),
    lambda: -shop, lambda: shop.price, lambda: Shop.static(), lambda: Shop.create(), lambda: shop.decorated(),
    lambda: Shop.decorated(), lambda: list(shop.items()), lambda: shop.serve().send(None), lambda: shop.outer(),
    lambda: Shop.Till(), lambda: plain(shop), with_gaps("", ""), with_gaps("\n" * 400, " x += 1\n"),
    with_gaps(" x = " + "x + " * 200 + "x\n", ""), with_gaps(" for _ in [1]:\n  x += 1\n" * 100, "\n" * 200 + " pass"),
]
for call in CALLS:
    threading.Thread(target=call, daemon=True).start()
    arrived.acquire()
print(json.dumps(places), flush=True)
threading.Event().wait()
