"""Linux for AArch64 under qemu-system. It takes the environment of scripts/aarch64/with-tools."""
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT

CROSS_BUILD = ROOT / os.environ.get("JITSIGHT_CROSS_BUILD", "build-aarch64")
GUEST_ROOT = Path(os.environ["AARCH64_ROOT"])


def later_runtimes(pattern):
    """Under `make matrix-aarch64`, the release and the path of each such program that add-runtimes has unpacked."""
    programs = sorted(GUEST_ROOT.glob(f"opt/*/{pattern}")) if os.environ.get("JITSIGHT_AARCH64_MATRIX") else []
    return [(parts[1], "/" + "/".join(parts[2:])) for parts in (p.relative_to(GUEST_ROOT).parts for p in programs)]


class Guest:
    """Shares the folder of a workspace, as /work."""

    def __init__(self, work, cpus=1):
        self.work = work
        shutil.copy(CROSS_BUILD / "jitsight", work.path)
        self.qemu = work.start(ROOT / "scripts/aarch64/boot", work.path, cpus, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
        self._read_up_to("ready")

    def _read_up_to(self, pattern):
        text = ""
        for line in self.qemu.stdout:
            text += line
            if found := re.search(pattern + "$", line.rstrip()):
                return text, found
        raise AssertionError(f"the guest has gone:\n{text}")

    def run(self, command):
        print(command, file=self.qemu.stdin, flush=True)
        text, found = self._read_up_to(r"exit status (\d+)")
        assert found[1] == "0", f"{command}: {text}"
        return text.rpartition(found[0])[0]

    def compile(self, source, *flags):
        """Gives the program's path in the guest."""
        path_maps = [f"-ffile-prefix-map={rule}" for rule in (f"{ROOT}/=", f"{GUEST_ROOT}=", f"{self.work.path}=.")]
        program = self.work.compile(source, f"--sysroot={GUEST_ROOT}", "-mbranch-protection=standard", *path_maps,
                                    *flags, compiler="aarch64-linux-gnu-gcc")
        return f"/work/{program.name}"

    def record(self, name, arguments, before=""):
        """Records into NAME.rec, and gives its path on the host."""
        print(self.run(f"{before} /work/jitsight record -o /work/{name}.rec {arguments}"))
        return self.work.path / f"{name}.rec"

    def attach(self, name, command, after, seconds, options=""):
        """Starts a command, lets it warm up, and records it."""
        return self.record(name, f"{options} -p $! -d {seconds}; status=$?; kill $!; wait; exit $status",
                           before=f"{command} >/dev/null & sleep {after};")
