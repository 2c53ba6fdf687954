"""Each export is read back by the tool or the schema of its own ecosystem."""
import gzip
import json
import re
import select
import socket
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages

import made_up
from harness import ROOT, Stacks, Workspace, matrix, need, wait_until
from profile_store import fields, otlp_fault, otlp_frame_types, packed

PPROF_SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
SVG = "{http://www.w3.org/2000/svg}"

SMALL = Stacks({("main", "run"): 250, ("main", "run", "step"): 400, ("main", "fib", "fib"): 200,
                ("main", "futex_wait"): 100, ("[broken]", "orphan"): 50})


def from_matrix(family, program):
    folders = matrix(family) or pytest.skip(f"only `make matrix` installs {family}")
    return folders[-1] / "bin" / program


def self_counts(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[stack[-1]] += count
    return counts


def parse_pprof(work, path):
    if not PPROF_SCHEMA.exists():
        pytest.skip("pprof's profile.proto is not installed")
    work.run(need("protoc"), "-o", "schema", "-I", PPROF_SCHEMA.parent, PPROF_SCHEMA)
    messages = GetMessages(FileDescriptorSet.FromString((work.path / "schema").read_bytes()).file)
    return messages["perftools.profiles.Profile"].FromString(gzip.decompress(path.read_bytes()))


def pprof_samples(profile):
    """Each sample with its frames, as names and lines from the root."""
    locations = {location.id: location for location in profile.location}
    names = {function.id: profile.string_table[function.name] for function in profile.function}
    for sample in profile.sample:
        lines = [line for location in sample.location_id for line in locations[location].line]
        yield sample, [(names[line.function_id], line.line) for line in reversed(lines)]


def stacks_of(frames_and_counts):
    stacks = Stacks()
    for frames, count in frames_and_counts:
        stacks[tuple(name for name, _ in frames)] += count
    return stacks


def read_pprof_by_schema(work, path):
    return stacks_of((frames, sample.value[0]) for sample, frames in pprof_samples(parse_pprof(work, path)))


def read_pprof_by_tool(work, path):
    go, env = from_matrix("go", "go"), {"XDG_CONFIG_HOME": str(work.path), "GOTOOLCHAIN": "local"}
    work.run(go, "telemetry", "off", env=env)
    result = work.run(go, "tool", "pprof", "-traces", "-sample_index=samples", path, env=env)
    assert result.stderr == ""
    stacks = Stacks()
    for trace in re.split(r"^-+\+-+\n", result.stdout, flags=re.M)[1:-1]:
        count, frames = re.search(r"^ +(\d+)   (.*)", trace, re.M | re.S).groups()
        names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[tuple(reversed(names))] += int(count)
    return stacks


def otlp_samples(work, path):
    with path.open("rb") as file:
        decoded = work.run(from_matrix("otlp", "python"), ROOT / "tests/support/read_otlp.py", stdin=file)
    return json.loads(decoded.stdout)


def read_otlp_by_schema(work, path):
    return stacks_of((sample["frames"], sample["value"]) for sample in otlp_samples(work, path))


def read_otlp_by_wire(work, path):
    """Debian has no package of the schema, so a plain `make test` goes by field numbers."""
    data = path.read_bytes()
    locations, functions, strings, stacks = (fields(data, 2, table) for table in (2, 3, 5, 7))
    names = [strings[sum(fields(function, 1))].decode() for function in functions]
    frames = [[(names[function], 0) for function in fields(location, 3, 1)] for location in locations]
    return stacks_of(([frame for at in packed(stacks[fields(sample, 1)[0]], 1) for frame in frames[at]][::-1],
                      sum(packed(sample, 4))) for sample in fields(data, 1, 2, 2, 2))


def read_speedscope(work, path):
    document = json.loads(path.read_bytes())
    schema = json.loads((ROOT / "node_modules/speedscope/dist/release/file-format-schema.json").read_text())
    jsonschema.validate(document, schema)
    frames = [(frame["name"], 0) for frame in document["shared"]["frames"]]
    return stacks_of(([frames[i] for i in sample], weight) for thread in document["profiles"]
                     for sample, weight in zip(thread["samples"], thread["weights"], strict=True))


def read_svg(work, path):
    """Rebuilds the stacks from where the boxes are."""
    root = ElementTree.parse(path).getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} == {"svg", "g", "title", "rect", "text"}
    rows = {}
    for group in root.iter(SVG + "g"):
        name, count = re.fullmatch(r"(.*) \((\d+) samples, .*\)", group.findtext(SVG + "title")).groups()
        x, y = (float(group.find(SVG + "rect").get(axis)) for axis in "xy")
        rows.setdefault(-y, []).append((x, name, int(count)))

    stacks, below = Stacks(), [(0, ())]
    for _, row in sorted(rows.items()):
        boxes = []
        for x, name, count in row:
            caller = max(box for box in below if box[0] <= x)[1]
            stacks[caller] -= count
            stacks[caller + (name,)] += count
            boxes.append((x, caller + (name,)))
        below = boxes
    return Stacks({stack[1:]: count for stack, count in stacks.items() if count > 0})


