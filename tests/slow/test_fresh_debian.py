"""The README's commands work on a Debian 12 that has only make and git."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Workspace, need


@pytest.fixture
def root(tmp_path):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("making a root folder takes root, and mount namespaces")
    need("debootstrap")
    folder = tmp_path.resolve() / "root"
    yield folder
    assert str(folder) not in Path("/proc/self/mountinfo").read_text(), f"{folder} is kept: something is mounted there"
    subprocess.run(["rm", "-rf", "--one-file-system", folder], check=True)


def run_in(root, script, *arguments):
    """Gives the output. There is no time limit, since it downloads, builds and tests."""
    log = root.with_name("log")
    with Workspace(root.parent) as work, log.open("w") as output:
        status = work.start(ROOT / "scripts/fresh-debian", root, "sh", "-c", script, "sh", *arguments,
                            stdin=subprocess.DEVNULL, stdout=output, stderr=output).wait()
    text = log.read_text(errors="replace")
    assert status == 0, f"all of it is in {log}:\n{text[-8000:]}"
    return text


def test_make_demo_and_then_make_test(work, root):
    """FRESH_TESTS picks the tests that run there, as TESTS does here."""
    run_in(root, "! command -v cc python3 node java")
    work.run(need("git"), "clone", ROOT.as_uri(), root / "jitsight")
    output = run_in(root, 'cd /jitsight && make demo && make test TESTS="$1"', os.environ.get("FRESH_TESTS", ""))

    assert "<html" in (root / "jitsight/build/demo.html").read_text()
    skips, totals = re.findall(r"^SKIPPED .*", output, re.M), output.splitlines()[-1]
    print(*skips, totals, sep="\n")
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed, \d+ skipped", totals)
    assert not [skip for skip in skips if re.search("installed|built|no Capstone|needs lib", skip)]
