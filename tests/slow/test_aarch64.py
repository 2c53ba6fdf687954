"""The AArch64 build records in an emulated machine, and the host's build reads what it wrote."""
import re

import pytest
from guest import GUEST_ROOT, Guest, later_runtimes

from frames import JAVA_CHAIN, has_calls, is_whole
from harness import FOREVER, ORACLES, WORKLOADS, Workspace, need

JAVAS = {"jdk": "java", **{"jdk" + path.split("-")[1]: f"chroot /opt/{release} {path}"
                           for release, path in later_runtimes("usr/lib/jvm/java-??-openjdk-arm64/bin/java")}}
NODES = {"node": "node", **{release: f"chroot /opt/{release} {path}"
                            for release, path in later_runtimes("usr/bin/node")}}
SIGNED = "-XX:+IgnoreUnrecognizedVMOptions -XX:UseBranchProtection=pac-ret"  # JDK 17 has no such flag.
CALL_FLAGS = {
    "interpreter": "-Xint",
    "c1": "-XX:TieredStopAtLevel=3 -XX:-Inline",
    "c2": "-XX:-TieredCompilation -XX:-Inline",
    "adapters": f"{SIGNED} -XX:CompileCommand=quiet -XX:CompileCommand=exclude,Shapes::second -XX:-Inline",
}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("aarch64")) as workspace:
        yield workspace


@pytest.fixture(scope="module")
def guest(work):
    return Guest(work)


@pytest.fixture(scope="module")
def churn(guest):
    return guest.compile(ORACLES / "churn.c", "-O1", "-g")


@pytest.fixture(scope="module")
def classes(work):
    work.run(need("javac"), "--release", "17", "-d", ".", WORKLOADS / "Shapes.java", ORACLES / "Churn.java")


@pytest.fixture(params=JAVAS)
def java(request, classes):
    return f"{JAVAS[request.param]} -Xmx256m -XX:-UsePerfData -cp /work"


@pytest.fixture(params=NODES)
def node(request):
    return NODES[request.param]


@pytest.fixture
def name(request):
    """For the test's recording."""
    return "-".join(re.findall(r"[a-z0-9]+", request.node.name)[1:])


def score(work, recording, *arguments):
    work.score(*arguments, collapsed=work.collapsed(recording))


def assert_whole(stacks, least):
    print(f"{stacks.share(is_whole):.2%} of {stacks.total()} stacks are whole")
    share = stacks.share(is_whole)
    assert share >= least, stacks.where(lambda stack: not is_whole(stack)).most_common(5)


@pytest.mark.parametrize("churning", ["", "--move", "--nested", "--no-frame-pointer", "--no-frame-pointer --nested",
                                      "--late-us 500"])
def test_jit_with_a_jitdump(work, guest, name, churn, churning):
    recording = guest.record(name, f"-- {churn} --functions 500 {churning}")
    score(work, recording, "--strict")


def test_attaching_to_a_jit(work, guest, name, churn):
    """tests/recordings/aarch64.rec is one of these in which no sample stopped in libc, so it holds only our code."""
    guest.run(f"cp {churn} .")
    command = f"./churn --no-frame-pointer --life-us 50000 --slots 2 --functions {FOREVER}"
    score(work, guest.attach(name, command, after=0.2, seconds=1), "--strict", "--min-samples", 200)


def test_jit_that_announces_nothing(work, guest, name, churn):
    recording = guest.record(name, f"-- {churn} --announce none --life-us 50000 --functions 24")
    score(work, recording, "--strict", "--anonymous", 24, "--min-right", 95)


def test_stop_sampler(work, guest, name, churn):
    recording = guest.record(name, f"--sampler stop -F 499 -- {churn} --no-frame-pointer --nested")
    score(work, recording, "--strict", "--min-samples", 200)


def test_native_frames_with_signed_return_addresses(work, guest, name):
    assert "paca" in guest.run("grep Features /proc/cpuinfo")
    program = guest.compile("native_frames.c", "-O2", "-g", "-fomit-frame-pointer", "-fno-builtin")
    stacks = work.stacks(guest.record(name, f"-- {program}"))
    for inner, outer in [("inlined_leaf", "holds_inlined"), ("handler", "interrupted"), ("labs@plt", "calls_library"),
                         ("reads_clock", "main")]:
        assert stacks.where(lambda stack: inner in stack).share(lambda s: s[0] == "_start" and outer in s) > 0.98, inner
    assert_whole(stacks.where(lambda stack: not {"recurses", "has_untouched_array"} & set(stack)), 0.99)


def test_module_that_is_loaded_during_the_recording(work, guest, name):
    module = next(GUEST_ROOT.glob("lib/modules/*/kernel/drivers/block/brd.ko*")).relative_to(GUEST_ROOT)
    write = "dd bs=4k count=20000 if=/dev/zero"
    script = f"{write} of=/dev/null; sleep 1; insmod /{module} rd_size=100000 && {write} of=/dev/ram0 oflag=direct"
    stacks = work.stacks(guest.record(name, f"-- sh -c '{script}'"))
    assert stacks.where(lambda stack: "brd_submit_bio_[k]" in stack).total() > 20


def test_java_with_code_churn(work, guest, name, java):
    score(work, guest.attach(name, f"{java} Churn {FOREVER}", after=3, seconds=4))


