"""record --rotate: whole recordings with no gap between them, within a limit on disk use."""
import signal
from contextlib import suppress

import pytest

from harness import TIMEOUT, build_churn, start_recorder, stop_recorder, wait_until
from production import figure, merge, recordings

ROTATE = ["--rotate", "100ms", "-o", "out"]


def disk_use(folder):
    used = 0
    for path in list(folder.iterdir()):
        with suppress(FileNotFoundError):
            used += path.stat().st_blocks * 512
    return used


def test_loses_no_sample_between_periods(work):
    """Every page fault is a sample, so the right number is known."""
    summary = work.jitsight("record", *ROTATE, "-e", "page-faults", "-c", 1, "--stack-size", 512, "--",
                            work.compile("faults.c", "-O0"), 4000).stderr
    files = recordings(work)
    assert len(files) == figure(summary, "recordings") >= 5 and files == recordings(work, "*")
    merge(work, files)
    assert work.stacks().where(lambda stack: stack[-1] == "touch").total() == 4000
    info = work.info()
    assert (info["samples"], info["lost"]) == (figure(summary, "samples"), 0)
    assert all(run["complete"] for run in info["runs"])


def test_each_recording_stands_alone(work):
    """The one function is announced once, in the first period."""
    work.jitsight("record", *ROTATE, "--", build_churn(work), "--functions", 1, "--life-us", 800_000)
    files = [path for path in recordings(work) if work.stacks(path).where(lambda stack: "via_0" in stack)]
    assert len(files) >= 3
    for path in files:
        work.score("--min-samples", 1, "--min-right", 100, collapsed=work.collapsed(path))
        assert [process["name"] for process in work.info(path)["processes"] if process["samples"]][-1] == "churn"
        assert path.stat().st_mode & 0o777 == 0o600


def test_an_announcement_after_the_rotation_still_counts(work):
    """Nearly every rotation falls between a function's first run and its announcement."""
    work.jitsight("record", "--rotate", "300ms", "-o", "out", "--no-witness", "--late-window", "1s", "--",
                  build_churn(work), "--functions", 30, "--slots", 30, "--life-us", 47_000, "--late-us", 45_000)
    merge(work, recordings(work))
    work.score("--min-samples", 50, "--min-right", 99)


def test_stays_within_the_disk_limit_and_deletes_only_its_own(work):
    folder = work.path / "out"
    folder.mkdir()
    strangers = [folder / name for name in ("a.rec", "jitsight-20200101T000000.000Z.rec.keep", "jitsight-1.rec")]
    for path in strangers:
        path.touch()
    oldest = [folder / f"jitsight-20200101T0000{second:02}.000Z.rec" for second in range(30)]
    for path in oldest:
        path.write_bytes(bytes(20_000))

    recorder = start_recorder(work, "--rotate", "1h", "--max-disk", "256K", "-F", 4000, "--stack-size", 1024, "--",
                              build_churn(work), "--functions", TIMEOUT * 1000, "--life-us", 1000, output="out")
    uses = []
    wait_until(lambda: uses.append(disk_use(folder)) or not any(path.exists() for path in oldest), "room to be made")
    summary = stop_recorder(recorder)
    assert 128 << 10 < max(uses + [disk_use(folder)]) <= 256 << 10
    assert figure(summary, "recordings") >= 2, "a period that outgrows its share ends early"
    assert figure(summary, "old") >= len(oldest) and all(path.exists() for path in strangers)


def test_takes_over_what_a_killed_recorder_left(work):
    target = work.start(build_churn(work), "--functions", TIMEOUT * 500)
    recorder = start_recorder(work, "--rotate", "1h", "-p", target.pid, output="out")
    [path] = recordings(work, "*.open")
    wait_until(lambda: work.info(path)["samples"] > 50, "a flush")
    assert "another jitsight is recording" in work.jitsight("record", *ROTATE, "-p", target.pid, status=1).stderr
    recorder.send_signal(signal.SIGKILL)
    recorder.communicate()

    work.jitsight("record", *ROTATE, "--", "true")
    assert not recordings(work, "*.open")
    work.score("--min-samples", 30, collapsed=work.collapsed(path.with_suffix(".rec")))


def test_passes_on_the_exit_status(work):
    work.jitsight("record", "--rotate", 1, "--", "sh", "-c", "exit 7", status=7)
    assert recordings(work, folder="jitsight-recordings")
    assert (work.path / "jitsight-recordings").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("arguments, message", [
    (["--rotate", "1ms"], "100ms or more"),
    (["--rotate", "soon"], "takes a time"),
    (["--rotate", 1, "--max-disk", "10K"], "256K or more"),
    (["--rotate", 1, "--max-disk", "1GG"], "takes a size"),
    (["--rotate", 1, "--max-disk", "nan"], "takes a size"),
    (["--max-disk", "1G"], "needs --rotate"),
    (["--rotate", 1, "-o", "-"], "names a folder"),
    (["--rotate", 1, "-o", "x.html"], "names a folder"),
    (["--rotate", 1, "-o", "file"], "is a file"),
    (["--rotate", 1, "--label", "a=b"], "need --push"),
])
def test_explains_a_wrong_call(work, arguments, message):
    (work.path / "file").write_text("mine")
    assert message in work.jitsight("record", *arguments, "--", "touch", "ran", status=2).stderr
    assert [path.read_text() for path in work.path.iterdir()] == ["mine"]
