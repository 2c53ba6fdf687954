"""Bun and Deno, as their makers' npm packages have them."""
import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from frames import has_calls, in_order, is_rooted
from harness import FOREVER, ORACLES, ROOT, WORKLOADS, line_of, require_samples, slow, wait_until
from runtimes import doctor_on_runtime, warnings

pytestmark = pytest.mark.usefixtures("tmp")

SCRIPT = WORKLOADS / "bun-deno.mjs"


@dataclass
class Engine:
    name: str
    program: Path
    run: tuple

    def command(self, *arguments, script=SCRIPT):
        return [self.program, *self.run, script, *arguments]


def installed(name, *run):
    program = ROOT / "node_modules/.bin" / name.lower()
    return Engine(name, program, run) if program.exists() else pytest.skip(f"{name} is missing; run make node_modules")


@pytest.fixture
def bun():
    return installed("Bun", "--no-install")


@pytest.fixture
def deno():
    return installed("Deno", "run", "--allow-all", "--cached-only", "--no-config", "--unstable-detect-cjs")


@pytest.fixture(params=["bun", "deno"])
def engine(request):
    return request.getfixturevalue(request.param)


def changed(work, engine, old, new):
    """A copy in which the first text is replaced."""
    copy = work.path / engine.program.name
    copy.write_bytes(engine.program.read_bytes().replace(old, new, 1))
    copy.chmod(0o755)
    return Engine(engine.name, copy, engine.run)


@pytest.fixture
def unknown_deno(work, deno):
    """Deno has the version several times, and itself checks only that of its snapshot."""
    version = re.search(r"v8 (\d+)(\S+)", work.run(deno.program, "--version").stdout)
    strange = changed(work, deno, f"{version[1]}{version[2]}\0".encode(), f"99{version[2]}\0".encode())
    yield strange
    strange.program.unlink()


def check_stacks(stacks, caller="inMain"):
    hot = stacks.where(lambda s: "crunch" in s)
    require_samples(hot.total(), 40)
    print(f"{stacks.total()} samples, {stacks.share(lambda s: s[0] == '[broken]'):.2%} broken")
    assert stacks.share(lambda s: s[0] == "[broken]") < 0.02
    assert hot.share(lambda s: is_rooted(s) and in_order(s, caller, "crunch")) > 0.9


def dumps_of(work):
    pids = [str(process["pid"]) for process in work.info()["processes"]]
    return [path for folder in ("/tmp", "/dev/shm") for path in Path(folder).glob("jit-*.dump")
            if set(re.split("[-.]", path.name)) & set(pids)]


def launch(work, tmp, *arguments, **options):
    """Checks that the launch left no trace."""
    before = set(work.path.iterdir())
    result = work.jitsight("record", *arguments, **options)
    assert result.stdout == "ready\n" and all(line.startswith("jitsight: ") for line in result.stderr.splitlines())
    assert [*tmp.iterdir(), *dumps_of(work)] == [] and set(work.path.iterdir()) - before <= {work.path / "jitsight.rec"}
    return work.stacks()


@pytest.mark.parametrize("sampler", ["perf", "stop"])
def test_launch(work, tmp, engine, sampler):
    check_stacks(launch(work, tmp, "--sampler", sampler, "-F", 999, "--", *engine.command(0.4)))
    assert not warnings(work)
    crunch, = work.annotations("^crunch$")
    assert any(each["tier"] in ("FTL", "TurboFan") and each["instructions"] for each in crunch["compilations"])
    if engine.name == "Deno":
        assert max(crunch["lines"], key=lambda line: line["total"])["line"] == line_of(SCRIPT, "The hot line.")


def test_workers_of_a_script_are_named(work, tmp, engine):
    script = work.path / "start.sh"
    script.write_text(f"#!/bin/sh\n{' '.join(map(str, engine.command(0.3, 'worker')))}\n")
    script.chmod(0o755)
    check_stacks(launch(work, tmp, "--", "./start.sh"), "inWorker")


@slow
def test_executable_that_bun_compiled(work, tmp, bun):
    work.run(bun.program, "build", "--compile", SCRIPT, "--outfile", "app")
    check_stacks(launch(work, tmp, "--", "./app", 0.3))
    (work.path / "app").unlink()


