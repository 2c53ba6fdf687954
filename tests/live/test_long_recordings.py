"""Views that only add up read many samples, and many rotated files, in little memory."""
import json
import resource

from library import sanitizer_flags
from made_up import frame, record_stacks

MEGABYTES = 24  # For each file.


def read_within_limit(work, command, *files):
    def limit():
        if not sanitizer_flags():  # ASan reserves terabytes.
            resource.setrlimit(resource.RLIMIT_DATA, (len(files) * MEGABYTES << 20,) * 2)

    return json.loads(work.jitsight(command, "--json", *files, preexec_fn=limit).stdout)


def test_a_million_samples(work):
    name = record_stacks(work, *[("main", 1000, [frame("main"), frame(f"f{i % 4}", line=i)], "running", 1,
                                  (10 * i, 10 * i + 15)) for i in range(1000)])
    report = read_within_limit(work, "report", name)
    assert {row["name"]: row["self"] for row in report["functions"]} == {
        "main": 0, "f0": 250000, "f1": 250000, "f2": 250000, "f3": 250000}
    assert len(read_within_limit(work, "diff", name, name)["functions"]) == 5


def test_the_code_of_rotated_files_is_not_kept(work):
    period = work.path / record_stacks(
        work, *[("main", 1, [frame("main"), frame("work", "app.js", 1, offset=100 * i)]) for i in range(1000)])
    (work.path / "merged.rec").write_bytes(period.read_bytes() * 100)
    report = read_within_limit(work, "report", "merged.rec")
    assert {row["name"]: row["self"] for row in report["functions"]} == {"main": 0, "work": 100000}
