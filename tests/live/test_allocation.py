"""-e alloc on HotSpot, against the bytes that the JVM itself counts."""
import pytest

from garbage import Garbage, collector_flags, each_collector, garbage_classes  # noqa: F401 (fixtures)
from harness import need, require_samples
from runtimes import warnings
from test_java import JDKS, any_jdk, jdk, pytestmark  # noqa: F401 (fixtures)

CAUSES = [("Causes.allocTen", "long[]"), ("Causes.allocThirty", "Causes$Node"), ("Causes.allocSixty", "byte[]")]
SIZES = [("Garbage.small", "long[]"), ("Garbage.medium", "java.lang.String[]"), ("Garbage.large", "int[]")]

# Small TLABs give many samples for little work.
FLAGS = ("-XX:-ResizeTLAB", "-XX:TLABSize=64k", "-DidleBytes=100000",
         "-XX:+IgnoreUnrecognizedVMOptions", "-XX:-FastTLABRefill")


def assert_agree(work, parts, counted, points):
    """Each part is a method, and the one class that it allocates."""
    stacks = work.stacks("--event", "alloc").where(lambda stack: "Garbage.run" in stack)
    found = [stacks.where(lambda stack: stack[-2:] == (method, f"[class {name}]")).total() for method, name in parts]
    assert stacks.total() == pytest.approx(sum(counted), rel=0.15)
    assert [100 * size / stacks.total() for size in found] == pytest.approx(
        [100 * size / sum(counted) for size in counted], abs=points)


def test_shares_classes_and_total(work, garbage_classes, jdk):  # noqa: F811
    counted = Garbage(work, jdk, garbage_classes, *FLAGS).record("causes", "-e", "alloc")
    assert_agree(work, CAUSES, counted, points=3)


@each_collector(JDKS)
def test_objects_of_any_size_get_their_share(work, garbage_classes, jdk, collector):  # noqa: F811
    flags = [*collector_flags(work, jdk, collector), *FLAGS, "-XX:+UseCompactObjectHeaders"]
    counted = Garbage(work, jdk, garbage_classes, *flags).record("sizes", "-e", "alloc")
    assert_agree(work, SIZES, counted, points=5)


@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint"])
def test_launch_by_an_ordinary_user_leaves_room_for_all_probes(work, garbage_classes, mode):  # noqa: F811
    result = work.as_nobody("record", "-e", "alloc,jit", "--", need("java"), mode, *FLAGS, "-cp", garbage_classes,
                            "Causes", "alloc", 1)
    assert "debug registers" not in result.stderr
    stacks = work.stacks("--event", "alloc").where(lambda stack: "Causes.alloc" in stack)
    require_samples(len(stacks), len(CAUSES))
    assert {stack[-2:] for stack in stacks} >= {(method, f"[class {name}]") for method, name in CAUSES}


def test_jvm_without_tlabs_is_told_of(work, garbage_classes, any_jdk):  # noqa: F811
    Garbage(work, any_jdk, garbage_classes, "-XX:-UseTLAB").record(None, "-e", "alloc")
    assert any("start it without -XX:-UseTLAB" in text for text in warnings(work))
