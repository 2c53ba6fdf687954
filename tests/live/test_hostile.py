"""jitsight runs as root, and a process of another user controls the files that it reads."""
import os
import shutil
from pathlib import Path
from subprocess import PIPE

import pytest

from cgroups import Cgroup
from harness import NOBODY, TIMEOUT, build_churn, let_run, need, start_recorder, stop_recorder, wait_until
from production import open_files

STRANGER = NOBODY - 1
EVERYWHERE = "".join(f"{high:x}00000000 ffffffff planted\n" for high in range(0x7e00, 0x8000))
UNANNOUNCED = ["--announce", "none", "--functions", "1", "--life-us"]


@pytest.fixture
def jail(work):
    """A root folder with a JIT that announces nothing. As pid 1 there, its map would be /tmp/perf-1.map."""
    work.open_to_nobody()
    root = work.path / "jail"
    for folder in "tmp", "proc":
        (root / folder).mkdir(parents=True)
    build_churn(work, "-static", output="jail/churn")
    return root


def jailed(root, micros):
    return [need("unshare"), "--pid", "--fork", "--kill-child", "--root", root, "--mount-proc", "--setuid", NOBODY,
            "--setgid", NOBODY, "/churn", *UNANNOUNCED, micros]


def start_jailed(work, root):
    """Gives its pid, once it runs generated code."""
    outer = work.start(*jailed(root, TIMEOUT * 10 ** 6))
    pid = int(wait_until(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text, "the jail"))
    let_run(pid, 0.03)
    return pid


def record_jailed(work, root):
    """Gives the summary, the files that jitsight held, and the names of the generated code."""
    pid = start_jailed(work, root)
    recorder = start_recorder(work, "-p", pid)
    let_run(pid, 0.05)
    files = open_files(recorder.pid)
    summary = stop_recorder(recorder)
    names = {frame for stack in work.stacks() if "via_0" in stack for frame in stack[stack.index("via_0") + 1:][:1]}
    return summary, files, {name for name in names if not name.endswith("_[k]")}


def plant(path, owner=NOBODY):
    """Dated ahead, so that it does not pass for an older process's."""
    path.write_text(EVERYWHERE)
    os.chown(path, owner, owner)
    os.utime(path, (2 ** 32, 2 ** 32))


@pytest.mark.parametrize("link", ["/elsewhere", "../../../../../../../../elsewhere"])
def test_follows_a_link_inside_the_root(work, jail, link):
    plant(jail / "elsewhere")
    (jail / "tmp/perf-1.map").symlink_to(link)
    assert record_jailed(work, jail)[2] == {"planted"}


@pytest.mark.parametrize("link", ["{outside}", "../../outside", "/proc/1/cwd/../outside", "/proc/version"],
                         ids=["absolute", "dots", "magic link", "file of the kernel"])
def test_follows_no_link_out_of_the_root(work, jail, link):
    plant(work.path / "outside")
    (jail / "tmp/perf-1.map").symlink_to(link.format(outside=work.path / "outside"))
    _, files, names = record_jailed(work, jail)
    assert names and all(name.startswith("[jit") for name in names)
    assert not any(path.endswith(("/outside", "/version")) for path in files)


def test_refuses_another_users_map(work, jail):
    plant(jail / "tmp/perf-1.map", STRANGER)
    summary, _, names = record_jailed(work, jail)
    assert "belongs to another user" in summary and "planted" not in names


def test_refuses_another_users_dump(work):
    work.open_to_nobody()
    build_churn(work)
    summary = work.jitsight("record", "--", "sh", "-c", f"touch jit-$$.dump; chown {STRANGER} jit-$$.dump; "
                            "exec ./churn --functions 30").stderr
    assert "belongs to another user" in summary and "kind" not in work.collapsed()


