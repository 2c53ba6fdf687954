"""`dump`: the stacks, locks and deadlocks of each runtime, and that the target notices nothing."""
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import (FOREVER, JITSIGHT, NOBODY, ORACLES, TIMEOUT, WORKLOADS, Workspace, let_run, line_of, matrix,
                     need, require_samples, wait_until)
from nodes import node_fixture
from runtimes import each, start_dotnet
from test_java import JDKS
from test_library_profiles import Forth

HUNG_JAVA, HUNG_C, HUNG_JS, HUNG_RUBY = (WORKLOADS / name for name in ("Hung.java", "hung.c", "hung.js", "hung.rb"))
REENTRANT = "java.util.concurrent.locks.ReentrantLock$NonfairSync"
JAVA_DEADLOCKS = [[f"{kind}-deadlock-first", f"{kind}-deadlock-second"] for kind in ("lock", "monitor")]

pytestmark = pytest.mark.usefixtures("unstarved")
node = node_fixture()


class Dump:
    def __init__(self, result):
        self.json = json.loads(result.stdout)
        self.threads = {thread["name"]: thread for thread in self.json["threads"]}
        self.deadlocks = sorted(sorted(thread["name"] for thread in each["threads"]) for each in self.json["deadlocks"])

    def stack(self, name):
        return [frame["name"] for frame in self.threads[name]["frames"]]

    def line(self, name, source):
        """The innermost one of that file."""
        return next((frame["line"] for frame in self.threads[name]["frames"] if frame["file"].endswith(source.name)), 0)

    def wait(self, name):
        thread = self.threads[name]
        return thread["state"], *(thread["lock"][key] for key in ("name", "holder") if thread["lock"])


def dump(work, target, *options):
    return Dump(work.jitsight("dump", "--json", *options, target.pid))


def states(pid):
    return [path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")]


def settle(target, running):
    """A thread may have said that it is ready a moment before it blocks."""
    wait_until(lambda: states(target.pid).count("R") == running, "the threads to block")
    return target


def stop(target):
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: set(states(target.pid)) == {"T"}, "the target to stop")


def check_still_stopped(target):
    wait_until(lambda: set(states(target.pid)) == {"T"}, "the target to be stopped again")
    assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("built"))
    work.compile("hung.c", "-g", "-pthread")
    work.compile("waits.c", "-O2", "-pthread")
    work.compile("deny.c")
    return work.path


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    if not JDKS:
        pytest.skip("no JDK is installed")
    work = Workspace(tmp_path_factory.mktemp("classes"))
    work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", ORACLES / "Causes.java", HUNG_JAVA)
    return work.path


@pytest.fixture(params=JDKS, ids=str)
def jdk(request):
    return request.param


def test_java_oracle(work, classes):
    target = work.start(JDKS[0].java, "-cp", classes, "Causes", "stuck", FOREVER)
    found = wait_until(lambda: (found := dump(work, target)).deadlocks and found, "the deadlock")
    assert found.deadlocks == [["billing", "refunds"]]
    found = dump(work, target)
    for name, other in ("billing", "refunds"), ("refunds", "billing"):
        top = found.threads[name]["frames"][0]
        assert (top["name"], top["file"], top["line"]) == (
            "Causes.transfer", "Causes.java", line_of(ORACLES / "Causes.java", "stuck on this line"))
        assert found.wait(name) == ("blocked", "Causes$Ledger", other)
        assert found.threads[name]["lock"]["holder_tid"] == found.threads[other]["tid"]


def check_hung_java(found, pool_size):
    assert found.deadlocks == JAVA_DEADLOCKS and found.json["warnings"] == []
    for name, mark, lock, holder in [
        ("monitor-deadlock-first", "Wants a monitor", "Hung$Account", "monitor-deadlock-second"),
        ("lock-deadlock-second", "Wants a lock", REENTRANT, "lock-deadlock-first"),
        ("query-2", "Wants a monitor", "Hung$Table", "holder of the table"),
    ]:
        assert (found.line(name, HUNG_JAVA), *found.wait(name)[1:]) == (line_of(HUNG_JAVA, mark), lock, holder)
    assert found.line("spinner", HUNG_JAVA) == line_of(HUNG_JAVA, "Spins")
    assert {found.line(f"pool-{i}", HUNG_JAVA) for i in range(pool_size)} == {line_of(HUNG_JAVA, "Rests")}
    assert found.stack("deep").count("Hung.descend") == 3001
    assert not [name for thread in found.threads for name in found.stack(thread)
                if name in ("[partial]", "[broken]", "[truncated]")]


