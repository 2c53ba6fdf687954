"""Node.js, read from outside: the installed one, and under `make matrix` every supported version."""
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from frames import has_calls, is_rooted
from harness import (FOREVER, ORACLES, OWN_CPU, ROOT, WORKLOADS, cpu_seconds, let_run, line_of, matrix,
                     require_samples, set_cpus, start_recorder, stop_recorder, take_own_cpu)
from nodes import TIERS, copied, node_fixture

TSC = WORKLOADS / "tsc-loop.js"
NAMED_WASM = ("[wasm parse]", "[wasm json::value]", r"[wasm ~lib/@scope/größe:\x0a]")
UNNAMED = ("[interpreted]", "[jit ", "[unnamed]", "[ambiguous", "[unknown]")

node = node_fixture()


@pytest.fixture
def typescript():
    if not (ROOT / "node_modules/typescript").exists():
        pytest.skip("typescript is not installed; run make node_modules")


def calls(stacks, *chain):
    """How many samples have these frames in a row, not counting V8's stubs."""
    return stacks.where(lambda stack: has_calls(stack, *chain)).total()


def javascript_functions(work):
    return [each for each in work.functions() if each["file"].startswith("node:") or ".js" in each["file"]]


def annotation(work, name):
    return work.annotations(f"^{name}$")[0]


def hottest_line(function):
    return max(function["lines"], key=lambda line: line["total"])["line"]


def check_tiers_workload(node, stacks):
    top, pattern = "(anonymous) node-tiers.js:1", "[regexp /(?:a|b)*c/]"
    for chain in [("interpreted",), ("baseline",), ("optimized", "middle", "inlined"), ("maglev", "format"),
                  ("matching", pattern), ("toWasm", "[wasm spin]"),
                  ("naming.inferred", f"(anonymous) node-tiers.js:{line_of(TIERS, 'naming.inferred =')}", "größe𝒳")]:
        assert calls(stacks, top, *chain) > 0, chain
    assert calls(stacks.where(lambda stack: "toWasm" in stack), "[wasm spin]", "fromWasm", "optimized") > 0
    assert stacks.where(lambda stack: "[wasm spin]" in stack or pattern in stack).share(is_rooted) >= 0.99


