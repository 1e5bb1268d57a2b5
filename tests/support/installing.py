"""Installs the product as users do, in a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.paths import ROOT

NAME = "htcondor-reconciler"
_SITE_PACKAGES = Path(sysconfig.get_path("purelib"))


def source(kind, directory):
    """What to give pip: a built "wheel", or a "git" URL. Both hold the files as they are now."""
    clone = directory / "clone"
    hidden = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests")
    shutil.copytree(ROOT, clone, symlinks=True, ignore=hidden)
    if kind == "wheel":
        # By way of the source distribution.
        _run(sys.executable, "-m", "build", "--outdir", directory / "dist", clone)
        shutil.rmtree(clone)
        return next((directory / "dist").glob("*.whl"))
    shutil.copy(ROOT / ".gitignore", clone)
    git = "git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@pool.test"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        _run(*git, *step)
    return f"git+{clone.as_uri()}"


def install(what, directory, download):
    """Returns the command. Unless told to `download` its dependencies, it links to ours."""
    venv.create(environment := directory / "environment")
    pip = sys.executable, "-m", "pip", "--python", environment / "bin" / "python"
    _run(*pip, "install", *([] if download else ["--no-deps"]), what)
    [packages] = environment.glob("lib/*/site-packages")
    if not download:
        [installed] = metadata.distributions(name=NAME, path=[str(packages)])
        for name in set(_needed_by(installed)) - {".."}:
            (packages / name).symlink_to(_SITE_PACKAGES / name)
    return environment / "bin" / NAME


def _needed_by(distribution):
    """The top-level files of its declared dependencies and theirs, so an undeclared one fails."""
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            needed = metadata.distribution(requirement.name)
            yield from {file.parts[0] for file in needed.files} - {"__pycache__"}
            yield from _needed_by(needed)


def _run(*command):
    environment = os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