def test_java_threads_running_and_stopped(work, jdk, classes):
    target = settle(work.start_ready(jdk.java, "-cp", classes, "Hung", "platform", 40), running=1)
    found = dump(work, target)
    check_hung_java(found, 40)
    assert [found.wait(name)[0] for name in ("spinner", "query-0", "pool-0")] == ["running", "blocked", "waiting"]
    assert {thread["tid"] for thread in found.json["threads"]} >= {target.pid}

    text = work.jitsight("dump", "-p", target.pid).stdout
    assert text.count("Found a deadlock of 2 threads") == 2
    assert re.search(r'\n3 threads blocked on Hung\$Table <0x\w+>, held by "holder of the table"', text)
    assert re.search(r'\n"holder of the table" \(tid \d+\) waiting, and holding Hung\$Table\n', text)
    assert "\n40 threads waiting\n" in text and "and 8 more" in text
    assert "... this frame 2999 more times" in text
    assert "threads waiting in native code" in text
    # A timer may have just woken one of the JVM's own threads.
    assert not [group for group in text.split("\n\n") if "libjvm" in group and " waiting\n" in group]

    stop(target)
    found = dump(work, target)
    check_still_stopped(target)
    check_hung_java(found, 40)
    assert {thread["state"] for thread in found.json["threads"]} == {"stopped"}


def test_virtual_threads(work, jdk, classes):
    if jdk.version < 21:
        pytest.skip("virtual threads came with JDK 21")
    target = work.start_ready(jdk.java, "-Djdk.virtualThreadScheduler.parallelism=12", "-cp", classes, "Hung",
                              "virtual", 3000)
    found = dump(work, settle(target, running=1))
    check_hung_java(found, 3000)
    spinner = found.threads["spinner"]
    carrier, = (name for name, thread in found.threads.items()
                if not thread["virtual"] and thread["tid"] == spinner["carrier_tid"])
    assert spinner["virtual"] and found.stack("spinner")[-1].endswith("Continuation.enter")
    assert found.stack(carrier)[0].endswith("Continuation.enterSpecial")
    assert found.threads["pool-7"]["carrier_tid"] is None


def test_virtual_threads_beside_a_busy_collector(work, classes):
    if JDKS[-1].version < 21:
        pytest.skip("virtual threads came with JDK 21")
    target = work.start_ready(JDKS[-1].java, "-Djdk.virtualThreadScheduler.parallelism=12", "-XX:+UseSerialGC",
                              "-Xmn16m", "-Dcollect", "-cp", classes, "Hung", "virtual", 5000)
    found = dump(work, target)
    assert found.deadlocks == JAVA_DEADLOCKS
    assert {f"pool-{i}" for i in range(5000)} <= set(found.threads)


def test_thousands_of_java_threads(work, classes):
    """More than the lock reader's cache holds, and than a recording searches for a holder."""
    target = work.start_ready(JDKS[0].java, "-Xss512k", "-cp", classes, "Hung", "platform", 4200)
    check_hung_java(dump(work, settle(target, running=1)), 4200)


def test_busy_locks_are_no_deadlock(work, classes):
    """Threads are read at different times, and these often seem to wait for each other."""
    target = work.start_ready(JDKS[-1].java, "-cp", classes, "Hung", "busy")
    dumps = [dump(work, target) for _ in range(15)]
    assert not any(found.deadlocks for found in dumps)
    assert any(found.wait(f"busy-{i}")[0] == "blocked" for found in dumps for i in range(4))


@pytest.mark.parametrize("python", [sys.executable, *(home / "bin/python3" for home in matrix("python"))],
                         ids=["python", *(home.name for home in matrix("python"))])
