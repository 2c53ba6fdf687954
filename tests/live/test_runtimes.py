"""What is particular to the runtimes that need a switch at launch, and to Erlang."""
from pathlib import Path

import pytest

from harness import FOREVER, ORACLES
from runtimes import PROGRAMS, each, erlang_module, files_left

pytestmark = pytest.mark.usefixtures("tmp")


@each("pypy")
def test_forked_workers_are_named(work, tmp, runtime):
    work.record("--", runtime.program, PROGRAMS / runtime.family.source.replace("hot", "workers"))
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


@each("mono")
def test_mono_keeps_the_users_options_and_map(work, runtime):
    result = work.jitsight("record", "--", runtime.program, env={"MONO_ENV_OPTIONS": "--version"})
    assert result.stdout.startswith("Mono JIT compiler")

    work.record("--", *runtime.command(work, "--jitmap"), 0.1)
    kept = Path(f"/tmp/perf-{work.info()['processes'][0]['pid']}.map")
    assert "Demo.Hot:crunch" in kept.read_text()
    kept.unlink()
