"""A cgroup below the test's own. Nothing is in it but what the test puts there."""
import os
import signal
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until


def own_cgroup():
    """The mount point of the hierarchy that perf events follow, and our name in it."""
    memberships = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    old = [name for _, controllers, name in memberships if "perf_event" in controllers]
    names = old or [name for number, _, name in memberships if number == "0"]
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        root, point = line.split()[3:5]
        if names and root == "/" and (" - cgroup " in line and "perf_event" in line if old else " - cgroup2 " in line):
            return Path(point), names[0]
    pytest.skip("the cgroup hierarchy of perf events is not mounted")


class Cgroup:
    def __init__(self, mount, name):
        self.mount, self.name = mount, name
        self.path = mount / name.lstrip("/")
        self.path.mkdir()

    @classmethod
    def make(cls):
        if os.geteuid() != 0:
            pytest.skip("sampling a cgroup takes root")
        mount, name = own_cgroup()
        try:
            return cls(mount, f"{name.rstrip('/')}/jitsight-test-{uuid.uuid4().hex}")
        except OSError as error:
            pytest.skip(f"cannot make a cgroup: {error}")

    def child(self, name):
        return Cgroup(self.mount, f"{self.name}/{name}")

    def add(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def command(self, *command):
        """Runs a command inside, the way a container engine does: a process moves in, and then execs."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs", *command]

    def cpu_seconds(self):
        if not (self.path / "cpu.stat").exists():
            pytest.skip("this cgroup hierarchy does not count CPU time")
        return int((self.path / "cpu.stat").read_text().split()[1]) / 1e6

    def try_to_remove(self):
        for folder, _, _ in os.walk(self.path, topdown=False):
            for pid in map(int, Path(folder, "cgroup.procs").read_text().split()):
                with suppress(ProcessLookupError):
                    if pid:
                        os.kill(pid, signal.SIGKILL)
            with suppress(OSError):
                os.rmdir(folder)
        return not self.path.exists()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        wait_until(self.try_to_remove, "the cgroup to empty")


@pytest.fixture
def apart():
    """The start of a command with many threads. Root attaches to those through their cgroup, so it gets its own."""
    if os.geteuid() != 0:
        yield []
        return
    with Cgroup.make() as group:
        yield group.command()
