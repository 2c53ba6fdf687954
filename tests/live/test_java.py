"""The HotSpot reader, on every JDK that can be found."""
import gzip
import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from frames import JAVA_CHAIN, has_all_frames, has_run, is_whole
from harness import (FOREVER, JITSIGHT, ORACLES, WORKLOADS, Workspace, line_of, matrix, require_samples, take_priority,
                     wait_until)

H2_JAR = Path("/usr/share/java/h2.jar")
OFTEN = ("-F", "2999")
NO_INLINING = ("-XX:-Inline",)


class Jdk:
    def __init__(self, home):
        self.home = home
        self.java = home / "bin/java"
        banner = subprocess.check_output([self.java, "-fullversion"], stderr=subprocess.STDOUT, text=True)
        self.version = int(re.search(r'version "(?:1\.)?(\d+)', banner)[1])

    def __str__(self):
        return f"jdk{self.version}"


def find_jdks():
    launchers = [*Path("/usr/lib/jvm").glob("*/bin/javac"), *(home / "bin/javac" for home in matrix("jdk")),
                 Path(os.environ.get("JAVA_HOME", "/nowhere")) / "bin/javac", Path(shutil.which("javac") or "/nowhere")]
    homes = {launcher.resolve().parent.parent for launcher in launchers if launcher.exists()}
    # A version manager's shim has no VM beside it.
    homes = {home for home in homes if [*home.glob("lib/*/libjvm.so"), *home.glob("jre/lib/*/*/libjvm.so")]}
    by_version = {jdk.version: jdk for jdk in map(Jdk, sorted(homes))}
    return [by_version[version] for version in sorted(by_version)]


JDKS = find_jdks()
pytestmark = pytest.mark.skipif(not JDKS, reason="no JDK is installed")


@pytest.fixture(params=JDKS, ids=str)
def jdk(request):
    return request.param


@pytest.fixture(params=JDKS if matrix("jdk") else JDKS[-1:], ids=str)
def matrix_jdk(request):
    """For what takes too long to repeat in a plain run."""
    return request.param


@pytest.fixture
def any_jdk():
    """For what does not depend on the release."""
    return JDKS[-1]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("classes")) as work:
        work.run(JDKS[0].home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", ".",
                 WORKLOADS / "Shapes.java", WORKLOADS / "H2Loop.java", WORKLOADS / "Namesakes.java",
                 ORACLES / "Churn.java", ORACLES / "Redefine.java")
        return work.path


@pytest.fixture
def shapes(work, classes):
    """Runs Shapes.java."""
    class Runner:
        def command(self, jdk, flags, seconds, *names):
            return (jdk.java, *flags, "-cp", classes, "Shapes", seconds, *names)

        def record(self, jdk, *names, flags=(), seconds=0.4, options=()):
            self.result = work.jitsight("record", *OFTEN, *options, "--", *self.command(jdk, flags, seconds, *names),
                                        preexec_fn=take_priority)
            return work.stacks("--threads")

        def start(self, jdk, name, flags=()):
            with open(work.path / "printed", "w") as printed:
                target = work.start(*self.command(jdk, flags, FOREVER, name), stdout=printed, stderr=printed)
            wait_until(lambda: self.printed() or target.poll() is not None, "the JVM to start")
            return target

        def printed(self):
            return (work.path / "printed").read_text()

    return Runner()


def of_shape(stacks, shape):
    chosen = stacks.where(lambda stack: stack[0].startswith(f"[thread the thread that runs {shape}"))
    require_samples(chosen.total(), 201, stacks.most_common(5))
    return chosen


def is_whole_and_named(stack):
    return is_whole(stack) and "[unnamed]" not in stack


def keeps_order(stack, start=0):
    """Whether the frames of the chain come in their order, with none left out."""
    frames = tuple(frame for frame in stack if frame in JAVA_CHAIN[start:])
    return frames == JAVA_CHAIN[start:start + len(frames)]


def assert_sound(stacks, caller, may_break=0.005):
    broken = stacks.where(lambda stack: not has_all_frames(stack))
    assert broken.total() < may_break * stacks.total(), broken.most_common(5)
    assert stacks.where(has_all_frames).share(is_whole_and_named) > 0.99
    assert stacks.share(lambda stack: has_run(stack, "Shapes.run", "Shapes.runOnce", caller)) > 0.5
    called = stacks.where(lambda stack: is_whole_and_named(stack) and caller in stack)
    assert not called.where(lambda stack: not has_run(stack, "Shapes.runOnce", caller))


