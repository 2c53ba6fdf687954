"""PHP, read from outside: the installed one, and under `make matrix` every supported version."""
import json
import os
import re
import shutil
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import fastcgi
from frames import has_run, in_order, is_whole
from harness import (FOREVER, ORACLES, ROOT, WORKLOADS, children_of, cpu_seconds, let_run, line_of, matrix, need,
                     need_unpacked, require_samples, start_recorder, stop_recorder, take_priority, wait_until)
from interpreters import FAST, check_calls, line_share, tier_share
from runtimes import doctor_on_runtime, warnings

pytestmark = pytest.mark.usefixtures("tmp")

PROGRAMS = WORKLOADS / "php"
SHAPES = PROGRAMS / "shapes.php"
HOT = WORKLOADS / "runtimes/hot.php"
MAIN, SPIN = "{main} shapes.php", r"Shop\spin"
TIERS = {"off": "interpreted", "tracing": "tracing JIT", "function": "function JIT"}
WORKERS = 3
IS_MATRIX = "JITSIGHT_RUNTIMES" in os.environ


def place(text):
    return f"shapes.php:{line_of(SHAPES, text)}"


# Every way that the workload has of reaching the hot function, with the internal functions on the way.
CHAINS = {(MAIN, rf"Shop\{shape}", *calls, SPIN) for shape, *calls in [
    ("method", r"Shop\Cart::total", r"Shop\Cart::discount"),
    ("magic", r"Shop\Cart::__call"),
    ("destructor", r"Shop\Receipt::__destruct"),
    ("anonymous", "class@anonymous::run"),
    ("callback", "array_map", "{closure} " + place("function callback")),
    ("evaluated", "{eval} " + place("function evaluated")),
    ("generator", r"Shop\outer", r"Shop\middle", r"Shop\inner"),
    ("attribute", "ReflectionAttribute::newInstance", r"Shop\Route::__construct"),
    ("fiber", "Fiber::start"),
    ("conversion", "implode", r"Shop\Cart::__toString"),
    ("warning", "{closure} " + place("set_error_handler")),
]}


@dataclass
class Php:
    folder: Path | None

    @property
    def program(self):
        return self.folder / "bin/php" if self.folder else Path(need("php"))

    def ask(self, expression):
        return subprocess.check_output([self.program, "-n", "-r", f"echo {expression};"], text=True)

    def flags(self, jit, scans=False):
        """With opcache unless `jit` is None, and with no ini file but, if it `scans`, those of PHP_INI_SCAN_DIR."""
        settings = ["opcache.enable_cli=1", "opcache.file_update_protection=0", f"opcache.jit={jit}",
                    f"opcache.jit_buffer_size={0 if jit == 'off' else '32M'}"] if jit else []
        if jit and not self.ask("function_exists('opcache_reset')"):
            module = next(self.folder.glob("lib/php/extensions/*/opcache.so")) if self.folder else "opcache"
            settings.append(f"zend_extension={module}")
        return ["-c/dev/null" if scans else "-n", *(word for setting in settings for word in ("-d", setting))]

    def command(self, jit="off"):
        return [self.program, *self.flags(None if jit == "off" else jit)]


@pytest.fixture(params=[None, *matrix("php")], ids=lambda folder: folder.name if folder else "php")
def php(request):
    return Php(request.param)


on_and_off = pytest.mark.parametrize("jit", TIERS if IS_MATRIX else ["off", "tracing"])


def test_layout_is_as_the_headers_say(work, php):
    root = php.folder / "include/php" if php.folder else Path(work.run(need("php-config"), "--include-dir").stdout[:-1])
    work.run(ROOT / "scripts/layout", "--check", "php", root, *(root / part for part in ("main", "Zend", "TSRM")))


