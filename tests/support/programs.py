"""Finds the outside programs that the tests run, and gets those that are missing.

Run `python -m tests.support.programs` to get them all ahead of the tests.
"""

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

# Debian 12 has no HTCondor, so these are unpacked from later releases. That installs no service.
DEFAULT_RELEASE = "trixie"
RELEASE_WITH_HTCONDOR = {"23": DEFAULT_RELEASE, "25": "forky"}
UNPACKED_PACKAGES = {
    DEFAULT_RELEASE: ["condor", "patchelf", "prometheus", "prometheus-alertmanager"],
    "forky": ["condor", "patchelf"],
}
UNPACKED_PROGRAMS = ("condor_", "classad_", "prometheus", "promtool", "amtool")

SYSTEM_PACKAGES = {
    "chromium": "chromium",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "pgrep": "procps",
    "qemu-system-x86_64": "qemu-system-x86",
    "systemd-analyze": "systemd",
}
OTHER_NAMES = {"alertmanager": "prometheus-alertmanager", "chromium": "chromium-browser"}

# Outside the checkout and the home directory, because the pool's account must be able to read it.
CACHE = Path(
    os.environ.get("RECONCILER_TEST_PROGRAMS", f"/var/tmp/htcondor-reconciler-tests-{os.geteuid()}")
)


class MissingProgram(Exception):
    """A program is not here and could not be fetched. The message says what to install."""


@functools.cache
def find(name):
    """The path of a program, such as "condor_q", "promtool", "alertmanager" or "chromium"."""
    if name.startswith(("condor_", "classad_")):
        return _find_htcondor(name)
    if found := _installed(name):
        return found
    if name in SYSTEM_PACKAGES:
        _install(SYSTEM_PACKAGES[name])
        found = _installed(name)
    else:
        found = _which(OTHER_NAMES.get(name, name), [_unpacked()])
    if not found:
        raise MissingProgram(f"{name} is missing. Install it and put it on PATH.")
    return found


@functools.cache
def libfaketime():
    """The library that, preloaded, gives one process another clock."""

    def search():
        places = ["lib/*/faketime", "lib*/faketime", "local/lib/faketime"]
        found = (path for at in places for path in Path("/usr").glob(f"{at}/libfaketime.so.1"))
        return next(found, None)

    if not search():
        _install("libfaketime")
    if not (library := search()):
        raise MissingProgram("libfaketime.so.1 is missing. Install the package libfaketime.")
    return library


@functools.cache
def htcondor_version():
    """The version of the daemons and tools under test, such as (23, 9, 6)."""
    printed = _run([find("condor_version")], "condor_version does not run.")
    return tuple(int(part) for part in printed.split()[1].split("."))


def htcondor_name():
    return "HTCondor " + ".".join(map(str, htcondor_version()))


def _find_htcondor(name):
    # Daemons and tools come from one installation, so that their versions agree.
    if chosen := os.environ.get("RECONCILER_TEST_HTCONDOR"):
        if chosen not in RELEASE_WITH_HTCONDOR:
            choices = " or ".join(RELEASE_WITH_HTCONDOR)
            raise MissingProgram(f"The tests can fetch HTCondor {choices}, but not {chosen}.")
        places = [_unpacked(RELEASE_WITH_HTCONDOR[chosen])]
    elif schedd := _installed("condor_schedd"):
        prefix = schedd.resolve().parent.parent
        places = [prefix / part for part in ("sbin", "bin", "libexec", "libexec/condor")]
    else:
        places = [_unpacked()]
    if not (found := _which(name, places)):
        raise MissingProgram(f"{name} is not in {places[0]}. Install all of HTCondor.")
    return found


def _installed(name):
    places = [*os.get_exec_path(), "/usr/sbin", "/sbin"]
    return _which(name, places) or _which(OTHER_NAMES.get(name, name), places)


def _which(name, places):
    found = shutil.which(name, path=os.pathsep.join(map(str, places)))
    return Path(found) if found else None


def _install(package):
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy"]
    install = [*apt, "-o", "DPkg::Lock::Timeout=240", "install", "--no-install-recommends", package]
    advice = f"The tests need the package {package}. On Debian: sudo apt-get install {package}"
    print(f"Installing {package}", file=sys.stderr)
    with _locked("apt"):
        try:
            _run(install, advice)
        except MissingProgram:
            # A fresh machine has no package lists. One broken source need not stop the rest.
            with contextlib.suppress(MissingProgram):
                _run([*apt, "update"], advice)
            _run(install, advice)