def test_stubs_and_intrinsics(jdk, shapes):
    names = ("copies", "crc", "sha", "interfaces", "handles", "exceptions")
    stacks = shapes.record(jdk, *names, seconds=0.3)
    for name in names:
        assert_sound(of_shape(stacks, name), f"Shapes.{name}")
    assert of_shape(stacks, "copies").share(lambda stack: re.match(r"\[stub .*(arraycopy|Stub)", stack[-1])) > 0.2
    assert of_shape(stacks, "interfaces").where(lambda stack: stack[-1] == "[stub vtable chunks]")


@pytest.mark.parametrize("flags", [
    ("-Xint",),
    ("-XX:TieredStopAtLevel=3", *NO_INLINING),
    ("-XX:-TieredCompilation", *NO_INLINING),
    ("-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Shapes::second", *NO_INLINING),
], ids=["interpreter", "c1", "c2", "adapters"])
def test_tiny_calls_lose_no_frame(matrix_jdk, shapes, flags):
    stacks = of_shape(shapes.record(matrix_jdk, "chain", flags=flags), "chain")
    assert_sound(stacks, "Shapes.chain")
    assert not stacks.where(lambda stack: is_whole_and_named(stack) and not keeps_order(stack))
    assert stacks.where(lambda stack: stack[-1] == "Shapes.fourth")


def test_launch_gives_inlined_frames_lines_and_stable_names(jdk, shapes, work):
    stacks = of_shape(shapes.record(jdk, "lambda", seconds=0.5), "lambda \u03bb\U0001f600]")
    assert "Picked up" not in shapes.result.stderr
    path = ("Shapes.lambda", "Shapes$$Lambda.applyAsLong", "Shapes.lambda$lambda$0", "Shapes.inlined", "Shapes.mix")
    assert stacks.share(lambda stack: stack[-len(path):] == path) > 0.15

    listing = work.jitsight("annotate", "-s", "Shapes.inlined").stdout
    hot_line = line_of(WORKLOADS / "Shapes.java", "The hot line")
    assert f"Shapes.java:{hot_line}" in listing
    assert "imul" in listing and re.search(r"\bC[12]\b", listing)


def test_inlined_leaves_are_approximate_unless_asked_for(any_jdk, shapes, work):
    def approximate_share():
        info = work.info()
        return info["approximate"] / info["samples"]

    shapes.record(any_jdk, "lambda", seconds=0.5, options=["--read-only"])
    assert approximate_share() > 0.2
    assert "approximate" in shapes.result.stderr
    shapes.record(any_jdk, "lambda", seconds=0.5)
    assert approximate_share() < 0.05


def test_precise_inlining_on_attach_is_undone(any_jdk, shapes, work):
    target = shapes.start(any_jdk, "chain", ["-XX:+UnlockDiagnosticVMOptions"])

    def is_on():
        flags = work.run(any_jdk.home / "bin/jcmd", target.pid, "VM.flags", "-all").stdout
        return re.search(r"DebugNonSafepoints\s+:?= (\w+)", flags)[1] == "true"

    recorder = work.start(JITSIGHT, "record", "-p", target.pid, "--precise-inlining")
    wait_until(is_on, "the flag to be set")
    recorder.terminate()
    recorder.wait()
    assert not is_on()


def test_jni_frames_are_interleaved(matrix_jdk, shapes, work):
    library = work.compile("shapes_jni.c", "-shared", "-fPIC", "-O1", "-fomit-frame-pointer")
    flags = [f"-Djni={library}", "-XX:TieredStopAtLevel=1", *NO_INLINING]
    stacks = shapes.record(matrix_jdk, "jni", "opaque", flags=flags)
    called_back = of_shape(stacks, "jni").where(lambda stack: "Shapes.calledBack" in stack)
    assert called_back.share(lambda stack: is_whole_and_named(stack) and has_run(
        stack, "Shapes.runOnce", "Shapes.throughC", "Java_Shapes_throughC", "call_back")) > 0.99
    called_back = of_shape(stacks, "opaque").where(lambda stack: "Shapes.calledBack" in stack)
    assert called_back.share(lambda stack: has_run(
        stack, "Shapes.runOnce", "Shapes.throughOpaqueCode", "[partial]", "Java_Shapes_throughOpaqueCode")) > 0.99


