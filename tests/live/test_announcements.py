"""Jitdumps and perf maps with the habits and faults of real producers, and code that nobody announces."""
import os
import shlex
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import NOBODY, need_bpf

# Two functions at one address, the first run from via_0 and the second from via_1.
TWO_TENANTS = "compile 0 1 {0} 0 first run 0 0 150 {1} compile 0 2 {0} 0 second run 0 1 150"


def record(work, script, *options, before=":"):
    jit = work.compile("scripted_jit.c", "-O1")
    result = work.jitsight("record", *options, "--", "sh", "-c", f'rm -f /tmp/perf-$$.map; {before}; exec "$@"',
                           "sh", jit, *shlex.split(script))
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink(missing_ok=True)
    return result.stderr


def callees(work, via):
    """The share of each function that was called from there."""
    stacks = work.stacks().where(lambda s: via in s[:-1] and not s[s.index(via) + 1].endswith("_[k]"))
    names = {stack[stack.index(via) + 1] for stack in stacks}
    return {name: stacks.share(lambda s: s[s.index(via) + 1] == name) for name in names}


def assert_named(work, **expected):
    for via, name in expected.items():
        shares = callees(work, via)
        assert shares.pop(name, 0) > 0.6 and all(other.startswith("[") for other in shares), shares


@pytest.mark.parametrize("memory", ["anon", "memfd", "zero"])
@pytest.mark.parametrize("announce", ["load", "map"])
def test_every_kind_of_memory(work, memory, announce):
    record(work, f"memory {memory} dump 0 " + TWO_TENANTS.format(announce, ""))
    assert_named(work, via_0="first", via_1="second")


@pytest.mark.parametrize("announce", ["load", "map"])
def test_name_given_only_at_exit_reaches_back(work, announce):
    record(work, f"memory anon dump 0 compile 0 1 run 0 0 200 {announce} 0 late", "--no-witness")
    assert callees(work, "via_0") == {"late": 1}


def test_names_outlast_a_change_of_protection_and_a_fork(work):
    record(work, "memory anon dump 0 compile 0 1 load 0 kept protect run 0 0 100 fork run 0 1 100", "--no-witness")
    assert callees(work, "via_0") == callees(work, "via_1") == {"kept": 1}


@pytest.mark.parametrize("clock, flags, said", [
    ("ticks", 1, None), ("ticks", 0, "the CPU's counter"), ("mono", 1, "CLOCK_MONOTONIC"), ("wall", 0, "wall clock"),
    ("zero", 0, "fit no clock"),
])
def test_clocks(work, clock, flags, said):
    summary = record(work, f"memory anon clock {clock} dump {flags} " + TWO_TENANTS.format("load", ""), "--no-witness")
    assert_named(work, via_0="first", via_1="second")
    assert said in summary if said else "jitdump" not in summary


def test_records_out_of_order(work):
    summary = record(work, "memory anon dump 0 sleep 60 compile 0 2 load 0 newer clock behind load 0 older run 0 0 100")
    assert callees(work, "via_0") == {"newer": 1} and "out of order" in summary


@pytest.mark.parametrize("announce, restart", [("load", "dump 0"), ("map", "clear")])
def test_file_begun_again_keeps_its_earlier_entries(work, announce, restart):
    record(work, f"memory anon dump 0 compile 0 1 {announce} 0 first run 0 0 300 {restart} "
                 f"compile 1 2 {announce} 1 again run 1 1 100 run 0 2 100")
    assert_named(work, via_0="first", via_1="again", via_2="first")


@pytest.mark.parametrize("announce, counter", [("load", "jitdump_bad_records"), ("map", "perf_map_bad_lines")])
def test_damage_costs_one_entry(work, announce, counter):
    summary = record(work, "memory anon dump 0 " + TWO_TENANTS.format(announce, "junk 'this is no entry at all\n'"))
    assert_named(work, via_0="first", via_1="second")
    assert work.info()["counters"][counter] == 1 and "damaged" in summary


