"""libjitsight by itself: what reaches the file, whatever happens to its host."""
import errno
import json
import os
import platform
import random
import resource
import struct
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import BUILD, NOBODY, ROOT, TIMEOUT, Workspace, need, wait_until
from library import Dump, Waker, link_flags, sanitizer_flags, wake_page_of


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return [Workspace(tmp_path_factory.mktemp("plain")).compile("announcer.c", *link_flags("jitsight", "opagent"))]


@pytest.fixture(scope="module")
def tsan(tmp_path_factory):
    program = Workspace(tmp_path_factory.mktemp("tsan")).compile(
        "announcer.c", *ROOT.glob("lib/*.c"), "-fsanitize=thread", "-g", "-O1", "-D_GNU_SOURCE=",
        f"-I{ROOT}/include", f"-I{ROOT}/src")
    # ThreadSanitizer's layout does not allow for all the randomness of newer kernels.
    return ["setarch", platform.machine(), "-R", "env", "TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0", program]


@pytest.fixture(params=["plain", "tsan"])
def announcer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start(work):
    """Starts a scenario and waits for its first line. Removes its perf map afterwards."""
    def start_scenario(command, *arguments):
        process = work.start(*command, *arguments, stdin=PIPE, stdout=PIPE)
        process.first_line = process.stdout.readline()
        process.perf_map = Path(f"/tmp/perf-{process.pid}.map")
        process.dump = work.path / f"jit-{process.pid}.dump"
        return process

    yield start_scenario
    for process in work.started:
        process.perf_map.unlink(missing_ok=True)


def finish(process, status=0):
    output = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == status
    return output


def read_checked(path):
    """The dump, once every load in it has been found to be whole."""
    dump = Dump.read(path)
    for load in dump.loads:
        thread, number = map(int, load.name[1:].split("_"))
        size = 1 + number * 997 % 6000
        assert load.address == (thread + 1) << 40 | number << 13
        assert load.code == bytes([1 + number % 255]) * size
        assert load.lines == [(load.address + offset, number + 1, load.name) for offset in (0, size) if number % 2]
    assert len({load.index for load in dump.loads}) == len(dump.loads)
    return dump


def inspect(work, path):
    return json.loads(work.jitsight("inspect", "--json", path, status=None).stdout)


def returned(folder):
    """The functions whose announcements came back with success."""
    counts = struct.unpack("4I", (folder / "returned").read_bytes())
    return {f"f{thread}_{number}" for thread, count in enumerate(counts) for number in range(count)}


def test_threads_of_two_jits_share_one_dump_and_one_map(work, start, announcer):
    process = start(announcer, "threads")
    finish(process)
    dump = read_checked(process.dump)
    assert sorted(dump.names()) == sorted(returned(work.path)) and len(dump.loads) == 4000
    assert (dump.unfinished, dump.zeroes, len(dump.retired)) == (0, 0, 800)
    assert {load.pid for load in dump.loads} == {process.pid}
    assert len({load.tid for load in dump.loads} - {process.pid}) == 4
    assert sorted(process.perf_map.read_text().splitlines()) == sorted(
        f"{load.address:x} {len(load.code):x} {load.name}" for load in dump.loads)
    assert process.dump.stat().st_mode & 0o777 == process.perf_map.stat().st_mode & 0o777 == 0o600


def test_two_copies_of_the_library_share_the_dump(start, announcer):
    process = start(announcer, "copies")
    finish(process)
    dump = read_checked(process.dump)
    assert (dump.names(), dump.zeroes) == (["f0_0", "f1_0", "f0_1", "f0_2"], 0)


def test_sigkill_loses_nothing_that_was_announced(work, start, plain):
    chance, interrupted = random.Random(1), 0
    for _ in range(300):
        process = start(plain, "killed")
        time.sleep(chance.uniform(0, 0.001))
        process.kill()
        finish(process, -9)
        dump = read_checked(process.dump)
        assert returned(work.path) <= set(dump.names())
        if dump.unfinished and not interrupted:
            inspection = inspect(work, process.dump)
            assert (inspection["loads"], inspection["problems"]) == (len(dump.loads), [])
        interrupted += dump.unfinished > 0
        process.dump.unlink()
    assert interrupted > 0, "no kill fell within a record"


