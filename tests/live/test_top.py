"""top, driven through a real terminal."""
import re
import signal
from pathlib import Path

import pytest

from harness import JITSIGHT, TIMEOUT, let_run, wait_until
from terminal import Terminal


@pytest.fixture
def program(work):
    return work.compile("known_costs.c", "-O2", "-g")


def watch(work, *arguments, **options):
    return Terminal(work, JITSIGHT, "top", "--interval", "200ms", *arguments, **options)


def pid_of_top(terminal):
    shell = terminal.send("display-message", "-p", "#{pane_pid}").strip()
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


def test_keys_filter_pause_and_descend(work, program):
    target = work.start(program)
    terminal = watch(work, "-p", target.pid)
    terminal.wait_for("mix_bits", "parse_text", "sort_items")

    terminal.press("/", "sort_x", "BSpace", "Enter")
    terminal.wait_for("filter: sort_ ", "sort_items", without="parse_text")
    terminal.press("c")
    terminal.wait_for("above its callers", "└─ one_round")
    terminal.press("Down", "e")
    terminal.wait_for("above its callees", "├─ hash_keys")
    terminal.press("Down", "Enter")
    terminal.wait_for("Compilation 1: native", "loop of", "GRIND")

    terminal.press("p")
    frozen = terminal.wait_for("[paused]", "q quit")
    let_run(target.pid, 0.5)
    assert terminal.text() == frozen
    terminal.press("p", "BSpace", "BSpace", "BSpace", "Escape")
    assert terminal.wait_for("parse_text", "/ filter", without="filter:") != frozen

    terminal.send("resize-window", "-x", 60, "-y", 8)
    wait_until(lambda: "annotate" in terminal.text().splitlines()[7], "the keys on the last line")
    terminal.press("q")
    terminal.wait_for("status 0", without="jitsight top")
    assert target.poll() is None


def test_old_samples_leave_the_window(work, program):
    target = work.start(program)
    terminal = watch(work, "--window", "600ms", "-p", target.pid)
    terminal.wait_for("mix_bits")
    target.send_signal(signal.SIGSTOP)
    terminal.wait_for(": 0 samples", without="mix_bits")

    target.kill()
    terminal.wait_for("the target has ended")
    terminal.press("C-c")
    terminal.wait_for("status 0")


def test_a_launched_command_keeps_off_the_screen_and_ends_with_top(work, program):
    terminal = watch(work, "--", "sh", "-c", f"echo $$ > pid; echo noise; echo noise >&2; cat; exec {program}",
                     env={"NO_COLOR": "1", "LC_ALL": "C"})
    terminal.wait_for("mix_bits")
    terminal.press("t")
    assert "noise" not in terminal.wait_for("|- hash_keys")
    assert not re.search(r"\033\[(\d+;)*3[0-7][;m]", terminal.text(escapes=True))
    terminal.press("q")
    terminal.wait_for("status 0", without="noise")
    assert not Path("/proc", (work.path / "pid").read_text().strip()).exists()


def test_top_ends_with_its_terminal(work, program):
    terminal = watch(work, "-p", work.start(program).pid)
    terminal.wait_for("mix_bits")
    status = Path(f"/proc/{pid_of_top(terminal)}/status")
    terminal.send("kill-pane")

    def has_ended():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait_until(has_ended, "top to end")


def test_top_says_what_it_lacks(work):
    assert "needs a terminal" in work.jitsight("top", "--", "touch", "ran", status=1).stderr
    watch(work, "--", "touch", "ran", env={"TERM": "dumb"}).wait_for("set TERM", "status 1")
    watch(work, "-p", 2**22 + 1).wait_for("no running process", "status 1")
    assert not (work.path / "ran").exists()


def test_tab_switches_the_event(work):
    terminal = watch(work, "-e", "cpu,page-faults", "--", work.compile("faults.c", "-O0"), TIMEOUT * 4000)
    terminal.wait_for("of cpu", "Tab event", without="page-faults")
    terminal.press("Tab")
    terminal.wait_for("page-faults, in 1 thread", without="of cpu")
    terminal.press("o")
    terminal.wait_for("page-faults  function of the program", "in all")


def test_top_leads_with_the_application_and_goes_round_the_frames(work):
    (work.path / "app.py").write_text("import json\ndef encode():\n    json.dumps(list(range(999)))\n"
                                      "while True:\n    encode()\n")
    terminal = watch(work, "-p", work.start_warm("/usr/bin/python3", "app.py").pid)
    text = terminal.wait_for("Spent in: application", "encode  app.py:2", "JSONEncoder.iterencode")
    assert "encode  app.py:2" in next(line for line in text.splitlines() if re.match(r" +[\d.]+% ", line))
    terminal.press("F", "F")
    terminal.wait_for("[application frames]", "encode  app.py:2", without="JSONEncoder")
    terminal.press("F")
    terminal.wait_for("[all frames]", "native", without="function of the application")
