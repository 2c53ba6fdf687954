"""How large recordings are, and how soon they give a report."""
import shutil
from collections.abc import Iterator

from rig import JITSIGHT, RECORD, REPORT, Command, Rig, Row


def take_dumps(rig: Rig) -> int:
    """Removes jitdumps and what perf made of them, and gives the size of the dumps."""
    size = sum(dump.stat().st_size for dump in rig.folder.glob("jit-*.dump"))
    shutil.rmtree(rig.folder / ".debug", ignore_errors=True)
    for path in rig.folder.glob("jit*-*"):
        path.unlink()
    return size


def compare(rig: Rig, workload: str, plain: Command, announcing: Command) -> Iterator[Row]:
    """perf needs flags for names and stacks, and jitsight gets none."""
    def measure(name: str) -> list[float]:
        rig.output(*RECORD[name], "--", *(announcing if name == "perf" else plain))
        size, seconds = rig.size(name), 0.0
        if name == "perf":
            seconds = rig.cost(["perf", "inject", "--jit", "-i", "out.perf", "-o", "injected"]).seconds
            (rig.folder / "injected").rename(rig.folder / "out.perf")
        seconds += rig.cost(REPORT[name]).seconds
        return [(size + take_dumps(rig)) / 2**20, 1000 * seconds]

    megabytes, millis = rig.medians(list(RECORD), measure)
    yield Row(f"File for {workload}, with perf's jitdump, MB", megabytes)
    yield Row("From that file to a report, with `perf inject`, ms", millis)


def files(rig: Rig) -> Iterator[Row]:
    agent = f"-agentpath:{JITSIGHT.parent}/libjitsight-jvmti.so=dir={rig.folder}"
    yield from compare(rig, "a run of H2", rig.h2(40), rig.h2(40, agent, "-XX:+PreserveFramePointer"))
    yield from compare(rig, "a run of TypeScript", rig.typescript(2),
                       rig.typescript(2, "--perf-prof", "--interpreted-frames-native-stack"))
