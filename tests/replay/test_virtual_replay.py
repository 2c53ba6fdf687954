"""Virtual threads, from saved runs of JDKs that need not be installed."""
from collections import Counter

from mounts import NAME_OF_WAITER, is_sure, is_wrong, methods_of
from test_replay import each, samples_of

DEPTH = 3


@each("*-mounts", ("hotspot",))
def test_frames_in_the_heap_are_the_callers(fixture):
    samples = samples_of(fixture)
    assert not [sample for sample in samples if is_wrong(sample.thread, sample.stack, DEPTH)]
    burning = [sample for sample in samples if "burn" in methods_of(sample.stack)]
    assert len(burning) > 100 and all(is_sure(sample.stack) for sample in burning)
    assert {sample.thread for sample in burning} == {f"{kind}-{i}" for kind in ("dear", "cheap") for i in range(3)}


@each("*-mounts", ("hotspot",))
def test_stacks_are_whole_while_frames_are_being_moved(fixture):
    for verb in ("freeze", "thaw"):
        moving = [sample.stack for sample in samples_of(fixture) if any(verb in frame for frame in sample.stack)]
        assert len(moving) > 3 and all(map(is_sure, moving))


@each("*-mounts", ("hotspot",))
def test_a_capture_keeps_its_callers_when_the_heap_changes(fixture):
    late = samples_of(fixture, "late")
    assert not [sample for sample in late if is_wrong(sample.thread, sample.stack, DEPTH)]
    assert sum("burn" in methods_of(sample.stack) and is_sure(sample.stack) for sample in late) > 50


@each("*-parked", ("hotspot",))
def test_every_parked_thread_is_found_after_it_has_moved(fixture):
    samples = samples_of(fixture)
    assert all(is_sure(sample.stack) and not is_wrong(sample.thread, sample.stack, DEPTH) for sample in samples)
    waits = Counter(method for sample in samples for method in methods_of(sample.stack) if method in NAME_OF_WAITER)
    looks = sum(sample.thread == "root-0" for sample in samples)
    assert looks > 5
    assert waits == {"waitInRoot": 18 * looks, "waitInExecutor": 6 * looks, "waitInPool": 6 * looks,
                     "waitInScope": 6 * looks}
