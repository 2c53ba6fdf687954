"""doctor under each kind of denial: it must agree with record, and its fixes must work."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, JITSIGHT, ORACLES, WORKLOADS, need, need_bpf

MACHINE_CHECKS = ["perf_events", "kernel_frames", "locked_memory", "bpf", "ptrace"]

# Locked memory is counted by user, so this one is not shared with other tests.
USER = 50000 + os.getpid() % 10000


class Report(dict):
    """The checks by name."""

    def __init__(self, result):
        self.json = json.loads(result.stdout)
        super().__init__({check["name"]: check for check in self.json["checks"]})
        assert result.returncode == (self["record"]["status"] == "failed") == (self.json["sampler"] is None)
        assert all(bool(check["fix"]) == (check["status"] in ("warning", "failed")) for check in self.values())

    def statuses(self, *names):
        return [self[name]["status"] for name in names]


def doctor(work, *arguments, under=()):
    return Report(work.run(*under, program(work), "doctor", "--json", *arguments, status=None))


def program(work):
    return "./jitsight" if (work.path / "jitsight").exists() else JITSIGHT


def as_user(work, *capabilities):
    """The words that run a command unprivileged. That user may be unable to reach the folders above this one."""
    work.open_to_nobody()
    shutil.copy(JITSIGHT, work.path)
    names = ",".join(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities) or "-all"
    return [need("setpriv"), f"--reuid={USER}", f"--regid={USER}", "--clear-groups", f"--inh-caps={names}",
            f"--ambient-caps={names}"]


def need_perf_for_users():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")


def recorded_sampler(work, under):
    result = work.run(*under, program(work), "record", "--", "true", status=None)
    return work.info()["streams"][0]["sampler"] if result.returncode == 0 else None


def test_root_may_do_everything(work):
    need_bpf()
    report = doctor(work)
    assert list(report) == [*MACHINE_CHECKS, "record"] and set(report.statuses(*report)) == {"ok"}
    assert report.json["sampler"] == recorded_sampler(work, []) == "perf"


@pytest.mark.parametrize("calls, warned, sampler", [("perf_event_open", {"perf_events"}, "stop"),
                                                    ("ptrace", {"ptrace"}, "perf"),
                                                    ("bpf", {"bpf"}, "perf"),
                                                    ("perf_event_open,ptrace", {"perf_events", "ptrace"}, None)])
def test_a_seccomp_filter_is_recognised(work, monkeypatch, calls, warned, sampler):
    need_bpf()
    if "ptrace" in calls:
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # The leak check needs ptrace itself.
    under = [work.compile("deny.c"), calls]
    report = doctor(work, under=under)
    assert {name for name in report if report[name]["status"] == "warning"} == warned
    assert all("seccomp" in report[name]["finding"] + report[name]["fix"] for name in warned)
    assert (report.statuses("kernel_frames", "locked_memory") == ["skipped"] * 2) == ("perf_events" in warned)
    assert report.json["sampler"] == recorded_sampler(work, under) == sampler


def test_the_capabilities_that_it_asks_for_are_enough(work):
    need_bpf()
    need_perf_for_users()
    report = doctor(work, under=as_user(work))
    assert report.statuses("perf_events", "kernel_frames", "bpf", "record") == ["ok", "warning", "warning", "ok"]
    assert "`sysctl kernel.perf_event_paranoid=1`" in report["kernel_frames"]["fix"]

    capabilities = re.findall(r"CAP_\w+", report["bpf"]["fix"])
    report = doctor(work, under=as_user(work, *capabilities))
    assert report["bpf"]["status"] == "ok" and "kallsyms" in report["kernel_frames"]["finding"]

    capabilities += re.findall(r"CAP_\w+", report["kernel_frames"]["fix"])
    assert doctor(work, under=as_user(work, *capabilities))["kernel_frames"]["status"] == "ok"


def test_the_locked_memory_that_it_asks_for_is_enough(work):
    need_perf_for_users()

    def limited(kilobytes):
        return [need("prlimit"), f"--memlock={kilobytes * 1024}", *as_user(work)]

    check = doctor(work, under=limited(0))["locked_memory"]
    summary = work.run(*limited(0), program(work), "record", "--", "true").stderr
    assert check["status"] == "warning" and f"{check['finding']}; {check['fix']}" in summary
    wanted = int(re.fullmatch(r"raise ulimit -l to (\d+)", check["fix"])[1])
    assert doctor(work, under=limited(wanted))["locked_memory"]["status"] == "ok"


def test_the_process_of_another_user_is_refused(work):
    report = doctor(work, work.start("sleep", 1000).pid, under=as_user(work))
    assert report.statuses("ptrace", "runtime", "record") == ["warning", "skipped", "failed"]
    assert "its owner" in report["record"]["fix"]


@pytest.mark.parametrize("scope, fix", [(0, "CAP_SYS_PTRACE"), (1, "sysctl kernel.yama.ptrace_scope=0"), (3, "boot")])
def test_the_fix_for_ptrace_follows_yama(work, scope, fix):
    """The setting is a plain file, in a mount namespace of the test's own."""
    user = as_user(work)
    if work.run(need("unshare"), "--mount", "true", status=None).returncode:
        pytest.skip("mount namespaces are not permitted")
    script = ('mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && '
              f'echo {scope} >/proc/sys/kernel/yama/ptrace_scope && exec "$@"')
    report = doctor(work, work.start("sleep", 1000).pid, under=["unshare", "--mount", "sh", "-c", script, "sh", *user])
    assert fix in report["ptrace"]["fix"]