@on_and_off
def test_every_kind_of_frame_is_under_its_callers(work, php, jit, unstarved):
    stacks = work.attach(work.start_warm(*php.command(jit), SHAPES, seconds=0.2, ready=True), 0.4, *FAST)
    require_samples(stacks.total(), 400)
    assert stacks.share(is_whole) > 0.95 and not warnings(work)

    names = {name for chain in CHAINS for name in chain}
    hot = stacks.where(lambda s: SPIN in s and is_whole(s))
    assert {tuple(frame for frame in stack if frame in names or frame[0] == "{") for stack in hot} == CHAINS
    assert hot.share(lambda s: "execute_ex" in s or in_order(s, "zend_call_function", MAIN)) < 0.02
    assert stacks.share(lambda s: in_order(s, r"Shop\pattern", "preg_match", "php_pcre_match_impl", "[regexp]")) > 0
    assert hot.where(lambda s: "array_map" in s).share(
        lambda s: in_order(s, "zend_execute", MAIN, "array_map", "zend_call_function", SPIN)) == 1

    assert tier_share(work, SPIN, TIERS[jit]) > 0.9
    assert line_share(work, SHAPES, r"Shop\Cart::total", "call") > 0.9
    assert line_share(work, SHAPES, r"Shop\middle", "delegation") > 0.9
    lines = {line["line"] for line in work.annotations(SPIN)[0]["lines"] if line["total"]}
    assert lines <= set(range(line_of(SHAPES, "function spin"), line_of(SHAPES, "return $x") + 1))
    assert (line_share(work, SHAPES, SPIN, "hot") > 0.5) == (jit == "off")


@on_and_off
def test_no_call_is_skipped_or_made_up(work, php, jit, unstarved):
    check_calls(work.attach(work.start_ready(*php.command(jit), WORKLOADS / "calls.php"), 0.3, *FAST))


@on_and_off
def test_oracle(work, php, jit):
    limits = [f"-dopcache.jit_max_{what}=50000" for what in ("root_traces", "side_traces", "exit_counters")]
    target = work.start_warm(*php.command(jit), *limits, ORACLES / "churn.php", FOREVER, seconds=0.1)
    work.attach(target, 0.6, *FAST, prompt=True)
    work.score("--min-right", 95)
    tiers = [each for function in work.functions() if "kind" in function["name"] for each in function["tiers"]]
    in_tier = sum(each["total"] for each in tiers if each["tier"] == TIERS[jit])
    assert in_tier > 0.8 * sum(each["total"] for each in tiers)


def check_instructions(work, name):
    function, = work.annotations(name)
    compilation = max(function["compilations"], key=lambda compilation: compilation["total"])
    assert any(re.search("mul|div", row["mnemonic"]) for row in compilation["instructions"])
    assert sum(row["total"] for row in compilation["instructions"]) >= 0.9 * compilation["total"]


@pytest.mark.parametrize("mode, jit",
                         [("launch", "tracing"), ("attach", "function")] + [("launch", "function")] * IS_MATRIX)
def test_compiled_code_shows_once_and_has_instructions(work, tmp, php, jit, mode, unstarved):
    command = [php.program, *php.flags(jit, scans=True), HOT]
    options = {"env": {"PHP_INI_SCAN_DIR": ""}}
    if mode == "launch":
        stacks = work.record(*FAST, "--", *command, 0.2, **options).where(lambda s: "zend_execute" in s)
    else:
        stacks = work.attach(work.start_ready(*command, FOREVER, **options), 0.2, *FAST)
    assert stacks.share(lambda s: is_whole(s) and has_run(s, "zend_execute", "{main} hot.php", "crunch")) > 0.9
    assert all(stack.count("crunch") <= 1 and stack.count("mix") <= 1 for stack in stacks)
    assert tier_share(work, "mix", TIERS[jit]) > 0.9
    check_instructions(work, "mix")
    assert not warnings(work) and not list(tmp.iterdir())


def test_a_sample_without_frames_makes_no_second_function(work):
    """An ordinary user's captures come too late now and then, and PHP's own name for a trace is not the reader's."""
    shutil.copy(HOT, work.path)
    php = Php(None)
    work.as_nobody("record", *FAST, "--", php.program, *php.flags("tracing", scans=True), HOT.name, 0.3,
                   env={"PHP_INI_SCAN_DIR": "", "TMPDIR": str(work.path)})
    assert sorted(each["name"] for each in work.functions() if each["name"] in ("crunch", "mix")) == ["crunch", "mix"]


