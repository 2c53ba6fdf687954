"""CI tries a test again only for a lack of samples, and the oracles' judge tells that from a wrong name."""
import os
import shutil
import sys
from pathlib import Path

import pytest

import harness
import retry
from harness import ROOT, TooFewSamples

SUITE = """
import os, subprocess, pytest
from harness import require_samples

def is_first(name):
    with open("runs", "a+") as runs:
        print(name, file=runs, flush=True)
        runs.seek(0)
        return runs.read().split().count(name) == 1

@pytest.fixture
def bad_teardown():
    yield
    assert not is_first("teardown")

def test_good(): is_first("good")
def test_skips(): pytest.skip("for the totals")
def test_scarce_once(): require_samples(0 if is_first("scarce_once") else 9, 5)
def test_scarce_always(): is_first("scarce_always"); require_samples(0, 5)
def test_then_skips(): require_samples(0, 5) if is_first("then_skips") else pytest.skip("gave up")
def test_wrong(): assert not is_first("wrong"), "harness.TooFewSamples: (3 wrong, 40 names)"
def test_crash(): is_first("crash") and os._exit(1)
def test_hang(): is_first("hang") and subprocess.run(["sleep", "9"], timeout=0.01)
def test_unclean(bad_teardown): require_samples(0 if is_first("unclean") else 9, 5)
"""


def run_suite(work, *chosen, workers=0):
    """Gives the exit status, the lines of output, and the tests that ran more than once."""
    shutil.copy(ROOT / "tests/conftest.py", work.path)
    (work.path / "test_suite.py").write_text(SUITE)
    (work.path / "test_ignored.py").write_text("raise ImportError")
    result = work.run(sys.executable, retry.__file__, "-q", f"-n{workers}", "--ignore", "test_ignored.py",
                      "--basetemp", "temporary", "-k", " or ".join(["good", "test_skips", *chosen]), status=None,
                      env={"PYTHONPATH": os.fspath(Path(harness.__file__).parent)})
    runs = (work.path / "runs").read_text().split()
    assert all(runs.count(name) <= 2 for name in runs)
    return result.returncode, result.stdout.splitlines(), {name for name in runs if runs.count(name) > 1}


def test_a_good_run_is_not_repeated(work):
    status, lines, repeated = run_suite(work)
    assert (status, lines[-1], repeated) == (0, "1 passed, 0 failed, 1 skipped", set())


@pytest.mark.parametrize("workers", [0, 2])
def test_too_few_samples_get_a_second_try(work, workers):
    status, lines, repeated = run_suite(work, "scarce_once", workers=workers)
    assert (status, repeated) == (0, {"scarce_once"})
    assert lines[-2:] == ["Retried for too few samples, and passed: test_suite.py::test_scarce_once",
                          "2 passed, 0 failed, 1 skipped"]


@pytest.mark.parametrize("name", ["scarce_always", "then_skips"])
def test_the_second_try_must_pass(work, name):
    status, lines, repeated = run_suite(work, "scarce_once", name)
    assert (status, lines[-1], repeated) == (1, "2 passed, 1 failed, 1 skipped", {"scarce_once", name})


@pytest.mark.parametrize("name, workers, failures", [("wrong", 0, 2), ("crash", 1, 2), ("hang", 0, 2),
                                                     ("unclean", 0, 3)])
def test_any_other_failure_forbids_a_retry(work, name, workers, failures):
    status, lines, repeated = run_suite(work, "scarce_once", name, workers=workers)
    assert (status, lines[-1], repeated) == (1, f"1 passed, {failures} failed, 1 skipped", set())


@pytest.mark.parametrize("collapsed, options, failure", [
    ("", [], TooFewSamples),
    ("via_0;kind0 499", [], TooFewSamples),
    ("via_0;kind0 499", ["--strict"], TooFewSamples),
    ("via_0;kind0 9\nvia_0;kind1 1", [], AssertionError),
    ("via_0;[jit a] 2\nvia_1;[jit a] 1", ["--anonymous", 40], AssertionError),
    ("via_0;[jit a] 2\nvia_1;[jit b] 1", ["--anonymous", 1], AssertionError),
    ("via_0;kind0 500\nvia_0;[unnamed] 6", [], AssertionError),
    ("via_0;kind0 9\nelsewhere 900", ["--strict"], AssertionError),
])
def test_the_judge_blames_the_count_only_when_nothing_is_wrong(work, collapsed, options, failure):
    with pytest.raises(AssertionError) as raised:
        work.score(*options, collapsed=collapsed)
    assert raised.type is failure
