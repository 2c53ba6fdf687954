"""Seeds and runs the libFuzzer targets of tests/fuzz/: briefly and repeatably, or for `make fuzz` at length."""
import json
import os
import re
import shutil
import struct
import subprocess
import sys

import pytest

import made_up
from harness import ORACLES, ROOT, TIMEOUT, WORKLOADS, matrix, need
from jitfiles import CODE, PID, Dump, PerfData
from library import link_flags
from perftool import Perf, refusal
from runtimes import PHP_JIT

FUZZERS = ROOT / "build-fuzz/tests/fuzz"
SECONDS = int(os.environ.get("JITSIGHT_FUZZ_SECONDS", 0))
AREA = 0x7F0000000000
MAP = f"{AREA + 0x200:x} 20 LazyCompile:*f /a/b.js:3:7\r\n0x{AREA + 0x210:X}\t40 void a.B::c(int)[QuickJitted]\n"


@pytest.fixture
def seeds(work):
    (work.path / "seeds").mkdir()
    return work.path / "seeds"


def fuzz(work, target, runs, *options, env=None, wrapper=()):
    effort = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={runs}"]
    command = [*wrapper, FUZZERS / target, *effort, "-timeout=60", "-malloc_limit_mb=600", *options, "seeds"]
    fuzzer = work.start(*command, env=env or {}, stderr=subprocess.PIPE)
    log = fuzzer.communicate(timeout=SECONDS + TIMEOUT)[1]
    assert fuzzer.returncode == 0, f"the input is in {work.path}\n{log[-6000:]}"
    first, *_, last = map(int, re.findall(r" cov: (\d+)", log))
    assert last > first, "no mutation reached new code"
    print(f"{target}: coverage {first} to {last}; {log.splitlines()[-1]}")


def alone():
    """A made-up pid must not lead a fuzzer to some real process's files."""
    wrapper = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("pid namespaces are not permitted")
    return wrapper


@pytest.fixture
def run_files(work):
    """A made-up run: its perf.data, jitdump and perf map."""
    dump = Dump().lines(10, AREA, (0, 3, "a.js"), (4, 5, "b.js")).load(10, AREA, "first")
    dump.load(30, AREA, "JS:*second a.js:1:2", after=8).move(50, 2, AREA, AREA + 0x100).record(3, 90, b"")
    data = PerfData().start(1, dump.write(work.path).name).mmap(2, AREA, 0x1000).fork(35, PID + 1)
    for time in range(5, 80, 10):
        for offset in (4, 0x100 + len(CODE) - 1, 0x214):
            data.sample(time, AREA + offset, PID + (time == 45))
    data.round().write(work.path)
    (work.path / f"perf-{PID}.map").write_text(MAP)
    return data


def test_recording(work, seeds):
    for recording in (ROOT / "tests/recordings").glob("*.rec"):
        shutil.copy(recording, seeds)
    made_up.record_events(work, "seeds/events.rec")
    fuzz(work, "recording", 150)


def test_jitdump(work, seeds, run_files):
    shutil.copy(work.path / f"jit-{PID}.dump", seeds)
    (seeds / "big-endian").write_bytes(Dump(order=">", version=2, flags=1).load(10, AREA, "f", b"", size=16).bytes)
    if os.uname().machine == "x86_64":
        jit = work.compile("described_jit.c", *link_flags("jitsight"))
        work.run(jit, "move", "frameless", cwd=seeds)
    fuzz(work, "jitdump", 1000, "-max_len=4096", wrapper=alone())


def test_perf_map(work, seeds, run_files):
    (seeds / "map").write_text(MAP)
    fuzz(work, "perf_map", 1000, "-max_len=1024", wrapper=alone())


def test_perf_data(work, seeds, run_files):
    shutil.copy(work.path / "perf.data", seeds)
    (seeds / "piped").write_bytes(run_files.piped())
    deferred = PerfData(chains=True).start(1).deferred_sample(2, 0x1000, cookie=7).deferred_chain(3, 7, [0x1000, 9])
    (seeds / "deferred").write_bytes(deferred.piped())
    if shutil.which("perf") and not refusal():
        bare = work.compile("bare.c", "-O1", "-nostdlib", "-static", "-Wl,-e,start")
        for name, options in {"chains": ["-g", "-z"], "stacks": ["--call-graph", "dwarf,64", "-e", "dummy"]}.items():
            work.run(*Perf.RECORD, "-N", "--all-user", "-F", 300, "-k", "mono", *options, "-o", seeds / name, bare,
                     status=None)
    fuzz(work, "perf_data", 500, wrapper=alone())


def test_instructions(work, seeds):
    (seeds / "function").write_bytes(CODE)
    fuzz(work, "instructions", 20000, "-max_len=256", "-len_control=0")


