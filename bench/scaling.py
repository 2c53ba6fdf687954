"""Whether time and memory grow faster than the work. Each row is the ratio for ten times the work."""
import contextlib
import time
from collections.abc import Callable, Iterator

from level_off import cgroup_below, our_cgroup
from rig import FOR_EVER, RECORD, REPORT, Cost, Rig, Row


def growth(what: str, small: dict[str, Cost], large: dict[str, Cost]) -> Iterator[Row]:
    for figure, attribute in (("CPU", "cpu_seconds"), ("memory", "megabytes")):
        ratios = {name: getattr(large[name], attribute) / getattr(small[name], attribute) for name in small}
        yield Row(f"{what}: growth in {figure}, ×", ratios)


def record_and_report(rig: Rig, name: str, pids: list[int], seconds: float,
                      begun: Callable[[], object] = lambda: None) -> Cost:
    recording = rig.watch(name, pids, seconds, begun)
    report = rig.cost(REPORT[name])
    return Cost(0, recording.cpu_seconds + report.cpu_seconds, max(recording.megabytes, report.megabytes))


def loads(rig: Rig) -> Iterator[Row]:
    """perf is left out: it would write a million files."""
    churn = rig.compile("tests/oracles/churn.c")

    def measure(count: int, slots: int) -> dict[str, Cost]:
        script = 'read -r _; exec "$0" --functions "$1" --slots "$2" --life-us 10'
        with rig.running(["sh", "-c", script, churn, count, slots]) as target:
            assert target.stdin
            cost = record_and_report(rig, "jitsight", [target.pid], 600, begun=target.stdin.close)
        (rig.folder / f"jit-{target.pid}.dump").unlink()
        assert rig.info()["counters"]["jitdump_loads"] == count
        return {"jitsight": cost}

    yield from growth("100,000 to 1,000,000 code loads", measure(10**5, 10**5), measure(10**6, 10**6))
    yield from growth("The same, all at one address", measure(10**5, 1), measure(10**6, 1))


def threads(rig: Rig) -> Iterator[Row]:
    """As root, so many threads are sampled through their cgroup, so they get one of their own."""
    program, parent = rig.compile("bench/threads.c"), our_cgroup()

    def measure(name: str, count: int) -> Cost:
        apart = cgroup_below(parent) if parent else contextlib.nullcontext()
        with apart as group, rig.running([program, count, 5]) as target:
            assert target.stdin and target.stdout and target.stdout.readline()
            if group:
                (group / "cgroup.procs").write_text(str(target.pid))
            return record_and_report(rig, name, [target.pid], 600, begun=target.stdin.close)

    few, many = ({name: measure(name, count) for name in RECORD} for count in (200, 2000))
    yield from growth("200 to 2,000 threads", few, many)


def duration(rig: Rig) -> Iterator[Row]:
    """Two JVMs give a million samples in ten minutes. perf is left out, to halve the wait."""
    costs, sizes, samples = [], [], []
    with contextlib.ExitStack() as targets:
        pids = [targets.enter_context(rig.running(rig.h2(FOR_EVER))).pid for _ in range(2)]
        time.sleep(30)
        for seconds in (60, 600):
            costs.append({"jitsight": record_and_report(rig, "jitsight", pids, seconds)})
            sizes.append(rig.size("jitsight"))
            samples.append(rig.counts("jitsight")[0])
    yield from growth("1 to 10 minutes of H2", *costs)

    steady = (sizes[1] - sizes[0]) / (samples[1] - samples[0])
    yield Row("File growth per sample after the first minute, bytes", {"jitsight": steady})
