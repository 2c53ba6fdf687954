"""Captures the fixtures of the given runtimes, each a FOLDER/bin/java, node, deno, python3, ruby, php or luajit.

With none, it writes the expected stacks of every fixture anew, from what the readers now make of it.
"""
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ORACLES, WORKLOADS, Workspace, cpu_seconds, wait_until
from replayed import FIXTURES, as_tree, parse, replay
from runtimes import PHP_JIT

CAPTURE = BUILD / "tests/replay/capture"
SAMPLES = 800

# A target sees its runtime and its source only below /mnt, so that its memory holds no path of this machine.
UNDER_MNT = ("unshare", "--map-root-user", "--mount", "sh", "-ec", """
    exec 3<"$1" 4<.
    shift
    mount -t tmpfs none /mnt
    mount -t tmpfs none /tmp
    mkdir /mnt/runtime /mnt/app
    mount --no-canonicalize --bind /proc/self/fd/3 /mnt/runtime
    mount --no-canonicalize --bind /proc/self/fd/4 /mnt/app
    cd /mnt/app
    exec env -i "$@"
""", "sh")


@dataclass
class Workload:
    name: str
    source: Path
    arguments: str
    since: tuple[int, ...] = ()  # The first version that can run it.
    sampler: str = ""  # If not its family's.


@dataclass
class Family:
    name: str
    version_flag: str
    version_pattern: str
    sampler: str
    workloads: list[Workload]
    environment: tuple[str, ...] = ()


MOUNTS = ("-XX:-Inline -XX:CompileCommand=exclude,Mounts::cheapOuter -Djdk.virtualThreadScheduler.parallelism=1 "
          "-Ddepth=3")

FAMILIES = {
    "java": Family("hotspot", "-version", r'version "(?:1\.)?(\d+)', "perf", [
        Workload("calls", WORKLOADS / "Calls.java", "-XX:-Inline -XX:CompileCommand=exclude,Calls::interpreted Calls"),
        # JDK 19 and earlier reuse the addresses of code only when there is little room for it.
        Workload("churn", ORACLES / "Churn.java", "-XX:ReservedCodeCacheSize=3m Churn 1000"),
        Workload("mounts", ORACLES / "Mounts.java", f"{MOUNTS} -Dwork=5000 Mounts 1000", (21,), "stop"),
        Workload("parked", ORACLES / "Mounts.java", f"{MOUNTS} -XX:+UseZGC -Xmx32m -Dcollect Mounts 1000 36", (21,),
                 "unmounted"),
    ]),
    "node": Family("v8", "--version", r"v(\d+)", "perf", [
        Workload("calls", WORKLOADS / "calls.js", "--sparkplug --sparkplug-filter=b_* "
                 "--turbo-filter=c_* --no-turbo-inlining --maglev-filter=d_* calls.js"),
        Workload("churn", ORACLES / "churn.js", "churn.js 1000"),
    ]),
    "deno": Family("v8-deno", "--version", r"deno (\d+\.\d+)", "perf", [
        Workload("calls", WORKLOADS / "calls.js", "run --v8-flags=--detailed-line-info,--sparkplug-filter=b_*,"
                 "--turbo-filter=c_*,--no-turbo-inlining,--maglev-filter=d_* calls.js"),
        Workload("churn", ORACLES / "churn.js", "run --allow-all --unstable-detect-cjs churn.js 1000"),
    ], ("DENO_NO_UPDATE_CHECK=1", "DO_NOT_TRACK=1", "DENO_DIR=/mnt/cache")),
    "python3": Family("python", "--version", r"Python (\d+\.\d+)", "stop", [
        Workload("calls", WORKLOADS / "calls.py", "calls.py"),
        Workload("trampoline-calls", WORKLOADS / "calls.py", "-X perf calls.py", since=(3, 12)),
        Workload("churn", ORACLES / "churn.py", "churn.py 1000"),
    ]),
    "ruby": Family("ruby", "--version", r"ruby (\d+\.\d+)", "stop", [
        Workload("calls", WORKLOADS / "calls.rb", "--disable-gems calls.rb"),
        Workload("yjit-calls", WORKLOADS / "calls.rb", "--disable-gems --yjit calls.rb"),
        Workload("churn", ORACLES / "churn.rb", "--disable-gems churn.rb 1000"),
    ]),
    "php": Family("php", "--version", r"PHP (\d+\.\d+)", "stop", [
        Workload("calls", WORKLOADS / "calls.php", "calls.php"),
        Workload("jit-calls", WORKLOADS / "calls.php", f"{' '.join(PHP_JIT)} calls.php", since=(8, 2)),
        Workload("churn", ORACLES / "churn.php", "-d sys_temp_dir=/mnt/app churn.php 1000"),
        Workload("jit-churn", ORACLES / "churn.php", f"{' '.join(PHP_JIT)} -d sys_temp_dir=/mnt/app churn.php 1000",
                 since=(8, 2)),
    ]),
    # A replay has no files, so the scripts are loaded under a label, and named from memory.
    "luajit": Family("luajit", "-v", r"LuaJIT (\d+\.\d+\.\d+)", "stop", [
        Workload("calls", WORKLOADS / "calls.lua", "-joff -e load(io.open('calls.lua'):read('*a'),'=calls')()"),
        Workload("jit-calls", WORKLOADS / "calls.lua", "-e load(io.open('calls.lua'):read('*a'),'=calls')()"),
        Workload("churn", ORACLES / "churn.lua",
                 "-e arg={1000,'label'};load(io.open('churn.lua'):read('*a'),'=churn')()"),
    ]),
}