@pytest.mark.parametrize("tier", CALL_FLAGS)
def test_java_loses_no_frame_in_tiny_calls(work, guest, name, java, tier):
    recording = guest.record(name, f"-- {java} {CALL_FLAGS[tier]} Shapes 1 chain")
    stacks = work.stacks("--thread", "the thread", recording)
    assert_whole(stacks, 0.995)
    assert stacks.where(lambda stack: has_calls(stack, "Shapes.runOnce", *JAVA_CHAIN))
    for depth, method in enumerate(JAVA_CHAIN, 1):
        inside = stacks.where(lambda stack: is_whole(stack) and method in stack)
        assert not inside.where(lambda stack: not has_calls(stack, "Shapes.runOnce", *JAVA_CHAIN[:depth]))


def test_java_stubs_and_inlining(work, guest, name, java):
    shapes = ("lambda", "copies", "crc", "sha", "interfaces", "handles", "exceptions", "garbage")
    recording = guest.record(name, f"-- {java} {SIGNED} -XX:+UseG1GC Shapes 0.5 {' '.join(shapes)}")
    stacks = work.stacks(recording)
    assert_whole(stacks, 0.99)
    for shape in shapes:
        inside = stacks.where(lambda stack: f"Shapes.{shape}" in stack)
        assert inside.share(lambda stack: has_calls(stack, "Shapes.run", "Shapes.runOnce", f"Shapes.{shape}")) > 0.99
    assert stacks.where(lambda stack: stack[-2:] == ("Shapes.inlined", "Shapes.mix")).total() > 100
    assert "sdiv" in work.jitsight("annotate", "--all", "-s", "Shapes.inlined", recording).stdout


@pytest.mark.parametrize("oracle", ["churn.js", "closures.js"])
def test_node_with_code_churn(work, guest, name, node, oracle):
    command = f"{node} /source/tests/oracles/{oracle} {FOREVER}"
    recording = guest.attach(name, command, after=4, seconds=5)

    # On this slow CPU the attach takes up to 2 s. Samples that wait for it may go unnamed, but never wrong.
    score(work, recording, "--min-right", 0)
    work.score("--min-right", 95, collapsed=work.collapsed("--from", 2.5, recording))


def test_node_in_every_tier(work, guest, name, node):
    flags = "--allow-natives-syntax --sparkplug --sparkplug-filter=baseline --turbo-filter=optimized"
    facts = "`${process.version} ${process.config.variables.v8_enable_maglev}`"
    version, has_maglev = guest.run(f"{node} -p '{facts}'").split()
    print(version)
    flags += " --maglev --maglev-filter=maglev" if has_maglev in ("1", "true") else ""
    recording = guest.record(name, f"-- {node} {flags} /source/tests/workloads/node-tiers.js 3")
    stacks = work.stacks(recording)
    assert_whole(stacks, 0.99)
    top = "(anonymous) node-tiers.js:1"
    for chain in [("interpreted",), ("baseline",), ("maglev",), ("optimized", "middle", "inlined"),
                  ("matching", "[regexp /(?:a|b)*c/]"), ("toWasm", "[wasm spin]")]:
        assert stacks.where(lambda stack: chain[0] in stack and has_calls(stack, top, *chain)), chain
    for callee in ("interpreted", "baseline", "matching", "toWasm"):
        assert stacks.where(lambda stack: callee in stack).share(lambda stack: has_calls(stack, top, callee)) > 0.99
    assert "fsqrt" in work.jitsight("annotate", "-s", "^optimized$", recording).stdout


@pytest.mark.parametrize("command", ["python3 churn.py", "ruby churn.rb"])
def test_interpreter_with_code_churn(work, guest, name, command):
    recording = guest.attach(name, command.replace(" ", " /source/tests/oracles/") + f" {FOREVER}", after=4, seconds=4)
    score(work, recording, "--min-samples", 200)


def test_recording_from_the_host_opens_in_the_guest(work, guest):
    work.jitsight("record", "-o", "host.rec", "--", work.compile(ORACLES / "churn.c", "-O1", output="host"),
                  "--functions", 8, "--life-us", 50000)
    for command in ("export -f collapsed", "annotate --full -s kind3_gen3"):
        there = guest.run(f"/work/jitsight {command} /work/host.rec")
        assert there == work.jitsight(*command.split(), "host.rec", env={"LC_ALL": "C"}).stdout
    assert re.search(r"\b(dec|subs)\b", there)


def test_cpu_hotplug(tmp_path):
    """Each phase runs on the second CPU only, under a name of its own. Between them it is briefly offline."""
    with Workspace(tmp_path) as work:
        guest = Guest(work, cpus=2)
        family = guest.compile("family.c", "-O2", "-pthread")
        switch = "/sys/devices/system/cpu/cpu1/online"
        (work.path / "phases").write_text(f"""
            sleep 1
            for phase in first second; do
                echo 0 >{switch}; echo 1 >{switch}
                cp {family} $phase
                taskset 2 ./$phase forever & sleep 2; kill $!
            done
            echo 0 >{switch}""")
        guest.run("mount -t cgroup2 none /sys/fs/cgroup")
        launched = guest.record("launched", "-- sh /work/phases")
        whole = guest.record("whole", "--all & sleep 2; sh /work/phases; kill $!; wait $!")
        for recording in launched, whole:
            for phase in "first", "second":
                stacks = work.stacks("-p", phase, recording)
                assert stacks.where(lambda stack: stack[0] == "_start" and "for_ever" in stack).total() > 500
