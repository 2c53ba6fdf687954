"""The limits of docs/limits.md. Each input that is past one is handled under a cap on memory and CPU time."""
import ctypes
import json
import resource
import struct

import pytest

from jitfiles import AUXTRACE, CODE, PID, Dump, PerfData
from library import sanitizer_flags

AREA, MIB = 0x7F0000000000, 1 << 20
COMPRESSED = 81
STACKS, SAMPLES, UNKNOWN_KIND = 13, 14, 99


def caps():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if not sanitizer_flags():  # ASan reserves terabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (300 * MIB, 300 * MIB))


def capped(work, *arguments, **options):
    return work.jitsight(*arguments, preexec_fn=caps, **options)


def compress(data):
    zstd, room = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(MIB)
    zstd.ZSTD_compress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2 + [ctypes.c_int]
    size = zstd.ZSTD_compress(room, MIB, data, len(data), 1)
    return room.raw[:size]


def xxh3(data, seed):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    return function(data, len(data), seed)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def chunk(kind, first, record):
    """As docs/dev/format.md has it."""
    plain = varint(len(record)) + record
    stored = compress(plain)
    fields = struct.pack("<5I", 1, kind, first, len(stored), len(plain))
    return b"\xc4JSc" + fields + struct.pack("<Q", xxh3(stored, xxh3(fields, 0))) + stored


def write_recording(work, *chunks):
    (work.path / "jitsight.rec").write_bytes(b"JITSIGHT" + struct.pack("<Q", 1) + b"".join(chunks))


def write_run(work, dump, *addresses):
    data = PerfData().start(1, dump.write(work.path)).mmap(2, AREA, 1 << 32)
    for address in addresses:
        data.sample(100, address)
    data.write(work.path)


def stack_of(depth):
    return chunk(STACKS, 1, b"\0" + varint(depth) + bytes(depth)), chunk(SAMPLES, 0, b"\0" + varint(depth))


@pytest.mark.parametrize("command", ["report --tree", "report --bottom-up", "export -f html", "export -f svg",
                                     "export -f firefox", "export -f pprof -o out"])
def test_deepest_stack_is_shown(work, command):
    write_recording(work, *stack_of(16384))
    capped(work, *command.split())
    assert [len(stack) for stack in work.stacks()] == [16384]


@pytest.mark.parametrize("depth", [16385, 60_000_000])
def test_deeper_stack_is_refused(work, depth):
    write_recording(work, *stack_of(depth))
    assert "more than 16384 frames" in capped(work, "report", status=1).stderr


def test_oversized_chunk_is_damage(work):
    write_recording(work, chunk(UNKNOWN_KIND, 0, bytes(64 * MIB)), *stack_of(1))
    info = json.loads(capped(work, "info", "--json").stdout)
    assert (info["samples"], info["counters"]) == (1, {"damaged_chunks": 1})


def test_recording_that_expands_without_end_is_refused(work):
    write_recording(work, *[chunk(UNKNOWN_KIND, 0, bytes(60 * MIB))] * 10000)
    assert "expands to more than 1000 times" in capped(work, "report", status=1).stderr


def test_perf_data_that_expands_without_end_is_cut(work):
    unknown_record = struct.pack("<IHH", 0x7F7F7F7F, 0x7F7F, 0x7F7F)
    data = PerfData().start(1).sample(2, AREA).round().round()
    packed = compress(unknown_record * (8 * MIB))
    for _ in range(2000):
        data.record(COMPRESSED, packed)
    data.write(work.path)
    assert "expands to more than 10000 times" in capped(work, "report", "perf.data").stderr


def test_compressed_record_cannot_promise_gigabytes(work):
    promise = struct.pack("<IHHQ", AUXTRACE, 0, 16, 1 << 31)
    data = PerfData().start(1).sample(2, AREA).record(COMPRESSED, compress(promise))
    data.record(COMPRESSED, compress(bytes(500 * MIB))).write(work.path)
    assert "impossible size" in capped(work, "report", "perf.data").stderr


def test_long_name_is_cut_and_marked(work):
    write_run(work, Dump().load(10, AREA, "a" * 4096).load(10, AREA + 64, "b" * 30 * MIB), AREA, AREA + 64)
    collapsed = capped(work, "export", "-f", "collapsed", "perf.data").stdout
    assert collapsed.split() == ["a" * 4096, "1", "b" * 4093 + "...", "1"]


def test_huge_code_keeps_its_name_and_says_why_it_has_no_instructions(work):
    write_run(work, Dump().load(10, AREA, "huge", CODE * (MIB + 1)), AREA)
    assert "16 MiB" in capped(work, "annotate", "-s", "huge", "perf.data").stdout


def test_oversized_jitdump_record_costs_itself_alone(work):
    dump = Dump().load(10, AREA, "oversized", CODE * 4 * MIB).load(20, AREA + (1 << 30), "next")
    write_run(work, dump, AREA, AREA + (1 << 30))
    result = capped(work, "export", "-f", "collapsed", "perf.data")
    assert "next 1" in result.stdout and "oversized" not in result.stdout and "damaged" in result.stderr


def test_endless_map_line_costs_itself_alone(work):
    write_run(work, Dump(), AREA, AREA + 64)
    (work.path / f"perf-{PID}.map").write_text(f"{AREA:x} 10 {'x' * 100 * MIB}\n{AREA + 64:x} 10 next\n")
    result = capped(work, "export", "-f", "collapsed", "perf.data")
    assert "next 1" in result.stdout and "xxx" not in result.stdout and "damaged lines" in result.stderr