def test_forked_workers_are_named(work, php, unstarved):
    if not php.ask("function_exists('pcntl_fork')"):
        pytest.skip("this PHP cannot fork")
    work.record("--", *php.command("tracing"), PROGRAMS / "workers.php")
    _, *workers = sorted(work.info()["processes"], key=lambda process: process["samples"])[-3:]
    for worker in workers:
        assert work.stacks("--process", worker["pid"]).share(lambda s: "crunch" in s) > 0.7
    check_instructions(work, "crunch")


@pytest.mark.parametrize("debug", [None, "0", "0x10"])
def test_a_launch_keeps_the_users_ini_files(work, php, debug):
    (work.path / "own.ini").write_text("precision=7\n" + (f"opcache.jit_debug={debug}\n" if debug else ""))
    result = work.jitsight("record", "--", php.program, *php.flags("off", scans=True), "-r",
                           "echo ini_get('precision'), ' ', ini_get('opcache.jit_debug');",
                           env={"PHP_INI_SCAN_DIR": str(work.path)})
    assert result.stdout == f"7 {debug or '0x100'}"


def start_server(work, php, jit):
    """php-fpm, or where a version has none php-cgi, which forks its workers likewise. Gives the master and its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if php.folder:
        master = work.start(need(php.folder / "bin/php-cgi"), *php.flags(jit), "-b", f"127.0.0.1:{port}",
                            env={"PHP_FCGI_CHILDREN": str(WORKERS), "PHP_FCGI_MAX_REQUESTS": "0"})
    else:
        (work.path / "fpm.conf").write_text(f"[global]\nerror_log = {work.path}/fpm.log\n[www]\nclear_env = no\n"
                                            f"listen = 127.0.0.1:{port}\npm = static\npm.max_children = {WORKERS}\n")
        master = work.start(need_unpacked("usr/sbin/php-fpm*"), *php.flags(jit), "-F", "-R", "-y",
                            work.path / "fpm.conf")
    wait_until(lambda: master.poll() is not None or len(children_of(master.pid)) == WORKERS, "the workers")
    assert master.returncode is None
    return master, port


def record_server(work, php, jit, script, seconds):
    """Attaches to the master of a server that is already busy. Gives the workers."""
    master, port = start_server(work, php, jit)
    workers = children_of(master.pid)
    with fastcgi.load(port, script, WORKERS):
        for worker in workers:
            let_run(worker, 0.03)
        recorder = start_recorder(work, "-p", master.pid, *FAST, preexec_fn=take_priority)
        ends = [cpu_seconds(worker) + seconds for worker in workers]
        wait_until(lambda: all(cpu_seconds(worker) >= end for worker, end in zip(workers, ends)), "the workers to run")
        stop_recorder(recorder)
    return workers


@on_and_off
def test_every_worker_of_a_server_shows_the_planted_function(work, php, jit):
    """A stall of the machine can cost every capture for some 30 ms, which has to be a small part of a worker's time."""
    shop = shutil.copytree(PROGRAMS, work.path / "site") / "shop.php"
    for worker in record_server(work, php, jit, shop, 0.6):
        stacks = work.stacks("--process", worker)
        require_samples(stacks.total(), 600)
        share = stacks.share(lambda s: is_whole(s) and has_run(s, "{main} shop.php", r"Shop\checkout",
                                                               r"Shop\Cart::total", r"Shop\Cart::price"))
        print(f"{share:.1%} of {stacks.total()} samples")
        assert share >= 0.9
    assert not warnings(work) and tier_share(work, r"Acme\round_to_cents", TIERS[jit]) > 0.9
    origins = {function["name"]: function["origin"] for function in work.functions()}
    assert (origins[r"Shop\Cart::price"], origins[r"Acme\round_to_cents"]) == ("application", "dependency")


