"""`repair`: cures confirmed findings. It is the only command that changes a pool."""

import gc
import io
import sys
import time
from contextlib import nullcontext, redirect_stderr
from functools import partial
from pathlib import Path

import click
lazy from msgspec import structs

from reconciler.cli import options, output, service_files
from reconciler.model.errors import COULD_NOT_TELL, UserError
from reconciler.model.text import counted, printable
lazy from reconciler.cli import repair_output, service_memory
lazy from reconciler.config import Settings
lazy from reconciler.config.wording import did_you_mean
lazy from reconciler.model.memory import Memory
lazy from reconciler.repair import shadows
lazy from reconciler.repair.acting import Repairer, skip_other_hosts
lazy from reconciler.repair.journal import Journal
lazy from reconciler.repair.local_reader import LocalReader
lazy from reconciler.repair.looking import FreshLook
lazy from reconciler.repair.plan import REPAIRABLE, Plan, choose
lazy from reconciler.repair.turns import turn
lazy from reconciler.sources.live.client import live_workers
lazy from reconciler.sources.reader import Reader

# A plan that is older than this many seconds is held against the pool once more.
_FRESH = 1
_HIDDEN = (
    "This account cannot see the shadows, since /proc is mounted with hidepid. "
    "Run this as root, or in the group that the mount's gid option names."
)


@click.command(short_help="Cure what `check` finds.")
@click.argument("names", nargs=-1, metavar="[MACHINE|JOB|ID]...")
@click.option(
    "--check", "checks", multiple=True, metavar="NAME", help="Only this check; may be repeated."
)
@click.option("--dry-run", is_flag=True, help="List the actions, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=1000,
    show_default=True,
    metavar="N",
    help="Do nothing if the plan has more actions.",
)
@click.option("--local", is_flag=True, help="Only the phantoms of this host's schedd.")
@click.option("--quiet", "-q", is_flag=True, help="Print nothing if there is nothing to repair.")
@options.pool
@options.config
@options.database
@options.settle
@options.as_json
def repair(
    names: tuple[str, ...],
    checks: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    limit: int,
    local: bool,
    quiet: bool,
    collectors: tuple[str, ...],
    config: Path | None,
    database: Path | None,
    settle: float | None,
    as_json: bool,
) -> int:
    """Look at the pool, list the cures, ask once, act, and say what was cured.

    By default it cures phantom jobs and ghost, stale and missing ads, which destroys nothing alive.
    It ends a claim or a run only if --check or the finding's id names it.

    Exits 0 if every action cured its fault or there was none, 1 if some are left, and 3 if it
    could not look or could not ask.
    """
    if not (yes or dry_run or sys.stdin.isatty()):
        raise UserError("There is no terminal to ask on. Add --yes to act, or --dry-run to list.")
    workers = live_workers()
    gc.disable()
    service_memory.require_readable_settings(config)
    # This says on stderr which settings are used.
    with redirect_stderr(io.StringIO()) if quiet else nullcontext():
        chosen = options.for_live_pool(config, collectors)
    settings = options.settings(chosen, collectors=collectors, settle=settle, database=database)
    settings = service_memory.with_ignore_rules(settings, unless=chosen)
    checks = _valid(checks, local, settings)
    here = shadows.their_schedds() if local else set()
    if local and not here:
        if shadows.hidden():
            raise UserError(_HIDDEN)
        if as_json or not quiet:
            why = "No job has a shadow on this host."
            repair_output.print_result(Plan([], [], []), as_json, why)
        return 0
    addresses = Reader(workers, settings).collector_addresses()
    if database and not service_files.may_exist(database):
        raise UserError(f"There is no database at {database}.")
    database, memory = service_memory.load(settings, addresses)

    def look(memory: Memory, settings: Settings) -> tuple[FreshLook, Plan]:
        with output.progress() as show:
            reader = partial(LocalReader, here) if local else Reader
            seen = FreshLook(reader, workers, settings, memory, checks or REPAIRABLE, show)
        return seen, choose(seen.findings, names, checks, seen.doubt)

    seen, plan = look(memory, settings)
    looked = time.monotonic()
    if spots := "; ".join(seen.report.blind_spots):
        if not plan.steps:
            repair_output.print_result(plan, as_json, f"Could not tell: {spots}.")
            return COULD_NOT_TELL
        _warn(f"There may be more to repair: {spots}.")
    if quiet and not (plan.steps or as_json):
        return 0
    by_check = (*("--check", check) for check in checks)
    skip_other_hosts(plan.steps, names, [*options.as_words(collectors, None), *by_check])
    repair_output.print_plan(plan, on_stderr=as_json)
    planned = [step for step in plan.steps if step.outcome == "planned"]
    if len(plan.steps) > limit:
        size = counted(len(plan.steps), "action")
        plan.skip_the_rest(f"the plan has {size}, which is more than --limit {limit}")
    elif planned and not dry_run:
        if yes or click.confirm(f"Take {counted(len(planned), 'action')}?", err=True):
            with output.progress() as show, turn(addresses, show):
                if time.monotonic() - looked > _FRESH:
                    at_once = settings.model_copy(update={"settle": 0})
                    silences = service_memory.load(settings, addresses)[1].silences
                    memory = structs.replace(seen.memory, silences=silences)
                    _skip_outdated(plan, look(memory, at_once)[1])
                repairer = Repairer(workers, settings, Journal(database, _warn), show)
                repairer.take([step for step in planned if step.outcome == "planned"])
            plan.skip_the_rest("the repair was interrupted")
        plan.skip_the_rest("the answer was no")
    repair_output.print_result(plan, as_json)
    return 0 if all(step.outcome in ("cured", "planned") for step in plan.steps) else 1


def _valid(checks: tuple[str, ...], local: bool, settings: Settings) -> tuple[str, ...]:
    if local and set(checks) - {"phantom_job"}:
        raise click.UsageError("--local repairs only phantom_job.")
    checks = ("phantom_job",) if local else checks
    for name in checks:
        if name not in REPAIRABLE:
            hint = did_you_mean(name, REPAIRABLE)
            raise UserError(f"--check {name}: repair cures only {', '.join(REPAIRABLE)}{hint}")
        if name in settings.checks and not settings.checks[name].enabled:
            raise UserError(f"--check {name}: the settings disable it.")
    return checks


def _skip_outdated(plan: Plan, now: Plan) -> None:
    still = {(step.finding.id, step.cure) for step in now.steps}
    for step in plan.steps:
        if step.outcome == "planned" and (step.finding.id, step.cure) not in still:
            step.end("skipped", "it no longer holds as it was found")


def _warn(message: str) -> None:
    click.echo(printable(message), err=True)