def test_python_oracle(work, python):
    source = ORACLES / "causes.py"
    target = work.start(python, source, "stuck", FOREVER)
    line = line_of(source, "stuck on this line")

    def stuck():
        found = dump(work, target)
        return all(name in found.threads and found.line(name, source) == line for name in ("billing", "refunds"))
    wait_until(stuck, "both threads to be stuck")
    found = dump(work, settle(target, running=0))
    assert found.stack("billing")[0] == "transfer" and found.wait("billing") == ("waiting",)
    assert {frame["origin"] for frame in found.threads["billing"]["frames"]} == {"application", "standard"}
    assert dump(work, target, "--frames", "application").stack("refunds") == ["transfer"]
    whole = dump(work, target, "--frames", "all").threads["refunds"]["frames"]
    assert {"native", "application"} <= {frame["origin"] for frame in whole}
    assert whole[0]["origin"] == ("kernel" if os.access(f"/proc/{target.pid}/stack", os.R_OK) and not os.geteuid()
                                  else "native")


def test_a_running_interpreter_has_no_write_cut_short(work):
    writer = "import os\ndef write():\n  while os.write(1, bytes(1 << 22)) == 1 << 22: pass\nos.write(1, b'x')\nwrite()"
    target = work.start(sys.executable, "-S", "-c", writer, stdout=subprocess.PIPE)
    os.read(target.stdout.fileno(), 2)
    work.start("cat", stdin=target.stdout, stdout=subprocess.DEVNULL)
    for _ in range(20):
        assert dump(work, target).json["threads"][0]["frames"][-1]["name"].startswith("<module>")
    assert target.poll() is None


def test_node_running_and_stopped(work, node):
    target = work.start_warm(node.program, HUNG_JS, ready=True)
    for state in "running", "stopped":
        threads = dump(work, target).json["threads"]
        worker, = (thread for thread in threads if thread["frames"][0]["name"] == "awaitReply")
        assert worker["frames"][0]["line"] == line_of(HUNG_JS, "Waits")
        spin, caller, *_ = threads[0]["frames"]
        assert (threads[0]["state"], spin["name"], spin["file"]) == (state, "spin", str(HUNG_JS))
        assert caller["line"] == line_of(HUNG_JS, "Calls")
        stop(target)
    check_still_stopped(target)


@pytest.mark.parametrize("ruby", ["ruby", *(home / "bin/ruby" for home in matrix("ruby"))],
                         ids=["ruby", *(home.name for home in matrix("ruby"))])
def test_ruby_running_and_stopped(work, ruby):
    target = work.start_warm(need(ruby), "--disable-gems", HUNG_RUBY, ready=True, seconds=0.4)
    for _ in "running", "stopped":
        found = dump(work, target)
        assert found.line("billing of the customers", HUNG_RUBY) == line_of(HUNG_RUBY, "Wants a mutex")
        assert found.stack("refunds")[0] == "Thread::Mutex#lock"
        assert "Object#spin" in [frame["name"] for frame in found.json["threads"][0]["frames"]]
        assert "Object#spin" in found.stack("second spinner")
        stop(target)
    check_still_stopped(target)


def check_hung_native(found):
    assert found.deadlocks == [["billing", "refunds"]]
    assert found.wait("billing") == ("blocked", "pthread_mutex_t journal", "refunds")
    assert found.line("billing", HUNG_C) == line_of(HUNG_C, "Wants a mutex")
    assert found.stack(r"deep\x1b[2J").count("descend") == 2001


def test_native_program_of_an_ordinary_user(work, built):
    user = work.open_to_nobody()
    work.run("cp", built / "hung", built / "deny", ".")
    target = settle(work.start_ready("./hung", **user), running=1)
    found = Dump(work.as_nobody("dump", "--json", target.pid))
    check_hung_native(found)
    assert found.stack("hung")[:2] == ["spin", "main"] and found.json["uid"] == NOBODY

    # Threads that wait need no ptrace call.
    result = work.run("./deny", "ptrace", "./jitsight", "dump", "--json", target.pid, **user)
    check_hung_native(Dump(result))
    assert Dump(result).stack("hung") == ["[unknown]"]
    assert "a running thread has no stack" in result.stderr and "seccomp" in result.stderr

    others = work.start_ready("./hung")
    assert "not permitted to read" in work.as_nobody("dump", others.pid, status=1).stderr


