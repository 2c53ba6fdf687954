"""Runs the cmocka programs beside the Python tests, and ends the output with one line of totals."""
import fcntl
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, REAL_TIME_LOCK, TooFewSamples, Workspace
from perftool import built_churn, current_perf, perf  # noqa: F401 (fixtures)

# No test may reach the network.
os.environ.pop("DEBUGINFOD_URLS", None)
os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DENO_NO_UPDATE_CHECK="1", DO_NOT_TRACK="1")

# Nor may one write to the user's caches.
os.environ.update(DENO_DIR=str(BUILD / "deno-cache"), BUN_RUNTIME_TRANSPILER_CACHE_PATH="0")

# A shell's background job ignores SIGINT, and would pass that on to the targets that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests in slow/ run only when they are named, as the Makefile's targets do.
collect_ignore = ["workloads", "oracles", "slow"]

# What runs the unit tests of a cross build.
EMULATOR = os.environ.get("JITSIGHT_EMULATOR", "").split()
if not EMULATOR and os.uname().machine != "aarch64":
    collect_ignore.append("unit/aarch64")
else:
    collect_ignore.append("unit/x86_64")


@pytest.fixture
def work(tmp_path):
    """A folder to work in. Processes started through it are ended with the test."""
    with Workspace(tmp_path) as workspace:
        yield workspace


@pytest.fixture
def unstarved(work):
    """Another test's real-time recorder can keep the stop sampler or a capture off its CPU for much of a short run."""
    fcntl.flock(REAL_TIME_LOCK, fcntl.LOCK_EX)


@pytest.fixture
def tmp(monkeypatch):
    """The TMPDIR of all that a test starts. Its path is short enough for .NET's socket."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


class UnitProgram(pytest.File):
    def collect(self):
        self.output = None
        for name in re.findall(r"^TEST\((\w+)\)", self.path.read_text(), re.M):
            yield UnitTest.from_parent(self, name=name)

    def run_once(self):
        if self.output is None:
            self.output = subprocess.run([*EMULATOR, BUILD / "tests/unit" / self.path.stem], capture_output=True,
                                         text=True, errors="replace", timeout=300)
        return self.output


class UnitTest(pytest.Item):
    def runtest(self):
        result = self.parent.run_once()
        text = result.stdout + result.stderr
        if f"[  SKIPPED ] {self.name}\n" in text:
            pytest.skip(text.partition(f"] {self.name}\n")[2].partition("\n")[0])
        # A sanitizer fails the program without failing any one test.
        unexplained = result.returncode != 0 and "[  FAILED  ]" not in text
        if f"[       OK ] {self.name}\n" not in text or unexplained:
            pytest.fail(text, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_collect_file(file_path, parent):
    if file_path.name.endswith("_test.c"):
        return UnitProgram.from_parent(parent, path=file_path)


def pytest_addoption(parser):
    parser.addoption("--some-of", metavar="FILE", action="append", default=[],
                     help="run only every other test in FILE, and one case of it; successive tests take different ones")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    files, tests = [Path(file).resolve() for file in config.option.some_of], {}
    for item in items:
        if item.path in files:
            tests.setdefault((item.path, item.originalname), []).append(item)
    kept = {cases[turn % len(cases)] for turn, cases in enumerate(list(tests.values())[::2])}
    left_out = [case for cases in tests.values() for case in cases if case not in kept]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    """For retry.py."""
    report = (yield).get_result()
    report.too_few_samples = call.excinfo is not None and call.excinfo.type is TooFewSamples


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in
                                           ("passed", "failed", "error", "skipped"))
        print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
