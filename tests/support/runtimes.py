"""The runtimes of docs/runtimes.md that have no reader of their own, and a program with a hot function for each."""
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, matrix, need

PROGRAMS = WORKLOADS / "runtimes"
PHP_JIT = ("-d", "opcache.enable_cli=1", "-d", "opcache.jit=tracing", "-d", "opcache.jit_buffer_size=16M",
           "-d", "opcache.file_update_protection=0")


def assembly(work, source):
    """Mono's compiler serves .NET too, which spares the tests its SDK."""
    output = work.path / f"{source.stem}.exe"
    work.run(need("mcs"), f"-out:{output}", source)
    options = {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}, "rollForward": "Major",
               "configProperties": {"System.Globalization.Invariant": True}}
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return output


def erlang_module(work, program, source):
    work.run(Path(program).with_name("erlc"), source)
    return ["-noshell", "-run", source.stem, "main"]


@dataclass
class Family:
    name: str  # In the table.
    debian: str | None  # Its command, if Debian has it.
    path: str  # In a folder of the matrix.
    source: str
    hot: str = "crunch"


FAMILIES = {
    "dotnet": Family(".NET", None, "lib/dotnet/dotnet", "Hot.cs", "Demo.Hot.crunch"),
    "erlang": Family("Erlang", "erl", "bin/erl", "hot.erl", "hot:crunch/2"),
    "julia": Family("Julia", None, "bin/julia", "hot.jl"),
    "luajit": Family("LuaJIT", "luajit", "bin/luajit", "hot.lua"),
    "mono": Family("Mono", "mono", "bin/mono", "Hot.cs", "Demo.Hot.crunch"),
    "php": Family("PHP", "php", "bin/php", "hot.php"),
    "pypy": Family("PyPy", "pypy3", "bin/pypy3", "hot_pypy.py"),
}


@dataclass
class Runtime:
    family: Family
    folder: Path | None = None

    @property
    def program(self):
        if not self.folder and not self.family.debian:
            pytest.skip(f"Debian has no {self.family.name}; `make matrix` installs it")
        return self.folder / self.family.path if self.folder else need(self.family.debian)

    @property
    def source(self):
        return PROGRAMS / self.family.source

    def command(self, work, *flags):
        """It takes one more argument: for how many seconds of CPU time to run, after it has printed "ready"."""
        program = self.program
        if self.source.suffix == ".erl":
            return [program, *flags, *erlang_module(work, program, self.source)]
        if self.source.suffix == ".cs":
            return [program, *flags, assembly(work, self.source)]
        return [program, *(PHP_JIT if self.source.suffix == ".php" else ()), *flags, self.source]

    def claims(self, column):
        """Whether its cell of the table says yes."""
        lines = (ROOT / "docs/runtimes.md").read_text().splitlines()
        rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line.startswith("|")]
        row = next(row for row in rows if row[0].startswith(f"[{self.family.name}]"))
        return row[rows[0].index(column)] == "yes"


def each(*families):
    """Runs a test with Debian's build of each family, and with those of the matrix."""
    cases = []
    for key in families or FAMILIES:
        family, folders = FAMILIES[key], matrix(key)
        cases += [pytest.param(Runtime(family), id=key)] if family.debian or not folders else []
        cases += [pytest.param(Runtime(family, folder), id=folder.name) for folder in folders]
    return pytest.mark.parametrize("runtime", cases)


def start_dotnet(work, *command, **options):
    """jitsight asks nothing of a .NET that is still starting."""
    return work.start_warm(*command, seconds=0.6, ready=True, **options)


def doctor_on_runtime(work, pid):
    report = json.loads(work.jitsight("doctor", "--json", pid).stdout)
    check, = (check for check in report["checks"] if check["name"] == "runtime")
    return report["runtimes"], check


def warnings(work):
    return [note["text"] for note in work.info()["notes"] if note["warning"]]
