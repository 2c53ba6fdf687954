"""report, annotate, info, diff and merge, on recordings of programs whose costs are known."""
import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import JITSIGHT, WORKLOADS, Stacks, Workspace, line_of
from terminal import Terminal

ROUNDS = 80
KNOWN_COSTS = WORKLOADS / "known_costs.c"
READERS = [["report"], ["report", "--tree"], ["report", "--jit"], ["report", "--json"], ["annotate"],
           ["annotate", "--json"], ["info"], ["info", "--json"], ["export", "-f", "collapsed", "--threads"]]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Two like runs, and one with sort_items twice as slow. Their program and its source are gone."""
    with Workspace(tmp_path_factory.mktemp("recordings")) as made:
        source = Path(shutil.copy(WORKLOADS / "known_costs.c", made.path))
        program = made.compile(source, "-O2", "-g")
        for name, factor in ("first", 1), ("second", 1), ("slower", 2):
            made.jitsight("record", "-o", f"{name}.rec", "--", program, ROUNDS, factor)
        program.unlink()
        source.unlink()
        return made.path


@pytest.fixture
def work(work, recordings):
    for path in recordings.glob("*.rec"):
        shutil.copy(path, work.path)
    shutil.copy(recordings / "first.rec", work.path / "jitsight.rec")
    return work


def read_json(work, *arguments):
    return json.loads(work.jitsight(*arguments, "--json").stdout)


def by_name(report):
    return {function["name"]: function for function in report["functions"]}


def test_report_gives_self_and_total(work):
    report = read_json(work, "report")
    functions, total = by_name(report), report["total"]
    assert total == report["samples"] == work.info()["samples"] == work.stacks().total()
    assert sum(function["self"] for function in report["functions"]) == total
    assert sum(tier["self"] for tier in report["tiers"]) == total
    for name, share in ("parse_text", 0.3), ("sort_items", 0.2), ("mix_bits", 0.5):
        assert functions[name]["self"] / total == pytest.approx(share, abs=0.09)
    assert functions["one_round"]["total"] == work.stacks().where(lambda stack: "one_round" in stack).total()
    assert re.search(r"function\n +[\d.]+% +[\d.]+% +\d+  native inlined +mix_bits  known_costs.c:",
                     work.jitsight("report").stdout)


def test_trees_run_both_ways(work):
    def chain(*arguments):
        nodes = read_json(work, "report", "--min-percent", 40, *arguments)["tree"]
        assert [node["depth"] for node in nodes] == list(range(len(nodes)))
        return [node["name"] for node in nodes]

    assert chain("--callers", "mix_bits")[:4] == ["mix_bits", "hash_keys", "one_round", "main"]
    assert chain("--callees", "hash_") == ["hash_keys", "mix_bits"]
    assert chain("--tree", "--focus", "parse_text")[-3:] == ["main", "one_round", "parse_text"]
    assert chain("--bottom-up", "--focus", "sort_items")[:2] == ["sort_items", "one_round"]


def test_filters_split_the_samples(work):
    info = work.info()
    pid, middle = info["threads"][-1]["pid"], f"{info['duration_ns'] // 2}ns"
    assert work.stacks("--to", middle) + work.stacks("--from", middle) == work.stacks()
    assert work.stacks("--focus", "^(parse|sort)_") + work.stacks("--ignore", "parse_", "--ignore", "sort_") \
        == work.stacks()
    assert work.stacks("-p", pid, "-t", pid, "--state", "running") == work.stacks()
    nothing = work.jitsight("report", "--from", "1h")
    assert "passes the filters" in nothing.stderr and "0 samples" in nothing.stdout


@pytest.mark.parametrize("reader", READERS, ids=" ".join)
def test_a_reader_takes_a_pipe_and_minds_its_output(work, reader):
    command = [JITSIGHT, *reader]
    piped = subprocess.run([*command, "-"], input=(work.path / "first.rec").read_bytes(), capture_output=True)
    assert piped.stdout.decode() == work.jitsight(*reader).stdout

    gone, pipe = os.pipe()
    os.close(gone)
    closed = subprocess.run(command, cwd=work.path, stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert (closed.returncode, closed.stderr) == (0, b"")

    with open("/dev/full", "w") as full:
        result = subprocess.run(command, cwd=work.path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["report", "absent.rec"], 1, "there is no file absent.rec"),
    (["info", "."], 1, "name a file"),
    (["report", __file__], 1, "not a jitsight recording"),
    (["report", "--callers", "prase_text"], 1, "nearest: 'parse_text'"),
    (["annotate", "-s", "Sort_Item"], 1, "nearest: 'sort_items'"),
    (["report", "--thread", "knwon"], 1, "nearest: 'known_costs'"),
    (["report", "-p", "1"], 1, "no process has the id 1"),
    (["report", "--event", "cycles"], 1, "no event matches"),
    (["annotate", "-c", "9"], 1, "has only 1 compilation"),
    (["annotate", "--source", "absent"], 1, "cannot open the sources"),
    (["annotate", "--source", "first.rec"], 1, "neither a folder nor a zip"),
    (["report", "--from", "2", "--to", "1"], 2, "--to must be later"),
    (["report", "--tree", "--jit"], 2, "choose one"),
    (["export", "-f", "pdf"], 2, "collapsed"),
    (["export", "-f", "collapsed", "-o", "jitsight.rec"], 2, "would replace"),
    (["diff", "first.rec"], 2, "two recordings"),
    (["diff", "-", "-"], 2, "only once"),
    (["diff", "first.rec", "second.rec", "--focus", "absent"], 1, "no function matches"),
], ids=lambda value: " ".join(value).replace(__file__, "text") if isinstance(value, list) else "")
def test_a_mistake_gets_one_line(work, arguments, status, message):
    result = work.jitsight(*arguments, status=status)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_a_failed_export_leaves_the_old_file(work):
    (work.path / "out.collapsed").write_text("old")
    before = set(work.path.iterdir())
    result = work.run("sh", "-c", f"ulimit -f 0; exec {JITSIGHT} export -o out.collapsed", status=1)
    assert "cannot write out.collapsed" in result.stderr
    assert (work.path / "out.collapsed").read_text() == "old" and set(work.path.iterdir()) == before


def test_annotate_finds_the_loop_and_its_line(work):
    function, = read_json(work, "annotate", "-s", "parse_text")["functions"]
    instructions = function["compilations"][0]["instructions"]
    assert sum(row["self"] for row in instructions) == function["self"]
    head = next(row for row in instructions if "label" in row)
    branch = next(row for row in instructions if row["operands"].endswith(head["label"]))
    in_loop = [row for row in instructions if head["offset"] <= row["offset"] <= branch["offset"]]
    assert sum(row["self"] for row in in_loop) > 0.9 * function["self"]
    assert max(function["lines"], key=lambda line: line["self"])["line"] == line_of(KNOWN_COSTS, "// in parse_text")


def test_annotate_names_calls_and_shows_inlining_and_source(work):
    assert re.search(r"\d%.* (call|bl) +sort_items\n", work.jitsight("annotate", "-s", "one_round").stdout)
    # A sample can land in the few instructions that either runs itself, but hardly in both.
    assert any("only a caller" in work.jitsight("annotate", "-s", name).stdout for name in ("main", "_start"))
    bare = work.jitsight("annotate").stdout
    assert bare.startswith("mix_bits") and "inlined in hash_keys" in bare and "--source" in bare
    assert "GRIND" not in bare
    found = work.jitsight("annotate", "-s", "hash_keys", "--source", WORKLOADS.parent).stdout
    inlined_line = line_of(KNOWN_COSTS, "// in mix_bits")
    assert re.search(rf";   mix_bits known_costs.c:{inlined_line}  GRIND\(state, count\);", found)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["stored", "deflated"])
def test_annotate_reads_sources_from_an_archive(work, recordings, method):
    def shown(files, damage=lambda archive: archive):
        path = work.path / "sources.jar"
        with zipfile.ZipFile(path, "w", method) as archive:
            archive.comment = b"a comment"
            for name, text in files.items():
                archive.writestr(name, text * 100)
        path.write_bytes(damage(path.read_bytes()))
        return work.jitsight("annotate", "--source", path).stdout

    text = shown({"other/known_costs.c": "wrong\n", f"src/{recordings.name}/known_costs.c": "right\033\r\n"})
    assert "right\\x1b\n" in text and "wrong" not in text and "newer than the recording" in text
    assert "was not found" in shown({"one/known_costs.c": "either\n", "two/known_costs.c": "either\n"})
    assert "was not found" in shown({"known_costs.c": "text\n"}, lambda whole: whole[:26] + b"\xff" * 4 + whole[30:])


def test_annotate_lists_many_matches(work):
    refusal = work.jitsight("annotate", "-s", "_(text|items)$", status=1).stderr
    assert "parse_text" in refusal and "sort_items" in refusal and "matches 2 functions" in refusal
    both = read_json(work, "annotate", "-s", "_(text|items)$", "--all")
    assert set(by_name(both)) == {"parse_text", "sort_items"}
    place = f"known_costs.c:{by_name(both)['sort_items']['line']}"
    assert work.jitsight("annotate", "-s", place).stdout.startswith("sort_items")


def test_diff_puts_the_slower_function_first(work):
    for files, sign in (("first.rec", "slower.rec"), 1), (("slower.rec", "first.rec"), -1):
        first = read_json(work, "diff", *files)["functions"][0]
        assert first["name"] == "sort_items" and first["significant"] and first["change"] * sign > 0
    table = work.jitsight("diff", "first.rec", "slower.rec").stdout
    assert re.search(r"function\n +\+[\d.]+  grew .* sort_items", table)


def test_diff_of_like_runs_flags_next_to_nothing(work):
    functions = read_json(work, "diff", "first.rec", "second.rec")["functions"]
    assert sum(function["significant"] for function in functions) <= 1
    assert "noise" in work.jitsight("diff", "first.rec", "second.rec").stdout


def test_merge_adds_runs_up(work):
    with open(work.path / "second.rec") as second:
        work.jitsight("merge", "-o", "all.rec", "first.rec", "-", stdin=second)
    work.run("sh", "-c", f"cat slower.rec | {JITSIGHT} merge -o all.rec all.rec -")
    assert work.stacks("all.rec") == work.stacks("first.rec") + work.stacks("second.rec") + work.stacks("slower.rec")
    assert len(work.info("all.rec")["runs"]) == 3 and len(work.info("all.rec.old")["runs"]) == 2
    assert (work.path / "all.rec").stat().st_mode & 0o777 == 0o600

    function, = read_json(work, "annotate", "-s", "parse_text", "all.rec")["functions"]
    assert len(function["compilations"]) == 1
    assert "counts twice" in work.jitsight("merge", "-o", "twice.rec", "all.rec", "first.rec").stderr


def test_merge_takes_a_cut_recording_but_no_other_file(work):
    (work.path / "cut.rec").write_bytes((work.path / "first.rec").read_bytes()[:-10])
    work.jitsight("merge", "-o", "all.rec", "cut.rec", "second.rec")
    assert work.stacks("all.rec") == work.stacks("cut.rec") + work.stacks("second.rec")

    before = {path: path.read_bytes() for path in work.path.iterdir()}
    assert "not a jitsight recording" in work.jitsight("merge", "-o", "all.rec", "first.rec", __file__, status=1).stderr
    work.run("sh", "-c", f"{JITSIGHT} merge first.rec >> first.rec", status=2)
    assert {path: path.read_bytes() for path in work.path.iterdir()} == before


def test_odd_names_stay_text(work):
    os.unlink(work.jitsight("record", "--", work.compile("odd_names.c", "-O2")).stdout.strip())
    for reader in [*READERS, ["diff", "first.rec", "jitsight.rec"]]:
        text = subprocess.run([JITSIGHT, *reader], cwd=work.path, capture_output=True, check=True).stdout.decode()
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", text)
        assert "\\x1b[2J" in text or "--jit" in reader
    assert read_json(work, "report")["functions"][0]["name"] == 'odd;<b>"%s%n"\\x1b[2J\\x0d\\xff\\ 7'

    stacks = Stacks.parse(work.collapsed("--threads"))
    assert stacks.total() == work.info()["samples"]
    hottest = stacks.most_common(1)[0][0]
    assert hottest[0] == "[thread a:b\\x0a\\x1b[2Jc 1]" and hottest[-1].startswith("odd:<b>")


def test_colour_is_for_terminals(work):
    assert "\033" in work.jitsight("report", "--color", "always").stdout
    for no_color, coloured in ("", True), ("1", False):
        terminal = Terminal(work, JITSIGHT, "report", "-n", 3, env={"NO_COLOR": no_color})
        terminal.wait_for("mix_bits", "status 0")
        assert ("\033[" in terminal.text(escapes=True)) == coloured


def test_long_output_goes_through_the_pager(work):
    def shown(pager, *arguments):
        terminal = Terminal(work, JITSIGHT, "annotate", *arguments, env={"PAGER": pager, "NO_COLOR": "1"}, rows=12)
        return terminal.wait_for("status 0")

    assert "paged mix_bits" in shown("head -1 | sed 's/^/paged /'")
    assert " L1" in shown("false", "--no-pager")
    assert " L1" in shown("./no-such-pager")