needs_safe_fork = pytest.mark.skipif("address" in "".join(sanitizer_flags()),
                                     reason="ASan's allocator can stay locked in the child of a threaded program")


@needs_safe_fork
def test_forked_children_write_their_own_dumps(work, start, plain):
    process = start(plain, "forks")
    finish(process)
    assert sorted(read_checked(process.dump).names()) == sorted(returned(work.path))
    children = set(work.path.glob("jit-*.dump")) - {process.dump}
    assert len(children) == 20
    for path in children:
        loads = read_checked(path).loads
        assert sorted(load.name for load in loads) == ["f4_1", "f9_1"], "its own function, and the replay"
        assert {f"jit-{load.pid}.dump" for load in loads} == {path.name}


def check_stopped(folder, error, limit):
    [path] = folder.glob("jit-*.dump")
    dump = read_checked(path)
    assert sorted(dump.names()) == sorted(returned(folder))
    assert dump.stops == [error, error] and dump.unfinished == 0
    assert limit * 0.9 < path.stat().st_size <= limit


def test_logging_stops_at_the_cap(work, announcer):
    assert work.run(*announcer, "full", 3_000_000).stdout == "EFBIG\n"
    check_stopped(work.path, errno.EFBIG, 3_000_000)
    [problem] = inspect(work, *work.path.glob("jit-*.dump"))["problems"]
    assert "max_bytes" in str(problem)


