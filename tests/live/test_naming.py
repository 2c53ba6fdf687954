"""The oracle: generated code is given the right name, or none."""
from pathlib import Path

import pytest

from harness import ORACLES, build_churn, need_bpf

# The window is wide enough that a stall on a busy machine does not make an announcement later than promised.
SLOW_AND_LATE = "--late-us 10000 --life-us 50000 --functions 32 --slots 8"
MAP = "--announce map --life-us 100000 --functions 20"
UNANNOUNCED = "--announce none --life-us 50000 --functions 40"


def judge(work, recording, churning, scoring):
    churn = build_churn(work)
    work.compile(ORACLES / "image.S", "-shared", "-nostdlib", output="image.so")
    work.jitsight("record", *recording.split(), "--", churn, *churning.split())
    for process in work.info()["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    work.score("--strict", "--min-samples", 200, *scoring.split())


@pytest.mark.parametrize("churning", ["", "--move", "--image ./image.so", "--nested", "--no-frame-pointer",
                                      "--no-frame-pointer --nested"])
def test_punctual_producer(work, churning):
    judge(work, "", churning, "")


def test_time_alone_suffices_for_a_punctual_producer(work):
    judge(work, "--no-witness", "--move", "")
    assert work.info()["evidence"]["witness"] == 0


@pytest.mark.parametrize("churning, scoring", [
    ("--late-us 500", ""),
    (MAP, "--min-right 97"),
    (UNANNOUNCED, "--anonymous 40 --min-right 95"),
    (UNANNOUNCED + " --image ./image.so", "--anonymous 40 --min-right 95"),
])
def test_witness_settles_it(work, churning, scoring):
    need_bpf()
    judge(work, "", churning, scoring)
    evidence = work.info()["evidence"]
    assert evidence["witness"] + evidence["discovered"] > 100


@pytest.mark.parametrize("churning", [SLOW_AND_LATE, SLOW_AND_LATE + " --nested"])
def test_late_producer_without_witness_is_right_or_ambiguous(work, churning):
    judge(work, "--no-witness --late-window 300ms", churning, "--min-right 55")
    info = work.info()
    assert info["ambiguous"] > 0 and info["unnamed"] < 0.01 * info["samples"]


def test_map_without_witness(work):
    judge(work, "--no-witness", MAP, "--min-right 85")
