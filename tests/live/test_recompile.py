"""`record --recompile`: what it gives, and that a JVM which cannot take it comes to no harm."""
import json
import os
import re
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

import test_java
from cgroups import Cgroup
from harness import (BUILD, FOREVER, JITSIGHT, NOBODY, ORACLES, WORKLOADS, Workspace, children_of, let_run, matrix,
                     need, require_samples, start_recorder, stop_recorder, wait_for_recorder, wait_until)
from test_containers import innermost
from test_java import JDKS, private_copy

any_jdk, matrix_jdk = test_java.any_jdk, test_java.matrix_jdk  # Fixtures.
pytestmark = pytest.mark.skipif(not JDKS, reason="no JDK is installed")
in_matrix = pytest.mark.skipif(not matrix("jdk"), reason="runs in `make matrix`")

RECOMPILE = ("--recompile", "-F", 4999)
SHARES = {"Shares.ten": 0.1, "Shares.thirty": 0.3, "Shares.sixty": 0.6}
AGENT_WARNING = re.compile(r"WARNING: (A JVM TI agent|If a serviceability tool|Dynamic loading of agents).*\n")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", ".",
                 ORACLES / "Shares.java", WORKLOADS / "Stubborn.java")
        return work.path


@pytest.fixture
def shares(work, classes):
    """Starts Shares.java, and gives it once it is warm. With -Xbatch, that takes a known amount of CPU time."""
    def start(jdk, *flags, prefix=(), **options):
        for file in classes.glob("Shares*.class"):
            shutil.copy(file, work.path)
        target = work.start(*prefix, jdk.java, "-Xbatch", *flags, "-cp", ".", "Shares", FOREVER,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        target.jvm = innermost(target.pid, "java")
        let_run(target.jvm, 0.5)
        return target
    return start


def info_so_far(work):
    result = work.jitsight("info", "--json", status=None)
    return json.loads(result.stdout) if result.returncode == 0 else {"notes": [], "counters": {}}


def methods_recompiled(work):
    return info_so_far(work)["counters"].get("recompiled_methods", 0)


def await_verdicts(work, recorder, count=1):
    """Waits until that many warm-ups have ended or been refused, and gives their notes."""
    def verdicts():
        assert recorder.poll() is None
        found = [note["text"] for note in info_so_far(work)["notes"] if "JVM" in note["text"]]
        return len(found) >= count and found
    return wait_until(verdicts, "the JVM to recompile")


def recompile(work, pid, seconds=0.3, *options):
    """Records until --recompile has succeeded or failed, and then for that much CPU time. Gives its note."""
    (work.path / "jitsight.rec").unlink(missing_ok=True)
    recorder = start_recorder(work, "-p", pid, *RECOMPILE, *options)
    [verdict] = await_verdicts(work, recorder)
    let_run(pid, seconds)
    work.summary = stop_recorder(recorder)
    return verdict


def leaf_share(stacks, name):
    return stacks.share(lambda stack: stack[-1] == name)


def assert_shares(stacks, within):
    stacks = stacks.where(lambda stack: "Shares.main" in stack)
    require_samples(stacks.total(), 4 / within ** 2)  # Four standard deviations.
    assert {name: leaf_share(stacks, name) for name in SHARES} == pytest.approx(SHARES, abs=within)


def files_left(pid):
    """The socket is not among them: it is the JVM's, which removes it as it exits."""
    own_pid = re.search(r"NSpid:.*\t(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    folders = [Path(f"/proc/{pid}/root", name) for name in ("tmp", "var/tmp", "dev/shm", "run", "dev")]
    return [file for folder in [*folders, Path(f"/proc/{pid}/cwd")]
            for pattern in (f".jitsight*-{pid}.so", f".attach_pid{own_pid}") for file in folder.glob(pattern)]


def agents_in(pid):
    return set(re.findall(r"\S*jitsight-agent\S*", Path(f"/proc/{pid}/maps").read_text()))


def assert_unharmed(target, printed=""):
    """Ends it. A SIGQUIT out of place would have done so already, or have printed a thread dump."""
    let_run(target.jvm, 0.05)
    assert files_left(target.jvm) == []
    os.kill(target.jvm, signal.SIGTERM)
    assert AGENT_WARNING.sub("", target.communicate()[0]) == printed


def socket_of(target):
    return Path(f"/tmp/.java_pid{target.jvm}")


def test_shares_are_exact_and_the_warm_up_is_left_out(matrix_jdk, shares, work):
    target = shares(matrix_jdk, "-XX:+UnlockDiagnosticVMOptions")
    assert re.fullmatch(rf"JVM {target.pid} recompiled \d hot methods? in .* s", recompile(work, target.pid, 1))
    stacks, everything = work.stacks(), work.stacks("--with-warm-up")
    assert_shares(stacks, 0.03)
    assert leaf_share(stacks, "Shares.bystander") < 0.02
    assert work.info()["samples"] == stacks.total()

    said = f"{everything.total() - stacks.total()} samples from before --recompile took effect are left out"
    assert said in work.summary and said in work.jitsight("report").stderr
    assert "--recompile, without its warm-up" in work.jitsight("export", "-f", "html").stdout
    assert work.info("--with-warm-up")["approximate"] > 100 + 10 * work.info()["approximate"]

    # The code stays exact, so a second run asks for nothing and takes no longer.
    assert "--recompile" not in work.jitsight("record", "-p", target.pid, *RECOMPILE, "-d", 0.6).stderr
    assert leaf_share(work.stacks(), "Shares.sixty") > 0.4
    flags = work.run(matrix_jdk.home / "bin/jcmd", target.pid, "VM.flags", "-all").stdout
    assert re.search(r"DebugNonSafepoints\s+:?= false", flags)
    assert_unharmed(target)


@pytest.mark.parametrize("phases", [["loop", "early"], pytest.param(["lambda"], marks=in_matrix)], ids="-".join)
def test_stubborn_code_beside_another_agent(matrix_jdk, work, classes, phases):
    (work.path / "META-INF").mkdir()
    (work.path / "META-INF/MANIFEST.MF").write_text("Premain-Class: Stubborn\nCan-Retransform-Classes: true\n")
    agent = shutil.make_archive(work.path / "agent", "zip", work.path, "META-INF")
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::applyAsLong",
             "-XX:CompileCommand=dontinline,Stubborn::early", f"-javaagent:{agent}"]
    if matrix_jdk.version > 8:  # Whose own launcher fails the check.
        flags.append("-Xcheck:jni")
    target = work.start_ready(matrix_jdk.java, *flags, "-cp", classes, "Stubborn", *phases, stdin=subprocess.PIPE)
    target.jvm = target.pid
    let_run(target.pid, 0.3)

    recorder, asked = start_recorder(work, "-p", target.pid, *RECOMPILE), 0
    for number, phase in enumerate(phases):
        if number:
            print(file=target.stdin, flush=True)
        asked = wait_until(lambda: (count := methods_recompiled(work)) > asked and count, "the JVM to recompile")
        let_run(target.pid, 0.2)
    stop_recorder(recorder)

    rows = {row["name"]: row for row in work.functions("--thread", "worker")}
    for phase in phases:
        row = rows[f"Stubborn.in{phase.title()}"]
        require_samples(row["self"], 200)
        compiled = sum(tier["self"] for tier in row["tiers"] if tier["kind"] == "optimized" and tier["inlined"])
        assert compiled > 0.9 * row["self"]
    info = work.info("--thread", "worker")
    assert info["approximate"] < 0.05 * info["samples"]
    assert_unharmed(target)


@in_matrix
def test_class_that_is_being_initialized_is_passed_over(matrix_jdk, work, classes):
    target = work.start_ready(matrix_jdk.java, "-Xbatch", "-cp", classes, "Stubborn", "init", stdin=subprocess.PIPE)
    target.jvm = target.pid
    let_run(target.pid, 0.3)
    summary = work.jitsight("record", "-p", target.pid, *RECOMPILE, "-d", 0.5).stderr
    assert "kept the old code" in summary
    assert_unharmed(target)


@pytest.mark.parametrize("flag, cause", [
    ("-XX:+DisableAttachMechanism", "it has -XX:+DisableAttachMechanism; start it without"),
    pytest.param("-XX:-EnableDynamicAgentLoading", "start it with -XX:+EnableDynamicAgentLoading", marks=in_matrix),
    ("-Xrs", "it has -Xrs, and no attach socket"),
], ids=["closed", "no-agents", "Xrs"])
def test_jvm_that_takes_no_attach(matrix_jdk, shares, work, flag, cause):
    if "Dynamic" in flag and matrix_jdk.version < 11:
        pytest.skip("this JDK has no such flag")
    target = shares(matrix_jdk, flag)
    socket_of(target).unlink(missing_ok=True)
    assert cause in recompile(work, target.pid, 0.1)
    assert f"warning: cannot recompile in JVM {target.pid}" in work.summary
    assert "attach with --recompile" not in work.summary
    assert work.stacks() == work.stacks("--with-warm-up") != {}
    assert not agents_in(target.pid)
    assert_unharmed(target)


def in_container(*mounts):
    """Runs a command as nobody, with pids of its own, after these shell commands."""
    if os.geteuid() != 0 or subprocess.run([need("unshare"), "--pid", "--fork", "--mount-proc", "true"]).returncode:
        pytest.skip("namespaces take root")
    script = "; ".join([*mounts, 'exec "$@"'])
    return ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", script, "sh",
            need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def hardened(jdk, tmp_options):
    """As `docker run --read-only --tmpfs /tmp` leaves it: only /dev, which is root's, can hold a library."""
    kept = next((home.parent.resolve() for home in matrix("jdk")), jdk.home)  # It may lie in what is mounted over.
    return in_container("mount -t tmpfs -o mode=755 none /dev", "mknod -m 666 /dev/urandom c 1 9",
                        "mkdir /dev/kept /dev/app", f"mount --bind {kept} /dev/kept", "cp *.class /dev/app",
                        "cd /dev/app", "for at in /tmp /var/tmp /run; do mount -t tmpfs -o noexec none $at; done",
                        f"mkdir -p {kept}", f"mount --bind /dev/kept {kept}", f"mount -o remount,{tmp_options} /tmp")


def test_hardened_container_of_another_user(matrix_jdk, shares, work):
    target = shares(matrix_jdk, prefix=hardened(matrix_jdk, "noexec"))
    assert "recompiled" in recompile(work, target.jvm)
    assert_shares(work.stacks(), 0.1)
    assert [path.startswith("/dev/.") for path in agents_in(target.jvm)] == [True]
    assert_unharmed(target)


def test_agent_needs_no_library(work):
    """So it loads beside musl too."""
    listing = work.run(need("readelf"), "--dynamic", "--dyn-syms", BUILD / "agents/recompile/recompile-agent.so").stdout
    assert "Agent_OnAttach" in listing and "NEEDED" not in listing and not re.search(r" UND +\S", listing)


def test_other_targets_and_read_only(work):
    assert "--recompile had no effect" in work.jitsight("record", "--recompile", "--", "true").stderr
    assert "--recompile changes the target" in work.jitsight("record", "--recompile", "--read-only", "--", "true",
                                                             status=2).stderr


@in_matrix
def test_duration_and_export_leave_the_warm_up_out(any_jdk, shares, work):
    target = shares(any_jdk)
    summary = work.jitsight("record", "-p", target.pid, *RECOMPILE, "-d", 0.4, "-o", "profile.svg").stderr
    shown, seconds = re.search(r"(\d+) samples in ([\d.]+) s", summary).groups()
    assert "are left out" in summary and float(seconds) >= 0.3
    assert f"all ({shown} samples" in (work.path / "profile.svg").read_text()
    assert_unharmed(target)


@in_matrix
def test_two_jvms_one_of_which_has_xrs(matrix_jdk, shares, work):
    targets = [shares(matrix_jdk), shares(matrix_jdk, "-Xrs")]
    recorder = start_recorder(work, "-p", ",".join(str(target.pid) for target in targets), *RECOMPILE)
    assert all("recompiled" in verdict for verdict in await_verdicts(work, recorder, 2))
    for target in targets:
        let_run(target.pid, 0.2)
    stop_recorder(recorder)
    for target in targets:
        assert_shares(work.stacks("-p", target.pid), 0.1)
        assert_unharmed(target)


@in_matrix
def test_jvm_with_the_flag_or_launched_needs_no_agent(any_jdk, shares, work):
    target = shares(any_jdk, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
    assert_shares(work.attach(target, 1, *RECOMPILE), 0.1)
    assert "recompile" not in work.summary and not socket_of(target).exists()
    assert_unharmed(target)

    result = work.jitsight("record", *RECOMPILE, "--", any_jdk.java, "-XX:+DisableAttachMechanism", "Shares", 2)
    assert "recompile" not in result.stderr.replace(str(work.path), "")
    assert leaf_share(work.stacks(), "Shares.bystander") < 0.02


@in_matrix
def test_jvm_that_is_starting(matrix_jdk, shares, work, classes):
    target = work.start(matrix_jdk.java, "-cp", classes, "Shares", FOREVER, stdout=subprocess.PIPE,
                        stderr=subprocess.STDOUT)
    target.jvm = target.pid
    work.attach(target, 2, *RECOMPILE)
    assert leaf_share(work.stacks(), "Shares.bystander") < 0.02
    assert_unharmed(target)


@in_matrix
def test_deleted_socket(matrix_jdk, shares, work):
    target = shares(matrix_jdk, "-XX:+StartAttachListener")
    socket_of(target).unlink()
    assert ("recompiled" if matrix_jdk.version >= 17 else "its attach socket is gone") in recompile(work, target.pid)
    assert_unharmed(target)


@in_matrix
def test_library_without_symbols(any_jdk, shares, work):
    copy, libjvm = private_copy(any_jdk, work)
    work.run(need("strip"), libjvm)
    target = shares(copy)
    assert "recompiled" in recompile(work, target.pid)
    assert_unharmed(target)


@in_matrix
def test_read_only_tmp(any_jdk, shares, work):
    target = shares(any_jdk, prefix=hardened(any_jdk, "ro"))
    assert "(Read-only file system); mount a tmpfs there" in recompile(work, target.jvm)
    assert_unharmed(target)


@in_matrix
def test_user_namespace_and_stop_sampler(matrix_jdk, shares, work):
    target = shares(matrix_jdk, prefix=[*hardened(matrix_jdk, "exec"), "unshare", "--map-root-user"])
    assert "recompiled" in recompile(work, target.jvm, 0.3, "--sampler", "stop", "-F", 499)
    assert leaf_share(work.stacks(), "Shares.sixty") > 0.3
    assert_unharmed(target)


@in_matrix
def test_ordinary_user_inside_a_hardened_container(any_jdk, shares, work):
    """No folder will do, so the agent stays in memory."""
    target = shares(any_jdk, prefix=hardened(any_jdk, "noexec"))
    shutil.copy(JITSIGHT, f"/proc/{target.jvm}/root/dev/app")
    summary = work.run(need("nsenter"), "-t", target.jvm, "--mount", "--pid", "-S", NOBODY, "-G", NOBODY,
                       "/dev/app/jitsight", "record", "-p", 1, "--recompile", "-d", 0.5, "-o", "/tmp/out").stderr
    assert "JVM 1 recompiled" in summary
    assert agents_in(target.jvm) == {"/memfd:jitsight-agent"}
    assert_unharmed(target)


@in_matrix
def test_jvm_at_its_limit_of_threads(any_jdk, shares, work):
    """It would exit for want of a thread to listen."""
    memberships = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = [(Path("/sys/fs/cgroup", kind), name) for _, kind, name in memberships if kind in ("pids", "")][0]
    try:
        cgroup = Cgroup(own[0], f"{own[1].rstrip('/')}/jitsight-test-{uuid.uuid4().hex}")
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    with cgroup:
        if not (cgroup.path / "pids.max").exists():
            pytest.skip("this cgroup has no pids controller")
        target = shares(any_jdk, "-XX:+UseSerialGC", "-XX:-UseDynamicNumberOfCompilerThreads", prefix=cgroup.command())
        (cgroup.path / "pids.max").write_text((cgroup.path / "pids.current").read_text())
        assert "raise pids.max" in recompile(work, target.pid)
        (cgroup.path / "pids.max").write_text("max")
        assert_unharmed(target)


def start_while_stopping(work, target):
    """Stops the JVM between the samples that call for an attach and the attach. Gives the recorder."""
    recorder = start_recorder(work, "-p", target.pid, *RECOMPILE)
    let_run(target.pid, 0.1)
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: files_left(target.pid) or agents_in(target.pid), "the attach to begin")
    return recorder


@in_matrix
@pytest.mark.parametrize("listens", [False, True], ids=["signalled", "listening"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_recorder_ends_during_the_attach_of_a_stopped_jvm(any_jdk, shares, work, listens, ending):
    target = shares(any_jdk, *["-XX:+StartAttachListener"] * listens)
    recorder = start_while_stopping(work, target)
    os.killpg(recorder.pid, ending)
    messages = recorder.communicate()[1]
    assert ending == signal.SIGKILL or "ended before --recompile took effect" in messages
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: not files_left(target.pid), "the files to go")
    assert_unharmed(target)


@in_matrix
def test_other_tool_is_attaching(any_jdk, shares, work):
    """Its file is there, so the signal is its to send."""
    target = shares(any_jdk)
    trigger = Path(f"/tmp/.attach_pid{target.pid}")
    trigger.touch()
    try:
        recorder = start_recorder(work, "-p", target.pid, *RECOMPILE, "-d", 0.3)
        wait_until(lambda: children_of(recorder.pid), "the attach to begin")
        let_run(target.pid, 0.2)
        assert not socket_of(target).exists()
        target.send_signal(signal.SIGQUIT)
        assert "recompiled" in wait_for_recorder(recorder)
    finally:
        trigger.unlink()
    assert_unharmed(target)
