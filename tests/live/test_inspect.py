"""`inspect` on files with known flaws, and on what real runtimes wrote."""
import csv
import json
import os
import random
from pathlib import Path

import pytest

from harness import need
from jitfiles import CODE, Dump

# A folder of files that real runtimes wrote, with their record counts in index.tsv.
SAMPLES = os.environ.get("JITSIGHT_SAMPLES")


def inspect(work, path):
    return json.loads(work.jitsight("inspect", "--json", path).stdout)


def kinds(flaws):
    return {flaw["kind"] for flaw in flaws}


def inspect_map(work, contents):
    (work.path / "perf-1.map").write_bytes(contents)
    return inspect(work, "perf-1.map")


@pytest.mark.parametrize("order", "<>")
def test_lists_a_sound_dump(work, order):
    dump = Dump(order=order).lines(5, 0x1000, (0, 7, "a.js")).load(5, 0x1000, "first", before=3)
    path = dump.load(6, 0x2000, "second", after=5).move(7, 1, 0x1000, 0x3000).record(3, 8, b"").write(work.path)
    found = inspect(work, path)
    assert [found[key] for key in ("loads", "moves", "debug_infos", "closes", "unparsed_bytes")] == [2, 1, 1, 1, 0]
    assert (found["problems"], found["notes"], found["big_endian"]) == ([], [], order == ">")
    assert found["entries"][2] == {"kind": "load", "offset": 174, "time": 6, "address": "0x2000", "size": len(CODE),
                                   "name": "second"}
    text = work.jitsight("inspect", "--strict", path).stdout
    assert "second" in text and text.endswith("No problems.\n")


@pytest.mark.parametrize("kind, dump", {
    "bad_version": Dump(version=9),
    "unknown_flags": Dump(flags=4),
    "no_stamp": Dump().load(0, 0x1000, "f"),
    "wall_stamp": Dump().load(1_800_000_000 * 10**9, 0x1000, "f"),
    "no_name": Dump().load(5, 0x1000, ""),
    "empty_code": Dump().load(5, 0x1000, "f", b""),
    "bad_range": Dump().load(5, 0, "f"),
    "no_bytes": Dump().load(5, 0x1000, "f", b"", size=16),
    "bad_load": Dump().record(0, 5, b"short"),
    "bad_move": Dump().record(1, 5, b"short"),
    "bad_debug_info": Dump().record(2, 5, b"\1" * 16),
    "move_of_nothing": Dump().move(5, 9, 0x1000, 0x2000),
    "move_from_elsewhere": Dump().load(5, 0x1000, "f").move(6, 1, 0x5000, 0x2000),
    "stray_debug_info": Dump().load(5, 0x1000, "f").lines(6, 0x1000, (0, 1, "a")),
    "stray_unwinding_info": Dump().record(4, 5, bytes(24)),
    "lines_outside": Dump().lines(5, 0x1000, (-0x1000, 1, "a")).load(5, 0x1000, "f"),
    "after_close": Dump().record(3, 5, b"").load(6, 0x1000, "f"),
}.items(), ids=lambda value: value if isinstance(value, str) else "")
def test_names_each_problem(work, kind, dump):
    path = dump.write(work.path)
    assert kinds(inspect(work, path)["problems"]) == {kind}
    assert "Problem at offset" in work.jitsight("inspect", "-q", "--strict", path, status=1).stdout


def test_reads_on_after_damage(work):
    dump = Dump(version=2).load(5, 0x1000, "before")
    damage_at = len(dump.bytes)
    dump.bytes += b"\xff" * 3_000_000
    dump.load(6, 0x2000, "after").load(7, 0x3000, "cut")
    dump.bytes = dump.bytes[:-4]
    found = inspect(work, dump.write(work.path))
    assert [entry["name"] for entry in found["entries"]] == ["before", "after"]
    assert {flaw["kind"]: flaw["offset"] for flaw in found["problems"]} == {
        "bad_framing": damage_at, "partial_record": len(dump.bytes) - 72}
    assert (found["unparsed_bytes"], kinds(found["notes"])) == (3_000_072, {"version_2"})


def test_accepts_every_spelling_of_a_map(work):
    found = inspect_map(work, b"0x1000 0x10 a b\r\n\n2A00\t1F\tc\n3000 10 two\nlines\n1008 4 inside\n4000 10 last")
    assert [(entry["line"], entry["address"], entry["size"], entry["name"]) for entry in found["entries"]] == [
        (1, "0x1000", 16, "a b"), (3, "0x2a00", 31, "c"), (4, "0x3000", 16, "two"), (6, "0x1008", 4, "inside"),
        (7, "0x4000", 16, "last")]
    assert {flaw["kind"]: flaw["line"] for flaw in found["problems"] + found["notes"]} == {
        "bad_line": 5, "partial_line": 7, "overlap": 6}


def test_names_stay_text(work):
    assert kinds(inspect_map(work, b"1000 10 \x1b[31m\xff\n")["notes"]) == {"odd_name"}
    assert "\\x1b[31m\\xff" in work.jitsight("inspect", "perf-1.map").stdout


def test_an_empty_file_has_a_problem_and_no_entries(work):
    found = inspect_map(work, b"")
    assert (kinds(found["problems"]), found["entries"]) == ({"empty_file"}, [])
    assert "entries" not in json.loads(work.jitsight("inspect", "--json", "-q", "perf-1.map").stdout)


def test_refuses_what_is_neither(work):
    assert "neither" in work.jitsight("inspect", "-", input="some prose\n", status=1).stderr
    assert "there is no file" in work.jitsight("inspect", "missing", status=1).stderr
    work.jitsight("inspect", status=2)


def test_survives_random_damage(work):
    dice = random.Random(1)
    sound = Dump().lines(5, 0x1000, (0, 1, "a"), (4, 2, "b")).load(5, 0x1000, "f").move(6, 1, 0x1000, 0x2000).bytes
    for _ in range(60):
        damaged = bytearray(sound[:dice.randrange(30, len(sound) + 30)])
        damaged[dice.randrange(12, len(damaged))] = dice.choice(b"\0\1\x7f\xff")
        (work.path / "jit.dump").write_bytes(damaged)
        assert inspect(work, "jit.dump")["bytes"] == len(damaged)


def test_agrees_with_itself_on_what_node_writes(work):
    work.run(need("node"), "--perf-prof", "-e", "for (let i = 0; i < 1e7; i++);")
    found = inspect(work, next(work.path.glob("jit-*.dump")))
    assert found["loads"] == sum(entry["kind"] == "load" for entry in found["entries"]) > 100
    assert found["unparsed_bytes"] == 0


def test_agrees_with_the_index_of_samples(work):
    if not SAMPLES:
        pytest.skip("JITSIGHT_SAMPLES names no folder of sample files")
    rows = list(csv.DictReader(Path(SAMPLES, "index.tsv").read_text().splitlines(), delimiter="\t"))
    columns = {"lines": "loads", "LOAD": "loads", "MOVE": "moves", "DEBUG_INFO": "debug_infos", "CLOSE": "closes",
               "UNWINDING_INFO": "unwinding_infos"}
    for row in (row for row in rows if row["file"].endswith((".map", ".dump"))):
        found = inspect(work, Path(SAMPLES, row["file"]))
        counts = [(found[key], int(row[column])) for column, key in columns.items() if row[column] != "-"]
        if row["unparsed_tail_bytes"] in ("-", "0"):
            assert all(ours == theirs for ours, theirs in counts), row["file"]
        else:
            assert all(ours >= theirs for ours, theirs in counts) and found["problems"], row["file"]
