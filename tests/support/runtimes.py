"""The runtimes of docs/runtimes.md, and the programs of workloads/runtimes that each can run."""
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import JITSIGHT, ROOT, TIMEOUT, WORKLOADS, matrix, need

PROGRAMS = WORKLOADS / "runtimes"
NPM = ROOT / "node_modules/.bin"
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


def java_class(work, program, source):
    work.run(Path(program).resolve().with_name("javac"), "-J-XX:TieredStopAtLevel=1", "-d", ".", source)
    return ["-Xbatch", "-Xmx32m", "-cp", ".", source.stem]


@dataclass
class Family:
    name: str  # In the table.
    debian: str | Path | None  # Its command, if `make test` installs it.
    path: str  # In a folder of the matrix.
    source: str
    hot: str = "crunch"
    flags: tuple = ()


FAMILIES = {
    "jdk": Family("Java", "java", "bin/java", "Hot.java", "Hot.crunch"),
    "node": Family("Node", "node", "bin/node", "hot.js"),
    "bun": Family("Bun", NPM / "bun", "bin/bun", "hot.js", flags=("--no-install",)),
    "deno": Family("Deno", NPM / "deno", "bin/deno", "hot.js", flags=("run", "--allow-all", "--no-config")),
    "python": Family("CPython", "/usr/bin/python3", "bin/python3", "hot.py"),
    "ruby": Family("Ruby", "ruby", "bin/ruby", "hot.rb", "Object#crunch", ("--disable-gems",)),
    "dotnet": Family(".NET", None, "lib/dotnet/dotnet", "Hot.cs", "Demo.Hot.crunch"),
    "erlang": Family("Erlang", "erl", "bin/erl", "hot.erl", "hot:crunch/2"),
    "julia": Family("Julia", None, "bin/julia", "hot.jl", flags=("--threads=2",)),
    "luajit": Family("LuaJIT", "luajit", "bin/luajit", "hot.lua"),
    "mono": Family("Mono", "mono", "bin/mono", "Hot.cs", "Demo.Hot.crunch"),
    "php": Family("PHP", "php", "bin/php", "hot.php", flags=PHP_JIT),
    "pypy": Family("PyPy", "pypy3", "bin/pypy3", "hot.py"),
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

    def command(self, work, *flags, workload="hot"):
        """It prints "ready". "hot" takes one more argument: for how many seconds of CPU time to run after that."""
        source = self.source.with_stem(workload if self.source.stem.islower() else workload.title())
        start = [self.program, *self.family.flags, *flags]
        if source.suffix == ".erl":
            return [*start, *erlang_module(work, self.program, source)]
        if source.suffix == ".java":
            return [*start, *java_class(work, self.program, source)]
        return [*start, assembly(work, source) if source.suffix == ".cs" else source]

    def cell(self, column):
        """What the tables of docs/runtimes.md say, without links and quotes."""
        text = re.sub(r"\]\(.*?\)|[][`]", "", (ROOT / "docs/runtimes.md").read_text())
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
            head, *rows = ([cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines())
            if column in head:
                return next(row for row in rows if row[0].split()[0] == self.family.name)[head.index(column)]
        raise KeyError(column)


def each(*families):
    """Runs a test with Debian's build of each family, and with those of the matrix."""
    cases = []
    for key in families or FAMILIES:
        family, folders = FAMILIES[key], matrix(key)
        cases += [pytest.param(Runtime(family), id=key)] if family.debian or not folders else []
        cases += [pytest.param(Runtime(family, folder), id=folder.name) for folder in folders]
    return pytest.mark.parametrize("runtime", cases)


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


def files_left(work, tmp):
    pids = [process["pid"] for process in work.info()["processes"]]
    return [*tmp.iterdir(), *(path for pid in pids for path in work.written_to_tmp(pid))]


def start_dotnet(work, *command, **options):
    """jitsight asks nothing of a .NET that is still starting."""
    return work.start_warm(*command, seconds=0.6, ready=True, **options)


def doctor_on_runtime(work, pid):
    report = json.loads(work.jitsight("doctor", "--json", pid).stdout)
    check, = (check for check in report["checks"] if check["name"] == "runtime")
    return report["runtimes"], check


def warnings(work):
    return [note["text"] for note in work.info()["notes"] if note["warning"]]
