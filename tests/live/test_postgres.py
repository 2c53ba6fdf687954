"""PostgreSQL's JIT names its code only on request, and the warning says how to make that."""
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from frames import is_whole
from harness import ROOT, Workspace, let_run, need, need_unpacked, start_recorder, stop_recorder, wait_until
from runtimes import doctor_on_runtime, warnings

ENDLESS = "select sum(a * b % 7 + (a + b) % 13) from generate_series(1, 30000) a, generate_series(1, 30000) b"
ENVIRONMENT = {"LD_LIBRARY_PATH": str(ROOT / "build-servers/usr/lib" / f"{os.uname().machine}-linux-gnu")}


@dataclass
class Server:
    work: Workspace
    pid: int
    psql: list

    def ask(self, statement, **options):
        return self.work.run(*self.psql, statement, env=ENVIRONMENT, **options)

    def start_query(self):
        """Gives the pid of its backend, once that runs compiled code."""
        client = self.work.start(*self.psql, "select pg_backend_pid()", "-c", ENDLESS, env=ENVIRONMENT,
                                 stdout=subprocess.PIPE)
        backend = int(client.stdout.readline())
        wait_until(lambda: re.search(r" r-xp 0+ 00:00 0 *\n", Path(f"/proc/{backend}/maps").read_text()), "the JIT")
        return backend

    def record(self, backend):
        recorder = start_recorder(self.work, "-p", self.pid)
        let_run(backend, 0.3)
        stop_recorder(recorder)
        return self.work.stacks("--process", backend)


@pytest.fixture
def server(work):
    """It refuses to run as root, so root takes another uid in a user namespace."""
    programs = need_unpacked("usr/lib/postgresql/*/bin/postgres").parent
    user = [need("unshare"), "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
    work.run(*user, programs / "initdb", "--no-sync", "--locale=C", "--auth=trust", "--username=test", "data",
             env=ENVIRONMENT)
    postmaster = work.start(*user, programs / "postgres", "-D", "data", "-k", work.path, "--listen_addresses=",
                            "--jit_above_cost=1000", "--jit_inline_above_cost=-1", "--fsync=off", env=ENVIRONMENT,
                            stderr=subprocess.DEVNULL)
    psql = need_unpacked("usr/lib/postgresql/*/bin/psql")
    server = Server(work, postmaster.pid, [psql, "-XAt", "-h", work.path, "-U", "test", "postgres", "-c"])
    wait_until(lambda: server.ask("select", status=None).returncode == 0, "the server to start")
    yield server
    # Its children lead sessions of their own, and only it can end them and free its shared memory.
    postmaster.send_signal(signal.SIGQUIT)
    postmaster.wait()


def test_following_the_warning_gives_names(work, server):
    backend = server.start_query()
    assert server.record(backend).share(lambda s: s[-1].startswith("[jit ")) > 0.1
    names, check = doctor_on_runtime(work, backend)
    assert names == ["PostgreSQL"] and warnings(work) == [f"PostgreSQL did not name its generated code; {check['fix']}"]

    server.ask(f"select pg_terminate_backend({backend})")
    for statement in re.findall("`(.*?)`", check["fix"]):
        server.ask(statement)
    wait_until(lambda: server.ask("show jit_debugging_support").stdout == "on\n", "the server to reload")
    backend = server.start_query()
    stacks = server.record(backend)
    assert stacks.share(lambda s: s[-1].startswith("evalexpr_") and is_whole(s)) > 0.1
    assert not stacks.where(lambda s: s[-1].startswith("[jit ")) and not warnings(work)
    assert doctor_on_runtime(work, backend)[1]["status"] == "ok"