@on_and_off
def test_oracle_over_requests(work, php, jit):
    """Each request has a new named function, and every tenth empties opcache and the JIT's buffer."""
    record_server(work, php, jit, ORACLES / "churn.php", 0.25)
    work.score("--min-right", 95)


def test_dump(work, php):
    target = work.start_ready(*php.command(), "-r", 'function nap() {\n echo "ready\\n";\n sleep(1000); }\n nap();')
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "it to sleep")
    thread, = json.loads(work.jitsight("dump", "--json", target.pid).stdout)["threads"]
    assert has_run(tuple((frame["name"], frame["line"]) for frame in thread["frames"])[::-1],
                   ("{main} Command line code", 4), ("nap", 3))
    assert "sleep" in (frame["name"] for frame in thread["frames"])


@pytest.mark.parametrize("options", ["-e wall", "-e off-cpu", "-e wall --sampler stop"])
def test_a_wait_has_its_line(work, php, options, unstarved):
    if "off-cpu" in options and os.geteuid() != 0:
        pytest.skip("off-CPU time takes root")
    work.record("-p", work.start_ready(*php.command(), SHAPES, "sleeper").pid, "-d", 0.3, *options.split())
    assert work.stacks("--frames", "managed").share(lambda s: s == (MAIN, r"Shop\sleeper", "usleep")) > 0.9
    assert line_share(work, SHAPES, r"Shop\sleeper", "sleep") > 0.9


def test_a_library_on_a_thread_of_its_own(work, unstarved):
    (work.path / "libphp.so").symlink_to(need_unpacked("usr/lib/libphp8*.so"))
    program = work.compile("php/embedded.c", "libphp.so", "-pthread", f"-Wl,-rpath,{work.path}")
    stacks = work.attach(work.start_ready(program, f"$argv = [0, {FOREVER}]; require '{HOT}';"), 0.3, *FAST)
    assert stacks.where(lambda s: "run_php" in s).share(lambda s: in_order(s, "{main} hot.php", "crunch")) > 0.9
    assert stacks.where(lambda s: "main" in s).share(lambda s: "crunch" in s) == 0


def test_deep_stack_through_c(work, php, unstarved):
    stacks = work.attach(work.start_ready(*php.command(), SHAPES, "recursion"), 0.3).where(lambda s: SPIN in s)
    assert stacks.share(lambda s: s.count(r"Shop\recursion") == 201 and s.count("array_map") == 200) == 1
    assert stacks.share(is_whole) > 0.5


def test_the_collector_is_told_apart(work, php, unstarved):
    stacks = work.attach(work.start_ready(*php.command(), SHAPES, "garbage"), 0.2, *FAST)
    collecting = stacks.where(lambda s: "zend_gc_collect_cycles" in s).total()
    assert work.report()["activities"]["collector"] == collecting > 0.1 * stacks.total()


@pytest.mark.parametrize("change, complaint", [((1, 0, 0), "is not of a known version"),
                                               ((0, 1, 0), "is a debug build"), ((0, 0, 1), "is a thread-safe")],
                         ids=["version", "debug", "thread-safe"])
def test_another_build_gets_one_warning_and_native_frames(work, change, complaint):
    """A copy of PHP whose modules say that they are of that build."""
    program = Php(None).program
    api = int(re.search(r"PHP Extension => (\d+)", work.run(program, "-n", "-i").stdout)[1])
    header = struct.Struct("<H2xIBB")  # Of a module: its size, API number, and flags for debugging and threads.
    copy = Path(shutil.copy(program, work.path / "php"))
    changed = header.pack(168, api + change[0], *change[1:])
    copy.write_bytes(copy.read_bytes().replace(header.pack(168, api, 0, 0), changed))

    target = work.start_ready(copy, "-n", HOT, FOREVER)
    stacks = work.attach(target, 0.1)
    warning, = warnings(work)
    assert warning.startswith("PHP functions are missing") and complaint in warning
    assert stacks.share(lambda s: "execute_ex" in s and is_whole(s)) > 0.9 and not stacks.where(lambda s: "crunch" in s)
    assert complaint in doctor_on_runtime(work, target.pid)[1]["finding"]
