"""The tables of docs/runtimes.md. What a cell says is what its test expects, a "no" as much as a "yes"."""
import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import FOREVER, JITSIGHT, ROOT, children_of, let_run, require_samples, slow, stop_recorder
from runtimes import (FAMILIES, PROGRAMS, check_named, doctor_on_runtime, each, files_left, launch, start_dotnet,
                      warnings)

pytestmark = pytest.mark.usefixtures("tmp")

RECOMPILED = "launched or recompiled"
STACKS = ("stacks", "compiled functions")


def says(runtime, column, *answers):
    """The cell, which must be one of the answers that the caller knows how to check."""
    assert runtime.cell(column) in answers
    return runtime.cell(column)


def has(stack, *functions):
    """Whether they are on it in this order, with whatever class or module."""
    rest = iter(stack)
    return all(any(re.search(rf"(^|[.:# ]){name}(/\d)?$", frame) for frame in rest) for name in functions)


def start(work, runtime, *command):
    return start_dotnet(work, *command) if runtime.family.name == ".NET" else work.start_ready(*command)


def check_details(work, runtime, stacks, is_launch):
    def has_detail(column, *answers):
        cell = says(runtime, column, "yes", "launched", RECOMPILED, *answers, "no")
        return is_launch if cell == "launched" else cell != "no"

    function, = work.annotations(runtime.family.hot, "--source", PROGRAMS)
    hottest = max(function["lines"], key=lambda line: line["total"], default={})
    assert ("The hot line." in hottest.get("text", "")) == has_detail("Lines", "except JIT leaves")
    may_be_unsure = runtime.cell("Inlining") == "inferred on attach" and not is_launch
    in_callee = stacks.share(lambda s: has(s, "crunch", "mix") or may_be_unsure and s[-1] == "[inlined]")
    assert (in_callee > 0.3) == has_detail("Inlining", "n/a", "where it branches", "inferred on attach")

    compilations = [each for each in function["compilations"] if each.get("instructions")]
    assert bool(compilations) == (says(runtime, "Annotate", "yes", "source") == "yes")
    if compilations:
        # Every one of these programs multiplies or divides, in some instruction that the samples then fall beside.
        hottest = max(compilations, key=lambda compilation: compilation["total"])
        assert any(re.search("mul|div", row["mnemonic"]) for row in hottest["instructions"])
        assert sum(row["total"] for row in hottest["instructions"]) >= 0.9 * hottest["total"]


def test_every_row_has_a_family():
    rows = re.findall(r"^\| \[?([.A-Z][\w.]*)", (ROOT / "docs/runtimes.md").read_text(), re.MULTILINE)
    assert sorted(set(rows) - {"Runtime", "Variable"}) == sorted(family.name for family in FAMILIES.values())


@each()
def test_launch(work, tmp, runtime):
    command = runtime.command(work)
    before = set(work.path.iterdir())
    stacks = launch(work, [*command, 0.4])
    assert says(runtime, "Launch", "yes") and not warnings(work)
    check_named(runtime, stacks)
    check_details(work, runtime, stacks, is_launch=True)
    assert files_left(work, tmp) == [] and set(work.path.iterdir()) - before == {work.path / "jitsight.rec"}


@slow
@each()
def test_launch_under_the_stop_sampler(work, tmp, runtime):
    check_named(runtime, launch(work, [*runtime.command(work), 1.0], "--sampler", "stop", "-F", 300))
    assert files_left(work, tmp) == []


def check_advice(work, runtime, advice):
    words = shlex.split(advice.partition("start it with ")[2].strip("`"))
    flags, variables = (words, []) if words[0].startswith("-") else ([], words)
    target = work.start_ready("env", *variables, *runtime.command(work, *flags), FOREVER)
    try:
        check_named(runtime, work.attach(target, 0.2))
        assert doctor_on_runtime(work, target.pid)[1]["status"] == "ok"
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)


