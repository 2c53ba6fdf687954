"""What the tests of Python and Ruby share."""
import re

from frames import is_whole
from harness import Stacks

FAST = ("-F", 1999)  # Enough samples from little CPU time.


def chains(work, source, *filters):
    """The stacks, with only the frames that were written in that file."""
    names = {function["name"] for function in work.functions() if function["file"].endswith(source.name)}
    reduced = Stacks()
    for stack, count in work.stacks(*filters).items():
        reduced[tuple(frame for frame in stack if frame in names)] += count
    return reduced


def line_share(work, source, function, *marks, filters=()):
    """How much of a function's total is on the lines that end in "# line: MARK"."""
    annotation = work.annotations(function, *filters)[0]
    text = source.read_text().splitlines()
    marked = [line for line in annotation["lines"] if text[line["line"] - 1].partition("# line: ")[2] in marks]
    assert all(line["text"] == text[line["line"] - 1] for line in marked)
    return sum(line["total"] for line in marked) / annotation["total"]


def tier_share(work, function, tier):
    found = next(each for each in work.functions() if each["name"] == function)
    return sum(each["total"] for each in found["tiers"] if each["tier"] == tier) / found["total"]


def check_calls(stacks):
    """For the workloads calls.py and calls.rb: no stack may mix two of their chains."""
    seen = Stacks()
    for stack, count in stacks.items():
        seen[tuple(m[1] for frame in stack if (m := re.fullmatch(r"(?:Object#)?([a-e]_\d)", frame)))] += count
    possible = {(), *((f"{c}_1",) for c in "abcde"), *((f"{c}_1", f"{c}_2") for c in "abcde")}
    print(f"{stacks.share(is_whole):.1%} of {stacks.total()} samples are whole")
    assert not {chain[:6] for chain in set(seen) - possible}
    assert seen.share(bool) > 0.5 and stacks.share(is_whole) > 0.95