def _unpacked(release=DEFAULT_RELEASE):
    """The directory of programs unpacked from Debian, made on first use."""
    tree, programs = CACHE / release, CACHE / release / "programs"
    with _locked(f"unpack-{release}"):
        if not (tree / "complete").exists():
            shutil.rmtree(tree, ignore_errors=True)
            _unpack(release, tree)
            _make_runnable(tree, programs)
            if "prometheus-alertmanager" in UNPACKED_PACKAGES[release]:
                _point_alertmanager_at_its_templates(tree)
            (tree / "complete").touch()
    return programs


def _unpack(release, tree):
    mmdebstrap = find("mmdebstrap")
    mode = "root" if os.geteuid() == 0 else "chrootless"
    include = ",".join(UNPACKED_PACKAGES[release])
    print(f"Unpacking {include} into {tree}", file=sys.stderr)
    options = [f"--mode={mode}", "--variant=extract", f"--include={include}"]
    # mmdebstrap ignores this machine's apt settings, and a cached mirror needs this one.
    settings = _run(["apt-config", "dump", "Acquire::Check-Valid-Until"], "apt is missing.")
    options += [f"--aptopt={setting}" for setting in settings.splitlines()]
    _run(
        [mmdebstrap, *options, release, tree],
        "The tests need HTCondor's daemons and tools, Prometheus and Alertmanager. "
        "Install them and put them on PATH.",
    )


def _make_runnable(tree, programs):
    """Points each program at the loader and libraries that were unpacked with it.

    A wrapper script would also do, but `ps` would then list every daemon as the loader, and the
    remedies that look for a condor_shadow could not be tested as they are printed.
    """
    loader = next(tree.glob("usr/lib/*-linux-*/ld-linux*.so.*"))
    libraries = f"{tree}/usr/lib:{loader.parent}"
    patchelf = [loader, "--library-path", libraries, tree / "usr/bin/patchelf"]
    # Unlike RUNPATH, RPATH also holds for the libraries that a library needs.
    set_libraries = [*patchelf, "--force-rpath", "--set-rpath", libraries]
    advice = f"Could not make the programs in {tree} runnable. Install HTCondor instead."

    programs.mkdir()
    programs.chmod(0o755)
    for directory in ("usr/bin", "usr/sbin", "usr/libexec/condor"):
        for path in (tree / directory).iterdir():
            if not (path.name.startswith(UNPACKED_PROGRAMS) and _is_binary(path)):
                continue
            program = programs / path.name
            if path.name.startswith(("condor_", "classad_")):
                shutil.copy(path, program)
                _run([*set_libraries, "--set-interpreter", loader, program], advice)
            else:
                # patchelf can break programs written in Go.
                command = f'"{loader}" --argv0 {path.name} --library-path "{libraries}" "{path}"'
                program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            program.chmod(0o755)
    for pattern in ("libcondor*.so*", "libclassad*.so*"):
        for library in filter(_is_binary, (tree / "usr/lib").rglob(pattern)):
            _run([*set_libraries, library], advice)
    _run([programs / "condor_version"], advice)


def _point_alertmanager_at_its_templates(tree):
    """Debian's build reads them from /usr/share, and has no flag for another place.

    The path is replaced by one of the same length, which holds when it runs in the tree.
    """
    binary, place = tree / "usr/bin/prometheus-alertmanager", b"share/prometheus/alertmanager"
    binary.write_bytes(binary.read_bytes().replace(b"/usr/" + place, b"usr//" + place))
    script = tree / "programs" / binary.name
    script.write_text(script.read_text().replace("\nexec ", f'\ncd "{tree}" && exec '))


def _is_binary(path):
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _run(command, advice):
    environment = {**os.environ, "CONDOR_CONFIG": "ONLY_ENV"}
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, umask=0o022
        )
    except OSError as error:
        raise MissingProgram(f"{advice}\n{error}") from None
    if done.returncode:
        raise MissingProgram(f"{advice}\n{done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout.decode(errors="replace")


@contextlib.contextmanager
def _locked(purpose):
    CACHE.mkdir(parents=True, exist_ok=True)
    if CACHE.lstat().st_uid != os.geteuid():
        raise MissingProgram(
            f"{CACHE} belongs to another user. Set RECONCILER_TEST_PROGRAMS to another directory."
        )
    CACHE.chmod(0o755)
    with (CACHE / f"{purpose}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def main():
    names = ["condor_schedd", "prometheus", "promtool", "alertmanager", "amtool"]
    names += [name for name in SYSTEM_PACKAGES if name not in ("mmdebstrap", "qemu-system-x86_64")]
    try:
        for name in names:
            print(f"{name:16} {find(name)}")
        print(f"{'libfaketime':16} {libfaketime()}")
        print(htcondor_name())
    except MissingProgram as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
