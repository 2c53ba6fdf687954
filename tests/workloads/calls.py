"""Does little but enter and leave functions, so that stops fall where frames are half linked.
The function a_N calls only a_N+1, and likewise for the other letters.
"""


def a_2(x):
    return x


def a_1(x):
    return a_2(x)


def b_2():
    yield 1


def b_1():
    yield from b_2()


def c_2():
    raise KeyError


def c_1():
    try:
        c_2()
    except KeyError:
        pass


def d_2(x):
    return x


def d_1(x):
    return max(x, x, key=d_2)


def e_2(self):
    pass


def e_1():
    return Made()


class Made:
    __init__ = e_2


def main():
    print("ready", flush=True)
    while True:
        for i in range(1000):
            a_1(i)
            for _ in b_1():
                pass
            c_1()
            d_1(i)
            e_1()


main()
