"""What a schedd asks of its jobs, from its ad, its settings and its records of users."""

import re
from collections.abc import Mapping, Sequence

from classad2 import ClassAdException, ExprTree
from msgspec import Struct

from reconciler.matchmaking.certainty import schedd_keeps
from reconciler.matchmaking.expressions import as_job_clause
from reconciler.model import signals
from reconciler.model.accounting import UserAd
from reconciler.model.idle import Attributes
from reconciler.model.text import classad_string

START_VANILLA = "START_VANILLA_UNIVERSE"
SETTINGS = ("FLOCK_TO", START_VANILLA)
_PLATFORM = ("ARCH", "OPSYS", "OPSYSVER", "OPSYSANDVER")
USES_STARTD = "SCHEDD_USES_STARTD_FOR_LOCAL_UNIVERSE"
SETTINGS_FOR_LOCAL_JOBS = (
    *_PLATFORM,
    *("DETECTED_CORES", "DETECTED_MEMORY", "MEMORY", "RESERVED_MEMORY", USES_STARTD),
)
_OWNER = re.compile(r"\bowner\s*\.", re.IGNORECASE)


class ScheddPolicy(Struct, frozen=True):
    # One that is not set is "", and one that could not be read is missing.
    settings: Mapping[str, str] = {}
    # Read only if START_VANILLA_UNIVERSE needs them.
    users: Sequence[UserAd] | None = None

    @property
    def start_vanilla(self) -> str:
        """START_VANILLA_UNIVERSE, or "" if it admits all jobs, as a malformed one does."""
        try:
            text = repr(ExprTree(self.settings.get(START_VANILLA) or "true"))
        except ClassAdException:
            return ""
        return "" if text == "true" else text

    @property
    def reads_owner(self) -> bool:
        return bool(_OWNER.search(self.start_vanilla))

    def start_vanilla_for(self, owner: str) -> str:
        match [user for user in self.users or () if user.owner == owner]:
            case [user]:
                counts = {
                    "name": classad_string(user.name),
                    "jobsrunning": str(user.running + user.suspended),
                    "jobsheld": str(user.held),
                    "jobsidle": str(user.idle),
                }
                return as_job_clause(self.start_vanilla, counts)
        return as_job_clause(self.start_vanilla, None)


def ad_for_local_jobs(advertised: Attributes, settings: Mapping[str, str]) -> Attributes:
    """Returns what is known of the ad against which a schedd tries the jobs that it runs itself."""
    ad = {name: text for name, text in advertised.items() if schedd_keeps(name)}
    ad |= {n.lower(): classad_string(settings[n]) for n in _PLATFORM if settings.get(n)}
    if version := signals.version_of(advertised.get("condorversion", "")):
        cores = settings.get("DETECTED_CORES", "") if signals.offers_all_cores(version) else "1"
        ad |= {"cpus": cores} if cores.isdecimal() else {}
    memory = settings.get("MEMORY") or settings.get("DETECTED_MEMORY", "")
    reserved = settings.get("RESERVED_MEMORY") or "0"
    if memory.isdecimal() and reserved.isdecimal() and int(memory):
        ad["memory"] = str(max(0, int(memory) - int(reserved)))
    return ad
