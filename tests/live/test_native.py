"""Native frames, without frame pointers or without unwind data."""
import shutil
import subprocess

import pytest

from harness import FOREVER, WORKLOADS, Stacks, Workspace, need, require_samples

FLAGS = ("-O2", "-g", "-fomit-frame-pointer", "-fno-builtin", "-fno-stack-clash-protection")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("native")) as work:
        work.record("--", work.compile("native_frames.c", *FLAGS))
        yield work


def under(work, function):
    return work.stacks().where(lambda s: function in s)


def follows(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def test_inlined_frames_and_lines(recorded):
    assert under(recorded, "holds_inlined").share(lambda s: follows(s, "_start", "main", "inlined_leaf")) > 0.95
    assert "// The hot line." in recorded.jitsight("annotate", "-s", "holds_inlined").stdout


def test_signal_frame(recorded):
    assert under(recorded, "handler").share(lambda s: follows(s, "_start", "main", "interrupted", "handler")) > 0.95


def test_vdso(recorded):
    assert under(recorded, "reads_clock").share(lambda s: s[0] == "_start") > 0.99
    functions = recorded.functions("--focus", "reads_clock")
    assert any(f["module"] == "vdso" and "clock_gettime" in f["name"] for f in functions)


def test_plt_stub(work, recorded):
    work.record("-e", "page-faults", "-c", 1, "--", recorded.path / "native_frames")
    assert under(work, "labs@plt").share(lambda s: follows(s, "_start", "calls_library", "labs@plt")) == 1


def test_deep_stack_is_whole_or_marked(recorded):
    stacks = under(recorded, "recurses")
    assert stacks.share(lambda s: s[0] in ("_start", "[truncated]")) == 1
    assert stacks.share(lambda s: s.count("recurses") > 50) > 0.9


def test_stack_with_untouched_pages(recorded):
    stacks = under(recorded, "has_untouched_array")
    assert stacks.share(lambda s: s[0] == "_start") > 0.5 and stacks.share(lambda s: s[0] == "[broken]") == 0


@pytest.mark.parametrize("name", ["shape::Circle<double>::area", "shape::circle::area", "shape::square::area"])
def test_demangling(recorded, name):
    assert under(recorded, name).total() > 10


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_separate_debug_file_of_this_build_only(work, build_id):
    objcopy = need("objcopy")
    program = work.compile("family.c", *FLAGS, f"-Wl,--build-id={build_id}")
    work.run(objcopy, "--only-keep-debug", program, "family.debug")
    work.run(objcopy, "--strip-all", "--add-gnu-debuglink=family.debug", program)
    assert work.record("--", program).share(lambda s: "after_exec" in s) > 0.8

    work.compile("family.c", "-O1", "-g", f"-Wl,--build-id={build_id}", output="family.debug")
    assert work.record("--", program).share(lambda s: any(f.startswith("[family+0x") for f in s[-3:])) > 0.8


@pytest.mark.parametrize("privileged", [True, False])
def test_replaced_library_keeps_its_own_names(work, privileged):
    host = work.compile("native_frames.c", *FLAGS)
    library = work.compile("plugin.c", *FLAGS, "-shared", "-fPIC", "-DNAME=original", output="plugin.so")
    user = {} if privileged else work.open_to_nobody()
    target = work.start(f"./{host.name}", "./plugin.so", stdout=subprocess.PIPE, **user)
    target.stdout.readline()
    shutil.move(work.compile(WORKLOADS / "plugin.c", *FLAGS, "-shared", "-fPIC", "-DNAME=successor"), library)

    (work.jitsight if privileged else work.as_nobody)("record", "-p", target.pid, "-d", "0.5")
    assert work.stacks().share(lambda s: follows(s, "_start", "main", "plugin", "original")) > 0.95


@pytest.fixture(scope="module")
def mover(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("mover")) as work:
        yield work.compile("moved_text.c", "-O1", "-fomit-frame-pointer", "-fno-toplevel-reorder", "-Wl,-z,now")


def record_mover(work, mover, how, mode):
    if mode == "attached":
        return work.attach(work.start_warm(mover, how, FOREVER, seconds=0.15), 0.25)
    return work.record("--", mover, how, 0.25)


@pytest.mark.parametrize("how, mode", [("protected", "launched"), ("protected", "attached"), ("slow", "launched"),
                                       ("file", "launched"), ("file", "attached"), ("everything", "attached")])
def test_moved_text_keeps_its_names(work, mover, how, mode):
    stacks = record_mover(work, mover, how, mode)
    assert stacks.share(lambda s: follows(s, "_start", "main", "serve", "spin")) > 0.5
    assert stacks.share(lambda s: any(frame.startswith(("[jit", "[unnamed]", "[broken]")) for frame in s)) < 0.05


@pytest.mark.parametrize("how, mode", [("replaced", "launched"), ("replaced", "attached"), ("overwritten", "launched")])
def test_other_code_in_moved_text_gets_no_name_of_the_file(work, mover, how, mode):
    stacks = record_mover(work, mover, how, mode)
    assert under(work, "victim").total() == 0
    assert stacks.share(lambda s: s[-1].startswith(("[jit", "[unnamed]"))) > 0.05
    assert stacks.share(lambda s: follows(s, "_start", "serve", "spin")) > 0.2


CALLERS = {"step": {"interpret", "plain_interpret"}, "interpret": {"serve"}, "plain_interpret": {"through_pointer"},
           "through_pointer": {"serve"}, "serve": {"never_returns"}, "never_returns": {"main"}}


def record_undescribed(work, *flags, bare=False, options=()):
    """Records a stripped program whose own code has no .eh_frame, and then puts the names back."""
    program = work.compile("undescribed.c", "-O2", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", *flags)
    listing = map(str.split, work.run(need("nm"), "-S", "--defined-only", program).stdout.splitlines())
    symbols = {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)) for row in listing if len(row) == 4}
    removed = ["-R", ".eh_frame", "-R", ".eh_frame_hdr"] if bare else []
    work.run(need("objcopy"), "--strip-all", "--keep-section=.debug_frame", *removed, program)

    def named(frame):
        address = int(frame[len("[undescribed+"):-1], 16) if frame.startswith("[undescribed+") else -1
        return next((name for name, extent in symbols.items() if address in extent), frame)

    stacks = Stacks()
    for stack, count in work.record(*options, "--", program).items():
        stacks[tuple(map(named, stack))] += count
    return stacks.where(lambda s: CALLERS.keys() & set(s))


