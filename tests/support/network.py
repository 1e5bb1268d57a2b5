"""Two network namespaces, near and far, joined by a cable that can be cut.

They have no names and no link to the machine's own network, so concurrent tests cannot collide, and
the kernel removes them with their last process. A namespace belongs to a thread, and passes to the
processes that the thread starts.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

from tests.support import programs

NEAR, FAR = "192.0.2.1", "192.0.2.2"

_CLONE_NEWNET = 0x40000000
_CAP_SYS_ADMIN = 1 << 21
_RERUN = "RECONCILER_TEST_IN_USER_NAMESPACE"
_DROP_ALL = """table inet cut {
    chain in { type filter hook input priority 0; iifname "cable" drop; }
}"""
_REFUSE = """table inet firewall {
    chain in { type filter hook input priority 0; tcp flags == syn reject with tcp reset; }
}"""
_libc = ctypes.CDLL(None, use_errno=True)


class Network:
    """While it is open, the calling thread is on the near side."""

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_enter, cleanup.enter_context(_present_namespace()))
            self._far = cleanup.enter_context(_new_namespace())
            self._near = cleanup.enter_context(_new_namespace())
            far = f"/proc/{os.getpid()}/fd/{self._far.fileno()}"
            _run("ip", f"link add name cable type veth peer name cable netns {far}")
            _configure(NEAR)
            with self.far_side():
                _configure(FAR)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    @contextlib.contextmanager
    def far_side(self):
        _enter(self._far)
        try:
            yield
        finally:
            _enter(self._near)

    def cut(self):
        """Each side drops what arrives, so that neither gets an error or a reset."""
        self._on_both_sides(_DROP_ALL)

    def refuse_new_connections(self):
        """The far side takes none, and can still make its own."""
        with self.far_side():
            _run("nft", "-f -", _REFUSE)

    def mend(self):
        self._on_both_sides("delete table inet cut")

    def _on_both_sides(self, rules):
        _run("nft", "-f -", rules)
        with self.far_side():
            _run("nft", "-f -", rules)


def may_make_namespaces():
    status = Path("/proc/self/status").read_text()
    return bool(int(status.partition("CapEff:")[2].split()[0], 16) & _CAP_SYS_ADMIN)


def rerun_in_user_namespace(test):
    """For an ordinary account: runs one test where it may make namespaces, and passes or fails."""
    assert _RERUN not in os.environ, "This test needs root, or unprivileged user namespaces."
    unshare = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net"]
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test.nodeid]
    done = subprocess.run(
        [*unshare, *pytest],
        cwd=test.config.rootpath,
        env=os.environ | {_RERUN: "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _present_namespace():
    return Path("/proc/thread-self/ns/net").open("rb")


def _new_namespace():
    _succeeded(_libc.unshare(_CLONE_NEWNET))
    return _present_namespace()


def _enter(namespace):
    _succeeded(_libc.setns(namespace.fileno(), _CLONE_NEWNET))


def _succeeded(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _configure(address):
    _run("ip", "-batch -", f"address add {address}/24 dev cable\nlink set cable up\nlink set lo up")


def _run(program, arguments, stdin=""):
    command = [programs.find(program), *arguments.split()]
    subprocess.run(command, input=f"{stdin}\n", text=True, check=True)
