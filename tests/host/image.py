"""Builds the disk of a Debian host with systemd and HTCondor as packaged. It needs root."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.host import deployment
from tests.support import programs
from tests.support.paths import ROOT

HOST_NAME = "node.pool.test"
CLONE = "/root/htcondor-reconciler"
OLD_CLONE = "/root/the-old-release"
ENVIRONMENT = "/opt/htcondor-reconciler"
# The old release, installed. It works once it is moved back to ENVIRONMENT.
OLD_ENVIRONMENT = "/opt/the-old-release"

_OLD_RELEASE = "dd0b23a"
_CACHE = programs.CACHE / "host"
_PACKAGES = ["systemd-sysv", "dbus", "minicondor", "python3-venv", "curl", "procps"]
_PYTHON = "3.15"
# Debian's own. It runs the old release and the files in guest/.
_OLD_PYTHON = "3.13"


def kernel():
    """Returns Debian 12's kernel. Debian 13's lacks the memory controller of cgroup v1."""
    [path] = _bootstrapped("bookworm", "extract", ["linux-image-cloud-amd64"]).glob("boot/vmlinuz*")
    return path


def build(directory):
    """Returns a disk on which the page's section "Install" has been followed.

    That section needs no systemd, and takes a tenth of the time outside the emulator.
    """
    if os.geteuid() != 0:
        raise programs.MissingProgram("Building the host's disk needs root: sudo make test-host")
    tree, disk = directory / "tree", directory / "disk.img"
    _run("cp", "--archive", _bootstrapped("trixie", "apt", _PACKAGES), tree)
    _set_up_host(tree)
    clone, old_clone = (tree / path.lstrip("/") for path in (CLONE, OLD_CLONE))
    _copy_checkout(clone)
    _copy_old_release(old_clone)

    _stand_in_for_the_package_index(tree, old_clone, _OLD_PYTHON)
    old_install = deployment.commands("Install", old_clone)[0]
    _run_inside(tree, f"cd {OLD_CLONE}\n{old_install}mv {ENVIRONMENT} {OLD_ENVIRONMENT}")

    _stand_in_for_the_package_index(tree, clone, _PYTHON)
    get_python, install = deployment.commands("Install")
    _get_python(tree, get_python)
    _run_inside(tree, f"cd {CLONE}\n{install}")

    _run("mke2fs", "-q", "-t", "ext4", "-d", tree, disk, "4G")
    shutil.rmtree(tree)
    return disk


def _bootstrapped(release, variant, packages):
    """Returns the files of a Debian system, which are fetched on first use."""
    tree = _CACHE / release
    if not tree.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial := tree.with_suffix(".partial"), ignore_errors=True)
        options = [f"--variant={variant}", f"--include={','.join(packages)}"]
        options.append('--aptopt=Acquire::Check-Valid-Until "false"')
        _run(programs.find("mmdebstrap"), *options, release, partial)
        partial.rename(tree)
    return tree


def _get_python(tree, commands):
    """Follows the page's commands. The first needs the network, so it is run from outside."""
    create, rest = commands.split("\n", 1)
    program, *options = shlex.split(create)
    at = options.index("--prefix") + 1
    prefix = options[at]
    options[at] = tree / prefix.lstrip("/")
    # Copies keep the guest's files apart from those in micromamba's cache.
    options += ["--relocate-prefix", prefix, "--always-copy", "--root-prefix", _CACHE / program]
    _run(programs.find(program), *options)
    _run_inside(tree, rest)


def _set_up_host(tree):
    (tree / "etc/hostname").write_text(f"{HOST_NAME}\n")
    (tree / "etc/hosts").write_text(f"127.0.0.1 {HOST_NAME} localhost\n")
    (tree / "etc/resolv.conf").write_text("")
    shutil.copytree(Path(__file__).with_name("guest"), tree / "opt/test")
    shutil.copy(tree / "opt/test/agent.service", tree / "etc/systemd/system")
    # The machine has one core, and the tests run two jobs.
    (tree / "etc/condor/config.d/50-cores").write_text("NUM_CPUS = 4\n")
    _run_inside(tree, "useradd --create-home --shell /bin/bash alice")


def _copy_checkout(clone):
    left_out = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests")
    shutil.copytree(ROOT, clone, symlinks=True, ignore=left_out)


def _copy_old_release(clone):
    archive = subprocess.run(["git", "-C", ROOT, "archive", _OLD_RELEASE], capture_output=True)
    if archive.returncode:
        raise programs.MissingProgram(f"Git lacks {_OLD_RELEASE}. Try: git fetch --unshallow")
    clone.mkdir()
    subprocess.run(["tar", "-xC", clone], input=archive.stdout, check=True)


def _stand_in_for_the_package_index(tree, clone, python):
    """Gives pip the wheels of one release, so that the page's commands work with no network."""
    shutil.rmtree(wheels := tree / "opt/wheels", ignore_errors=True)
    project = tomllib.loads((clone / "pyproject.toml").read_text())
    wanted = project["build-system"]["requires"] + project["project"]["dependencies"]
    options = ["--python-version", python, "--only-binary=:all:"]
    options += ["--constraint", clone / "requirements-dev.txt", "--dest", wheels]
    _run(sys.executable, "-m", "pip", "download", "--quiet", *options, *wanted)
    (tree / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /opt/wheels\n")


def _run_inside(tree, script):
    clean = ["env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
    _run("unshare", "--net", "chroot", tree, *clean, "bash", "-ec", script)


def _run(*command):
    # HTCondor's install script would take the tests' settings for the host's.
    env = {name: value for name, value in os.environ.items() if "CONDOR_" not in name}
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, umask=0o022
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