def has_true_callers(stack):
    return all(caller in CALLERS.get(callee, {caller}) | {"[partial]", "[broken]"}
               for caller, callee in zip(stack, stack[1:]))


def is_whole(stack):
    return "main" in stack and has_true_callers(stack) and not {"[partial]", "[broken]"} & set(stack)


@pytest.mark.parametrize("bare", [True, False], ids=["no .eh_frame", "some .eh_frame"])
def test_frame_pointers_serve_without_unwind_data(work, bare):
    stacks = record_undescribed(work, "-fno-omit-frame-pointer", bare=bare)
    assert stacks.share(is_whole) > 0.99
    require_samples(min(stacks.where(lambda s: name in s).total() for name in ("interpret", "plain_interpret")), 10)


def test_blocked_thread_without_unwind_data(work):
    stacks = record_undescribed(work, "-fno-omit-frame-pointer", bare=True, options=["-e", "wall"])
    assert stacks.where(lambda s: any("sleep" in frame for frame in s)).share(is_whole) == 1


def test_frame_pointer_of_a_caller_leaves_a_marked_gap(work):
    stacks = record_undescribed(work, "-fno-omit-frame-pointer", "-DMIXED", bare=True)
    assert stacks.share(has_true_callers) == 1
    assert stacks.where(lambda s: "interpret" in s).share(is_whole) > 0.99
    assert stacks.where(lambda s: "plain_interpret" in s).share(lambda s: "main" in s) > 0.99


def test_no_caller_is_invented_without_frame_pointers(work):
    stacks = record_undescribed(work, "-fomit-frame-pointer", bare=True)
    assert stacks.share(has_true_callers) == 1 and stacks.share(lambda s: s[0] == "[broken]") > 0.5
    assert any("nor a frame pointer" in advice for advice in work.info()["advice"])


def test_debug_frame_serves_what_eh_frame_lacks(work):
    assert record_undescribed(work, "-g", "-fomit-frame-pointer").share(is_whole) > 0.99
