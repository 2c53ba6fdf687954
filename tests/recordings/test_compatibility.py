"""A recording of each released format version still opens, whole, and scripts still find what they found.

tests/recordings/NAME.json lists commands with their output for NAME.rec. Later releases may add keys to JSON
output; nothing else in it may change, unless it was wrong.
"""
import json

import pytest

from harness import ROOT

EXPECTED = sorted((ROOT / "tests/recordings").glob("v*.json"))


def restricted(actual, like):
    """Leaves out the keys that the expected output lacks."""
    if isinstance(actual, dict) and isinstance(like, dict):
        return {key: restricted(value, like[key]) for key, value in actual.items() if key in like}
    if isinstance(actual, list) and isinstance(like, list) and len(actual) == len(like):
        return [restricted(*pair) for pair in zip(actual, like)]
    return actual


@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: path.stem)
def test_released_recording_gives_the_same_answers(work, path):
    for command, expected in json.loads(path.read_text()).items():
        text = work.jitsight(*command.split(), path.with_suffix(".rec")).stdout
        actual = json.loads(text) if "--json" in command else text.splitlines()
        assert restricted(actual, expected) == expected, command


def test_the_version_that_is_written_has_a_recording(work):
    work.jitsight("record", "--", "true")
    version = int.from_bytes((work.path / "jitsight.rec").read_bytes()[8:12], "little")
    assert f"v{version}" in [path.stem for path in EXPECTED]


def test_wall_time_is_not_taken_for_cpu_time(work):
    """The first release stored no kind of stream."""
    cpu, wall = (ROOT / "tests/recordings" / name for name in ("v1.rec", "v1-wall.rec"))
    assert [stream["kind"] for stream in work.info(wall)["streams"]] == ["wall"]
    assert "cannot compare cpu-clock with wall" in work.jitsight("diff", cpu, wall, status=1).stderr

    assert "measures wall, which does not add up" in work.jitsight("merge", "-o", "both.rec", cpu, wall).stderr
    assert work.stacks("both.rec") == work.stacks(cpu)
    assert work.stacks("--event", "wall", "both.rec") == work.stacks(wall)
    assert "such as wall, with --event" in work.jitsight("report", "both.rec").stderr
