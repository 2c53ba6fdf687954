"""What the tests of production use share: a recorder in the background, and small targets."""
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import JITSIGHT, ORACLES, TIMEOUT, cpu_seconds, wait_until


def start_recorder(work, *arguments, output="jitsight.rec", **options):
    """Gives it once it is sampling."""
    recorder = work.start(JITSIGHT, "record", "-o", output, *arguments, stderr=subprocess.PIPE, **options)
    wait_until(lambda: is_sampling(recorder.pid) or recorder.poll() is not None, "the recording to start")
    return recorder


def is_sampling(pid):
    with suppress(OSError):
        return {"rings\n", "stop\n"} & {path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")}


def stop_recorder(recorder):
    recorder.send_signal(signal.SIGINT)
    return wait_for_recorder(recorder)


def wait_for_recorder(recorder):
    messages = recorder.communicate(timeout=TIMEOUT)[1]
    assert recorder.returncode == 0, messages
    return messages


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            paths.append(os.readlink(link))
    return paths


def let_run(pid, seconds):
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end, "the target to run")


def build_churn(work, *flags, **options):
    return work.compile(ORACLES / "churn.c", "-O1", "-g", "-fno-omit-frame-pointer", *flags, **options)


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