def capture(work, program, family, workload, fixture):
    shutil.copy(workload.source, work.path)
    if workload.source.suffix == ".java":
        work.run(program.with_name("javac"), workload.source.name)
    target = work.start(*UNDER_MNT, program.parents[1], *family.environment, f"/mnt/runtime/bin/{program.name}",
                        *workload.arguments.split(), stdout=subprocess.DEVNULL)
    wait_until(lambda: cpu_seconds(target.pid) > 1.5, "the target to warm up")
    live = work.run(CAPTURE, target.pid, workload.sampler or family.sampler, SAMPLES, fixture)
    paths = re.findall(rb"/(?:root|home|tmp)/[!-~]*", subprocess.check_output(["zstd", "-dc", fixture]))
    changed = set(replay(fixture).stdout.splitlines()) ^ set(live.stdout.splitlines())
    if live.stderr or paths or changed:
        fixture.unlink()
        sys.exit(f"{fixture.name} was not kept. Notes: {live.stderr}\nPaths of this machine: {paths}\n"
                 "Stacks that the replay changed:\n" + "\n".join(sorted(changed)[:10]))


def expect(fixture):
    result = replay(fixture)
    result.check_returncode()
    fixture.with_suffix(".txt").write_text(as_tree(parse(result.stdout)))
    print(f"{fixture.name}: {fixture.stat().st_size // 1000} kB; read {fixture.stem}.txt before committing it")


def add(program):
    family = FAMILIES.get(program.name) or sys.exit(f"{program} is none of {', '.join(FAMILIES)}")
    banner = subprocess.check_output([program, family.version_flag], stderr=subprocess.STDOUT, text=True)
    version = re.search(family.version_pattern, banner)[1]
    for workload in family.workloads:
        if tuple(map(int, version.split("."))) >= workload.since:
            fixture = FIXTURES / f"{family.name}-{version}-{workload.name}.zst"
            with tempfile.TemporaryDirectory() as path, Workspace(Path(path)) as work:
                capture(work, program, family, workload, fixture)
            expect(fixture)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        add(Path(argument).absolute())
    for each in [] if sys.argv[1:] else sorted(FIXTURES.glob("*.zst")):
        expect(each)
