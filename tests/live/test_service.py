"""The systemd unit. It is never started: its command runs with its capabilities, on a cgroup of the test's."""
import configparser
import shlex
import subprocess

from cgroups import Cgroup
from harness import BUILD, JITSIGHT, TIMEOUT, build_churn, is_sampling, let_run, need, wait_for_recorder, wait_until
from production import merge, recordings

UNIT = BUILD / "packaging/jitsight.service"


def service():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(UNIT.read_text())
    return unit["Service"]


def test_systemd_accepts_the_unit(work):
    installed = shlex.split(service()["ExecStart"])[0]
    (work.path / UNIT.name).write_text(UNIT.read_text().replace(installed, str(JITSIGHT)))
    result = work.run(need("systemd-analyze"), "verify", "--man=no", work.path / UNIT.name)
    assert UNIT.name not in result.stdout + result.stderr


def test_the_command_profiles_another_user_with_those_capabilities(work):
    user, unit = work.open_to_nobody(), service()
    build_churn(work)
    capabilities = ",".join("+" + name.removeprefix("CAP_").lower() for name in unit["CapabilityBoundingSet"].split())
    with Cgroup.make() as group:
        variables = {"${STATE_DIRECTORY}": ["out"], "$JITSIGHT_OPTIONS": ["-F", 999, "--rotate", "200ms"],
                     "$JITSIGHT_TARGET": ["--cgroup", group.path]}
        arguments = [part for word in shlex.split(unit["ExecStart"])[1:] for part in variables.get(word, [word])]
        assert "--all" not in arguments
        recorder = work.start(need("setpriv"), "--no-new-privs", "--bounding-set", f"-all,{capabilities}", JITSIGHT,
                              *arguments, stderr=subprocess.PIPE)
        wait_until(lambda: is_sampling(recorder.pid) or recorder.poll() is not None, "the recording to start")
        target = work.start("./churn", "--functions", TIMEOUT * 500, umask=0o077, **user)
        group.add(target.pid)
        let_run(target.pid, 0.3)
        recorder.terminate()
        assert "warning" not in wait_for_recorder(recorder)
    merge(work, recordings(work))
    work.score("--min-samples", 100, "--min-right", 95)