def test_typescript_is_named_and_undisturbed(work, node, typescript):
    target = work.start_warm(node.program, TSC, FOREVER, seconds=1, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    threads = len(os.listdir(f"/proc/{target.pid}/task"))
    work.attach(target, 3)

    # SIGUSR1 would have started the inspector, with a thread, a port and a message.
    assert len(os.listdir(f"/proc/{target.pid}/task")) == threads
    assert not [fd for fd in Path(f"/proc/{target.pid}/fd").iterdir() if fd.is_socket()]
    target.kill()
    assert target.communicate()[0] == ""

    main = work.stacks("--thread", target.pid)
    names = {function["name"] for function in javascript_functions(work)}
    named = sum(count * sum(frame in names for frame in stack) for stack, count in main.items())
    unnamed = sum(count * sum(frame.startswith(UNNAMED) for frame in stack) for stack, count in main.items())
    rooted = main.share(lambda stack: is_rooted(stack) and any("node::Start" in frame for frame in stack[:6]))
    print(f"{main.total()} samples: {rooted:.2%} reach the root, {named / (named + unnamed):.2%} of frames named")
    assert rooted >= 0.99
    assert named >= 0.99 * (named + unnamed)


@pytest.mark.parametrize("flags", [[], ["--jitless"]], ids=["jit", "jitless"])
@pytest.mark.parametrize("oracle", ["churn.js", "closures.js"])
def test_oracle(work, node, oracle, flags):
    target = work.start_warm(node.program, *flags, ORACLES / oracle, FOREVER, stderr=subprocess.DEVNULL)
    work.attach(target, 2, prompt=True)
    work.score("--min-samples", 200)


def record_with_stalls(work, target, count):
    """Gives the percentage of the target's time for which the recorder ran."""
    set_cpus(target.pid, OWN_CPU)
    recorder = start_recorder(work, "-p", target.pid, preexec_fn=take_own_cpu)
    used = Counter()
    for state in [signal.SIGSTOP, signal.SIGCONT] * count:
        before = cpu_seconds(target.pid)
        recorder.send_signal(state)
        let_run(target.pid, 0.06)
        used[state] += cpu_seconds(target.pid) - before
    stop_recorder(recorder)
    return 100 * used[signal.SIGCONT] / used.total()


@pytest.mark.parametrize("oracle", ["churn.js", "closures.js"])
def test_late_reads_give_no_wrong_name(work, node, oracle):
    """The recorder stands still for about half of the time. What it samples in the rest must have its name."""
    target = work.start_warm(node.program, ORACLES / oracle, FOREVER)
    on_time = record_with_stalls(work, target, 22)
    print(f"{on_time:.1f}% were read on time")
    work.score("--min-samples", 100, "--min-right", 0.9 * on_time)  # CPU time comes in ticks of 10 ms.


def test_every_tier_has_its_name_lines_and_bytes(work, node):
    check_tiers_workload(node, work.attach(work.start_warm(*node.tiers_command(FOREVER)), 1))

    tiers = {"interpreted": "Ignition", "baseline": "Sparkplug", "optimized": "TurboFan", "middle": "TurboFan",
             "inlined": "TurboFan", **({"maglev": "Maglev", "format": "Maglev"} if node.has_maglev else {})}
    for name, tier in tiers.items():
        function = annotation(work, name)
        assert (function["file"], function["line"]) == (str(TIERS), line_of(TIERS, f"function {name}("))
        assert hottest_line(function) == line_of(TIERS, f"hot: {name}")
        compilation = max(function["compilations"], key=lambda compilation: compilation["total"])
        assert compilation["tier"] == tier
        assert tier == "Ignition" or compilation["instructions"]

    instructions = annotation(work, "baseline")["compilations"][0]["instructions"]
    assert any("[stub " in row["comment"] + row["operands"] for row in instructions if row["mnemonic"] == "call")


def test_deoptimizer_keeps_the_outer_frames(work, node):
    target = work.start_warm(node.program, "--allow-natives-syntax", WORKLOADS / "node-deopt.js", FOREVER)
    stacks = work.attach(target, 3, "-F", 2999).where(lambda stack: any("OutputFrames" in frame for frame in stack))
    require_samples(stacks.total(), 11)
    assert stacks.share(is_rooted) > 0.9
    assert calls(stacks, "nested", "nested", "[partial]") == stacks.where(is_rooted).total()


def test_workers_and_children(work, node):
    stacks = work.record("--", node.program, WORKLOADS / "node-family.js")
    for caller in "inMain", "inWorker", "inChild":
        assert calls(stacks, caller, "churn") > 20
    assert stacks.where(lambda stack: "churn" in stack).share(is_rooted) >= 0.99


@pytest.mark.parametrize("flags", [["--perf-prof"], ["--perf-basic-prof", "--interpreted-frames-native-stack"]],
                         ids=["jitdump", "perf-map"])
def test_one_name_beside_the_files_for_perf(work, node, flags):
    target = work.start_warm(*node.tiers_command(FOREVER, *flags))
    try:
        stacks = work.attach(target, 0.7)
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    for name in "interpreted", "baseline", "optimized":
        assert calls(stacks, name) > 0 and calls(stacks, name, name) == 0
        assert {frame for stack in stacks for frame in stack if re.search(rf"(^|:.?){name}\b(?!::)", frame)} == {name}
    assert Counter(function["name"] for function in javascript_functions(work))["optimized"] == 1
    assert calls(stacks, "toWasm", "[wasm spin]") > 0
    assert not [frame for stack in stacks for frame in stack if frame.endswith(("-liftoff", "-turbofan"))]
    assert calls(stacks, "matching", "[regexp /(?:a|b)*c/]") > 0


def names_under(stacks, caller, prefix):
    """The chains of frames with that prefix that follow the caller, and their samples."""
    chains = Counter()
    for stack, count in stacks.where(lambda stack: caller in stack).items():
        chains[tuple(frame for frame in stack[stack.index(caller):] if frame.startswith(prefix))] += count
    del chains[()]
    return chains


def test_patterns_are_told_apart(work, node):
    stacks = work.attach(work.start_warm(node.program, WORKLOADS / "node-regexps.js", FOREVER), 0.6, "-F", 2999,
                         prompt=True)
    long = r"\[regexp /\(\?:a\|b\)\*c{192}\.\.\./ \w{8}\]"
    # Collapsed text has no way to spell a semicolon.
    patterns = {"literal": "(?:a|b)*c", "flags": "(?:A|B)*d", "twoByte": "(?:a|b)*é→𝒳", "often": "^[ab]",
                "escaped": r"(?:a|b)*\/[/]:\n", "longOne": None, "longTwo": None}
    seen = set()
    for caller, source in patterns.items():
        chains = names_under(stacks, caller, "[regexp")
        plain = chains.pop(("[regexp]",), 0)
        [(name,)] = chains
        assert name == f"[regexp /{source}/]" if source else re.fullmatch(long, name)
        assert plain <= 0.1 * chains.total()
        seen.add(name)
    assert len(seen) == len(patterns)
    assert r"[regexp /(?:a|b)*\/[/];\n/]" in {function["name"] for function in work.functions()}
    assert stacks.where(seen.intersection).share(is_rooted) >= 0.99


def test_slow_pattern_is_named(work, node):
    stacks = work.attach(work.start_warm(node.program, ORACLES / "causes.js", "regexp", FOREVER), 0.3, prompt=True)
    assert stacks.share(lambda stack: has_calls(stack, "validate", "[regexp /^([a-z0-9]+)*@x$/]")) > 0.9


@pytest.mark.parametrize("tier", ["Liftoff", "TurboFan"])
def test_webassembly_functions_are_told_apart(work, node, tier):
    flags = ["--liftoff-only" if tier == "Liftoff" else "--no-liftoff", *["--no-wasm-inlining"] * (node.major >= 24)]
    target = work.start_warm(node.program, *flags, WORKLOADS / "node-wasm.js", FOREVER)
    stacks = work.attach(target, 0.8, "-F", 2999)
    stripped = ("[wasm run]", "[wasm 2]", "[wasm last]")
    for caller, chain in {"callNamed": NAMED_WASM, "callStripped": stripped, "callOften": stripped,
                          "callOther": ("[wasm start]", "[wasm 2]")}.items():
        chains = names_under(stacks, caller, "[wasm")
        right = sum(count for found, count in chains.items() if found == chain[:len(found)])
        assert chain in chains and right >= 0.98 * chains.total(), chains
    assert calls(stacks, "callNamed", *NAMED_WASM, "fromWasm") > 0
    in_module = stacks.where(lambda stack: "[wasm run]" in stack)
    assert in_module.share(lambda stack: is_rooted(stack) and {"callStripped", "callOften"} & set(stack)) >= 0.99
    assert 0 < calls(work.stacks("--thread", target.pid), "[wasm run]") < in_module.total()

    assert len({each["file"] for each in work.functions() if each["name"] == "[wasm 2]"}) == 2
    function = annotation(work, r"\[wasm parse\]")
    assert function["file"] == "wasm:shop"
    assert [(each["tier"], bool(each["instructions"])) for each in function["compilations"]] == [(tier, True)]


def test_inlined_webassembly(work, node):
    if node.major < 24:
        pytest.skip("it inlines no WebAssembly")
    target = work.start_warm(node.program, "--no-liftoff", WORKLOADS / "node-wasm.js", FOREVER)
    stacks = work.attach(target, 1.5, "-F", 2999)
    assert calls(stacks, "callNamed", *NAMED_WASM, "fromWasm") >= 0.98 * calls(stacks, "fromWasm") > 0
    # Each of the three has the same loop.
    looping = stacks.where(lambda stack: "callStripped" in stack and "[wasm run]" in stack)
    require_samples(looping.total(), 200)
    for name in "[wasm run]", "[wasm 2]", "[wasm last]":
        assert looping.share(lambda stack: stack[-1] == name) > 0.15
    [compilation] = annotation(work, r"\[wasm json::value\]")["compilations"]
    assert compilation["address"] == annotation(work, r"\[wasm parse\]")["compilations"][0]["address"]


@pytest.mark.parametrize("placed_by", ["kernel", "v8"] if matrix("node") else ["kernel"])
def test_patterns_and_modules_that_come_and_go(work, node, placed_by):
    preload = work.compile("no_address_hints.c", "-shared", "-fPIC") if placed_by == "kernel" else ""
    target = work.start_warm(node.program, "--expose-gc", WORKLOADS / "node-turnover.js", FOREVER,
                             env={"LD_PRELOAD": str(preload)})
    record_with_stalls(work, target, 12)
    stacks = work.stacks()
    for prefix in "[regexp", "[wasm":
        right = total = 0
        for letter in "UVWXY":
            for chain, count in names_under(stacks, f"call{letter}", prefix).items():
                total += count
                if chain != (f"{prefix}]",):
                    assert re.search(rf"{letter}\d+/?\]$", chain[0]), chain
                    right += count
        print(f"{prefix}]: {right} of {total} named")
        require_samples(total, 100)
        assert right >= 0.25 * total


@pytest.mark.parametrize("mode", ["attached", "launched"])
def test_large_pages(work, node, mode):
    command = [node.program, "--use-largepages=on", WORKLOADS / "node-regexps.js"]
    complaint = work.run(*command, 0).stderr
    if complaint:
        pytest.skip(complaint.strip())
    if mode == "attached":
        stacks = work.attach(work.start_warm(*command, FOREVER), 0.5)
    else:
        stacks = work.record("--", *command, 0.5)
    matching = stacks.where(lambda stack: "[regexp /(?:a|b)*c/]" in stack)
    require_samples(matching.total(), 10)
    assert matching.share(lambda stack: "node::Start" in stack and "literal" in stack) >= 0.95
    moved = stacks.where(lambda stack: "node::MoveTextRegionToLargePages" not in stack)
    assert moved.share(lambda stack: any(frame.startswith(UNNAMED) for frame in stack)) < 0.05


def exported(work, path, symbol):
    """The index and the address of a dynamic symbol."""
    found = re.search(rf"^ *(\d+): (\w+) .* {symbol}$", work.run("readelf", "--dyn-syms", "-W", path).stdout, re.M)
    return (int(found[1]), int(found[2], 16)) if found else pytest.skip(f"this node does not export {symbol}")


def redirect(work, path, symbol, other):
    """Gives one exported constant the address of another."""
    table = int(re.search(r"\.dynsym +DYNSYM +\w+ (\w+)", work.run("readelf", "-SW", path).stdout)[1], 16)
    (index, _), (_, address) = exported(work, path, symbol), exported(work, path, other)
    with open(path, "r+b") as file:
        file.seek(table + 24 * index + 8)
        file.write(address.to_bytes(8, "little"))


@pytest.mark.parametrize("has_names", [True, False], ids=["named builtins", "numbered builtins"])
def test_stripped_binary_without_constants(work, node, has_names):
    bare, options = copied(work, node)
    work.run("strip", bare.v8_file)
    bare.v8_file.write_bytes(bare.v8_file.read_bytes().replace(b"v8dbg_", b"hidden"))
    if not has_names:  # The reader finds their table by this name.
        bare.v8_file.write_bytes(bare.v8_file.read_bytes().replace(b"Entry_Eager\0", b"Entry_Other\0"))
    stacks = work.attach(work.start_warm(*bare.tiers_command(FOREVER), **options), 1)
    bare.v8_file.unlink()
    check_tiers_workload(node, stacks)
    frames = {frame for stack in stacks for frame in stack}
    assert calls(stacks, "baseline") > 0
    assert ("[stub JSEntry]" in frames) == has_names != any("[stub builtin-" in frame for frame in frames)
    assert hottest_line(annotation(work, "baseline")) == line_of(TIERS, "hot: baseline")


@pytest.mark.parametrize("symbol, other, complaint", [
    ("_ZN2v88internal7Version6minor_E", "_ZN2v88internal7Version6major_E", r"cannot read V8 (\d+)\.\1"),
    (r"v8dbg_class_SharedFunctionInfo__name_or_scope_info__\w+", "v8dbg_type_Script__SCRIPT_TYPE", "not laid out as"),
], ids=["version", "layout"])
def test_unknown_v8_falls_back_to_the_perf_map(work, node, symbol, other, complaint):
    # A library looks up its own version as it starts, and an executable cannot be written to once it runs.
    strange, options = copied(work, node)
    if not node.is_shared:
        redirect(work, strange.v8_file, symbol, other)
    target = work.start_warm(*strange.tiers_command(FOREVER, "--perf-basic-prof"), **options)
    if node.is_shared:
        redirect(work, strange.v8_file, symbol, other)
    try:
        stacks = work.attach(target, 1)
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
        strange.v8_file.unlink()
    assert re.search(f"note: .*{complaint}.*so names come from", work.summary) and "--perf" not in work.summary
    assert calls(stacks, "optimized") > 0 and calls(stacks, "inlined") == 0
