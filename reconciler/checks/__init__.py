"""Lists the checks, which have one file each, and applies the settings to them."""

import fnmatch
from dataclasses import replace
from importlib import import_module

from reconciler.checks import missing_ad, site_rule
from reconciler.checks.common.check import Check
from reconciler.config import Settings
from reconciler.config.settings import CheckSettings
from reconciler.config.wording import did_you_mean
from reconciler.model.errors import UserError

# The modules of this folder that have a CHECK, in the order in which findings are shown.
_MODULES = (
    "lost_capacity",
    "unreachable_daemon",
    "phantom_job",
    "black_hole",
    "duplicate_run",
    "orphan_job",
    "idle_claim",
    "stuck_slot",
    "closed_machine",
    "stuck_job",
    "restart_loop",
    "eviction_loop",
    "held_job",
    "stalled_negotiator",
    "full_queue",
    "unmatchable_job",
    "starved_job",
    "missed_deferral",
    "stale_ad",
    "ghost_ad",
    "missing_ad",
    "duplicate_name",
    "clock_skew",
)
CHECKS: tuple[Check, ...] = tuple(import_module(f"{__name__}.{name}").CHECK for name in _MODULES)
TITLES = {check.name: check.title for check in CHECKS}


def enabled(settings: Settings) -> list[Check]:
    """Returns the checks to run, with their settings. Raises UserError for a wrong setting."""
    by_name = {check.name: check for check in CHECKS}
    for rule in settings.rules:
        if rule.name in by_name:
            raise UserError(f"The rule {rule.name} has the name of another check. Rename it.")
        by_name[rule.name] = site_rule.check_of(rule)
        if rule.name in settings.checks:
            raise UserError(f"checks.{rule.name}: this is a rule; set that in its [[rules]] entry")
    for name, own in settings.checks.items():
        if name not in by_name:
            raise UserError(f"checks.{name}: no such check{did_you_mean(name, by_name)}")
        if own.grace is not None and by_name[name].grace is None:
            raise UserError(f"checks.{name}.grace: this check does not wait; remove the setting")
    for number, ignore in enumerate(settings.ignore, 1):
        if ignore.check and not fnmatch.filter(by_name, ignore.check.lower()):
            hint = did_you_mean(ignore.check, by_name)
            raise UserError(f"ignore[{number}].check: no such check{hint}")
    chosen = ((check, settings.checks.get(check.name) or CheckSettings()) for check in CHECKS)
    return [
        replace(check, grace=check.grace if own.grace is None else own.grace, severity=own.severity)
        for check, own in chosen
        if own.enabled
    ] + [by_name[rule.name] for rule in settings.rules if rule.enabled]


def refill_grace(settings: Settings) -> int:
    """Returns the grace of `missing_ad`, even if that is disabled: every check relies on it."""
    own = settings.checks.get(missing_ad.CHECK.name)
    return missing_ad.REFILL_GRACE if own is None or own.grace is None else own.grace