@pytest.mark.parametrize("command, runtime, sampler", [
    (["java", "-Xint", WORKLOADS / "Spinner.java"], "HotSpot", "perf"),
    (["node", "-e", "for (;;);"], "V8", "perf"),
    (["/usr/bin/python3", "-c", "while True: pass"], "CPython", "perf"),
], ids=["java", "node", "python"])
def test_a_runtime_is_recognised(work, command, runtime, sampler):
    target = work.start_warm(need(command[0]), *command[1:], seconds=0.15, stdout=subprocess.DEVNULL)
    report = doctor(work, target.pid)
    assert report.json["runtimes"] == [runtime]
    assert report["runtime"]["status"] == "ok" and report.json["sampler"] == sampler


@pytest.mark.parametrize("announce, status", [("jitdump", "ok"), ("map", "ok"), ("none", "warning")])
def test_an_unknown_jit_is_judged_by_its_names(work, announce, status):
    target = work.start_warm(work.compile(ORACLES / "churn.c"), "--announce", announce, "--functions", 1000000,
                             seconds=0.15, stdout=subprocess.DEVNULL)
    report = doctor(work, target.pid)
    Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    assert report.json["runtimes"] == [] and report["runtime"]["status"] == status


def test_a_dormant_jit_is_not_woken(work):
    forth = work.start(BUILD / "examples/forth", "--dormant", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                       env={"JITDUMPDIR": "."})

    def tell(words):
        print(words, "7 .", file=forth.stdin, flush=True)
        assert forth.stdout.readline() == "7\n"

    tell(": one 1 ;")
    report = doctor(work, forth.pid)
    tell(": two 2 ;")
    assert report.json["runtimes"] == ["libjitsight"] and report["runtime"]["status"] == "ok"
    assert not list(work.path.glob("jit-*"))


def test_the_text_says_what_the_json_does(work):
    under = [work.compile("deny.c"), "perf_event_open"]
    target = work.start_ready("sh", "-c", "echo ready; read line", stdin=subprocess.PIPE)
    report = doctor(work, target.pid, under=under)
    assert report.json["pid"] == target.pid and "only native code" in report["runtime"]["finding"]

    expected = []
    for check in report.values():
        expected.append(f"{check['status']} {check['name']} {check['finding']}")
        expected += [f"fix: {check['fix']}"] if check["fix"] else []
    text = work.run(*under, JITSIGHT, "doctor", target.pid).stdout
    assert [" ".join(line.split()) for line in text.splitlines()] == expected


@pytest.mark.parametrize("arguments, status, complaint", [([2**31 - 1], 1, "no running process"), ([0], 2, "PID"),
                                                          ([1, 2], 2, "at most one")])
def test_a_wrong_call_is_explained(work, arguments, status, complaint):
    result = work.jitsight("doctor", *arguments, status=status)
    assert complaint in result.stderr and result.stdout == ""
