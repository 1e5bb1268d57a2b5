"""`silence`: keeps findings from alerting, counting and being repaired, for a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
lazy from msgspec import structs

from reconciler.cli import options, output, when
from reconciler.model.errors import UserError
from reconciler.model.text import counted, duration, printable
lazy from reconciler.checks import CHECKS
lazy from reconciler.cli import on_call
lazy from reconciler.config.wording import did_you_mean
lazy from reconciler.model.finding import timestamp
lazy from reconciler.model.memory import Memory
lazy from reconciler.model.names import host_of, in_natural_order
lazy from reconciler.model.silence import About, NamedJob, Silence, is_named, names_place
lazy from reconciler.store import beside, silences
lazy from reconciler.store.history import History

_MAX_TEXT = 500
_SHOWN = 5


@click.command(short_help="Quiet a machine, job, owner or finding for a time.")
@click.argument("names", nargs=-1, metavar="MACHINE|JOB|OWNER|ID...")
@click.option("--check", metavar="NAME", help="Only the findings of this check or rule.")
@click.option("--for", "length", metavar="TIME", help="How long it lasts: 30m, 2h, 3d.")
@click.option("--reason", metavar="TEXT", help="Why. It is shown with each finding.")
@click.option("--list", "listing", is_flag=True, help="List the silences that hold.")
@click.option("--end", type=int, multiple=True, metavar="ID", help="End one; may be repeated.")
@options.database
@options.config
@options.as_json
def silence(
    names: tuple[str, ...],
    check: str | None,
    length: str | None,
    reason: str | None,
    listing: bool,
    end: tuple[int, ...],
    database: Path | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Keep findings from alerting, from counting in the verdict and from being repaired.

    They are still shown and recorded. It holds from the next cycle of `run`, also for findings that
    open later. Name a machine as ep17 or 'rack12-*', a job as 134.67 or 134, an owner, or a
    finding's id.
    """
    if [bool(names or check or length or reason), listing, bool(end)].count(True) != 1:
        raise click.UsageError("Give either names with --for and --reason, --list, or --end ID.")
    now = datetime.now(UTC)
    new = None if listing or end else _requested(names, check, length, reason, now)
    settings, database = on_call.settings_and_database(config, database, to_write=not listing)
    with closing(History(database)) as history:
        memory = history.memory()
        known = [each.name for each in CHECKS] + [rule.name for rule in settings.rules]
        if check and check not in known and not history.has_check(check):
            hint = did_you_mean(check, known)
            raise UserError(f"--check {check}: no such check, and no finding of such a rule{hint}")
        findings = [About.finding(each.finding) for each in memory.findings.values()]
        notes = list(_of_unknown_names(names, findings, memory, history))

    if new:
        with beside.transaction(database) as connection:
            new = structs.replace(new, id=silences.add(connection, new, now))
        shown = [new]
    else:
        shown = [each for each in memory.silences if listing or each.id in end]
    if missing := set(end) - {each.id for each in shown}:
        raise UserError(f"No silence {min(missing)} holds. `silence --list` shows those that do.")
    if end:
        with beside.transaction(database) as connection:
            silences.end(connection, end, beside.who(), now)

    if as_json:
        output.print_json({"silences": [_as_json(each, findings) for each in shown]})
    else:
        lines = [*_lines(each, findings, memory, now, bool(end)) for each in shown]
        lines += [f"To end it sooner: htcondor-reconciler silence --end {new.id}"] if new else []
        click.echo("\n".join(map(printable, lines)) or "No silence holds.")
    for note in notes:
        click.echo(printable(note), err=True)
    on_call.warn_if_unused(database)


def _requested(
    names: tuple[str, ...], check: str | None, length: str | None, reason: str | None, now: datetime
) -> Silence:
    names = tuple(dict.fromkeys(name.strip() for name in names))
    if not (names and all(names)):
        raise click.UsageError("Name a machine, job, owner or finding. '*' names them all.")
    if not (length and reason and reason.strip()):
        raise click.UsageError("Say how long and why, as in: --for 2h --reason 'new disks'")
    if max(map(len, (*names, reason))) > _MAX_TEXT:
        raise click.UsageError(f"A name or reason may have up to {_MAX_TEXT} characters.")
    return Silence(
        names=tuple(map(printable, names)),
        check=check,
        reason=printable(reason.strip()),
        who=beside.who(),
        until=now + timedelta(seconds=when.length(length)),
    )


def _of_unknown_names(
    names: tuple[str, ...], findings: list[About], memory: Memory, history: History
) -> Iterator[str]:
    for name in names:
        if any(is_named(each, (name,)) for each in findings) or _daemons((name,), memory):
            continue
        job = NamedJob.parse(name)
        clusters = ((each, {m.partition(".")[0] for m in each.members}) for each in findings)
        if job and (group := next((each for each, of in clusters if job.cluster in of), None)):
            yield (
                f"{name} is not all the jobs of {group.check} {group.id}. A group is covered only "
                "if each of its clusters is named, or its owner or id."
            )
        elif not (job and any(map(job.is_id, history.jobs_of_cluster(job.cluster)))):
            hosts = {host_of(each.name).partition(".")[0] for each in memory.daemons}
            hint = did_you_mean(name, hosts | {each.owner for each in findings if each.owner})
            yield (
                f"{name} matches no known machine or running job, and no open finding. "
                f"It is silenced all the same{hint or '.'}"
            )


def _daemons(names: tuple[str, ...], memory: Memory) -> list[str]:
    named = {str(each) for each in memory.daemons if names_place(names, each.name)}
    return sorted(named, key=in_natural_order)


def _lines(
    of: Silence, findings: list[About], memory: Memory, now: datetime, ended: bool
) -> Iterator[str]:
    assert of.until
    what = " ".join(of.names) + (f", only {of.check}" if of.check else "")
    checks = Counter(each.check for each in findings if of.covers(each))
    by_check = ", ".join(f"{count:,} {check}" for check, count in checks.most_common())
    covered = f"{counted(checks.total(), 'open finding')}: {by_check}" if checks else ""
    if ended:
        yield f"Ended silence {of.id}: {what}"
        yield f"  It covered {covered or 'no open finding'}."
        return
    left = duration((of.until - now).total_seconds())
    yield f"Silence {of.id}: {what}"
    yield f"  Until {of.until.astimezone():%Y-%m-%d %H:%M %Z} ({left}), by {of.who}: {of.reason}"
    if named := _daemons(of.names, memory):
        more = f" and {len(named) - _SHOWN:,} more" if named[_SHOWN:] else ""
        yield f"  It names {', '.join(named[:_SHOWN])}{more}."
    yield f"  It covers {covered or 'no open finding now'}."


def _as_json(of: Silence, findings: list[About]) -> dict[str, object]:
    assert of.until
    return {
        "id": of.id,
        "names": of.names,
        "check": of.check,
        "reason": of.reason,
        "who": of.who,
        "until": timestamp(of.until),
        "findings": [each.id for each in findings if of.covers(each)],
    }
