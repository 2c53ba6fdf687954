"""`inject` on real recordings, judged by perf itself and by the tools that read ELF."""
import os
import re
import shlex
import shutil
import struct

import pytest

from harness import JITSIGHT, Stacks, need
from jitfiles import CODE, Dump, PerfData

CHURNS = {"plain": (), "move": ("--move",), "image": ("--image", "image.so"),
          "late": ("--late-us", "500", "--slots", "1000")}


def inject(work, *arguments, **options):
    return work.jitsight("inject", "-i", "perf.data", "-o", "out.data", *arguments, **options)


def pipeline(work, *commands):
    return work.run("bash", "-o", "pipefail", "-c", " | ".join(shlex.join(map(str, words)) for words in commands))


@pytest.mark.parametrize("variant", CHURNS)
def test_perf_names_every_generation(work, perf, variant):
    perf.record("-g", *perf.churn(*CHURNS[variant]))
    inject(work, "--jit")
    perf.score(perf.script("out.data"))
    assert len(list(work.path.glob("jitted-*"))) == 1


@pytest.mark.parametrize("variant", CHURNS)
def test_perf_names_every_generation_through_pipes(work, perf, variant):
    perf.need_events()
    record = (*perf.RECORD, "-k", "mono", "-g", "-m", "16", "-o", "-", *perf.churn(*CHURNS[variant]))
    inject = (JITSIGHT, "inject", "-j", "-i", "-", "-o", "-")
    perf.score(pipeline(work, record, inject, (*perf.SCRIPT, "-i", "-")).stdout)


def test_converts_between_file_and_pipe(work, perf):
    perf.record("-g", "-z", "-e", "page-faults", *perf.churn())
    inject(work)
    expected = perf.script("out.data")
    assert "kind3_gen" in expected and len(expected.split("\n\n")) == len(perf.script("perf.data").split("\n\n"))

    to_pipe = (JITSIGHT, "inject", "-i", "perf.data", "-o", "-")
    assert pipeline(work, to_pipe, (*perf.SCRIPT, "-i", "-")).stdout == expected
    pipeline(work, ("cat", "perf.data"), (JITSIGHT, "inject", "-o", "from-cat.data"))
    assert (work.path / "from-cat.data").read_bytes() == (work.path / "out.data").read_bytes()

    pipeline(work, (*perf.RECORD, "-k", "mono", "-g", "-o", "-", *perf.churn()), (JITSIGHT, "inject", "-o", "2.data"))
    perf.score(perf.script("2.data"))
    assert "churn --functions" in perf("report", "--header-only", "-i", "2.data")


@pytest.mark.parametrize("variant", [("--nested",), ("--move",)], ids=["nested", "move"])
def test_unwinds_stack_copies(work, perf, variant):
    perf.record("--call-graph", "dwarf,4096", *perf.churn(*variant))
    inject(work)
    script = perf.script("out.data")
    perf.score(script)
    assert Stacks.parse(perf.collapse(script)).share(lambda stack: "main" in stack) > 0.9
    assert (work.path / "out.data").stat().st_size < (work.path / "perf.data").stat().st_size / 4


def test_annotates_after_archive_and_move(work, perf, monkeypatch):
    need("objdump"), need("bzip2")
    perf.record("-g", *perf.churn("--functions", "2", "--life-us", "150000"))
    inject(work)
    assert re.search(r"dec +%rdi", perf("annotate", "--stdio", "-i", "out.data", "-s", "kind1_gen1"))
    perf("archive", "out.data")

    fresh = work.path / "fresh"
    (fresh / ".debug").mkdir(parents=True)
    work.run("tar", "xf", "out.data.tar.bz2", "-C", fresh / ".debug")
    shutil.move(work.path / "out.data", fresh / "perf.data")
    shutil.rmtree(work.path / "home")
    for path in work.path.glob("jit*"):
        path.unlink()
    monkeypatch.setenv("HOME", str(fresh))
    assert "kind0_gen0" in perf("report", "--stdio", cwd=fresh)
    assert re.search(r"dec +%rdi", perf("annotate", "--stdio", "-s", "kind1_gen1", cwd=fresh))


def test_names_javascript_with_its_lines(work, perf):
    source = "function spin() { let x = 0; for (let i = 0; i < 1e6; i++) x = (x * 31 + i) | 0; return x; }\n" \
             "while (process.cpuUsage().user < 5e5) spin();"
    (work.path / "hot.js").write_text(source)
    perf.record("-g", need("node"), "--perf-prof", "--perf-prof-unwinding-info", "hot.js")
    inject(work)
    stacks = Stacks.parse(perf.collapse(perf.script("out.data")))
    assert stacks.share(lambda stack: re.match(r"(JS|LazyCompile):.*spin .*hot\.js", stack[-1])) > 0.3
    (pack,) = work.path.glob("jitted-*.so")
    assert work.run(need("readelf"), "--all", "--debug-dump", "--wide", pack).stderr == ""


