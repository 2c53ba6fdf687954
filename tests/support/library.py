"""For the tests of libjitsight: building against it, and a reader and a waker written from its specification."""
import ctypes
import fcntl
import json
import mmap
import os
import platform
import struct
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, ROOT, need, wait_until

LOAD, DEBUG_INFO, CLOSE = 0, 2, 3
RETIRE, STOP = 2, 3


def sanitizer_flags():
    """What a program needs in order to link with this build of the library."""
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    sanitizers = next(option["value"] for option in options if option["name"] == "b_sanitize")
    sanitizers = sanitizers if isinstance(sanitizers, str) else ",".join(sanitizers)
    return [] if sanitizers in ("none", "") else [f"-fsanitize={sanitizers}"]


def link_flags(*libraries):
    return [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-pthread", *sanitizer_flags(),
            *(f"-l{library}" for library in libraries)]


def perf_record(work, *arguments, **options):
    work.run(need("perf"), "record", "-q", "-k", "mono", "-e", "cpu-clock:u", "--no-buildid", "--no-bpf-event",
             "-o", "perf.data", *arguments, **options)


def perf_inject(work):
    """Stock perf makes the file "named" from perf.data, and has nothing to say about the jitdump."""
    result = work.run("perf", "--buildid-dir", work.path / "ids", "inject", "--jit", "-i", "perf.data", "-o", "named")
    assert result.stderr == ""


@dataclass
class Load:
    name: str
    pid: int
    tid: int
    address: int
    index: int
    code: bytes
    lines: list


@dataclass
class Dump:
    """Reads as perf does, and fails on anything that perf would warn of."""
    loads: list = field(default_factory=list)
    retired: list = field(default_factory=list)
    stops: list = field(default_factory=list)
    unfinished: int = 0
    zeroes: int = 0

    @classmethod
    def read(cls, path):
        data, dump, lines, last_stamp = Path(path).read_bytes(), cls(), [], 0
        magic, version, at, _, _, _, _, flags = struct.unpack_from("6I2Q", data)
        assert (magic, version, at, flags) == (0x4A695444, 1, 40, 0)
        while len(data) - at >= 16 and (head := struct.unpack_from("IIQ", data, at))[1]:
            kind, size, stamp = head
            assert kind <= 4 and 16 <= size <= len(data) - at
            body, at = data[at + 16:at + size], at + size
            if kind == CLOSE:
                dump.unfinished += 1
                continue
            assert stamp >= last_stamp
            last_stamp = stamp
            if kind == DEBUG_INFO:
                lines = dump.read_lines(body)
            elif kind == LOAD:
                pid, tid, _, address, code_size, index = struct.unpack_from("II4Q", body)
                name, _, code = body[40:].partition(b"\0")
                assert len(code) == code_size
                dump.loads.append(Load(name.decode(), pid, tid, address, index, code, lines))
        dump.zeroes = len(data) - at
        return dump

    def read_lines(self, body):
        address, count = struct.unpack_from("QQ", body)
        if count == 0:
            magic, kind = struct.unpack_from("4sI", body, 16)
            assert magic == b"JSX1"
            if kind == RETIRE:
                self.retired.append(address)
            elif kind == STOP:
                self.stops += struct.unpack_from("I", body, 32)
        lines, at = [], 16
        for _ in range(count):
            end = body.index(0, at + 16)
            lines.append((*struct.unpack_from("QI", body, at), body[at + 16:end].decode()))
            at = end + 1
        return lines

    def names(self):
        return [load.name for load in self.loads]


def wake_page_of(pid):
    return next(fd for fd in Path(f"/proc/{pid}/fd").iterdir() if os.readlink(fd).startswith("/memfd:jitsight-wake"))


class Waker:
    """Holds a process awake. It leaves as a profiler that is killed would: without a word."""

    def __init__(self, pid):
        self.file = open(wake_page_of(pid), "r+b")
        fcntl.fcntl(self.file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0))
        self.page = mmap.mmap(self.file.fileno(), 0)
        asked = ctypes.c_uint32.from_buffer(self.page, 8)
        asked.value += 1
        futex, futex_wake = {"x86_64": 202, "aarch64": 98}[platform.machine()], 1
        ctypes.CDLL(None).syscall(futex, ctypes.byref(asked), futex_wake, 1)
        wait_until(lambda: self.page[12:16] == self.page[8:12], "an answer")
        self.dump_path = self.page[20:].partition(b"\0")[0].decode()

    def leave(self):
        self.page.close()
        self.file.close()
