"""What an expression depends on, and which of those things cannot be relied on."""

import re
from functools import lru_cache

from reconciler.matchmaking.expressions import (
    at_time,
    functions_called,
    hides_references,
    references,
)
from reconciler.model.ads import is_secret

TIME = "time()"
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)

_CONSTANT = re.compile(r'[\d.]*|"[^"]*"')
# Their result is random, hides what it reads, or depends on the negotiator's own host.
_OPAQUE_FUNCTIONS = {"eval", "random", "usermap", "userhome", "abstime", "formattime"}
_ONLY_NEGOTIATOR_KNOWS = re.compile(
    r"submitt[eo]r(user|group|prio|negotiating|autoregroup).*|negotiatormatchexpr.*"
    r"|(slot\d+_)?remote(user(prio|floor|resourcesinuse)|group(quota|resourcesinuse)?)"
    r"|curmatches|machinematchcount|machinelastmatchtime"
)
_CHANGES = re.compile(
    r"state|activity|enteredcurrent(state|activity)|draining.*|offline|timetolive"
    r"|keyboardidle|consoleidle|.*loadavg|cpu(is)?busy.*|clock(min|day)|virtualmemory"
    r"|mycurrenttime|lastheardfrom|servertime|monitorself.*|recent.*|daemoncoredutycycle"
    r"|remote(owner|user|negotiatinggroup|autoregroup|scheddname)|currentrank|jobstarts?"
    r"|child[a-z]+|numdynamicslots.*|totalslots|slot\d+_.*|retirementtimeremaining"
    r"|vm_availnum|vm_memory"
    r"|total(time.*|(job|claim)(run|suspend)time|.*jobs(running|idle)?|jobads)"
)
# A schedd tries local jobs against an ad that has just these, and advertises another.
_SCHEDD_KEEPS = re.compile(
    r"total(local|scheduler)jobs(idle|running)|start(local|scheduler)universe|startjobtimer|"
    r"myshadowsockname|"
    r"arch|opsys.*|memory|disk|cpus|has(container|sif)|(uid|accounting)domain|accountantname"
    r"|(max|min|num|job|flock|swap|schedd|shadow|bad).*|reservedswap|condoradministrator"
    r"|currentmatchmakingcurb|negotiationrequesttime|exitwhendone|queuecleaninterval"
)


@lru_cache(maxsize=1 << 14)
def inputs(text: str) -> frozenset[str]:
    """Returns the attributes named, in lower case, and such calls as `time()` and `random()`."""
    if _CONSTANT.fullmatch(text):
        return frozenset()
    names = {reference.name.lower() for reference in references(text)}
    if hides_references(text):
        names.add("eval()")
    if "(" in text:
        names |= {f"{name}()" for name in functions_called(text) & _OPAQUE_FUNCTIONS}
    return frozenset(names | {TIME} if at_time(text, 0) != text else names)


def may_be_fetched(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and not is_secret(name)


@lru_cache(maxsize=1 << 12)
def is_unknowable(name: str) -> bool:
    """Returns whether no ad that may be fetched tells the value that the negotiator sees."""
    # Inside a GPU's own record, Capability is its compute capability.
    if name in (TIME, "capability"):
        return False
    return not may_be_fetched(name) or bool(_ONLY_NEGOTIATOR_KNOWS.fullmatch(name))


@lru_cache(maxsize=1 << 12)
def changes(name: str) -> bool:
    """Returns whether an attribute's value may be different later, or in an empty pool."""
    return name == TIME or bool(_CHANGES.fullmatch(name))


def schedd_keeps(name: str) -> bool:
    return bool(_SCHEDD_KEEPS.fullmatch(name))