@contextmanager
def firefox_profiler(work, path):
    """Loads a profile into Mozilla's own code, and gives a function that asks about it."""
    if int(work.run(need("node"), "-p", "parseInt(process.versions.node)").stdout) < 20:
        pytest.skip("the Firefox Profiler's loader needs Node 20")

    program, env = ROOT / "node_modules/.bin/profiler-cli", {"PROFILER_CLI_SESSION_DIR": "."}

    def run(*words, status=0):
        return work.run(program, *words, "--session", "test", "--json", env=env, status=status)

    with socket.create_server(("127.0.0.1", 0)) as symbol_server:
        # In the foreground, because `load` gives its daemon only half a second to start.
        daemon = work.start(program, "--daemon", path, "--session", "test", "--symbol-server",
                            f"http://127.0.0.1:{symbol_server.getsockname()[1]}", env=env)

        def is_loaded():
            assert daemon.poll() is None, "the loader ended"
            # A client that finds the daemon half started deletes its socket. This file is written last.
            if not (work.path / "current.txt").exists():
                return False
            result = run("thread", "list", status=None)
            assert "load failed" not in (result.stdout + result.stderr).lower(), result
            return result.returncode == 0

        wait_until(is_loaded, "the profile to load")
        yield lambda *words: json.loads(run(*words).stdout)
        assert select.select([symbol_server], [], [], 0)[0] == [], "it asked for symbols"


def read_firefox(work, path):
    """Gives only the leaves."""
    stacks = Stacks()
    with firefox_profiler(work, path) as ask:
        ask("thread", "select", ",".join(thread["threadHandle"] for thread in ask("thread", "list")["threads"]))
        for function in ask("thread", "functions", "--limit", "100000")["functions"]:
            stacks[function["nameWithLibrary"], ] += function["selfSamples"]
    return +stacks


READERS = [("pprof", read_pprof_by_schema), ("pprof", read_pprof_by_tool), ("otlp", read_otlp_by_schema),
           ("otlp", read_otlp_by_wire), ("speedscope", read_speedscope), ("svg", read_svg), ("firefox", read_firefox)]
each_reader = pytest.mark.parametrize("format_name, read", READERS, ids=[read.__name__ for _, read in READERS])