@each()
def test_attach(work, runtime):
    target = start(work, runtime, *runtime.command(work), float(FOREVER))
    stacks = work.attach(target, 0.3)
    (name,), check = doctor_on_runtime(work, target.pid)
    if says(runtime, "Attach", "yes", "with a switch", "no") == "yes":
        check_named(runtime, stacks)
        assert not warnings(work) and check["status"] == "ok"
        if runtime.cell("Lines") == RECOMPILED:
            stacks = work.record("--recompile", "-d", 0.3, "-p", target.pid)
        check_details(work, runtime, stacks, is_launch=False)
        return
    assert stacks.share(lambda s: s[0] != "[broken]" and any(frame.startswith("[jit ") for frame in s)) > 0.8
    assert name == runtime.family.name and warnings(work) == [f"{name} did not name its generated code; {check['fix']}"]
    target.kill()
    if runtime.cell("Attach") == "with a switch":
        check_advice(work, runtime, check["fix"])


def record_mixed(work, runtime, *options):
    command = [*runtime.command(work, workload="mixed"), 0]
    if runtime.cell("Attach") == "yes":
        work.attach(start(work, runtime, *command), 0.4, *options)
        return
    # Bun names only what it has compiled and not inlined, so neither may depend on when its compiler gets a CPU.
    env = {"BUN_JSC_useConcurrentJIT": "0", "BUN_JSC_maximumInliningDepth": "1"}
    recorder = work.start_ready(JITSIGHT, "record", *options, "--", *command, stderr=subprocess.PIPE, env=env)
    let_run(children_of(recorder.pid)[0], 0.4)
    stop_recorder(recorder, signal.SIGTERM)


@pytest.mark.skipif(os.geteuid() != 0 or os.uname().machine != "x86_64", reason="not all events are to be had")
@each()
def test_events(work, runtime):
    record_mixed(work, runtime, "-e", "cpu,wall,off-cpu,lock,alloc,jit", "-F", 999)
    stacks = {event: work.stacks("--event", event) for event in ("cpu", "wall", "off-cpu", "lock", "alloc")}

    def weight(event, *functions):
        return stacks[event].where(lambda stack: has(stack, *functions)).total()

    require_samples(weight("cpu", "litter"), 20)
    has_callers = weight("cpu", "serve", "litter") > 0.9 * weight("cpu", "litter")
    assert has_callers == (says(runtime, "cpu", *STACKS, "leaves") in STACKS)

    for event in "wall", "off-cpu":
        has_waits = weight(event, "serve", "doze") > 0.9 * weight(event, "doze") > 0
        assert stacks[event] and has_waits == (says(runtime, "wall, off-cpu", *STACKS, "native") in STACKS)

    leaves = {"yes": "[lock java.lang.Object]", "GIL": "[lock GIL]", "GVL": "[lock GVL]", "no": None, "n/a": None}
    waits = stacks["lock"].where(lambda stack: has(stack, "contend") and "pthread" not in stack[-1])
    is_free_threaded = runtime.folder and runtime.folder.name.endswith("t")
    assert max(waits, key=waits.get, default=[None])[-1] == (None if is_free_threaded else leaves[runtime.cell("lock")])

    def has_event(event):
        if first := re.fullmatch(r"from (\d+)", runtime.cell(event)):
            return int(re.search(r"\d+", work.run(runtime.program, "--version").stdout)[0]) >= int(first[1])
        return says(runtime, event, "yes", "no") == "yes"

    assert bool(weight("alloc", "serve", "litter")) == has_event("alloc")
    kinds = {marker["kind"] for marker in json.loads(work.jitsight("report", "--markers", "--json").stdout)["markers"]}
    assert ("deopt" in kinds) == has_event("jit")
    assert ("gc" in kinds) == has_event("Pauses")
    refused = [event for event in ("alloc", "jit") if not has_event(event)]
    assert list(dict.fromkeys(text.split()[1] for text in warnings(work))) == refused
