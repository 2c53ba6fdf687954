"""The samples that a fixture replays to, and the text that they are compared with."""
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, TIMEOUT

FIXTURES = Path(__file__).resolve().parent / "fixtures"
REPLAY = BUILD / "tests/replay/replay"
OTHER_CPU = 77


@dataclass
class Sample:
    thread: str
    stack: tuple[str, ...]  # The root comes first.
    pc: int  # This and the offset are 0 outside of code that a reader identified.
    offset: int
    age_us: int  # How long after it was taken its memory was read.


def parse(output):
    rows = (line.split("\t") for line in output.splitlines())
    return [Sample(thread, tuple(stack.split(";")), *map(int, numbers)) for thread, stack, *numbers in rows]


def replay(fixture, *options):
    return subprocess.run([REPLAY, fixture, *options], capture_output=True, text=True, timeout=TIMEOUT)


def collapsed(samples):
    return "".join(f"{';'.join(sample.stack)} 1\n" for sample in samples)


def as_tree(samples):
    """A frame on each line, below its caller, after the number of samples that end in it."""
    def lines(stacks, depth):
        callees = defaultdict(Counter)
        for stack, count in stacks.items():
            if stack:
                callees[stack[0]][stack[1:]] += count
        for frame, rest in sorted(callees.items()):
            yield f"{rest[()] or '':>4} {' ' * depth}{frame}\n"
            yield from lines(rest, depth + 1)

    return "".join(lines(Counter((f"[thread {sample.thread}]".replace(" ]", "]"), *sample.stack)
                                 for sample in samples), 0))