def test_a_file_size_limit_raises_no_signal(work, plain):
    limit = 1_000_001
    result = work.run(*plain, "full", 0, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert result.stdout == "EFBIG\n"
    check_stopped(work.path, errno.EFBIG, limit)


def test_a_full_disk_is_an_error(work, plain):
    (work.path / "disk").mkdir()
    private = [need("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=1m none disk"
    if work.run(*private, mount, status=None).returncode:
        pytest.skip("cannot mount a small file system")
    assert work.run(*private, f"{mount}; cd disk; {plain[0]} full 0; cp * ..").stdout == "ENOSPC\n"
    check_stopped(work.path, errno.ENOSPC, 1 << 20)


def test_a_descriptor_that_the_host_took_over_is_left_alone(work, start, plain):
    process = start(plain, "closed")
    finish(process)
    assert (work.path / "hosts-own").read_text() == "intact"
    assert set(read_checked(process.dump).names()) == returned(work.path)


def test_a_bad_description_is_refused_and_logging_goes_on(start, plain):
    process = start(plain, "mistakes")
    finish(process)
    assert read_checked(process.dump).names() == ["f0_0"]


@pytest.mark.parametrize("plant", [Path.symlink_to, Path.hardlink_to])
def test_a_name_that_is_taken_is_not_written_through(work, start, plain, plant):
    victim = work.path / "victim"
    victim.write_text("intact")
    process = start(plain, "told")
    plant(process.dump, victim)
    finish(process)
    assert read_checked(*work.path.glob(f"jit-*/{process.dump.name}")).names() == ["f0_0"]

    process = start(plain, "told")
    process.perf_map.unlink(missing_ok=True)
    process.perf_map.symlink_to(victim)
    assert finish(process, 1) == "EEXIST\n"
    assert victim.read_text() == "intact"


@pytest.mark.parametrize("age, kept", [(0, "1 1 other\n"), (3600, "")])
def test_a_perf_map_is_shared_unless_an_earlier_process_left_it(start, plain, age, kept):
    process = start(plain, "told")
    process.perf_map.write_text("1 1 other\n")
    os.utime(process.perf_map, (time.time() - age,) * 2)
    finish(process)
    assert process.perf_map.read_text() == kept + "10000000000 1 f0_0\n"


def let_threads_announce(folder):
    before = len(returned(folder))
    wait_until(lambda: len(returned(folder)) > before + 600, "more calls")


def test_it_sleeps_except_while_a_profiler_is_there(work, start, announcer):
    process = start(announcer, "dormant")
    let_threads_announce(work.path)
    assert not list(work.path.glob("jit-*"))

    for visit in 1, 2:
        first, second = Waker(process.pid), Waker(process.pid)
        assert second.dump_path == str(process.dump)
        first.leave()
        let_threads_announce(work.path)
        assert len(Dump.read(process.dump).stops) == visit - 1
        second.leave()
        wait_until(lambda: Dump.read(process.dump).stops == [0] * visit, "sleep")
        asleep = len(Dump.read(process.dump).loads)
        let_threads_announce(work.path)
        assert len(Dump.read(process.dump).loads) <= asleep + 4, "each thread may finish one call"
    finish(process)
    names = read_checked(process.dump).names()
    assert [name for name in names if name.startswith("f9")] == ["f9_1", "f9_2"] and len(names) > 1000


@needs_safe_fork
def test_a_dormant_child_is_woken_apart_from_its_parent(work, start, plain):
    process = start(plain, "dormant-child")
    child, active = process.first_line.split()
    assert active == "0"
    assert read_checked(Waker(child).dump_path).names() == ["f9_1"]
    finish(process)
    assert [path.name for path in work.path.glob("jit-*")] == [f"jit-{child}.dump"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_reach_the_wake_page(work, start, plain):
    process = start(plain, "dormant")
    result = work.run("cat", wake_page_of(process.pid), status=1, user=NOBODY, group=NOBODY, cwd="/",
                      env={"LC_ALL": "C"})
    assert "Permission denied" in result.stderr


@pytest.mark.parametrize("library", ["libjitsight.so", "libopagent.so", "libjitsight-jvmti.so"])
def test_only_libc_is_needed(work, library):
    if sanitizer_flags() or not (BUILD / library).exists():
        pytest.skip("built with sanitizers, or not at all")
    lines = work.run("readelf", "-d", BUILD / library).stdout.splitlines()
    needed = {line.split("[")[1].split(".")[0] for line in lines if "(NEEDED)" in line}
    assert needed - {"libpthread"} == {"libc"}


@pytest.mark.parametrize("library", ["libjitsight", "libopagent"])
def test_the_abi_is_the_stored_one(work, library):
    if platform.machine() != "x86_64" or sanitizer_flags():
        pytest.skip("the description is of a plain build for x86-64")
    need("abidiff")
    work.run(ROOT / "scripts/abi", "check", BUILD, library)


def test_programs_build_against_the_installed_library_with_pkg_config(work):
    root = work.path / "root"
    work.run(need("meson"), "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    [description] = root.rglob("jitsight.pc")
    env = {"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(root), "JITDUMPDIR": ".",
           "LD_LIBRARY_PATH": str(description.parent.parent)}
    (work.path / "jit.c").write_text("""
        #include <jitsight.h>
        int main(void)
        {
            static struct jitsight_code code;
            struct jitsight *jit;
            code.struct_size = sizeof(code), code.name = "f", code.address = "ret", code.size = 3;
            return jitsight_open(NULL, &jit) || jitsight_announce(jit, &code);
        }""")
    builds = [("cc", "-std=c99", []), ("c++", "-std=c++11", [])]
    builds += [] if sanitizer_flags() else [("cc", "-static", ["--static"])]
    for compiler, mode, linking in builds:
        flags = work.run("pkg-config", "--cflags", "--libs", *linking, "jitsight", env=env).stdout.split()
        work.run(need(compiler), mode, "-Wall", "-Wextra", "-pedantic", "-Werror", "jit.c", *flags, *sanitizer_flags())
        work.run("./a.out", env=env)
    assert [Dump.read(path).names() for path in work.path.glob("jit-*.dump")] == [["f"]] * len(builds)
