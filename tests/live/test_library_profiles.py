"""JITs that use libjitsight or libopagent, as jitsight and perf then show them."""
from collections import Counter
from subprocess import PIPE

import pytest

from harness import BUILD, ROOT, Workspace, require_samples, start_recorder, stop_recorder, wait_until
from library import Dump, link_flags, perf_inject, perf_record

FORTH = BUILD / "examples/forth"
COLLATZ = ROOT / "examples/collatz.fs"
DEFINITIONS = COLLATZ.read_text().rpartition(";")[0] + ";\n"
FRAME_POINTERS = ["-O0", "-fno-omit-frame-pointer"]
HERE = {"JITDUMPDIR": "."}

pytestmark = pytest.mark.skipif(not FORTH.exists(), reason="these JITs generate x86-64")


def below(stacks, caller):
    """The user frames under a caller, joined, with their shares of its samples."""
    counts = Counter()
    for stack, count in stacks.where(lambda stack: caller in stack).items():
        counts[";".join(f for f in stack[stack.index(caller) + 1:] if not f.endswith("_[k]"))] += count
    require_samples(counts.total(), 21, stacks)
    return Counter({frames: count / counts.total() for frames, count in counts.items()})


def hottest_line(work, function):
    [annotation] = work.annotations(function)
    line = max(annotation["lines"], key=lambda line: line["self"])
    return f"{annotation['file']}:{line['line']}"


def perf_leaves(work, fields):
    return Counter(work.run("perf", "script", "-i", "named", "-G", "-F", fields).stdout.split())


class Forth:
    """The example JIT, dormant and with the words of collatz.fs, taking commands from a pipe."""

    def __init__(self, work):
        self.process = work.start(FORTH, "--dormant", stdin=PIPE, stdout=PIPE, env=HERE)
        self.dump = work.path / f"jit-{self.process.pid}.dump"
        self.tell(DEFINITIONS)

    def tell(self, program):
        print(program, "7 .", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "7\n"

    def announced(self):
        return Dump.read(self.dump) if self.dump.exists() and self.dump.stat().st_size else Dump()


def test_the_example_is_named_with_its_inlined_words_and_lines(work):
    shares = below(work.record("--", FORTH, COLLATZ, env=HERE), "total")
    assert {"steps", "steps;next", "steps;next;halve", "steps;next;triple", "steps;next;odd?"} <= set(shares)
    assert {word for frames in shares for word in frames.split(";")} <= {"", "steps", "next", "halve", "triple", "odd?"}
    assert hottest_line(work, "halve") == f"{COLLATZ}:2"


def test_a_dormant_jit_is_woken_while_idle_and_sleeps_afterwards(work):
    forth = Forth(work)
    assert not list(work.path.glob("jit-*"))

    recorder = start_recorder(work, "-p", forth.process.pid)
    wait_until(lambda: forth.announced().names() == ["odd?", "halve", "triple", "next", "steps", "total"], "a replay")
    forth.tell(": early 0 drop 0 drop 300000 total drop ; early")
    stop_recorder(recorder)
    assert below(work.stacks(), "early")["total;steps"] > 0.1
    wait_until(lambda: forth.announced().stops == [0], "sleep")

    # The same address gets another word, unseen.
    forth.tell("forget early : late 0 drop 0 drop 300000 total drop ;")
    assert "late" not in forth.announced().names()
    recorder = start_recorder(work, "-p", forth.process.pid)
    forth.tell("late")
    stop_recorder(recorder)
    stacks = work.stacks()
    assert stacks.share(lambda stack: "late" in stack) > 0.9
    assert not any("early" in frame or frame.startswith("[jit") for stack in stacks for frame in stack)


def test_map_wakes_it_and_lists_the_code_that_exists_now(work):
    forth = Forth(work)
    for visit, (program, last_word) in enumerate([("", "total"), ("forget total : sum 1 + ;", "sum")], 1):
        forth.tell(program)
        lines = work.jitsight("map", "-o", "-", forth.process.pid).stdout.splitlines()
        assert [line.split()[2] for line in lines] == ["odd?", "halve", "triple", "next", "steps", last_word]
        wait_until(lambda: forth.announced().stops == [0] * visit, "sleep")


def test_it_sleeps_when_the_recorder_is_killed(work):
    forth = Forth(work)
    recorder = start_recorder(work, "-p", forth.process.pid)
    wait_until(lambda: forth.announced().loads, "a replay")
    recorder.kill()
    wait_until(lambda: forth.announced().stops == [0], "sleep")
    forth.tell(": unseen ;")
    assert "unseen" not in forth.announced().names()


def test_read_only_wakes_nothing(work):
    forth = Forth(work)
    recorder = start_recorder(work, "-p", forth.process.pid, "--read-only")
    forth.tell("100000 total")
    assert "left dormant" in stop_recorder(recorder)
    assert not list(work.path.glob("jit-*"))


def test_a_wake_up_that_fails_is_reported(work):
    (work.path / "gone").mkdir()
    forth = work.start(FORTH, "--dormant", stdin=PIPE, stdout=PIPE, env={"JITDUMPDIR": "gone"})
    print(DEFINITIONS, "7 . : endless begin 0 until ; endless", file=forth.stdin, flush=True)
    forth.stdout.readline()
    (work.path / "gone").rmdir()
    work.attach(forth, 0.3)
    assert "cannot write its jitdump" in work.summary


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("jit"))
    return work.compile("described_jit.c", *FRAME_POINTERS, *link_flags("jitsight"))


