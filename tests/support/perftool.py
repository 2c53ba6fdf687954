"""Runs the real perf, with a home folder of the test's own for its cache of files."""
import functools
import shutil
import subprocess
from collections import Counter

import pytest

from harness import ORACLES, Workspace, build_churn, matrix, need


@functools.cache
def refusal():
    probe = subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", "-", "true"], capture_output=True)
    return probe.returncode and probe.stderr.decode(errors="replace").strip()[:200]


@pytest.fixture(scope="session")
def built_churn(tmp_path_factory):
    built = Workspace(tmp_path_factory.mktemp("churn"))
    return build_churn(built), built.compile(ORACLES / "image.S", "-shared", "-nostdlib", output="image.so")


@pytest.fixture
def perf(work, monkeypatch, request):
    need("perf")
    monkeypatch.setenv("HOME", str(work.path / "home"))
    (work.path / "home").mkdir()
    return Perf(work, request)


@pytest.fixture
def current_perf():
    """The command of Debian sid's perf, which needs that release's C library."""
    root = next(iter(matrix("perf")), None) or pytest.skip("`make matrix` unpacks a current perf")
    loader = next(root.glob("usr/lib/*/ld-linux-*"))
    return [loader, "--library-path", f"{loader.parent}:/{loader.parent.relative_to(root)}", root / "usr/bin/perf"]


class Perf:
    # Without BPF events, perf record does not wait a second before it exits.
    RECORD = ("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-F", "5000")
    SCRIPT = ("perf", "script", "-F", "ip,sym", "--no-inline")

    def __init__(self, work, request):
        self.work, self.request = work, request

    def __call__(self, *arguments, **options):
        return self.work.run("perf", *arguments, **options).stdout

    def need_events(self):
        if refusal():
            pytest.skip(f"perf cannot record here: {refusal()}")

    def record(self, *arguments, clock=("-k", "mono")):
        self.need_events()
        self.work.run(*self.RECORD, *clock, "-o", "perf.data", *arguments)

    def churn(self, *arguments):
        """The oracle's command line."""
        for path in self.request.getfixturevalue("built_churn"):
            shutil.copy(path, self.work.path)
        return ("./churn", "--functions", "600", "--life-us", "1000", *arguments)

    def script(self, path):
        result = self.work.run(*self.SCRIPT, "-i", path)
        assert "out of order" not in result.stderr
        return result.stdout

    def leaves(self, path="out.data"):
        """The name of each sample, in a recording with no stacks."""
        return [line.split(maxsplit=1)[1] for line in self.script(path).splitlines()]

    @staticmethod
    def collapse(script):
        stacks = Counter()
        for sample in script.strip().split("\n\n"):
            frames = [line.split(maxsplit=1) for line in sample.splitlines() if line.strip()]
            stacks[";".join(name + "_[k]" * address.startswith("ffff") for address, name in reversed(frames))] += 1
        return "".join(f"{stack} {count}\n" for stack, count in stacks.items())

    def score(self, script, *arguments):
        return self.work.score("--strict", "--min-samples", "200", *arguments, collapsed=self.collapse(script))
