"""`map` on a JVM and on Node, both started with no flags."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import BUILD, NOBODY, TIMEOUT, WORKLOADS, Workspace, let_run, matrix, need, wait_until

SPIN_JS = "function spin() { let x = 0; for (let i = 0; i < 1e6; i++) x = (x * 31 + i) | 0; return x; }" \
          "for (;;) spin();"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        work.run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", ".", WORKLOADS / "Spinner.java")
    return need("java"), "-cp", work.path, "Spinner"


def listing(work, pid, *arguments):
    return work.jitsight("map", "-o", "-", pid, *arguments, status=None).stdout


@pytest.fixture
def start(work):
    """Starts a target, waits until its hot function is compiled, and at the end removes its files in /tmp."""
    pids = []

    def start_target(*command, **options):
        pids.append(work.start(*command, **options).pid)
        wait_until(lambda: re.search(r"[ .]spin$", listing(work, pids[-1]), re.M), "the hot function")
        let_run(pids[-1], 0.5)
        return pids[-1]

    yield start_target
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        Path(f"/tmp/jit-{pid}.dump").unlink(missing_ok=True)


def record(work, perf, pid):
    perf.need_events()
    recorder = work.start(*perf.RECORD, "-k", "mono", "-o", "perf.data", "-p", pid)
    wait_until(lambda: (work.path / "perf.data").exists() and (work.path / "perf.data").stat().st_size > 2000,
               "perf to start")
    let_run(pid, 0.4)
    recorder.send_signal(signal.SIGINT)
    recorder.wait(TIMEOUT)


def share(names, pattern):
    return sum(bool(re.fullmatch(pattern, name)) for name in names) / len(names)


def test_perf_names_and_annotates_java_methods(work, perf, start, java):
    pid = start(*java)
    record(work, perf, pid)
    assert "Spinner" not in perf("report", "--stdio", "-i", "perf.data", "--sort", "sym")
    work.jitsight("map", pid)
    assert "Spinner." in perf("report", "--stdio", "-i", "perf.data", "--sort", "sym")
    assert share(perf.leaves("perf.data"), r"Spinner\.\w+") > 0.8

    Path(f"/tmp/perf-{pid}.map").unlink()
    work.jitsight("map", "--jitdump", pid)
    work.jitsight("inspect", "-q", "--strict", f"/tmp/jit-{pid}.dump")
    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    assert share(perf.leaves(), r"Spinner\.\w+") > 0.8
    assert "imul" in perf("annotate", "--stdio", "-i", "out.data")
    assert work.stacks("perf.data").share(lambda stack: stack[-1].startswith("Spinner.")) > 0.8


def test_unfolds_inlined_methods(work, start, java):
    # Without the last flag, HotSpot describes only calls and safepoints, and mix has neither.
    pid = start(java[0], "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", *java[1:])
    unfolded = wait_until(lambda: re.search(r"(?s).*Spinner.spin->Spinner.mix\n.*", listing(work, pid, "--unfold")),
                          "the inlining")
    found = json.loads(work.jitsight("inspect", "--json", "-", input=unfolded[0]).stdout)
    assert found["problems"] == found["notes"] == []


def test_inlined_methods_reach_the_elf_file(work, perf, java):
    agent = BUILD / "libjitsight-jvmti.so"
    if not agent.exists() or b"libasan" in agent.read_bytes():
        pytest.skip("there is no JVMTI agent that a JVM can load")
    perf.record(java[0], f"-agentpath:{agent}=dir=.", *java[1:], "60000")
    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    (pack,) = work.path.glob("jitted-*.so")
    assert work.run(need("readelf"), "--debug-dump", pack).stderr == ""
    lines = work.run("nm", "-S", pack).stdout.splitlines()
    symbols = [line.split() for line in lines if line.endswith(" Spinner.spin")]
    addresses = [hex(int(start, 16) + at) for start, size, *_ in symbols for at in range(0, int(size, 16), 8)]
    for tool in ("addr2line", "llvm-addr2line", "eu-addr2line"):
        text = work.run(need(tool), "-f", "-i", "-e", pack, *addresses).stdout
        assert re.search(r"Spinner.mix.*\n.*Spinner.java:6\nSpinner.spin\n.*Spinner.java:10\n", text), tool


@pytest.mark.parametrize("home", [None, *matrix("node")], ids=lambda home: home.name if home else "default")
def test_perf_names_javascript(work, perf, start, home):
    pid = start(home / "bin/node" if home else need("node"), "-e", SPIN_JS)
    record(work, perf, pid)
    work.jitsight("map", pid)
    assert share(perf.leaves("perf.data"), r"spin|\(anonymous\).*") > 0.8
    work.jitsight("map", "--jitdump", pid)
    work.jitsight("inspect", "-q", "--strict", f"/tmp/jit-{pid}.dump")


def test_follows_no_link(work, start):
    pid = start(need("node"), "-e", SPIN_JS)
    (work.path / "precious").write_text("kept")
    path = Path(f"/tmp/perf-{pid}.map")
    path.unlink(missing_ok=True)
    path.symlink_to(work.path / "precious")
    work.jitsight("map", pid)
    assert (work.path / "precious").read_text() == "kept"
    assert not path.is_symlink() and path.stat().st_mode & 0o777 == 0o600


def test_leaves_a_map_that_the_target_writes(work, start):
    pid = start(need("node"), "--perf-basic-prof", "-e", SPIN_JS)
    assert "is writing" in work.jitsight("map", pid, status=1).stderr
    assert re.search(r" (JS|LazyCompile):", Path(f"/tmp/perf-{pid}.map").read_text())


def test_writes_into_a_container_as_its_user(work, perf):
    contained = (need("unshare"), "--pid", "--mount", "--fork", "--kill-child")
    if os.geteuid() != 0 or work.run(*contained, "true", status=None).returncode:
        pytest.skip("this needs root, and namespaces")
    as_nobody = (need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", need("node"))
    if work.run(*as_nobody, "-e", "", status=None, cwd="/").returncode:
        pytest.skip("other users cannot run this node")
    outer = work.start(*contained, "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh", *as_nobody, "-e", SPIN_JS,
                       cwd="/").pid
    pid = int(wait_until(Path(f"/proc/{outer}/task/{outer}/children").read_text, "the container"))
    wait_until(lambda: " spin\n" in listing(work, pid), "the hot function")
    let_run(pid, 0.5)
    record(work, perf, pid)

    assert "/tmp/perf-1.map in the target's container" in work.jitsight("map", pid).stderr
    (path,) = Path(f"/proc/{pid}/root/tmp").iterdir()
    assert (path.name, path.stat().st_uid, path.stat().st_gid) == ("perf-1.map", NOBODY, NOBODY)
    assert work.stacks("perf.data").share(lambda stack: re.match(r"spin|\(anonymous", stack[-1])) > 0.8


def test_says_what_it_cannot_map(work):
    assert "no JIT" in work.jitsight("map", work.start("sleep", "100").pid, status=1).stderr
    assert "no running process" in work.jitsight("map", 2**31 - 1, status=1).stderr
    work.jitsight("map", "--unfold", "--jitdump", "1", status=2)
    work.jitsight("map", 0, status=2)
