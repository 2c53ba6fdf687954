"""What the tests of production use share: a small target, and the files and messages of a recorder."""
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            paths.append(os.readlink(link))
    return paths


def build_spinner(work):
    return work.compile("spin_on_request.c", "-O0")


def start_piped(work, *command):
    return work.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask_to_spin(process, where):
    print(where, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def recordings(work, pattern="*.rec", folder="out"):
    return sorted((work.path / folder).glob(pattern))


def merge(work, paths):
    """Joins them into jitsight.rec."""
    (work.path / "jitsight.rec").write_bytes(b"".join(path.read_bytes() for path in paths))


def figure(messages, word):
    """The number before a word in the recorder's summary."""
    return int(re.findall(rf"(\d+) {word}", messages)[-1])
