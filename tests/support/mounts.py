"""Judges the stacks of tests/oracles/Mounts.java."""
import re

DOUBTS = {"[partial]", "[broken]", "[truncated]", "[interpreted]", "[unnamed]"}
CARRIER = r"ForkJoinPool-1-worker-\d+"  # The name of a sample that was not captured.
NAME_OF_WAITER = {"waitInRoot": r"root-[\d*]+", "waitInPool": r"pool-[\d*]+",
                  "waitInExecutor": "virtual threads", "waitInScope": "virtual threads"}


def methods_of(stack):
    return [frame.split(" ")[0].removeprefix("Mounts.") for frame in stack if frame.startswith("Mounts.")]


def is_sure(stack):
    return not DOUBTS.intersection(frame.split(" ")[0] for frame in stack)


def is_wrong(thread, stack, depth):
    """Whether its frames disagree with each other or with the name of the thread, or some are missing unmarked."""
    methods = methods_of(stack)
    kinds = {match[1] for method in methods if (match := re.fullmatch(r"(dear|cheap)(Outer|Leaf)", method))}
    if named := re.fullmatch(r"(dear|cheap)-\d", thread):
        kinds.add(named[1])
    if len(kinds) > 1 or methods.count("giveWay") > 1 or methods.count("descend") > depth + 1:
        return True
    names = [name for method, name in NAME_OF_WAITER.items() if method in methods]
    if any(not re.fullmatch(f"{name}|{CARRIER}", thread) for name in names):
        return True
    if not is_sure(stack) or not {"giveWay", "burn"}.intersection(methods):
        return False
    return len(kinds) != 1 or methods[1:depth + 4] != ["repeat", f"{kinds.pop()}Outer", *["descend"] * (depth + 1)]
