"""Commands that run the product with one part altered, for faults that it does not have."""

import shutil
import sys
import textwrap

from reconciler.store.tables import FORMAT
from tests.support.paths import ROOT

NEXT_FORMAT = f"{int(FORMAT) + 1:04}"

# It takes long enough for a kill to land inside it.
_NEXT_MIGRATION = f'''
from alembic import op

revision, down_revision = "{NEXT_FORMAT}", "{FORMAT}"


def upgrade():
    op.execute("CREATE TABLE findings_before AS SELECT * FROM findings")
    op.execute("DELETE FROM findings")
    op.execute(
        "CREATE TABLE added AS WITH RECURSIVE n(i) AS "
        "(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000) SELECT i FROM n"
    )
    op.execute("INSERT INTO findings SELECT * FROM findings_before")
    op.execute("DROP TABLE findings_before")
'''


def next_release(directory):
    """A release whose database has one more migration."""
    migrations = directory / "migrations"
    shutil.copytree(ROOT / "migrations", migrations)
    (migrations / "versions" / "next.py").write_text(_NEXT_MIGRATION)
    return _command(
        directory / "next-release",
        f"""
        from reconciler.store import identity, tables, upgrading
        identity.FORMAT = tables.FORMAT = upgrading.FORMAT = {NEXT_FORMAT!r}
        upgrading.MIGRATIONS = {str(migrations)!r}
        """,
    )


def with_faulty_check(directory, name, switch):
    """While the file `switch` exists, the check does what it says: "raise" or "hang"."""
    return _command(
        directory / "faulty-check",
        f"""
        import dataclasses, pathlib, time
        from reconciler import checks

        def fault():
            try:
                return pathlib.Path({str(switch)!r}).read_text()
            except FileNotFoundError:
                return None

        def faulty(check):
            def suspect(pool, grace):
                while fault() == "hang":
                    time.sleep(0.05)
                if fault() == "raise":
                    raise ZeroDivisionError("made to fail")
                return check.suspect(pool, grace)

            return dataclasses.replace(check, suspect=suspect)

        checks.CHECKS = tuple(faulty(c) if c.name == {name!r} else c for c in checks.CHECKS)
        """,
    )


def with_crashing_cycle(directory, switch):
    """While the file `switch` exists, every cycle raises."""
    return _command(
        directory / "crashing-cycle",
        f"""
        import os
        from reconciler.daemon import service

        def crashing(*args, cycle=service.cycle):
            if os.path.exists({str(switch)!r}):
                raise ZeroDivisionError("made to fail")
            return cycle(*args)

        service.cycle = crashing
        """,
    )


def replaying(directory, capture):
    """Its `run` reads a capture, and gives every open finding a second look in each cycle."""
    return _command(
        directory / "replaying",
        f"""
        import pathlib
        from reconciler import daemon
        from reconciler.cycle import lifecycle
        from reconciler.sources.saved import replay
        from reconciler.sources.saved.capture import open_capture
        from reconciler.workers.batches import Workers

        def replaying(_, settings, serve=daemon.serve):
            manifest, client = open_capture(pathlib.Path({str(capture)!r}))
            return serve(Workers(client), lambda: replay.for_capture(settings(), manifest))

        daemon.serve = replaying
        lifecycle.REVERIFY_AFTER = 0
        """,
    )


def _command(path, alteration):
    body = textwrap.dedent(alteration) + "from reconciler.cli import main\nmain()\n"
    guarded = 'if __name__ == "__main__":' + textwrap.indent(body, "    ")
    path.write_text(f"#!{sys.executable}\n{guarded}")
    path.chmod(0o755)
    return path