@pytest.mark.parametrize("shape", [[], ["frameless"]])
def test_moves_tiers_and_unwind_data_reach_the_profile(work, described, shape):
    stacks = work.record("--", described, "move", *shape)
    assert below(stacks, "before")["first"] > 0.95
    assert below(stacks, "elsewhere")["[stub second]"] > 0.95
    assert stacks.share(lambda stack: "first" in stack and "before" not in stack) < 0.01, "that code has moved away"
    assert stacks.share(lambda stack: stack[-1].startswith("[jit ")) > 0.1
    assert "turbo" in work.jitsight("report", "--jit").stdout


def test_names_end_where_logging_stopped(work, described):
    assert "raise its max_bytes" in work.jitsight("record", "--", described, "full").stderr
    stacks = work.stacks()
    assert below(stacks, "before")["first"] > 0.95
    assert not stacks.where(lambda stack: "after" in stack and "first" in stack)


def test_a_producers_lateness_makes_a_doubtful_name_ambiguous(work, described):
    stacks = work.record("--no-witness", "--", described, "late")
    assert below(stacks, "after")["[ambiguous: first | successor]"] > 0.95


def test_perf_takes_the_dump_and_its_unwind_data(work, described):
    perf_record(work, "--call-graph", "dwarf,4096", "-F", 200, described, "move", "frameless")
    perf_inject(work)
    leaves = perf_leaves(work, "ip,sym")
    assert leaves["first"] > 10 and leaves["second"] > 5
    assert work.run("perf", "script", "-i", "named", "-F", "ip,sym").stdout.count(" before\n") > 5


@pytest.fixture(scope="module")
def oprofile_jit(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("jit")).compile("oprofile_jit.c", *FRAME_POINTERS, *link_flags("opagent"))


def test_an_oprofile_jit_is_profiled_by_name_and_line(work, oprofile_jit):
    work.record("--no-witness", "--", oprofile_jit, env=HERE)
    work.score("--min-samples", 100)
    assert [hottest_line(work, "kind0"), hottest_line(work, "kind1")] == ["kind0.src:2", "kind1.src:12"]
    assert len(Dump.read(*work.path.glob("jit-*.dump")).retired) == 40


def test_perf_shows_an_oprofile_jits_lines(work, oprofile_jit):
    perf_record(work, "-F", 200, oprofile_jit, env=HERE)
    perf_inject(work)
    leaves = perf_leaves(work, "ip,sym,srcline")
    assert leaves["kind0.src:2"] > 0.9 * leaves["kind0"] > 5 and leaves["kind1.src:12"] > 0.9 * leaves["kind1"] > 5
