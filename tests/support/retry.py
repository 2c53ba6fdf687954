"""Runs pytest with the given arguments, and runs the failed tests once more if all of them only had too few samples.

A stall of the machine can cost a test its samples. A wrong name, a crash or a hang may never come again, so after
any other failure nothing is retried.
"""
import sys
import tempfile

import pytest


class Run:
    """One run of pytest, and its reports."""

    def __init__(self, arguments):
        self.passed, self.failed, self.skipped = [], [], []
        self.status = pytest.main(arguments, plugins=[self])

    def pytest_collectreport(self, report):
        if not report.passed:
            getattr(self, report.outcome).append(report)

    def pytest_runtest_logreport(self, report):
        if not report.passed or report.when == "call":
            getattr(self, report.outcome).append(report)

    def only_lacked_samples(self):
        return self.status == pytest.ExitCode.TESTS_FAILED and all(
            getattr(report, "too_few_samples", False) for report in self.failed)


def names(reports):
    return {report.nodeid for report in reports}


def main(arguments):
    with tempfile.TemporaryDirectory() as cache:
        arguments = [*arguments, "-o", f"cache_dir={cache}"]
        first = Run(arguments)
        if not first.only_lacked_samples():
            return first.status
        second = Run([*arguments, "--last-failed"])

    retried = names(first.failed)
    mended = (retried & names(second.passed)) - names(second.failed)
    for name in sorted(retried):
        print(f"Retried for too few samples, and {'passed' if name in mended else 'did not pass'}: {name}")
    print(f"{len(first.passed) + len(mended)} passed, {len(retried - mended)} failed, {len(first.skipped)} skipped")
    return second.status or int(mended != retried)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
