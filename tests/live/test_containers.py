"""Targets in pid, mount and user namespaces of their own, seen from outside and from inside."""
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import (JITSIGHT, ORACLES, OWN_CPU, TIMEOUT, build_churn, let_run, need, set_cpus, start_recorder,
                     take_own_cpu, wait_for_recorder, wait_until)

CHURN = ["--functions", 150]


@pytest.fixture(autouse=True)
def namespaces(work):
    if work.run(*contained(1), "true", status=None).returncode:
        pytest.skip("user namespaces are not permitted")


def contained(depth, *files):
    """Each level has its own users, pids and /tmp. The files exist only in the innermost /tmp, where it runs."""
    level = [need("unshare"), "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"]
    copy = f"cp {' '.join(files)} /tmp; cd /tmp;" if files else ""
    return [*(level + ['mount -t tmpfs none /tmp; exec "$@"', "sh"]) * (depth - 1),
            *level, f'mount -t tmpfs none /tmp; {copy} exec "$@"', "sh"]


def innermost(pid, name):
    def find():
        with suppress(OSError):
            at = pid
            while children := Path(f"/proc/{at}/task/{at}/children").read_text().split():
                at = int(children[0])
            return name in Path(f"/proc/{at}/comm").read_text() and at
    return wait_until(find, f"{name} to start")


def score_churn(work):
    work.score("--strict", "--min-samples", 20, "--min-right", 95, collapsed=work.collapsed("-p", "churn"))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("announce", ["jitdump", "map"])
def test_launches_a_jit_in_a_container(work, depth, announce):
    """A map has no times, so each function gets an address of its own."""
    build_churn(work)
    work.jitsight("record", "--", *contained(depth, "churn"), "./churn", *CHURN, "--announce", announce,
                  "--slots", 3 if announce == "jitdump" else 150)
    score_churn(work)
    [container] = {process["container"] for process in work.info()["processes"] if process["name"] == "churn"}
    assert container


@pytest.mark.parametrize("depth", [1, 2])
def test_attaches_to_a_jvm_in_a_container(work, depth):
    work.run(need("javac"), "-d", ".", ORACLES / "Churn.java")
    outer = work.start(*contained(depth, "*.class"), "java", "-cp", ".", "Churn", TIMEOUT)
    pid = innermost(outer.pid, "java")
    assert len(next(line for line in open(f"/proc/{pid}/status") if line.startswith("NSpid")).split()) >= 2 + depth
    let_run(pid, 0.3)
    set_cpus(pid, OWN_CPU)
    recorder = start_recorder(work, "-p", pid, preexec_fn=take_own_cpu)
    let_run(pid, 1.5)
    outer.kill()
    wait_for_recorder(recorder)
    work.score("--min-samples", 100)


def test_reads_a_container_that_has_gone(work):
    """While jitsight stands still, the JIT announces its code and exits, and its /tmp goes with it."""
    jit = work.compile("scripted_jit.c", "-O1", "-g")
    script = "memory anon compile 0 1 run 0 1 300 dump 0 run 0 0 100 load 0 at_exit".split()
    outer = work.start(*contained(2, jit.name), "./" + jit.name, *script, stdout=subprocess.DEVNULL)
    pid = innermost(outer.pid, "scripted")
    let_run(pid, 0.02)
    work.run("kill", "-STOP", pid)
    recorder = start_recorder(work, "-p", pid, "--stack-size", 1024)
    recorder.send_signal(signal.SIGSTOP)
    work.run("kill", "-CONT", pid)
    assert outer.wait(TIMEOUT) == 0
    recorder.send_signal(signal.SIGCONT)
    wait_for_recorder(recorder)
    assert work.stacks().where(lambda s: "via_0" in s).share(lambda s: "at_exit" in s and "main" in s) > 0.6


def test_works_from_inside_a_container(work):
    build_churn(work)
    shutil.copy(JITSIGHT, work.path)
    with open(work.path / "jitsight.rec", "w") as recording:
        command = [*contained(2, "churn", "jitsight"), "./jitsight", "record", "-o", "-", "--", "./churn", *CHURN]
        assert work.start(*command, stdout=recording).wait(TIMEOUT) == 0
    score_churn(work)
    assert max(process["pid"] for process in work.info()["processes"]) < 100


@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_a_musl_root_with_nothing_of_the_hosts(work, linking):
    root = work.path / "root"
    (root / "lib").mkdir(parents=True)
    build_churn(work, *["-static"] * (linking == "static"), compiler=need("musl-gcc"), output="root/churn")
    for loader in Path("/lib").glob("ld-musl-*"):
        shutil.copy(loader, root / "lib")
    work.jitsight("record", "--", need("unshare"), "--map-root-user", "--pid", "--fork", "--root", root,
                  "/churn", *CHURN)
    score_churn(work)
    assert work.stacks("-p", "churn").share(lambda stack: "main" in stack and not stack[0].startswith("[br")) > 0.9


def test_unwinds_through_musl_on_every_thread(work):
    program = work.compile("sorters.c", "-O2", compiler=need("musl-gcc"))
    stacks = work.record("--", program).where(lambda stack: "compare" in stack)
    for root in "main", "second_thread":
        assert stacks.share(lambda stack: root in stack and "qsort" in str(stack)) > 0.2
    assert stacks.share(lambda stack: stack[0] == "[broken]") < 0.05
