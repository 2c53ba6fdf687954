"""The builds of Node.js to test: the installed one, and under `make matrix` every supported version."""
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import WORKLOADS, matrix, need

SUPPORTED = (18, 20, 22, 24, 26)
TIERS = WORKLOADS / "node-tiers.js"
PINNED = ["--allow-natives-syntax", "--sparkplug", "--sparkplug-filter=baseline", "--turbo-filter=optimized"]


@dataclass
class Node:
    program: Path
    major: int
    has_maglev: bool
    v8_file: Path  # The executable, or libnode.so.

    @property
    def is_shared(self):
        return "libnode" in self.v8_file.name

    def tiers_command(self, seconds, *flags):
        maglev = ["--maglev", "--maglev-filter=maglev"] if self.has_maglev else []
        return [self.program, *PINNED, *maglev, *flags, TIERS, seconds]


def describe(request):
    program = request.param / "bin/node" if request.param else need("node")
    facts = """JSON.stringify([parseInt(process.versions.node), !!process.config.variables.v8_enable_maglev,
        fs.readFileSync('/proc/self/maps', 'utf8').match(/\\/.*libnode.*/)?.[0] ?? process.execPath])"""
    major, has_maglev, v8_file = json.loads(subprocess.check_output([program, "-p", facts]))
    assert major in SUPPORTED, f"the reader does not know Node {major}"
    return Node(Path(program), major, has_maglev, Path(v8_file))


def node_fixture():
    return pytest.fixture(scope="module", name="node", params=[None, *matrix("node")],
                          ids=lambda folder: folder.name if folder else "node")(describe)


def copied(work, node):
    """A node whose V8 is a copy to tamper with, and the options that start it."""
    copy = work.path / node.v8_file.name
    shutil.copy(node.v8_file, copy)
    if not node.is_shared:
        return Node(copy, node.major, node.has_maglev, copy), {}
    libraries = f"{node.v8_file.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    environment = {"LD_PRELOAD": str(copy), "LD_LIBRARY_PATH": libraries}
    return Node(node.program, node.major, node.has_maglev, copy), {"env": environment}
