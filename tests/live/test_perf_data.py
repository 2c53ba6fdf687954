"""The readers, opening a perf.data with no step between."""
import json
import shlex
import shutil
import subprocess

import pytest

from harness import CPUS, JITSIGHT, ORACLES, TIMEOUT, Stacks
from jitfiles import CALLCHAIN_DEFERRED, PID, Dump, PerfData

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


@pytest.mark.parametrize("ids", ["--buildid-all", "--buildid-mmap"], ids=["in the header", "in each mapping"])
def test_takes_a_replaced_program_from_the_cache(work, perf, ids):
    perf.record("-g", ids, *perf.churn())
    perf("buildid-cache", "--update", "churn")  # With the second option, an older perf keeps no copy.
    (work.path / "churn").unlink()
    work.compile(ORACLES / "churn.c", "-O0")
    score(work, "perf.data")

    shutil.rmtree(work.path / "home")
    result = work.jitsight("export", "-f", "collapsed", "perf.data")
    assert "churn has changed" in result.stderr and "via_" not in result.stdout


@pytest.mark.parametrize("compression", [[], ["-z"]], ids=["plain", "compressed"])
def test_opens_a_folder_from_threads(work, perf, compression):
    """The workload changes CPU, so its mappings and its samples are in different files."""
    command = shlex.join(perf.churn())
    perf.record("-g", "--threads", *compression, "sh", "-c",
                f"taskset -c {CPUS[0]} {command} & sleep 0.2; taskset -pc {CPUS[-1]} $!; wait")
    score(work, "perf.data")
    samples = len(perf("script", "-i", "perf.data", "-F", "tid", "-G").splitlines())
    assert work.info("perf.data")["samples"] == samples
    assert "name its folder" in work.jitsight("report", "perf.data/data", status=1).stderr

    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    perf.score(perf.script("out.data"))

    part = max((work.path / "perf.data").glob("data.*"), key=lambda path: path.stat().st_size)
    part.write_bytes(part.read_bytes()[:-3])
    assert "cut short" in work.jitsight("report", "perf.data").stderr


def test_joins_deferred_call_chains(work):
    """Each sample is in `leaf`, and only its deferred chain says who called that."""
    leaf, one, other = ADDRESS, ADDRESS + 0x100, ADDRESS + 0x200
    for pid in PID, PID + 1:
        (work.path / f"perf-{pid}.map").write_text(f"{leaf:x} 10 leaf\n{one:x} 10 one\n{other:x} 10 other\n")
    data = PerfData(chains=True).start(1).mmap(2, ADDRESS, 0x1000).fork(3, PID + 1)
    data.deferred_sample(10, leaf, cookie=7).deferred_sample(11, leaf, cookie=7)
    data.deferred_sample(12, leaf, cookie=7, pid=PID + 1).deferred_chain(13, 7, [leaf, other + 5], pid=PID + 1)
    data.round().round().round().deferred_chain(20, 7, [leaf, one + 5]).deferred_sample(21, leaf, cookie=7)
    data.deferred_sample(30, leaf, cookie=8)  # Its chain is lost, and the next one is not its own.
    data.deferred_sample(40, leaf, cookie=9).deferred_chain(41, 9, [leaf, other + 5])
    data.deferred_sample(50, leaf, cookie=10).write(work.path)
    assert work.stacks("-p", PID, "perf.data") == {("one", "leaf"): 3, ("other", "leaf"): 1, ("leaf",): 2}
    assert work.stacks("-p", PID + 1, "perf.data") == {("other", "leaf"): 1}


def test_current_perf(work, perf, current_perf):
    """Its build ids are in the mappings, and it can defer call chains."""
    perf.need_events()
    work.run(*current_perf, *perf.RECORD[1:], "--call-graph", "fp,defer", "-k", "mono", "-o", "perf.data",
             *perf.churn())
    if not any(record[0] == CALLCHAIN_DEFERRED for record in PerfData.read(work.path / "perf.data").records):
        pytest.skip("this kernel does not defer call chains")
    work.jitsight("inject", "-i", "perf.data", "-o", "out.data")
    perf.score(work.run(*current_perf, *perf.SCRIPT[1:], "-i", "out.data").stdout)

    (work.path / "churn").unlink()
    work.compile(ORACLES / "churn.c", "-O0")
    score(work, "perf.data")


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
