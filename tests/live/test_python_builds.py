"""A CPython that exports nothing is found, and one that cannot be read is refused."""
import json
import re
import shutil
import struct
import sys
import sysconfig
from pathlib import Path

import pytest

from frames import in_order, is_whole
from harness import Workspace, require_samples
from interpreters import FAST
from runtimes import warnings
from test_ps import inside  # noqa: F401 (fixtures)
from test_python import python  # noqa: F401 (fixtures)

pytestmark = pytest.mark.usefixtures("unstarved")

SERVE = """
import time
def busy():
    for i in range(9999): pass
def serve():
    print("ready", flush=True)
    while time.process_time() < {seconds}: busy()
serve()
"""
BRIEFLY, FOR_GOOD = SERVE.format(seconds=0.4), SERVE.format(seconds=1000)
SHT_PROGBITS, SHT_DYNSYM = 1, 11


def check_profile(work):
    stacks = work.stacks().where(lambda s: "[partial]" not in s)
    require_samples(stacks.total(), 300)
    assert stacks.share(lambda s: is_whole(s) and in_order(s, "__libc_start_main", "serve", "busy")) > 0.8
    assert not [text for text in warnings(work) if "Python" in text]


def check_commands(inside, command, version):  # noqa: F811
    pid = inside.start(*command)
    row = inside.ps()[pid]
    assert row["runtime"] == "CPython" and row["version"] in (version, version.rpartition(".")[0])
    assert json.loads(inside.jitsight("doctor", "--json", pid).stdout)["runtimes"] == ["CPython"]
    (thread,) = json.loads(inside.jitsight("dump", "--json", pid).stdout)["threads"]
    assert "serve" in [frame["name"] for frame in thread["frames"]]


@pytest.fixture(scope="module", params=["no-pie", "pie"])
def host(request, tmp_path_factory):
    """Linked as by someone who has not heard of -rdynamic."""
    suffix = "-pic" if request.param == "pie" else ""
    archive = Path(sysconfig.get_config_var("LIBPL"), f"libpython{sysconfig.get_python_version()}{suffix}.a")
    if not archive.exists():
        pytest.skip(f"{archive.name} is not installed")
    flags = (f"-I{sysconfig.get_path('include')}", f"-{request.param}", archive, "-lm", "-lz", "-lexpat")
    return Workspace(tmp_path_factory.mktemp("host")).compile("embedded_python.c", *flags)


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
def test_linked_in(work, inside, host, stripped):  # noqa: F811
    program = Path(shutil.copy(host, work.path))
    if stripped:
        work.run("strip", program)
    assert "Py" not in work.run("nm", "--dynamic", program).stdout
    work.record(*FAST, "--", program, BRIEFLY)
    check_profile(work)
    check_commands(inside, (program, FOR_GOOD), sys.version.split()[0])


class Copy:
    """A copy of a Python's executable, for a test to change."""

    def __init__(self, work, python):  # noqa: F811
        self.work, self.path = work, Path(shutil.copy(python.program, work.path / "changed"))
        if "libpython" in work.run("readelf", "--dynamic", self.path).stdout:
            pytest.skip("this Python is a library")
        self.command = ("env", f"PYTHONHOME={python.value('sys.base_prefix')}", self.path, "-S", "-c")

    def write(self, offset, form, value):
        with self.path.open("r+b") as file:
            file.seek(offset)
            file.write(struct.pack(form, value))

    def hide_exports(self):
        """The loader finds them without their section."""
        data = self.path.read_bytes()
        (table,), (size, count) = struct.unpack_from("Q", data, 0x28), struct.unpack_from("2H", data, 0x3a)
        for type_offset in range(table + 4, table + size * count, size):
            if struct.unpack_from("I", data, type_offset) == (SHT_DYNSYM,):
                self.write(type_offset, "I", SHT_PROGBITS)
        assert not self.work.run("nm", "--dynamic", self.path, status=None).stdout

    def offset_of(self, symbol):
        symbols = self.work.run("nm", "--dynamic", self.path).stdout
        address = int(re.search(rf"^(\w+) . {symbol}$", symbols, re.M)[1], 16)
        segments = re.findall(r"LOAD +(\w+) (\w+)", self.work.run("readelf", "-lW", self.path).stdout)
        offset, start = max((int(at, 16), int(start, 16)) for at, start in segments if int(start, 16) <= address)
        return address - start + offset

    def read(self, offset, form):
        return struct.unpack_from(form, self.path.read_bytes(), offset)[0]


@pytest.fixture
def copy(work, python):  # noqa: F811
    return Copy(work, python)


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
def test_every_version_without_exports(work, inside, python, copy, stripped):  # noqa: F811
    if python.program == Path(sys.executable):
        pytest.skip("test_linked_in has this version")
    if stripped:
        work.run("strip", copy.path)
    copy.hide_exports()
    work.record(*FAST, "--", *copy.command, BRIEFLY)
    check_profile(work)
    check_commands(inside, (*copy.command, FOR_GOOD), python.value("platform.python_version()"))


def check_refused(work, copy, reason):
    stacks = work.record(*FAST, "--", *copy.command, SERVE.format(seconds=0.15))
    (warning,) = (text for text in warnings(work) if "Python" in text)
    assert re.search(reason, warning)
    assert stacks.share(lambda s: "_PyEval_EvalFrameDefault" in s) > 0.5
    assert not stacks.where(lambda s: {"serve", "busy", "[interpreted]", "[partial]"} & set(s))


@pytest.mark.parametrize("version, reason", [
    (0x036300f0, "unless it runs with -X perf, since .* has CPython 3.99.0; use a release of 3.8 to"),
    (0x030711f0, "missing, since .* has CPython 3.7.17"),
    (0x030e00b2, "has an alpha or beta of CPython 3.14.0"),
], ids=["newer", "older", "beta"])
def test_unknown_version(work, python, copy, version, reason):  # noqa: F811
    python.need("sys.version_info >= (3, 11)", "Py_Version")
    copy.write(copy.offset_of("Py_Version"), "Q", version)
    check_refused(work, copy, reason)


def test_unknown_build(work, python, copy):  # noqa: F811
    if python.minor < 13:  # Its code objects have one more field.
        size = copy.offset_of("PyCode_Type") + 32
        copy.write(size, "Q", copy.read(size, "Q") + 8)
    else:  # It describes one more.
        words = copy.offset_of("_PyRuntime") + 24
        copy.write(words + 8, "536s", copy.read(words, "536s"))
    check_refused(work, copy, "are not those of CPython")


def test_a_program_that_only_speaks_of_python_is_native(work, inside):  # noqa: F811
    source = work.path / "speaker.c"
    source.write_text("""#include <stdio.h>
        #include <unistd.h>
        char data[1 << 20] = "cpython-311 3.11.2 xdebugpy .PyRuntime _PyRuntime _PyEval_EvalFrameDefault";
        int main(void) { puts("ready"); fflush(stdout); pause(); }
    """)
    pid = inside.start(work.compile(source))
    assert inside.ps("--all")[pid]["runtime"] == "native"
