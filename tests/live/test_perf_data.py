"""The readers, opening a perf.data with no step between."""
import json
import shutil
import subprocess

import pytest

from harness import JITSIGHT, ORACLES, TIMEOUT, Stacks
from jitfiles import PID, Dump, PerfData

ADDRESS = 0x700000


def score(work, *arguments):
    work.score("--strict", "--min-samples", "200", collapsed=work.collapsed(*arguments))


@pytest.mark.parametrize("recording, workload", [
    (("-g",), ("--image", "image.so")),
    (("-g", "-z"), ("--move",)),
    (("--call-graph", "dwarf,4096", "-z"), ("--nested",)),
], ids=["frame-pointers", "compressed", "dwarf"])
def test_names_every_generation(work, perf, recording, workload):
    perf.record(*recording, *perf.churn(*workload))
    score(work, "perf.data")
    assert work.info("perf.data")["samples"] == len(perf("script", "-i", "perf.data", "-F", "tid", "-G").splitlines())


def test_reads_the_pipe_form(work, perf):
    perf.need_events()
    recorder = work.start(*perf.RECORD, "-k", "mono", "-g", "-z", "-o", "-", *perf.churn(), stdout=subprocess.PIPE)
    collapsed = work.jitsight("export", "-f", "collapsed", "-", stdin=recorder.stdout).stdout
    recorder.communicate(timeout=TIMEOUT)
    work.score("--strict", "--min-samples", "200", collapsed=collapsed)


def test_every_reader_opens_one(work, perf):
    perf.record("-g", "-e", "page-faults", *perf.churn("--functions", "2", "--life-us", "100000"))
    assert "kind1_gen1" in work.jitsight("report", "perf.data").stdout
    assert "rdi" in work.jitsight("annotate", "perf.data", "-s", "kind1_gen1").stdout
    assert "main" in work.jitsight("diff", "perf.data", "perf.data", "--json").stdout
    assert "kind1_gen1" not in work.collapsed("--event", "page-faults", "perf.data")

    expected = work.stacks("perf.data")
    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    assert work.stacks("out.data") == expected
    work.jitsight("merge", "-o", "jitsight.rec", "perf.data")
    for path in (work.path / "churn", *work.path.glob("jit-*")):
        path.unlink()
    assert work.stacks() == expected


def test_takes_a_replaced_program_from_the_cache(work, perf):
    perf.record("-g", "--buildid-all", *perf.churn())  # Else perf keeps only files that a sample ended in.
    (work.path / "churn").unlink()
    work.compile(ORACLES / "churn.c", "-O0")
    score(work, "perf.data")

    shutil.rmtree(work.path / "home")
    result = work.jitsight("export", "-f", "collapsed", "perf.data")
    assert "churn has changed" in result.stderr and "via_" not in result.stdout


def test_names_kernel_frames_as_perf_does(work, perf):
    perf.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50")
    ours = {stack[-1].removesuffix("_[k]") for stack in work.stacks("perf.data") if stack[-1].endswith("_[k]")}
    names = perf.leaves("perf.data")
    if not ours or ours == {"[kernel]"}:
        pytest.skip("this user cannot see into the kernel")
    assert max(names, key=names.count).partition(".")[0] in ours


def test_finds_a_moved_dump_or_says_that_it_is_missing(work):
    for folder in ("old", "new", "other"):
        (work.path / folder).mkdir()
    dump = Dump().load(20, ADDRESS, "found").write(work.path / "old")
    PerfData().start(10, dump).mmap(11, ADDRESS, 0x1000).sample(30, ADDRESS).write(work.path / "new")

    dump = dump.rename(work.path / "other" / dump.name)
    result = work.jitsight("export", "-f", "collapsed", "new/perf.data")
    assert f"jit-{PID}.dump" in result.stderr and "--jit-dir" in result.stderr and "found" not in result.stdout
    assert work.collapsed("new/perf.data", "--jit-dir", "other") == "found 1\n"
    assert "missing" in work.jitsight("report", "new/perf.data", "--jit-dir", "missing", status=1).stderr
    dump.rename(work.path / "new" / dump.name)
    assert work.collapsed("new/perf.data") == "found 1\n"


def test_a_jitdump_outranks_a_map(work):
    dump = Dump().load(20, ADDRESS, "first").load(40, ADDRESS, "second").write(work.path)
    (work.path / f"perf-{PID}.map").write_text("700000 10 $first\n700000 10 $second\n700100 10 only here\n")
    data = PerfData().start(10, dump).mmap(11, ADDRESS, 0x1000)
    data.sample(15, ADDRESS).sample(30, ADDRESS).sample(50, ADDRESS).sample(60, ADDRESS + 0x100).write(work.path)
    assert work.stacks("perf.data") == Stacks.parse("first 2\nsecond 1\nonly here 1")


def test_says_what_is_wrong_with_a_recording(work):
    dump = Dump().load(20, ADDRESS, "first").load(40, ADDRESS, "second").write(work.path)
    data = PerfData(monotonic=False).start(10, dump).mmap(11, ADDRESS, 0x1000).sample(30, ADDRESS).sample(31, ADDRESS)
    (work.path / "perf.data").write_bytes(data.piped()[:-3])
    result = work.jitsight("export", "-f", "collapsed", "perf.data")
    assert result.stdout == "[ambiguous: first | second] 1\n"
    assert "-k mono" in result.stderr and "cut short" in result.stderr


def test_converts_counter_stamps_by_this_boot(work, perf):
    """With -k mono, perf keeps no scale for the CPU's counter, but it does say which boot it ran in."""
    source = (ORACLES / "churn.c").read_text()
    head, cut, announcements = source.partition("static void open_announcements")
    announcements, end, rest = announcements.partition("static void run_for")
    ticked = announcements.replace("now_ns(), 0 }", "now_ns(), 1 }").replace("now_ns()", "__builtin_ia32_rdtsc()")
    (work.path / "ticked.c").write_text(head + cut + ticked + end + rest)
    work.compile(work.path / "ticked.c", "-O1", "-fno-omit-frame-pointer")
    perf.record("-g", "./ticked", "--functions", "100", "--life-us", "5000")
    assert json.loads(work.run(JITSIGHT, "inspect", "--json", "-q", *work.path.glob("jit-*")).stdout)["flags"] == 1

    work.score("--strict", "--min-samples", "200", "--min-right", "90", collapsed=work.collapsed("perf.data"))
    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    perf.score(perf.script("out.data"), "--min-right", "90")