def eh_frame_of_code():
    """As V8 lays it out: after the code, aligned to 8, and before a header of 20 bytes."""
    cie = struct.pack("<2I", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b" + b"\x0c\x07\x08\x90\x01\0\0"
    fde = struct.pack("<2I2i", 20, 28, -(len(CODE) + 32), len(CODE)) + b"\0" + b"\x41\x0e\x10\x86\x02\0\0"
    data = cie + fde + bytes(4) + b"\1\x1b\3\x3b" + struct.pack("<4i", -56, 1, -(len(CODE) + 52), -28)
    return struct.pack("<3Q", len(data), 20, len(data)) + data


@pytest.fixture
def pack(work, perf):
    """Two functions from one address, and the place of each in the ELF file."""
    dump = Dump().lines(20, 0x7000, (0, 10, "a.js"), (4, 900, "a.js"), (8, 3, "b.js")).load(20, 0x7000, "first")
    dump.lines(30, 0x7000, (0, 77, "c.js")).record(4, 30, eh_frame_of_code()).load(30, 0x7000, "second")
    PerfData().start(10, dump.write(work.path)).mmap(11, 0x7000, 0x1000).sample(35, 0x7004).write(work.path)
    inject(work)
    (path,) = work.path.glob("jitted-*.so")
    symbols = [line.split() for line in work.run(need("nm"), path).stdout.splitlines()]
    return path, {name: int(address, 16) for address, _, name in symbols}


@pytest.mark.parametrize("tool", ["addr2line", "llvm-addr2line", "eu-addr2line"])
def test_addr2line_reads_the_elf(work, pack, tool):
    path, at = pack
    addresses = [hex(address) for address in (at["first"], at["first"] + 7, at["first"] + 15, at["second"] + 1)]
    result = work.run(need(tool), "-f", "-e", path, *addresses)
    assert result.stdout.replace("./", "").split() == [
        "first", "a.js:10", "first", "a.js:900", "first", "b.js:3", "second", "c.js:77"]
    assert result.stderr == ""


def test_readelf_and_gdb_read_the_elf(work, perf, pack):
    path, at = pack
    result = work.run(need("readelf"), "--all", "--debug-dump", path)
    assert result.stderr == ""
    assert f"pc={at['second']:016x}..{at['second'] + len(CODE):016x}" in result.stdout
    assert "DW_CFA_def_cfa_offset: 16" in result.stdout
    assert re.search(r"Build ID: (\w{40})", result.stdout)[1] in perf("buildid-list", "-i", "out.data")
    assert work.run(need("eu-elflint"), "--gnu-ld", path).stdout == "No errors\n"

    result = work.run(need("gdb"), "-nx", "-batch", "-ex", "info line second", "-ex", "disassemble first", path)
    assert 'Line 77 of "c.js"' in result.stdout and re.search(r"<\+0>:\s+push +%rbp", result.stdout)
    assert result.stderr == ""
    assert "c.js:77" in perf("script", "-F", "ip,sym,srcline", "-i", "out.data")


def test_without_the_monotonic_clock_nothing_is_wrong(work, perf):
    perf.record("-g", *perf.churn("--slots", "500"), clock=())
    assert "-k mono" in inject(work).stderr
    script = perf.script("out.data")
    perf.score(script, "--min-right", "55")
    assert "[ambiguous: " in script


def test_uses_a_perf_map(work, perf):
    perf.record("-g", *perf.churn("--announce", "map", "--slots", "600"))
    pid = perf("script", "-F", "pid", "-G").split()[0]
    shutil.move(f"/tmp/perf-{pid}.map", work.path)
    inject(work, "--jit-dir", ".")
    perf.score(perf.script("out.data"))


def test_translates_the_pid_of_a_container(work, perf):
    contained = (need("unshare"), "--user", "--map-root-user", "--pid", "--fork")
    if work.run(*contained, "true", status=None).returncode:
        pytest.skip("pid namespaces cannot be made here")
    perf.record("-g", *contained, *perf.churn())
    assert (work.path / "jit-1.dump").exists()
    inject(work)
    perf.score(perf.script("out.data"), "--min-right", "98")


def test_leaves_little_behind(work, perf):
    perf.record("-N", *perf.churn("--life-us", "50"))
    before = set(work.path.rglob("*"))
    inject(work)
    created = set(work.path.rglob("*")) - before
    assert len(created) <= 10
    assert all(os.stat(path).st_mode & 0o077 == 0 for path in created if path.is_file())