EVERYWHERE = "for i in $(seq 32512 32767); do printf '%x00000000 ffffffff stale\\n' $i; done >/tmp/perf-$$.map"


@pytest.mark.parametrize("spoil, said", [("touch -d yesterday", "older process"), (f"chown {NOBODY}", "another user")])
def test_map_that_is_not_the_processes_own(work, spoil, said):
    if "chown" in spoil and os.geteuid() != 0:
        pytest.skip("giving a file away takes root")
    summary = record(work, "memory anon compile 0 1 run 0 0 100", before=f"{EVERYWHERE}; {spoil} /tmp/perf-$$.map")
    assert said in summary and all(name.startswith("[") for name in callees(work, "via_0"))


@pytest.mark.parametrize("size, line, entries", [(4095, "1000 10 whole", 1), (4096, "1000 10 cu", 0), (4096, "100", 0)])
def test_last_line_without_a_newline_counts_unless_a_buffer_ended_there(work, size, line, entries):
    summary = record(work, "memory anon compile 0 1 run 0 0 10", before=f"printf %{size}s '{line}' >/tmp/perf-$$.map")
    assert work.info()["counters"].get("perf_map_entries", 0) == entries and "damaged" not in summary


def test_fifo_in_place_of_a_map_does_not_block(work):
    record(work, "memory anon compile 0 1 run 0 0 100", before="mkfifo /tmp/perf-$$.map")
    assert callees(work, "via_0")


def test_hostile_name_stays_text(work):
    record(work, "memory anon dump 0 compile 0 1 load 0 'a;b 9\n\x1b[2J<script>' run 0 0 100")
    (name,) = callees(work, "via_0")
    assert name.startswith("a") and name.endswith("<script>")
    assert "\x1b" not in work.collapsed() + work.jitsight("report").stdout


@pytest.mark.parametrize("then, target", [
    ("", "first"), ("compile 1 2 load 1 second", "second"), ("compile 1 2", "0x"),
], ids=["kept", "replaced", "replaced-in-silence"])
def test_branch_is_not_named_after_code_that_has_gone(work, then, target):
    script = f"memory anon dump 0 compile 1 1 load 1 first {then} compile 0 3 branch 0 1 load 0 caller run 0 0 999999"
    jit = work.start(work.compile("scripted_jit.c", "-O1"), *script.split(), stdout=PIPE)
    jit.stdout.readline()
    work.attach(jit, 0.3)
    (code,) = work.annotations("caller")[0]["compilations"]
    (branch,) = (row for row in code["instructions"] if row["mnemonic"] == "js")
    assert branch["operands"].startswith(target)


def unannounced_names(work, *vias):
    names = [max(shares, key=shares.get) for shares in (callees(work, via) for via in vias)]
    assert all(name.startswith("[jit ") for name in names), names
    return names


@pytest.mark.parametrize("options", [[], ["--no-witness"]])
def test_hash_ignores_addresses_but_no_other_operand(work, options):
    record(work, "memory anon compile 0 1 run 0 0 200 patch 0 run 0 1 200 compile 0 2 run 0 2 200", *options)
    first, patched, rewritten = unannounced_names(work, "via_0", "via_1", "via_2")
    assert first == patched != rewritten

    record(work, "memory memfd compile 5 1 run 5 0 200", *options)
    assert unannounced_names(work, "via_0") == [first]


def test_unannounced_code_does_not_inherit_a_name(work):
    script = "memory anon dump 0 compile 0 1 load 0 first run 0 0 100 compile 0 2 run 0 1 200 sleep 100"
    record(work, script, "--no-witness")
    assert "first" not in callees(work, "via_1")
    need_bpf()
    record(work, script)
    assert callees(work, "via_0") == {"first": 1} and unannounced_names(work, "via_1")
