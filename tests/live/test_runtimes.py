"""The rows of docs/runtimes.md from .NET down. What a cell says is what its test expects."""
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from harness import FOREVER, JITSIGHT, ORACLES, TIMEOUT, need
from runtimes import PHP_JIT, PROGRAMS, doctor_on_runtime, each, erlang_module, start_dotnet, warnings

pytestmark = pytest.mark.usefixtures("tmp")
slow = pytest.mark.skipif("JITSIGHT_RUNTIMES" not in os.environ, reason="only `make matrix` has time for it")


def launch(work, command, *options):
    """The stacks of the busy part: from the program's "ready" to its end, less a fifth at either side."""
    recorder = work.start_ready(JITSIGHT, "record", *options, "--", "sh", "-c", 'echo ready; exec "$@"', "sh",
                                *command, stderr=subprocess.PIPE)
    began_ns = time.monotonic_ns()
    assert recorder.stdout.readline() == "ready\n"
    ready_ns = time.monotonic_ns() - began_ns
    output, errors = recorder.communicate(timeout=TIMEOUT)
    assert (recorder.returncode, output) == (0, ""), errors
    assert all(line.startswith("jitsight: ") for line in errors.splitlines())
    end_ns = work.info()["duration_ns"]
    margin_ns = (end_ns - ready_ns) // 5
    return work.stacks("--from", f"{ready_ns + margin_ns}ns", "--to", f"{end_ns - margin_ns}ns")


def check_named(runtime, stacks):
    share = stacks.share(lambda s: runtime.family.hot in s and not s[0].startswith(("[broken]", "[truncated]")))
    print(f"{runtime.family.hot} in {share:.1%} of {stacks.total()} samples")
    assert share >= 0.9


def check_details(work, runtime, stacks):
    function, = work.annotations(runtime.family.hot)
    hottest = max(function["lines"], key=lambda line: line["total"], default={})
    assert ("The hot line." in hottest.get("text", "")) == runtime.claims("Lines")
    assert (stacks.share(lambda s: "mix" in s) > 0.5) == runtime.claims("Inlining")

    # Every one of these programs multiplies or divides, in some instruction that the samples then fall beside.
    compilation = max(function["compilations"], key=lambda compilation: compilation["total"])
    instructions = compilation["instructions"]
    assert runtime.claims("Annotate") and any(re.search("mul|div", row["mnemonic"]) for row in instructions)
    assert sum(row["total"] for row in instructions) >= 0.9 * compilation["total"]


def files_left(work, tmp):
    pids = [process["pid"] for process in work.info()["processes"]]
    return [*tmp.iterdir(), *(path for pid in pids for path in work.written_to_tmp(pid))]


@each()
def test_launch(work, tmp, runtime):
    command = runtime.command(work)
    before = set(work.path.iterdir())
    stacks = launch(work, [*command, 0.4])
    assert runtime.claims("Launch") and not warnings(work)
    check_named(runtime, stacks)
    check_details(work, runtime, stacks)
    assert files_left(work, tmp) == [] and set(work.path.iterdir()) - before == {work.path / "jitsight.rec"}


@slow
@each()
def test_launch_under_the_stop_sampler(work, tmp, runtime):
    check_named(runtime, launch(work, [*runtime.command(work), 1.0], "--sampler", "stop", "-F", 300))
    assert files_left(work, tmp) == []


@each()
def test_attach(work, runtime):
    command = [*runtime.command(work), float(FOREVER)]
    target = start_dotnet(work, *command) if runtime.family.name == ".NET" else work.start_ready(*command)
    stacks = work.attach(target, 0.3)
    names, check = doctor_on_runtime(work, target.pid)
    assert names == [runtime.family.name]
    if runtime.claims("Attach"):
        check_named(runtime, stacks)
        check_details(work, runtime, stacks)
        assert not warnings(work) and check["status"] == "ok"
    else:
        assert stacks.share(lambda s: s[0] != "[broken]" and any(frame.startswith("[jit ") for frame in s)) > 0.8
        assert warnings(work) == [f"{runtime.family.name} did not name its generated code; {check['fix']}"]


@each("julia", "mono", "php")
def test_following_the_hint_gives_names_on_attach(work, runtime):
    plain = work.start_ready(*runtime.command(work), FOREVER)
    work.attach(plain, 0.1)
    plain.kill()
    advice = shlex.split(warnings(work)[0].partition("start it with ")[2].strip("`"))
    flags, variables = (advice, []) if advice[0].startswith("-") else ([], advice)

    target = work.start_ready("env", *variables, *runtime.command(work, *flags), FOREVER)
    try:
        check_named(runtime, work.attach(target, 0.2))
        assert doctor_on_runtime(work, target.pid)[1]["status"] == "ok"
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)


