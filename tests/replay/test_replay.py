"""Saved samples and memory of real runtimes give exactly the same stacks, with no runtime installed."""
import difflib
import functools
import re
from collections import defaultdict

import pytest

from harness import BUILD, FOREVER
from replayed import FIXTURES, OTHER_CPU, as_tree, collapsed, parse, replay

FAMILIES = ("hotspot", "v8", "python", "ruby", "php", "luajit")
PROLOGUE_SIZE = 16
IN_TIME_US = 2000  # No runtime frees code and reuses its address sooner.


def each(pattern="*", families=FAMILIES):
    found = [path for family in families for path in sorted(FIXTURES.glob(f"{family}-{pattern}.zst"))]
    return pytest.mark.parametrize("fixture", found, ids=lambda path: path.stem)


@functools.cache
def samples_of(fixture, *options):
    result = replay(fixture, *options)
    if result.returncode == OTHER_CPU:
        pytest.skip(result.stderr)
    assert (result.returncode, result.stderr) == (0, "")
    return parse(result.stdout)


@each()
def test_stacks_are_as_expected(fixture):
    expected, actual = fixture.with_suffix(".txt").read_text(), as_tree(samples_of(fixture))
    if actual != expected:
        changes = difflib.unified_diff(expected.splitlines(), actual.splitlines(), "expected", "actual", lineterm="")
        pytest.fail("\n".join(list(changes)[:200]), pytrace=False)


@each("3.11-calls", ["python"])
def test_a_timed_replay_unwinds_the_same_samples(fixture):
    """An interpreter has no inlined frames, so the recorder's frames are those that are printed."""
    timed = samples_of(fixture)[300:]
    samples, frames, nanoseconds = map(int, replay(fixture, "time", "300").stdout.split())
    assert (samples, frames) == (len(timed), sum(len(sample.stack) for sample in timed)) and nanoseconds > 0


def test_a_new_capture_replays_to_its_own_stacks(work):
    target = work.start_ready(work.compile("recursion.c", "-O1"), 5, FOREVER)
    live = work.run(BUILD / "tests/replay/capture", target.pid, "perf", 50, "fixture").stdout
    assert len(parse(live)) == 50 and replay(work.path / "fixture").stdout == live


# The expected stacks are only what the readers once said. The tests below judge them by the workloads.

@each("*-churn")
def test_no_name_is_wrong(work, fixture):
    """Some batches were read far too late on purpose. A frame that was read late may be unnamed."""
    samples = samples_of(fixture)
    work.score("--min-samples", 150, "--min-right", 50, collapsed=collapsed(samples))
    in_time = [sample for sample in samples if sample.age_us <= IN_TIME_US]
    work.score("--min-samples", 20, "--min-right", 100, collapsed=collapsed(in_time))


@each("*-churn", ("python", "ruby", "php", "luajit"))
def test_a_capture_keeps_its_names_when_their_addresses_are_reused(fixture):
    late = [sample.stack for sample in samples_of(fixture, "late")]
    assert len(late) > 150 and late == [sample.stack for sample in samples_of(fixture)[:len(late)]]


@each("*-churn")
def test_functions_that_are_no_longer_sampled_are_forgotten(fixture):
    samples_of(fixture)  # Skips it on another CPU.
    left, made = map(int, re.findall(r"\d+", replay(fixture, "slow").stderr))
    assert made > 40 and left <= 8


@each(families=("python", "ruby", "php", "luajit"))
def test_what_was_forgotten_gets_the_same_name_again(fixture):
    expected = [sample.stack for sample in samples_of(fixture)]
    assert [sample.stack for sample in parse(replay(fixture, "slow").stdout)] == expected


@each("*-calls")
def test_no_call_is_skipped_or_made_up(fixture):
    chains, broken = set(), 0
    for sample in samples_of(fixture):
        names = (re.match(r"(?:Calls\.|Object#)?([a-e])_(\d) ", frame) for frame in sample.stack)
        chain = [(name[1], int(name[2])) for name in names if name]
        assert chain == [(chain[0][0], depth + 1) for depth in range(len(chain))], sample.stack
        broken += bool(chain) and sample.stack[0] in ("[broken]", "[truncated]")
        chains.add(tuple(chain))
    assert len(chains) > 6 and broken <= len(samples_of(fixture)) / 500


@each("*-calls", ("hotspot", "v8"))
def test_prologues_and_stubs_are_covered(fixture):
    in_code = [(sample.stack[-1].startswith("[stub "), sample.offset) for sample in samples_of(fixture) if sample.pc]
    assert sum(is_stub for is_stub, _ in in_code) > 20
    assert sum(not is_stub and offset < PROLOGUE_SIZE for is_stub, offset in in_code) > 20


@each("*-churn", ("hotspot", "v8"))
def test_reused_addresses_are_covered(fixture):
    kinds_at = defaultdict(set)
    for sample in samples_of(fixture):
        if sample.pc:
            kinds_at[sample.pc // 256].update(re.findall(r"kind\d", sample.stack[-1]))
    assert any(len(kinds) > 1 for kinds in kinds_at.values())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("workload", ["calls", "churn"])
def test_an_old_and_a_new_version_are_covered(family, workload):
    assert len(list(FIXTURES.glob(f"{family}-*[0-9]-{workload}.zst"))) >= 2
