"""A virtual machine with no network, whose root shell the tests reach over a serial port."""

import base64
import subprocess

from tests.support import programs
from tests.support.product import Result

_KERNEL_OPTIONS = [
    "root=/dev/nvme0n1 rw console=ttyS0 quiet mitigations=off",
    "systemd.mask=serial-getty@ttyS0.service systemd.wants=agent.service",
]
_CGROUP_OPTIONS = {
    "v1": "systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1",
    "v2": "systemd.unified_cgroup_hierarchy=1",
}


class Machine:
    """`with Machine(...)` boots it. What it writes to its disk is thrown away."""

    def __init__(self, kernel, disk, cgroups, console):
        self.cgroups = cgroups
        self._console = console
        self._command = [
            # The emulator then ends with the test run, even if that is killed.
            *("setpriv", "--pdeathsig", "KILL", programs.find("qemu-system-x86_64")),
            *("-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "2048", "-no-reboot"),
            *("-nic", "none", "-display", "none", "-monitor", "none"),
            *("-serial", f"file:{console}", "-serial", "stdio"),
            *("-drive", f"file={disk},if=none,id=disk,format=raw,snapshot=on"),
            *("-device", "nvme,drive=disk,serial=1", "-kernel", kernel),
            *("-append", " ".join([*_KERNEL_OPTIONS, _CGROUP_OPTIONS[cgroups]])),
        ]

    def __enter__(self):
        self._qemu = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._reply()
        return self

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.communicate()

    def attempt(self, script):
        """Runs a bash script as root, up to its first failing command, and returns its Result."""
        self._qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self._qemu.stdin.flush()
        code, *streams = self._reply().split(b",")
        stdout, stderr = (base64.b64decode(each).decode(errors="replace") for each in streams)
        return Result(subprocess.CompletedProcess(script, int(code), stdout, stderr))

    def run(self, script):
        """Returns the output of a script that must succeed."""
        result = self.attempt(script)
        if result.exit_code:
            raise RuntimeError(f"This failed in the machine:\n{script}\n{result!r}")
        return result.stdout.strip()

    def write(self, path, text):
        """Writes a file, and keeps the owner and mode of one that is there."""
        self.run(f"cat > {path} <<'END'\n{text}\nEND")

    def _reply(self):
        if not (line := self._qemu.stdout.readline()):
            console = self._console.read_text(errors="replace")
            raise RuntimeError(f"The machine has stopped. Its console:\n{console[-4000:]}")
        return line