@each("luajit", "php", "pypy")
def test_forked_workers_are_named(work, tmp, runtime):
    flags = PHP_JIT if runtime.family.name == "PHP" else ()
    work.record("--", runtime.program, *flags, PROGRAMS / runtime.family.source.replace("hot", "workers"))
    _, *workers = sorted(work.info()["processes"], key=lambda process: process["samples"])[-3:]
    for worker in workers:
        assert work.stacks("--process", worker["pid"]).share(lambda s: "crunch" in s) > 0.7
    function, = work.annotations("crunch")
    assert max(function["compilations"], key=lambda compilation: compilation["total"])["instructions"]
    assert files_left(work, tmp) == []


@each("erlang")
def test_erlang_oracle(work, runtime):
    arguments = erlang_module(work, runtime.program, ORACLES / "churn.erl")
    work.attach(work.start_ready(runtime.program, *arguments, FOREVER), 3, prompt=True)
    # A module's first samples, before the list is next read, are ambiguous.
    work.score("--min-samples", 300, "--min-right", 97)


def test_read_only_leaves_the_environment_alone(work):
    assert work.jitsight("record", "--read-only", "--", "env").stdout == work.run("env").stdout


@pytest.mark.parametrize("name, value", [("PYPYLOG", "gc:log"), ("ENABLE_GDBLISTENER", "0"),
                                         ("MONO_ENV_OPTIONS", "--jitmap"), ("DOTNET_PerfMapEnabled", "0"),
                                         ("DOTNET_PerfMapJitDumpPath", "/var/dumps")])
def test_a_variable_of_the_user_stands(work, name, value):
    assert work.jitsight("record", "--", "printenv", name, env={name: value}).stdout == value + "\n"


@pytest.mark.parametrize("init", ["greeting = 'hello' -- with a comment", "@it's here.lua"])
def test_lua_runs_the_users_init_and_gains_no_global(work, init):
    (work.path / "it's here.lua").write_text("greeting = 'hello'")
    command = [need("luajit"), "-e", "local n = 0 for _ in pairs(_G) do n = n + 1 end print(greeting, n)"]
    plain = work.run(*command, env={"LUA_INIT": init}).stdout
    assert plain.startswith("hello") and work.jitsight("record", "--", *command, env={"LUA_INIT": init}).stdout == plain


@each("php")
@pytest.mark.parametrize("debug", [None, "0", "0x10"])
def test_php_keeps_the_users_ini_files(work, runtime, debug):
    scanned = work.run(runtime.program, "-r", "echo PHP_CONFIG_FILE_SCAN_DIR;").stdout
    (work.path / "own.ini").write_text("precision=7\n" + (f"opcache.jit_debug={debug}\n" if debug else ""))
    result = work.jitsight("record", "--", runtime.program, "-r",
                           "echo ini_get('precision'), ' ', ini_get('opcache.jit_debug');",
                           env={"PHP_INI_SCAN_DIR": f"{scanned}:{work.path}"})
    assert result.stdout == f"7 {debug or '0x100'}"


@each("php")
def test_php_without_its_jit_says_how_to_start_it(work, runtime):
    target = work.start_ready(runtime.program, runtime.source, FOREVER)
    work.attach(target, 0.1)
    fix = doctor_on_runtime(work, target.pid)[1]["fix"]
    assert warnings(work) == [f"PHP's JIT is off, and interpreted functions have no names; {fix}"]
    target.kill()
    flags = [*shlex.split(fix.split("`")[1]), "-d", "opcache.file_update_protection=0"]
    check_named(runtime, launch(work, [runtime.program, *flags, runtime.source, 0.5]))


@each("mono")
def test_mono_keeps_the_users_options_and_map(work, runtime):
    result = work.jitsight("record", "--", runtime.program, env={"MONO_ENV_OPTIONS": "--version"})
    assert result.stdout.startswith("Mono JIT compiler")

    work.record("--", *runtime.command(work, "--jitmap"), 0.1)
    kept = Path(f"/tmp/perf-{work.info()['processes'][0]['pid']}.map")
    assert "Demo.Hot:crunch" in kept.read_text()
    kept.unlink()