def variables_of(work, *command, options=(), **environment):
    """Those that a launch gives to a command that names these programs."""
    result = work.jitsight("record", *options, "--", "sh", "-c", "env", *command,
                           env={"PATH": "/usr/bin:/bin", **environment})
    return dict(re.findall(r"^(BUN_JSC_\w+|DENO_V8_FLAGS)=(.*)", result.stdout, re.MULTILINE))


def test_variables_are_set_only_for_who_takes_them(work, bun, deno):
    assert variables_of(work) == {}
    assert variables_of(work, bun.program, deno.program, options=["--read-only"]) == {}
    on_path = variables_of(work, PATH=f"{bun.program.parent}:/usr/bin:/bin")
    assert on_path["BUN_JSC_useJITDump"] == "1" and "--perf-prof" not in on_path["DENO_V8_FLAGS"]

    own = variables_of(work, bun.program, deno.program, BUN_JSC_useJITDump="0", DENO_V8_FLAGS="--no-opt")
    assert own.pop("DENO_V8_FLAGS").endswith(",--no-opt") and own == {"BUN_JSC_useJITDump": "0"}
    # Bun would abort if it had to write there.
    assert "BUN_JSC_useJITDump" not in variables_of(work, bun.program, BUN_JSC_jitDumpDirectory="/nonexistent")


@slow
def test_bun_without_the_option_is_not_given_it(work, bun):
    old = work.path / "bun"
    old.write_bytes(bun.program.read_bytes().replace(b"useJITDump", b"useJITDumb"))
    old.chmod(0o755)
    assert variables_of(work, old) == variables_of(work, old, bun.program) == {}
    old.unlink()


def test_dump_that_the_user_asked_for_is_kept(work, bun):
    work.record("--", *bun.command(0.1), env={"BUN_JSC_useJITDump": "1", "BUN_JSC_jitDumpDirectory": str(work.path)})
    assert len(list(work.path.glob("jit-*.dump"))) == 1


def check_advice(work, engine, pattern, has_announced=lambda: True):
    """One warning gives the switch, as doctor does, and with it there are names and no warning."""
    target = work.start_ready(*engine.command(FOREVER))
    stacks = work.attach(target, 0.2)
    assert stacks.share(lambda s: is_rooted(s) and any(frame.startswith("[jit ") for frame in s)) > 0.8
    warning, = warnings(work)
    assert warning.endswith("; " + doctor_on_runtime(work, target.pid)[1]["fix"])
    target.kill()

    target = work.start_ready("env", re.search(pattern, warning)[0], *engine.command(FOREVER))
    try:
        wait_until(has_announced, "its names")
        check_stacks(work.attach(target, 0.2))
        assert not warnings(work) and doctor_on_runtime(work, target.pid)[1]["status"] == "ok"
    finally:
        for path in work.written_to_tmp(target.pid):
            os.unlink(path)


def test_bun_tells_its_switch_on_attach(work, tmp, bun):
    """Bun syncs each record to the disk, so its file can lag far behind as it starts."""
    check_advice(work, bun, r"BUN_JSC_\w+=1",
                 lambda: any(b"JSC-FTL: crunch" in path.read_bytes() for path in tmp.glob("jit-*.dump")))


def test_unknown_deno_tells_its_switch_on_attach(work, unknown_deno):
    check_advice(work, unknown_deno, r"DENO_V8_FLAGS=\S+\w")


def test_unknown_deno_is_launched_with_a_jitdump(work, tmp, unknown_deno):
    check_stacks(launch(work, tmp, "--", *unknown_deno.command(0.3)))
    assert not warnings(work) and work.info()["evidence"].get("runtime", 0) == 0


@slow
def test_ordinary_user_reads_the_jitdump_that_deno_deleted(work, tmp, unknown_deno):
    tmp.chmod(0o777)
    script = shutil.copy(SCRIPT, tmp)
    work.as_nobody("record", "--", "env", "-C", tmp, shutil.copy(unknown_deno.program, tmp), *unknown_deno.run, script,
                   0.3, env={"DENO_DIR": str(tmp / "cache")})
    check_stacks(work.stacks())