def test_wasm_names(work, seeds):
    exports, names = b"\7\7\1\3run\0\1", b"\0\x12\4name\0\2\1m\1\7\1\2\4spin"
    (seeds / "module").write_bytes(b"\0asm\1\0\0\0" + exports + names)
    fuzz(work, "wasm_names", 20000, "-max_len=2048")


def test_gc_log(work, seeds):
    line = "[7:0x1f] 17 ms: Scavenge 4.0 (5.5) -> 3.0 (5.5) MB, 0.05 / 0.00 ms (current mu = 1.000) task; \n"
    (seeds / "ring").write_text(3 * line)
    fuzz(work, "gc_log", 20000, "-max_len=512")


def test_compact_sample(work, seeds):
    """A thread's state, whose first word leads to a frame, whose first leads to a caller."""
    blocks = b"".join(struct.pack("<2Q80x", *link) for link in ((0x100, 0x200), (0x200, 0x300), (0x300, 0)))
    (seeds / "frames").write_bytes(struct.pack("<QIHH64x16x", 1001, 16, 3, 1) + blocks)
    fuzz(work, "compact_sample", 5000, "-max_len=1024")


def test_lua_source(work, seeds):
    shutil.copy(WORKLOADS / "calls.lua", seeds)
    (seeds / "odd").write_text("#!x\r\n--[=[ ]] ]=] a['b'].c = function(d, ...) return '\\'', [[e]] end")
    fuzz(work, "lua_source", 5000, "-max_len=1024")


def test_command_line(work, seeds):
    (seeds / "java").write_text('java # Options\n-cp "a\\\n b\\t" @more --module=shop/com.shop.Main')
    (seeds / "python").write_text("python3.11 -X dev -um http.server")
    fuzz(work, "command_line", 5000, "-max_len=256")


def test_source_map(work, seeds):
    plain = {"version": 3, "sourceRoot": "a/", "sources": ["../b%20c.ts", None], "names": ["total", "_Cart"],
             "sourcesContent": ["export function total(a) {\r\nconst 𝒳 = (b) => class Cart { #c() {} }"],
             "mappings": "AAAA,SAAgBA,EAAM,C;AACtB,MAAM,IAAK,OAAaC,KAAO,ECAA"}
    index = {"version": 3, "sections": [{"offset": {"line": line, "column": 4}, "map": plain} for line in (0, 2)]}
    (seeds / "plain").write_text(json.dumps(plain, ensure_ascii=False))
    (seeds / "index").write_text(")]}'\n" + json.dumps(index))
    fuzz(work, "source_map", 5000, "-max_len=2048")


def java(work):
    work.run(need("javac"), "-d", ".", ORACLES / "Churn.java")
    return [need("java"), "-cp", ".", "Churn", 1000]


def java_virtual_threads(work):
    homes = [home for home in matrix("jdk") if int(home.name.removeprefix("jdk-")) >= 21]
    if not homes:
        pytest.skip("virtual threads need a JDK 21 or later from `make matrix`")
    work.run(homes[-1] / "bin/javac", "-d", ".", ORACLES / "Mounts.java")
    return [homes[-1] / "bin/java", "-XX:+UseZGC", "-Xmx64m", "-Dcollect", "Mounts", 1000, 12]


def old_python(work):
    """Its frames are objects, and their names are searched for."""
    home = next((home for home in matrix("python") if home.name == "python-3.9"), None)
    return [home / "bin/python3", ORACLES / "churn_methods.py", 1000] if home else pytest.skip("`make matrix` has 3.9")


# With a label for a name, so that its functions are named from memory.
SHAPES_LUA = f"load(io.open('{WORKLOADS}/shapes.lua'):read('*a'), '=shapes')()"

RUNTIMES = {
    "java": java,
    "java-virtual": java_virtual_threads,
    "node": lambda work: [need("node"), "--allow-natives-syntax", "--sparkplug", WORKLOADS / "node-tiers.js", 1000],
    "python": lambda work: [sys.executable, ORACLES / "churn.py", 1000],
    "python-3.9": old_python,
    "ruby": lambda work: [need("ruby"), WORKLOADS / "shapes.rb", 1000],
    "php": lambda work: [need("php"), *PHP_JIT, WORKLOADS / "php/shapes.php"],
    "luajit": lambda work: [need("luajit"), WORKLOADS / "shapes.lua", 1000, "inlined"],
    "luajit-interpreted": lambda work: [need("luajit"), "-joff", "-e", f"arg = {{1000, 'error'}} {SHAPES_LUA}"],
}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_runtime_reader_over_damaged_memory(work, seeds, runtime):
    if os.geteuid() != 0:
        pytest.skip("reading a sibling process may take root")
    target = work.start_warm(*RUNTIMES[runtime](work), seconds=0.6, stdout=subprocess.DEVNULL)
    fuzz(work, "memory", 100, "-max_len=512", "-len_control=0", env={"JITSIGHT_FUZZ_PID": str(target.pid)})