def test_process_in_a_pid_namespace(work, built):
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("pid namespaces are not permitted")
    outer = work.start_ready(*namespace, built / "hung")
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    wait_until(lambda: states(pid).count("R") == 1, "the threads to block")
    check_hung_native(Dump(work.jitsight("dump", "--json", pid)))


def test_process_whose_first_thread_has_exited(work, built):
    target = settle(work.start_ready(built / "hung", "exit"), running=0)
    check_hung_native(dump(work, target))


def test_thread_that_a_debugger_has(work, built):
    target = settle(work.start_ready(built / "hung"), running=1)
    seize, interrupt = 0x4206, 0x4207
    assert ctypes.CDLL(None).ptrace(seize, target.pid, None, None) == 0
    assert "end any tracer" in dump(work, target).json["warnings"][0]
    ctypes.CDLL(None).ptrace(interrupt, target.pid, None, None)
    os.waitpid(target.pid, 0)
    found = dump(work, target)
    assert found.wait("hung") == ("stopped",) and found.stack("hung")[:2] == ["spin", "main"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only on x86-64 can an interrupted wait be resumed")
@pytest.mark.parametrize("mode, seconds", [("timeouts", 0.15), ("signals", 1)])
def test_target_sees_no_eintr_and_loses_no_signal(work, built, mode, seconds):
    target = work.start_ready(built / "waits", mode, seconds)
    dumps = 0
    while target.poll() is None:
        dumps += not work.jitsight("dump", target.pid, status=None).returncode
    require_samples(dumps, 3)
    assert target.communicate(timeout=TIMEOUT)[0].split()[0] == "0"


def test_process_that_ends_meanwhile(work, built):
    for delay_ms in range(0, 40, 2):
        target = work.start_ready(built / "waits", "crowd", FOREVER)
        dumper = work.start(JITSIGHT, "dump", "--json", target.pid, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        time.sleep(delay_ms / 1000)
        target.kill()
        output, messages = dumper.communicate(timeout=TIMEOUT)
        if dumper.returncode:
            assert dumper.returncode == 1 and not output and re.search("ended|has exited", messages), messages
        else:
            assert "main" in [frame["name"] for frame in json.loads(output)["threads"][0]["frames"]]


@each("dotnet", "erlang")
def test_runtimes_that_announce_their_code(work, runtime, tmp):
    target = start_dotnet(work, *runtime.command(work), float(FOREVER))

    def names():
        return [frame["name"] for thread in dump(work, target).json["threads"] for frame in thread["frames"]]
    assert any(runtime.family.hot in names() for _ in range(5))  # It spends a little of its time elsewhere.
    assert not work.written_to_tmp(target.pid)


def test_dormant_jit_is_woken(work):
    forth = Forth(work)
    print(": endless begin 0 until ; endless", file=forth.process.stdin, flush=True)
    let_run(forth.process.pid, 0.05)
    assert dump(work, forth.process).json["threads"][0]["frames"][0]["name"] == "endless"


def test_stopped_jit_is_not_asked_for_names(work):
    forth = Forth(work)
    print(": endless begin 0 until ; endless", file=forth.process.stdin, flush=True)
    let_run(forth.process.pid, 0.05)
    stop(forth.process)
    assert "resume it with SIGCONT" in dump(work, forth.process).json["warnings"][-1]
    assert not forth.dump.exists()


@pytest.mark.parametrize("arguments, status, complaint", [
    ([], 2, "name one process"), ([1, 2], 2, "at most one"), (["--frames", "some", 1], 2, "--frames takes"),
    ([2**31 - 1], 1, "no running process")])
def test_wrong_call(work, arguments, status, complaint):
    assert complaint in work.jitsight("dump", *arguments, status=status).stderr
