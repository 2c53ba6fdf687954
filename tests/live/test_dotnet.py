""".NET, beyond its row of the table: the oracle, precompiled code, and what is asked of a running process."""
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import FOREVER, NOBODY, ORACLES, need, start_recording, take_priority, wait_until
from production import open_files
from runtimes import PROGRAMS, assembly, each, start_dotnet, warnings

pytestmark = [each("dotnet"), pytest.mark.usefixtures("tmp")]


def listings(work, target):
    """The maps and dumps that it has left, or has open. .NET 8 never closes a dump, so an empty one does not count."""
    opened = {os.readlink(link) for link in Path(f"/proc/{target.pid}/fd").iterdir() if link.stat().st_size}
    return {*(path for path in opened if f"-{target.pid}." in path), *work.written_to_tmp(target.pid)}


def is_named(stacks):
    return stacks.share(lambda s: "Demo.Hot.crunch" in s) >= 0.9


@pytest.mark.parametrize("mode", ["launch", "attach"])
@pytest.mark.parametrize("options", [[], ["--no-witness"], ["--sampler", "stop", "-F", 500]],
                         ids=["witness", "no-witness", "stop"])
def test_oracle(work, runtime, mode, options):
    command = [runtime.program, assembly(work, ORACLES / "Churn.cs")]
    if mode == "launch":
        work.record(*options, "--", *command, 2, preexec_fn=take_priority)
    else:
        # Code that is freed while .NET lists it has no name. That costs some 20 samples, however many follow.
        work.attach(start_dotnet(work, *command, FOREVER), 8, *options, preexec_fn=take_priority)
    work.score("--min-samples", 300, "--min-right", 99)


@pytest.mark.parametrize("mode", ["launch", "attach"])
def test_precompiled_methods_are_named(work, runtime, mode):
    never_recompile = {"DOTNET_TieredCompilation": "0"}
    if mode == "launch":
        work.record("--", *runtime.command(work), 0.5, "library", env=never_recompile)
    else:
        work.attach(start_dotnet(work, *runtime.command(work), FOREVER, "library", env=never_recompile), 0.5)
    report = work.report()
    hottest = report["functions"][0]
    assert "ArraySortHelper" in hottest["name"] and hottest["tiers"][0]["tier"] == "PreJIT"
    assert report["unnamed"] < 0.05 * report["samples"]


def test_overloads_are_told_apart_and_each_compilation_counts_once(work, runtime):
    command = [runtime.program, assembly(work, PROGRAMS / "Overloads.cs")]
    work.attach(start_dotnet(work, *command, env={"DOTNET_TieredCompilation": "0"}), 1)
    hottest = [(function["name"], function["signature"]) for function in work.report()["functions"][:2]]
    assert hottest == [("Overloads.Parse", "(string)"), ("Overloads.Parse", "(uint8[], System.Version)")]
    listing = work.jitsight("annotate", "-s", "Overloads.Parse(string)").stdout
    assert len(re.findall(r"%.* bytes at 0x", listing)) == 1


def test_output_is_switched_off_after_each_attach_and_begun_afresh(work, runtime):
    target = start_dotnet(work, runtime.program, assembly(work, ORACLES / "Churn.cs"), FOREVER)
    for _ in range(2):
        work.attach(target, 5, "--no-witness", preexec_fn=take_priority)
        assert not warnings(work)
        work.score("--min-samples", 200, "--min-right", 97)  # Samples from before the listing have no name.
        assert listings(work, target) == set() and target.poll() is None


def test_no_name_reaches_back_to_code_that_was_freed_before_the_listing(work, runtime):
    work.attach(work.start_ready(runtime.program, assembly(work, ORACLES / "Churn.cs"), FOREVER), 1, "--no-witness")
    work.score("--min-right", 45, "--min-samples", 200)  # Its first half second has no names.


def test_read_only_and_doctor_ask_nothing(work, runtime):
    target = work.start_ready(*runtime.command(work), FOREVER)
    work.jitsight("doctor", target.pid)
    assert not is_named(work.attach(target, 0.7, "--read-only"))
    assert "record without --read-only" in warnings(work)[0] and listings(work, target) == set()


def test_a_map_of_the_user_is_read_and_kept(work, runtime):
    target = work.start_ready(*runtime.command(work), FOREVER, env={"DOTNET_PerfMapEnabled": "3"})
    before = listings(work, target)
    try:
        assert is_named(work.attach(target, 0.3))
        assert before and listings(work, target) == before and all(map(os.path.exists, before))
    finally:
        for path in before:
            Path(path).unlink(missing_ok=True)


def test_without_the_socket_it_says_what_to_do(work, runtime):
    target = work.start_ready(*runtime.command(work), FOREVER, env={"DOTNET_EnableDiagnostics": "0"})
    work.attach(target, 0.7)
    warning, = warnings(work)
    assert "leave DOTNET_EnableDiagnostics on" in warning
    assert warning.partition("; ")[2] in work.jitsight("doctor", target.pid).stdout


def test_a_command_that_changes_its_user_is_told_where_to_write(work, tmp, runtime):
    work.path = tmp  # That user cannot reach pytest's folders, and perhaps not the runtime's.
    work.open_to_nobody()
    shutil.copytree(runtime.program.parent, tmp / "dotnet")
    command = [need("setpriv"), f"--reuid={NOBODY}", "dotnet/dotnet", runtime.command(work)[1]]
    work.record("--", *command, 0.2)
    name, value = re.search(r"set (\w+)=([^,]+)", warnings(work)[0]).groups()
    assert work.record("--", *command, 1, env={name: value}).share(lambda s: "Demo.Hot.crunch" in s) > 0.7


def test_a_process_too_young_to_ask_is_explained(work, runtime):
    work.record("-d", 0.35, "--", *runtime.command(work), FOREVER, env={"DOTNET_PerfMapEnabled": "0"})
    if work.info()["duration_ns"] > 0.45e9 or "libcoreclr" not in work.collapsed():
        pytest.skip("the machine is too busy for .NET to start and end within half a second")
    assert "first half second" in warnings(work)[0]


def test_a_silent_process_does_not_hold_up_the_end(work, runtime):
    target = start_dotnet(work, *runtime.command(work), FOREVER)
    recorder = start_recording(work, "-p", target.pid)
    wait_until(lambda: "Demo.Hot.crunch" in work.collapsed(), "names")
    target.send_signal(signal.SIGSTOP)
    recorder.terminate()

    # The time that it spends asleep, which a busy machine does not stretch.
    def awake_seconds():
        return sum(map(int, Path(f"/proc/{recorder.pid}/schedstat").read_text().split()[:2])) / 1e9

    began, awake = time.monotonic(), awake_seconds()
    os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
    assert time.monotonic() - began - (awake_seconds() - awake) < 1.9
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: not work.written_to_tmp(target.pid) and
               not any(f"perf-{target.pid}.map" in path for path in open_files(target.pid)), "its output to end")


def test_process_in_another_time_namespace(work, runtime):
    """Its socket is named by its start time, as it sees that."""
    shifted = [need("unshare"), "--time", "--monotonic", 300, "--boottime", 7000]
    if work.run(*shifted, "true", status=None).returncode:
        pytest.skip("a time namespace is not permitted")
    assert is_named(work.attach(start_dotnet(work, *shifted, *runtime.command(work), FOREVER), 0.5))
    assert not warnings(work)