def test_deoptimized_frame(matrix_jdk, shapes):
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", *(f"-XX:CompileCommand=dontinline,Shapes::{name}" for name in
                                                      ("above", "below", "first"))]
    stacks = shapes.record(matrix_jdk, "deoptimized", flags=flags, seconds=0)
    stacks = stacks.where(lambda stack: "Shapes.chain" in stack)
    assert stacks.share(lambda stack: has_run(stack, "Shapes.deoptimized", "Shapes.above", "Shapes.below")) > 0.99


def test_virtual_thread_is_whole(matrix_jdk, shapes):
    if matrix_jdk.version < 21:
        pytest.skip("virtual threads came with JDK 21")
    stacks = shapes.record(matrix_jdk, "virtual", flags=NO_INLINING).where(lambda stack: "Shapes.chain" in stack)
    assert stacks.share(is_whole_and_named) > 0.9
    assert not stacks.where(lambda stack: is_whole_and_named(stack) and stack.count("Shapes.deep") != 41)


COLLECTORS = [
    "-XX:+UseZGC", "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers", "-XX:+UseParallelGC",
    "-XX:+UseG1GC", "-XX:+UseConcMarkSweepGC", "-XX:+UseShenandoahGC", "-XX:+UseZGC -XX:+ZGenerational",
    "-XX:+UseCompactObjectHeaders",
]


@pytest.mark.parametrize("flags", COLLECTORS if matrix("jdk") else COLLECTORS[:1],
                         ids=lambda flags: "-".join(re.findall(r"\+(?:Use)?(\w+)", flags)))
def test_collectors(matrix_jdk, shapes, work, flags):
    flags = ["-XX:+UnlockExperimentalVMOptions", "-Xmx256m", *flags.split()]
    if work.run(matrix_jdk.java, *flags, "-version", status=None).returncode:
        pytest.skip("this JDK does not have it")
    # A collection during warm-up can cost a new compilation its first samples, however long the run is.
    stacks = of_shape(shapes.record(matrix_jdk, "garbage", flags=flags, seconds=1.5), "garbage")
    # A thread comes to a safepoint by a signal, and for a moment its pc is on no stack.
    assert_sound(stacks, "Shapes.garbage", may_break=0.02)


@pytest.mark.parametrize("flags", ["", "-XX:+UseG1GC -XX:+ExplicitGCInvokesConcurrent"], ids=["full", "cycles"])
def test_unloaded_classes_keep_their_names(jdk, work, classes, flags):
    target = work.start_warm(jdk.java, *flags.split(), "-cp", classes, "Churn", FOREVER, seconds=0.5)
    work.attach(target, 4, prompt=True)
    work.score("--min-samples", 300)