@pytest.mark.parametrize("has_cache", [True, pytest.param(False, marks=slow)], ids=["cached", "no cache"])
def test_typescript_has_the_lines_of_its_source_or_another_name(work, deno, has_cache):
    source = work.path / "shop.ts"
    source.write_text("interface Item {\n  price: number;\n}\n\n" * 5 + SCRIPT.read_text())
    target = work.start_ready(*deno.command(FOREVER, script=source),
                              env={"DENO_V8_FLAGS": "--detailed-line-info", "DENO_DIR": str(work.path / "cache")})
    if not has_cache:
        shutil.rmtree(work.path / "cache/gen")
    work.attach(target, 0.2)
    crunch, = work.annotations("^crunch$")
    assert Path(crunch["file"]).name == ("shop.ts" if has_cache else "shop.ts.js")
    hottest = max(crunch["lines"], key=lambda line: line["total"])
    assert (hottest["line"] == line_of(source, "The hot line.")) == has_cache


def test_waiting_threads_have_whole_stacks(work, engine):
    stacks = work.attach(work.start_ready(*engine.command(FOREVER)), 0.3, "-e", "wall")
    assert stacks.share(lambda s: s[0] == "[broken]") < 0.02 and stacks.share(lambda s: "inMain" not in s) > 0.5


def test_deno_is_read_on_attach(work, deno):
    target = work.start_ready(*deno.command(FOREVER))
    stacks = work.attach(target, 0.4, prompt=True)
    check_stacks(stacks)
    assert stacks.share(lambda s: has_calls(s, "inMain", "dispatch", "crunch")) > 0.8
    assert stacks.share(lambda s: "[stub JSEntry]" in s) > 0.9
    assert not warnings(work) and doctor_on_runtime(work, target.pid)[1]["status"] == "ok"

    # Without positions, time in the inlined function is its own, or marked as unsure.
    assert stacks.share(lambda s: has_calls(s, "crunch", "mix") or has_calls(s, "crunch", "[inlined]")) > 0.5
    assert not any("JVM" in advice for advice in work.info()["advice"])


@pytest.mark.parametrize("oracle, flags", [("churn.js", ""), pytest.param("closures.js", "", marks=slow),
                                           pytest.param("churn.js", "--detailed-line-info", marks=slow)])
def test_deno_gets_no_wrong_name(work, deno, oracle, flags):
    """Without positions, the few samples that are [inlined] count as unnamed."""
    environment = {"DENO_V8_FLAGS": flags} if flags else {}
    target = work.start_warm(*deno.command(FOREVER, script=ORACLES / oracle), env=environment)
    work.attach(target, 1.5, prompt=True)
    work.score("--min-samples", 200, "--min-right", 99 if flags else 95)


@slow
def test_bun_gets_no_wrong_name(work, bun):
    """A function has no name until it is compiled."""
    target = work.start_warm(*bun.command(FOREVER, script=ORACLES / "churn.js"),
                             env={"BUN_JSC_useJITDump": "1", "BUN_JSC_jitDumpDirectory": "/dev/shm"})
    try:
        work.attach(target, 2)
    finally:
        for path in Path("/dev/shm").glob(f"jit-*{target.pid}.dump"):
            path.unlink()
    work.score("--min-samples", 200, "--min-right", 80)


@slow
def test_deno_pauses_are_those_that_v8_logs(work, deno):
    script = work.path / "collect.js"
    script.write_text("for (let i = 0; i < 10; i++) { for (const end = Date.now() + 50; Date.now() < end;); gc(); }"
                      "for (const end = Date.now() + 100; Date.now() < end;);")
    log = work.jitsight("record", "--", *deno.command(script=script), env={"DENO_V8_FLAGS": "--trace-gc,--expose-gc"})
    markers = json.loads(work.jitsight("report", "--markers", "--json").stdout)["markers"]
    assert sum("testing" in json.dumps(marker) for marker in markers) == log.stdout.count(" testing; ") == 10


def test_deno_packages_are_not_the_application(work, deno):
    work.record("--", *deno.command(script=WORKLOADS / "deno-packages.mjs"))
    origins = {each["name"]: each["origin"] for each in work.functions() if re.fullmatch("in[A-Z][a-z]+", each["name"])}
    assert origins.items() >= {"inExtension": "standard", "inRemote": "dependency", "inCache": "dependency",
                               "inOwn": "application"}.items()
