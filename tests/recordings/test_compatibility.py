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
