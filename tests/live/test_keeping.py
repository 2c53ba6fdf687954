"""A recording outlives whatever goes wrong around it, and a reader says what it lacks."""
import re
import resource
import shlex
from subprocess import PIPE

import pytest

from harness import JITSIGHT, ROOT, TIMEOUT, start_recorder, wait_until
from production import open_files


@pytest.fixture
def target(work):
    return work.start(work.compile("family.c", "-O2", "-pthread"), "forever")


def files(work):
    return sorted(path.name for path in work.path.iterdir() if path.name != "family")


def suggested_command(messages):
    return [JITSIGHT, *shlex.split(messages.split("`")[-2])[1:]]


def test_page_replaces_its_recording(work, target):
    work.jitsight("record", "-d", 0.1, "-p", target.pid, "-o", "X.HTML")
    assert files(work) == ["X.HTML"] and (work.path / "X.HTML").read_text().lower().startswith("<!doctype html")


def test_killed_recorder_leaves_the_recording_and_no_pile(work, target):
    for _ in range(3):
        recorder = start_recorder(work, "-p", target.pid, output="x.html")
        assert "x.html.rec" in recorder.stderr.readline()
        wait_until(lambda: work.info("x.html.rec")["samples"], "a flush")
        recorder.kill()
        recorder.wait()
    assert files(work) == ["x.html.rec", "x.html.rec.old"]
    assert work.stacks("x.html.rec").share(lambda stack: "for_ever" in stack) > 0.9


def test_killed_writer_leaves_no_draft(work):
    merge = work.start(JITSIGHT, "merge", "-o", "all.rec", "-", stdin=PIPE)
    wait_until(lambda: any(path.startswith(f"{work.path}/") for path in open_files(merge.pid)), "the draft")
    merge.kill()
    merge.wait(TIMEOUT)
    assert not files(work)


@pytest.mark.parametrize("room", [40_000, 6_000], ids=["for the recording", "for a part of it"])
def test_lack_of_room_keeps_the_recording_and_says_where(work, target, room):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    duration = ["-d", 0.3] if room > 10_000 else []
    result = work.jitsight("record", *duration, "-p", target.pid, "-o", "it's a.html", status=1, **limit)
    assert files(work) == ["it's a.html.rec"]
    work.run(*suggested_command(result.stderr))
    assert (work.path / "it's a.html").stat().st_size > 40_000


@pytest.mark.parametrize("name", ["a b;$(c).rec", "-o.rec", "it's"])
def test_suggested_command_can_be_pasted(work, name):
    messages = work.jitsight("record", "-o", name, "--", "true").stderr
    work.run("sh", "-c", f"PATH={JITSIGHT.parent}; {messages.split('`')[-2]}")
    assert (work.path / "profile.html").exists()


READERS = ["report", "report --json", "info --json", "annotate", "export -f collapsed", "export -o x.html",
           "merge -o all.rec good.rec", "diff good.rec", "diff -o x.svg good.rec"]


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_warns_of_a_cut_or_damaged_file(work, reader):
    good = (ROOT / "tests/recordings/v1.rec").read_bytes()
    (work.path / "good.rec").write_bytes(good)
    assert "warning" not in work.jitsight(*reader.split(), "good.rec").stderr

    flipped = bytearray(good + good)
    flipped[len(good) // 2] ^= 1
    for content, said in [(good[:-1], "cut short"), (good[:-50] + good, "cut short|damaged"), (flipped, "damaged"),
                          (good + good[:9], "damaged"), (good + good[:len(good) // 2], "cut short")]:
        (work.path / "bad.rec").write_bytes(content)
        assert re.search(f"warning: bad.rec is ({said})", work.jitsight(*reader.split(), "bad.rec").stderr)
