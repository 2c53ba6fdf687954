"""A recording from AArch64 opens and annotates here. slow/test_aarch64.py makes it, and tries the other direction."""
import re

import pytest

from harness import ROOT

RECORDING = ROOT / "tests/recordings/aarch64.rec"


def test_names_and_stacks(work):
    assert "aarch64" in work.jitsight("info", RECORDING).stdout
    work.score("--strict", "--min-samples", 200, collapsed=work.collapsed(RECORDING))
    assert work.info(RECORDING)["evidence"]["witness"] > 200


def test_instructions(work):
    if "Capstone" in work.jitsight("--version").stdout:
        pytest.skip("this build has no Capstone")
    listing = work.jitsight("annotate", "--full", RECORDING).stdout
    generation = int(re.match(r"kind\d_gen(\d+)", listing)[1])
    assert re.search(r"stp +x30, x29, \[sp, #0x10\]", listing)

    # The samples are in the loop, which adds the number that is in the function's name.
    assert re.findall(r"^ +[\d.]+% +[0-9a-f]+ [│└] +(\S+)", listing, re.M) == ["add", "subs", "b.ne"]
    assert int(re.search(r"L1:.*\n.* add +x1, x1, #(\w+)", listing)[1], 0) == generation
    assert re.search(r"b\.ne +L1 ↑", listing)
