"""Builds jitdumps and perf.data files byte by byte, and takes a perf.data apart."""
import struct
from dataclasses import dataclass, field

PID = 4200001  # Above any real pid, so that no map in /tmp is taken for this process's.
CODE = b"\x55\x48\x89\xe5" + b"\x90" * 10 + b"\x5d\xc3"

MMAP2, COMM, EXIT, FORK, SAMPLE = 10, 3, 4, 7, 9
CALLCHAIN_DEFERRED, CONTEXT_USER_DEFERRED = 22, -640
FINISHED_ROUND, AUXTRACE, TIME_CONV = 68, 71, 79
USER = 2
FEATURE_BUILD_IDS, FEATURE_AUXTRACE = 2, 18


class Dump:
    def __init__(self, pid=PID, order="<", version=1, flags=0):
        self.pid, self.order, self.index = pid, order, 0
        self.bytes = self.pack("6I2Q", 0x4A695444, version, 40, 62, 0, pid, 1, flags)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, time, body):
        self.bytes += self.pack("2IQ", kind, 16 + len(body), time) + body
        return self

    def load(self, time, address, name, code=CODE, size=None, before=0, after=0):
        self.index += 1
        size = len(code) if size is None else size
        fields = self.pack("2I4Q", self.pid, self.pid, address, address, size, self.index)
        return self.record(0, time, fields + name.encode() + b"\0" + bytes(before) + code + bytes(after))

    def move(self, time, index, old, new):
        return self.record(1, time, self.pack("2I5Q", self.pid, self.pid, new, old, new, len(CODE), index))

    def lines(self, time, address, *rows):
        """Each row is an offset, a line and a file."""
        entries = b"".join(self.pack("Q2I", address + at, line, 0) + file.encode() + b"\0" for at, line, file in rows)
        return self.record(2, time, self.pack("2Q", address, len(rows)) + entries)

    def extension(self, kind, time, address, fields=b""):
        return self.record(2, time, self.pack("2Q2IQ", address, 0, 0x3158534A, kind, 1) + fields)

    def late_load(self, time, address, name, late_ns):
        return self.extension(1, time, address, self.pack("2Q5I2x", late_ns, *[0] * 6)).load(time, address, name)

    def retire(self, time, address):
        return self.extension(2, time, address)

    def write(self, folder):
        path = folder / f"jit-{self.pid}.dump"
        path.write_bytes(self.bytes)
        return path


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


@dataclass
class PerfData:
    """One cpu-clock event, whose samples have an address, a thread, a time and a period."""
    monotonic: bool = True
    chains: bool = False  # Then samples come from deferred_sample.
    records: list = field(default_factory=list)
    features: dict = field(default_factory=dict)

    def record(self, kind, body, misc=0, trailing=b""):
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body + trailing)
        return self

    def change(self, kind, time, body, misc=USER, pid=PID):
        return self.record(kind, body + struct.pack("<2IQ", pid, pid, time), misc)

    def start(self, time, dump=None):
        self.change(COMM, time, struct.pack("<2I", PID, PID) + padded("jit"), misc=1 << 13)
        return self.mmap(time, 0x10000, 0x1000, str(dump)) if dump else self

    def mmap(self, time, start, size, path="//anon", protection=5):
        fields = struct.pack("<2I3Q24x2I", PID, PID, start, size, start if path == "//anon" else 0, protection, 2)
        return self.change(MMAP2, time, fields + padded(path), misc=USER if protection & 4 else USER | 1 << 13)

    def fork(self, time, child):
        return self.change(FORK, time, struct.pack("<4IQ", child, PID, child, PID, time))

    def sample(self, time, address, pid=PID):
        return self.record(SAMPLE, struct.pack("<Q2I2Q", address, pid, pid, time, 1000), USER)

    def deferred_sample(self, time, address, cookie, pid=PID):
        chain = struct.pack("<QqQ", 2, CONTEXT_USER_DEFERRED, cookie)
        return self.record(SAMPLE, struct.pack("<Q2I2Q", address, pid, pid, time, 1000) + chain, USER)

    def deferred_chain(self, time, cookie, chain, pid=PID):
        words = struct.pack(f"<{2 + len(chain)}Q", cookie, len(chain), *chain)
        return self.change(CALLCHAIN_DEFERRED, time, words, pid=pid)

    def round(self):
        return self.record(FINISHED_ROUND, b"")

    def attr(self):
        sample_id_all, mmap2, use_clockid = 1 << 18, 1 << 23, 1 << 25
        flags = sample_id_all | mmap2 | use_clockid * self.monotonic
        return struct.pack("<2I5Q44xi32x", 1, 128, 0, 1000, 0x107 | 0x20 * self.chains, 0, flags, int(self.monotonic))

    def piped(self):
        return b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 144) + self.attr() + bytes(8) + b"".join(self.records)

    def write(self, folder):
        data, start = b"".join(self.records), 104 + 144
        table, at = b"", start + len(data) + 16 * len(self.features)
        for _, section in sorted(self.features.items()):
            table += struct.pack("<2Q", at, len(section))
            at += len(section)
        bits = sum(1 << number for number in self.features).to_bytes(32, "little")
        header = b"PERFILE2" + struct.pack("<8Q", 104, 144, 104, 144, start, len(data), 0, 0) + bits
        sections = b"".join(section for _, section in sorted(self.features.items()))
        (folder / "perf.data").write_bytes(header + self.attr() + bytes(16) + data + table + sections)

    @classmethod
    def read(cls, path):
        contents, result = path.read_bytes(), cls()
        at, size = struct.unpack_from("<2Q", contents, 40)
        end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("<IHH", contents, at)
            size += struct.unpack_from("<Q", contents, at + 8)[0] if kind == AUXTRACE else 0
            result.records.append(contents[at:at + size])
            at += size
        bits = int.from_bytes(contents[72:104], "little")
        for row, number in enumerate(n for n in range(256) if bits >> n & 1):
            at, size = struct.unpack_from("<2Q", contents, end + 16 * row)
            result.features[number] = contents[at:at + size]
        return result

    def mappings(self):
        """The time, start and path of each mapping."""
        return [(struct.unpack("<Q", record[-8:])[0], struct.unpack_from("<Q", record, 16)[0],
                 record[72:].partition(b"\0")[0].decode()) for record in self.records if record[0] == MMAP2]
