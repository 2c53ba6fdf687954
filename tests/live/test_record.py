"""`record`: whom it follows, how it ends, and what it does with bad input."""
import os
import pty
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import JITSIGHT, ORACLES, cpu_seconds, let_run, need_bpf, start_recorder, wait_until


@pytest.fixture
def family(work):
    return work.compile("family.c", "-O2", "-pthread")


def one_line(result):
    assert result.stderr.count("\n") == 1 and "; " in result.stderr, result.stderr
    return result.stderr


def test_follows_threads_children_and_exec(work, family):
    stacks = work.record("--", family, "all")
    for function in ("in_thread", "in_child", "after_exec"):
        assert 100 < stacks.where(lambda s: function in s).total() < 230
    assert stacks.share(lambda s: s[0] in ("[broken]", "[unknown]")) < 0.02
    assert len(work.info()["processes"]) == 3


def test_attach_counts_threads_that_start_meanwhile_once(work, family):
    target = work.start_warm(family, "relay", seconds=0.2)
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 8192))}
    before = cpu_seconds(target.pid)
    stacks = work.record("-p", target.pid, "-d", "1.5", **few_files)
    used = cpu_seconds(target.pid) - before
    # Every later thread descends from one that started during the attach, so a slip would double or empty it.
    assert 0.3 < stacks.where(lambda s: "runner" in s).total() / 999 / used < 1.15


def test_attach_to_a_process_whose_first_thread_has_left(work, family):
    target = work.start_warm(family, "orphan", seconds=0.05)
    assert work.attach(target, 0.2).share(lambda s: "for_ever" in s) > 0.95


def test_attach_to_several_ends_with_the_last(work, family):
    targets = [work.start(family, "forever") for _ in range(2)]
    recorder = start_recorder(work, "-p", ",".join(str(t.pid) for t in targets))
    for target in targets:
        let_run(target.pid, 0.11)
        assert recorder.poll() is None
        target.kill()
    assert recorder.wait(60) == 0
    assert {p["pid"] for p in work.info()["processes"]} == {t.pid for t in targets}


def test_exit_status_is_the_commands(work):
    work.jitsight("record", "--", "sh", "-c", "exit 7", status=7)
    work.jitsight("record", "--", "sh", "-c", "kill -KILL $$", status=137)


def test_duration_ends_a_launched_command(work, family):
    assert work.record("-d", "0.5", "--", family, "forever").share(lambda s: "for_ever" in s) > 0.8
    assert work.info()["runs"][0]["complete"]


def test_terminal_shows_progress_and_ctrl_c_ends_cleanly(work, family):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(work.path)
        os.execv(JITSIGHT, [JITSIGHT, "record", "--", family, "forever"])
    screen = b""
    try:
        while screen.count(b"jitsight: recording") < 2:
            screen += os.read(terminal, 4096)
        os.write(terminal, b"\x03")
        while b"jitsight report" not in screen:
            screen += os.read(terminal, 4096)
    finally:
        status = os.waitpid(pid, 0)[1]
        os.close(terminal)
    assert status == 0 and b"% lost" in screen
    assert work.stacks().share(lambda s: "for_ever" in s) > 0.8


def test_streams_and_keeps_the_commands_output_apart(work, family):
    with open(work.path / "streamed", "wb") as out:
        recorder = work.start(JITSIGHT, "record", "-o", "-", "--", "sh", "-c", f"echo hello; {family}",
                              stdout=out, stderr=subprocess.PIPE)
        errors = recorder.communicate()[1]
    assert errors.startswith("hello\n") and " samples in " in errors
    assert work.stacks("streamed").share(lambda s: "after_exec" in s) > 0.8


def test_software_event_with_a_count(work):
    work.record("-e", "page-faults", "-c", "10", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1",
                "conv=swab")
    info = work.info()
    assert info["streams"][0]["event"] == "page-faults" and 3 <= info["samples"] < 100


def test_hardware_event_works_or_says_why_not(work, family):
    result = work.jitsight("record", "-e", "cycles", "--", family, status=None)
    if result.returncode == 0:
        assert work.stacks().share(lambda s: "after_exec" in s) > 0.5
    else:
        assert result.returncode == 1 and "no hardware counter" in one_line(result)