@each_reader
def test_stacks_and_hostile_names_come_back(work, format_name, read):
    stacks = read(work, made_up.export(work, format_name, "small", *made_up.HOSTILE_NAMES))
    expected = SMALL + Stacks({(name,): 10 for name in made_up.HOSTILE_NAMES.values()})
    assert self_counts(stacks) == self_counts(expected)
    assert stacks == expected or format_name == "firefox"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Of generated, native and kernel code in two processes."""
    with Workspace(tmp_path_factory.mktemp("exports")) as work:
        script = "const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2); child_process.execSync('ls'); fib(35)"
        work.jitsight("record", "--", need("node"), "--perf-prof", "-e", script)
        yield work


@each_reader
def test_totals_of_a_recording_equal_the_report(work, recording, format_name, read):
    report = recording.report("--names", "full" if format_name == "svg" else "short")  # A picture is for people.
    recording.jitsight("export", "-f", format_name, "-o", work.path / "exported")
    stacks = read(work, work.path / "exported")
    assert stacks.total() == report["total"] > 0
    reported = stacks_of(([(function["name"], 0)], function["self"]) for function in report["functions"])
    assert self_counts(stacks) == +self_counts(reported)


@pytest.mark.parametrize("format_name", ["html", "svg", "pprof", "firefox", "speedscope", "otlp"])
def test_what_a_filter_removed_is_not_in_the_file(work, recording, format_name):
    def exported(*filters):
        recording.jitsight("export", "-f", format_name, "-o", work.path / "exported", *filters)
        data = (work.path / "exported").read_bytes()
        return gzip.decompress(data) if format_name == "pprof" else data

    assert b"node::Start" in exported()
    assert b"node::Start" not in exported("--ignore", "node::Start")
    assert b"node::" not in exported("--from", "1h")


def test_pprof_has_lines_inlining_threads_and_time(work):
    profile = parse_pprof(work, made_up.export(work, "pprof", "small"))
    strings = profile.string_table
    assert [(strings[t.type], strings[t.unit]) for t in profile.sample_type] == [("samples", "count"),
                                                                                 ("wall", "nanoseconds")]
    assert (profile.period, profile.time_nanos, profile.duration_nanos) == (10**6, 17 * 10**17, 2 * 10**9)
    [(sample, frames)] = [(s, frames) for s, frames in pprof_samples(profile) if frames[-1][0] == "step"]
    assert frames == [("main", 0), ("run", 3), ("step", 7)] and len(sample.location_id) == 2
    assert list(sample.value) == [400, 400 * 10**6]
    assert {strings[label.key]: strings[label.str] for label in sample.label} == {
        "process": "app", "pid": "100", "thread": "app", "tid": "100", "state": "running", "tier": "turbofan"}


def test_otlp_has_lines_threads_and_times(work):
    every = otlp_samples(work, made_up.export(work, "otlp", "small"))
    samples = {sample["frames"][-1][0]: sample for sample in every}
    assert samples["step"]["frames"] == [["main", 0], ["run", 3], ["step", 7]]
    times = [time for sample in every if sample["frames"][-1][0] == "step" for time in sample["times"]]
    assert times == list(range(10**9, 2 * 10**9, 2500000))
    assert {"thread.name": "worker", "thread.id": 101, "process.pid": 100}.items() <= samples["fib"].items()
    assert samples["orphan"]["service.name"] == "other" and samples["futex_wait"]["jitsight.state"] == "waiting"


def test_otlp_keeps_the_rules_of_the_stores(work):
    message = made_up.export(work, "otlp", "small").read_bytes()
    assert not otlp_fault(message) and {b"native", b"kernel", b"v8js"} <= set(otlp_frame_types(message))


def test_firefox_has_threads_times_and_compilations(work):
    with firefox_profiler(work, made_up.export(work, "firefox", "small")) as ask:
        threads = ask("thread", "list")["threads"]
        assert [(t["name"], t["pid"], t["tid"], t["markerCount"]) for t in threads] == [
            ("app", "100", "100", 1), ("worker", "100", "101", 0), ("other", "200", "200", 0)]
        ask("thread", "select", threads[0]["threadHandle"])
        ask("zoom", "push", "1.0,1.999")
        functions = ask("thread", "functions")["functions"]
        assert {f["name"]: f["totalSamples"] for f in functions} == {"main": 500, "run": 500, "step": 400}


def test_svg_can_begin_with_threads(work, recording):
    recording.jitsight("export", "--threads", "-o", work.path / "threads.svg")
    assert all(stack[0].startswith("[thread ") for stack in read_svg(work, work.path / "threads.svg"))


def test_firefox_tells_the_ids_of_merged_runs_apart(work, recording):
    (work.path / "jitsight.rec").write_bytes((recording.path / "jitsight.rec").read_bytes() * 2)
    threads = json.loads(work.jitsight("export", "-f", "firefox").stdout)["threads"]
    assert len({thread["tid"] for thread in threads}) == len(threads) >= 2


def test_html_finds_moved_source_and_can_leave_code_out(work):
    source = work.path / "spin.c"
    source.write_text("int main(void) { for (volatile int i = 0; i < 100000000; i++) {} } // a secret\n")
    work.jitsight("record", "--", work.compile(source, "-g"))
    assert "a secret" in work.jitsight("export", "-f", "html").stdout
    without_code = work.jitsight("export", "-f", "html", "--no-code").stdout
    assert "a secret" not in without_code and '"listings":[]' in without_code

    (work.path / "moved").mkdir()
    source.rename(work.path / "moved/spin.c")
    assert "a secret" not in work.jitsight("export", "-f", "html").stdout
    assert "a secret" in work.jitsight("export", "-f", "html", "--source", "moved").stdout