@pytest.mark.parametrize("kind", ["fifo", "device"])
def test_opens_no_fifo_or_device(work, jail, kind):
    mode, device = (0o10666, 0) if kind == "fifo" else (0o20666, os.stat("/dev/zero").st_rdev)
    os.mknod(jail / "tmp/perf-1.map", mode, device)
    _, files, names = record_jailed(work, jail)
    assert names and not any("perf-1.map" in path for path in files)


def test_skips_a_terabyte_of_hole(work, jail):
    path = jail / "tmp/perf-1.map"
    plant(path)
    os.truncate(path, 0)
    with path.open("r+") as file:
        file.seek(1 << 40)
        file.write("\n" + EVERYWHERE)
    os.utime(path, (2 ** 32, 2 ** 32))
    assert record_jailed(work, jail)[2] == {"planted"}


def test_does_not_checksum_a_terabyte_debug_file(work, jail):
    build_churn(work, "-static", "-Wl,--build-id=none", output="jail/churn.debug")
    work.run(need("objcopy"), "--strip-debug", "--add-gnu-debuglink=churn.debug", "churn.debug", "churn", cwd=jail)
    os.truncate(jail / "churn.debug", 1 << 40)
    assert record_jailed(work, jail)[2]


@pytest.mark.parametrize("flood, said", [("short", "share of the time"), ("long", "share of the memory")])
def test_a_flood_of_names_costs_only_its_own_names(work, jail, flood, said):
    """The hostile process is stopped for most of it, to spare the machine."""
    path = jail / "tmp/perf-1.map"
    plant(path)
    with path.open("a") as file:
        if flood == "short":
            file.write("1000 10 a\n" * 3_000_000)
        for number in range(64_000 * (flood == "long")):
            file.write(f"{number + 1:x}000 10 {number}{'a' * 4000}\n")
    os.utime(path, (2 ** 32, 2 ** 32))
    shutil.copy(build_churn(work), work.path / "neighbour")

    with Cgroup.make() as group:
        hostile = start_jailed(work, jail)
        recorder = start_recorder(work, "--cgroup", group.path, "--stack-size", 1024)
        group.add(hostile)
        let_run(hostile, 0.05)
        work.run("kill", "-STOP", hostile)
        work.run(*group.command("./neighbour", "--functions", 200))
        wait_until(lambda: said in str(work.info()["notes"]), "the warning")
        summary = stop_recorder(recorder)
    path.unlink()
    work.score("--strict", "--min-samples", 20, "--min-right", 95, collapsed=work.collapsed("-p", "neighbour"))
    assert work.stacks("-p", hostile).share(lambda stack: "via_0" in stack) > 0.9 and "record it alone" in summary


def test_process_past_its_memory_budget_is_named_again(work):
    """Code that it has announced since is named, and the code before takes no other name."""
    jit = work.compile("scripted_jit.c", "-O1")
    script = "memory anon compile 0 1 map 0 early run 0 0 100 wait compile 1 2 map 1 late run 1 1 300 run 0 2 100"
    with Cgroup.make() as group:
        recorder = start_recorder(work, "--cgroup", group.path, "--stack-size", 1024)
        target = work.start(*group.command(jit, *script.split(), "wait"), stdin=PIPE, stdout=PIPE)
        path = Path(f"/tmp/perf-{int(target.stdout.readline())}.map")
        try:
            wait_until(lambda: "early" in work.collapsed(), "the first name")
            with path.open("a") as file:
                for number in range(64_000):
                    file.write(f"{number + 1:x}000 10 {number}{'a' * 4000}\n")
            wait_until(lambda: work.info()["counters"]["perf_map_entries"] > 64_000, "the whole map")
            print(file=target.stdin, flush=True)
            wait_until(lambda: "via_2" in work.collapsed(), "the last samples")
            assert "share of the memory" in stop_recorder(recorder)
        finally:
            path.unlink()
    stacks = work.stacks()
    assert stacks.where(lambda stack: "via_1" in stack).share(lambda stack: "late" in stack) > 0.9
    assert stacks.where(lambda stack: "via_2" in stack).share(lambda stack: "[jit " in ";".join(stack)) > 0.9