def test_kernel_frames(work):
    if os.geteuid() != 0:
        pytest.skip("kernel frames take root")
    stacks = work.record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    assert stacks.share(lambda s: "vfs_read_[k]" in s and s[0] != "[broken]") > 0.7


def test_kernel_code_that_comes_later_takes_no_neighbours_name(work):
    need_bpf()
    if {Path(f"/proc/sys/net/core/bpf_jit_{name}").read_text() for name in ("enable", "kallsyms")} != {"1\n"}:
        pytest.skip("this kernel does not list compiled BPF programs")
    stacks = work.record("--", work.compile("kernel_code.c", "-O0"), input="bpf first\nbpf second\nseccomp\n")

    def seconds(caller, leaf):
        return stacks.where(lambda s: caller in s and re.fullmatch(leaf + r"_\[k]", s[-1])).total() / 999

    assert 0.5 < seconds("run_program", r"bpf_prog_\w+_first") < 1.1
    assert 0.5 < seconds("run_program", r"bpf_prog_\w+_second") < 1.1
    assert seconds("run_filter", r"\[kernel]") > 0.3 and seconds("run_filter", r"bpf_prog_\w+_(first|second)") == 0


@pytest.mark.parametrize("arguments", [[], ["-p", "0"], ["-F", "0", "true"], ["-p", "9999999", "true"],
                                       ["-d", "x", "true"], ["-e", "nonsense", "true"], ["--frobnicate"]])
def test_wrong_call(work, arguments):
    one_line(work.jitsight("record", *arguments, status=2))
    assert not list(work.path.iterdir())


def test_old_recording_is_kept_and_a_failed_start_leaves_it(work):
    recording = work.path / "jitsight.rec"
    recording.write_text("precious")
    assert "no running process" in one_line(work.jitsight("record", "-p", 2**31 - 1, status=1))
    assert "cannot run" in one_line(work.jitsight("record", "--", "./missing", status=1))
    assert [path.name for path in work.path.iterdir()] == ["jitsight.rec"] and recording.read_text() == "precious"

    work.jitsight("record", "--", "true")
    assert (work.path / "jitsight.rec.old").read_text() == "precious"
    assert recording.stat().st_mode & 0o777 == 0o600


def test_another_users_process_is_refused(work, family):
    target = work.start(family, "forever")
    assert "run as its owner" in one_line(work.as_nobody("record", "-p", target.pid, status=1))


def test_full_disk_at_the_start_runs_nothing(work):
    assert "No space left" in one_line(work.jitsight("record", "-o", "/dev/full", "--", "touch", "ran", status=1))
    assert not (work.path / "ran").exists()


def test_write_failure_later_keeps_the_target_and_what_was_written(work, family):
    target = work.start(family, "forever")
    small_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000))}
    assert "cannot write" in one_line(work.jitsight("record", "-p", target.pid, status=1, **small_files))
    assert target.poll() is None
    assert work.stacks().share(lambda s: "for_ever" in s) > 0.9


def test_files_that_are_no_recording_of_ours(work):
    (work.path / "text").write_text("some other file, long enough\n")
    assert "not a jitsight recording" in one_line(work.jitsight("report", "text", status=1))
    (work.path / "newer").write_bytes(b"JITSIGHT" + (2).to_bytes(8, "little"))
    assert "upgrade" in one_line(work.jitsight("report", "newer", status=1))


def test_recording_stands_alone(work):
    churn = work.compile(ORACLES / "churn.c", "-O1", "-g")
    work.jitsight("record", "--", churn, "--functions", 100)
    before = work.jitsight("report").stdout
    for path in (churn, *work.path.glob("jit-*.dump")):
        path.unlink()
    (work.path / "elsewhere").mkdir()
    shutil.move(work.path / "jitsight.rec", work.path / "elsewhere")
    assert work.jitsight("report", cwd=work.path / "elsewhere").stdout == before and "kind" in before


def test_killed_recorder_leaves_the_target_and_a_named_recording(work):
    churn = work.compile(ORACLES / "churn.c", "-O1", "-g")
    target = work.start(churn, "--functions", 1000000)
    recorder = work.start(JITSIGHT, "record", "-p", target.pid)
    wait_until(lambda: (work.path / "jitsight.rec").exists() and work.info()["samples"] > 1000, "two flushes")
    recorder.kill()
    recorder.wait()

    let_run(target.pid, 0.06)
    assert not work.info()["runs"][0]["complete"]
    work.score("--strict")
