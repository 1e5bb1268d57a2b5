"""Adds a machine's recent incidents from the database of `run`, if that can be read."""

from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from reconciler.explain.lookup import ambiguous, meant
from reconciler.model.errors import UserError
from reconciler.model.explanation import Explanation
from reconciler.model.incident import Costed
lazy from reconciler.store.past import recent_incidents

# Finds the file, which only a machine needs. It raises UserError if this account may not read it.
type Database = Callable[[], Path]


def added_to(machine: Explanation, database: Database) -> Explanation:
    try:
        return structs.replace(machine, incidents=_incidents(machine.subject, database))
    except UserError as error:
        return machine.with_notes(f"Its past incidents are not shown. {error}")


def of_gone(typed: str, database: Database) -> Explanation | str:
    """Explains a machine that the pool does not have, or else returns a line for the refusal."""
    host = typed.rstrip(".")
    try:
        incidents = _incidents(host, database)
    except UserError as error:
        return f"If it is a machine that has gone, its incidents cannot be shown. {error}"
    names = meant(host, {*each.incident.machines for each in incidents})
    if not names:
        return "The database has no incident of such a machine."
    if len(names) > 1:
        raise ambiguous(typed, names)
    return Explanation(
        subject_type="machine",
        subject=names[0],
        conclusion="It is not in the pool: no collector lists it, and no schedd has a job on it.",
        incidents=incidents,
    )


def _incidents(machine: str, database: Database) -> list[Costed]:
    # Most people who run `explain` have no database, and need not wait for SQLAlchemy to load.
    if not (path := database()).exists():
        raise UserError(f"There is no database at {path}: name one with --database.")
    return recent_incidents(path, machine)