@pytest.mark.parametrize("mode", ["-Xint", "-Xmixed"] if matrix("jdk") else ["-Xint"])
def test_redefined_classes_keep_their_names(matrix_jdk, work, classes, mode):
    with zipfile.ZipFile(work.path / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF",
                     "Premain-Class: Redefine\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n")
    # Without all positions, a method that JDK 8 has inlined is [inlined], and its name goes unjudged.
    flags = [mode, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-javaagent:agent.jar"]
    target = work.start_warm(matrix_jdk.java, *flags, "-cp", classes, "Redefine", FOREVER, 20, seconds=0.5)
    stacks = work.attach(target, 1.5 if mode == "-Xint" else 3, prompt=True)
    assert target.poll() is None and stacks.where(lambda stack: "VM_RedefineClasses::doit" in stack)
    work.score("--min-samples", 300)
    called = stacks.where(lambda stack: any(frame.startswith("Redefine.via_") for frame in stack))
    assert called.share(lambda stack: has_run(stack, "Redefine.main", "Redefine$Loop.forever")) > 0.99


def record_namesakes(jdk, work, classes, *flags):
    work.record(*OFTEN, "--", jdk.java, *flags, "-cp", classes, "Namesakes", 0.5)
    return {(function["name"], function["signature"]): function
            for function in json.loads(work.jitsight("report", "--json", "-n", 0).stdout)["functions"]}


@pytest.mark.parametrize("flags", ["-Xint", "-Xmixed"] if matrix("jdk") else ["-Xmixed"])
def test_overloads_and_lambdas_are_told_apart(matrix_jdk, work, classes, flags):
    found = record_namesakes(matrix_jdk, work, classes, flags)
    assert {key for key in found if key[0].startswith("Namesakes$$Lambda.") and found[key]["total"] > 10} == {
        ("Namesakes$$Lambda.applyAsLong", "(long) -> Namesakes.lambda$main$0"),
        ("Namesakes$$Lambda.applyAsLong", "(long) -> Namesakes.lambda$main$1"),
        ("Namesakes$$Lambda.applyAsLong", "(long) -> Namesakes.spin(long)"),
        ("Namesakes$$Lambda.apply", "(Object) -> Namesakes.spin(long)"),
        ("Namesakes$$Lambda.get", "() -> Namesakes.<init>()"),
    }
    assert found["Namesakes.parse", "(String)"]["self"] > 1.5 * found["Namesakes.parse", "(byte[])"]["self"]


def test_every_view_tells_overloads_apart(any_jdk, work, classes):
    record_namesakes(any_jdk, work, classes)
    outputs = {"report": work.jitsight("report").stdout}
    for form in ("svg", "html", "speedscope", "firefox", "pprof", "otlp"):
        work.jitsight("export", "-f", form, "-o", "exported")
        data = (work.path / "exported").read_bytes()
        outputs[form] = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode(errors="replace")
    assert not [form for form, text in outputs.items()
                if "Namesakes.parse (String)" not in text or "Namesakes.parse (byte[])" not in text]
    assert work.stacks().where(lambda stack: stack[-1] == "Namesakes.parse")
    listing = work.jitsight("annotate", "-s", "Namesakes.parse(byte[])").stdout
    assert listing.startswith("Namesakes.parse (byte[])") and "(String)" not in listing

    # Each overload is now on the line that the other had.
    (work.path / "jitsight.rec").rename(work.path / "before.rec")
    (work.path / "Namesakes.java").write_text("\n" + (WORKLOADS / "Namesakes.java").read_text())
    work.run(any_jdk.home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "Namesakes.java")
    moved = record_namesakes(any_jdk, work, ".")
    rows = json.loads(work.jitsight("diff", "--json", "-n", 0, "before.rec", "jitsight.rec").stdout)["functions"]
    assert {row["signature"]: row["after"]["self"] for row in rows if row["name"] == "Namesakes.parse"} == {
        signature: moved["Namesakes.parse", signature]["self"] for signature in ("(String)", "(byte[])")}


def test_database(matrix_jdk, work, classes):
    if matrix_jdk.version < 11 or not H2_JAR.exists():
        pytest.skip("needs libh2-java, and JDK 11 or later")
    target = work.start_warm(matrix_jdk.java, "-cp", f"{H2_JAR}:{classes}", "H2Loop", 1000000, seconds=1)
    work.attach(target, 2, *OFTEN)
    stacks = work.stacks("--threads").where(lambda stack: stack[0] == "[thread main]")
    assert stacks.share(lambda stack: "H2Loop.main" in stack and has_all_frames(stack)) >= 0.998
    assert stacks.share(is_whole_and_named) >= 0.99


def private_copy(jdk, work):
    """A JDK whose libjvm.so can be changed. The launcher and the VM find the rest from their own real paths."""
    def link_or_copy(source, copy):
        is_own = Path(source).name in ("java", "libjli.so", "libjvm.so")
        (shutil.copy if is_own else os.symlink)(source, copy)

    shutil.copytree(jdk.home, work.path / "jdk", copy_function=link_or_copy, ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns("legal", "man", "docs", "jmods", "include"))
    return Jdk(work.path / "jdk"), next((work.path / "jdk").rglob("server/libjvm.so"))


def test_closed_jvm_with_deleted_library_is_read_and_left_alone(jdk, shapes, work):
    copy, libjvm = private_copy(jdk, work)
    target = shapes.start(copy, "chain", ["-Xrs", "-XX:+DisableAttachMechanism", "-XX:-UsePerfData", *NO_INLINING])
    libjvm.unlink()
    assert f"{libjvm} (deleted)" in Path(f"/proc/{target.pid}/maps").read_text()
    work.attach(target, 0.5, *OFTEN, prompt=True)
    assert_sound(of_shape(work.stacks("--threads"), "chain"), "Shapes.chain")
    assert target.poll() is None
    assert shapes.printed() == "ready\n"


def test_unknown_layout_names_the_field_and_keeps_native_frames(any_jdk, shapes, work):
    copy, libjvm = private_copy(any_jdk, work)
    libjvm.write_bytes(libjvm.read_bytes().replace(b"_scopes_pcs_offset\0", b"_scopes_pcs_moved_\0"))
    stacks = shapes.record(copy, "chain", flags=["-Xshare:off"], seconds=0.2)
    assert "nmethod::_scopes_pcs_offset" in shapes.result.stderr
    assert stacks.where(lambda stack: "JavaMain" in stack)
    assert not stacks.where(lambda stack: "Shapes.chain" in stack)
