"""Words actions as a remedy: commands to paste, with every other line a shell comment."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, assert_never

from msgspec import structs

from reconciler.model import action as do
from reconciler.model.names import is_numeric, listens_at, number_of
from reconciler.model.text import classad_string, command, comment, duration, shell_word

_ESCAPES = {ord(special): "\\" + special for special in "][.*+?(){}|^$\\"}
_IF_NO_SHADOW = """\
If there is none and the job stays on this run, restart the schedd, which
reconnects to its live jobs. On Windows, find the pid beside the job id in the
ShadowLog, and end it with taskkill /F /PID."""
_IF_STILL_NO_ADS = """\
If that does not help, check its COLLECTOR_HOST, the path to the collector, and
the CollectorLog for PERMISSION DENIED."""
# condor_vacate cannot pick one slot, and a graceful vacate of an orphan never ends.
_VACATE = (
    "import sys, classad2, htcondor2 as h; "
    'h.Startd(classad2.ClassAd({"MyAddress": sys.argv[1], "CondorVersion": h.version()}))'
    ".vacateSlot(sys.argv[2], h.VacateType.Fast)"
)


class _Step(NamedTuple):
    before: str
    commands: Iterable[str]
    after: str = ""


def word(actions: Iterable[do.AnyAction]) -> str:
    """Returns the remedy. Actions that differ only in their commands say their comments once."""
    steps: dict[tuple[str, str], dict[str, None]] = {}
    for before, commands, after in map(_step, actions):
        steps.setdefault((before, after), {}).update(dict.fromkeys(commands))
    parts = [(comment(above), *lines, comment(below)) for (above, below), lines in steps.items()]
    return "\n".join([line for lines in parts for line in lines if line])


def on_jobs(tool: str, schedd: str, job_ids: Iterable[str], *options: str) -> str:
    return command(tool, "-name", schedd, *options, *map(number_of, job_ids))


def _step(action: do.AnyAction) -> _Step:
    match action:
        case do.Advice():
            return _Step(action.text, ())
        case do.Inspect():
            return _Step(f"{action.purpose} (read only):", action.commands)
        case do.KillShadow():
            return _cure(action, "kill this run's condor_shadow", _kill(action), _IF_NO_SHADOW)
        case do.VacateSlot():
            line = command("python3", "-c", _VACATE, action.address, action.slot)
            return _cure(action, "vacate this one slot with HTCondor's Python bindings", line)
        case do.DrainMachine():
            return _cure(action, "drain it", command("condor_drain", action.address))
        case do.InvalidateAd():
            return _cure(action, "remove this one ad", _invalidate(action))
        case do.SendAds():
            # The tool refuses an address that names its host.
            which = ["-addr", action.address] if is_numeric(action.address) else []
            where = "" if which else f"On the host of {action.daemon}, as root"
            line = command("condor_reconfig", f"-{action.daemon.kind}", *which)
            what = f"have the {action.daemon.kind} send its ads"
            return _cure(action, what, line, _IF_STILL_NO_ADS, where)
        case do.RestartNegotiator():
            line = "kill -KILL $(condor_who -quick | grep -oP '^NEGOTIATOR_PID = \\K[1-9][0-9]*')"
            after = "If it is not running at all: condor_on -daemon negotiator"
            return _cure(action, "kill it, since it may be deaf to condor_restart", line, after)
        case do.SetClock():
            return _cure(action, "turn time synchronisation on", "timedatectl set-ntp true")
        case do.HoldJobs():
            return _cure(action, "hold the job", _on("condor_hold", action))
        case do.ForceRemoveJobs():
            return _cure(action, "drop it from the queue", _on("condor_rm", action, "-forcex"))
        case do.EditJobs():
            line = f"{_on('condor_qedit', action)} {command(action.attribute, action.expression)}"
            return _cure(action, "edit the job", line)
        case do.DeferJobs():
            wait = action.seconds_from_now
            line = f'{_on("condor_qedit", action)} DeferralTime "$(($(date +%s) + {wait}))"'
            return _cure(action, f"start it {duration(wait)} from now", line)
        case do.SetPriority():
            line = f"{_on('condor_prio', action)} -p {action.priority}"
            return _cure(action, "put it ahead of the owner's other jobs", line)
    assert_never(action)


def _cure(action: do.Cure, what: str, line: str, after: str = "", where: str = "") -> _Step:
    where = where or action.where.format_map(structs.asdict(action))
    return _Step(f"{where}, {what}.\n{action.destroys}", (line,), after)


def _on(tool: str, action: do.OnJobs, *options: str) -> str:
    return on_jobs(tool, action.schedd, action.jobs, *options)


def _invalidate(ad: do.InvalidateAd) -> str:
    # Without both Name and Requirements, an invalidation can remove many ads.
    name, address = classad_string(ad.slot), classad_string(ad.address)
    query = ['MyType = "Query"', 'TargetType = "Machine"', f"Name = {name}"]
    query += [f"MyAddress = {address}", f"Requirements = TARGET.Name == {name}"]
    advertise = command("condor_advertise", "-pool", ad.collector, "INVALIDATE_STARTD_ADS")
    return f"printf '%s\\n' {command(*query)} | {advertise}"


def _kill(run: do.KillShadow) -> str:
    job = number_of(run.job).translate(_ESCAPES)
    before, after = _shadow_pattern(run.address)
    by_arguments, every = (command("pgrep", "-f", before + n + after) for n in (job, "[0-9.]+"))
    # A reused shadow keeps its first job in its arguments. Only its log names the present one.
    in_log = shell_word(rf"^[^(]*\({job}\) \(\K[0-9]+")
    logged = f'grep -hsoP {in_log} "$(condor_config_val SHADOW_LOG)"{{.old,}} | tail -1'
    kill = f'kill -KILL $({by_arguments} || {every} | grep -x "$({logged})")'
    if not run.shadow_started:
        return kill
    # By the time it is pasted, the job may be on a new and healthy run.
    birthday = on_jobs("condor_q", run.schedd, [run.job])
    return f"{birthday} -af ShadowBday | grep -qx {run.shadow_started} && {kill}"


@lru_cache
def _shadow_pattern(address: str) -> tuple[str, str]:
    """Returns what surrounds the job in a shadow's arguments. Schedds share job numbers."""
    place, _, socket = listens_at(address).translate(_ESCAPES).partition("/")
    host, _, port = place.rpartition(":")
    schedd = f"<{host if is_numeric(address) else '[^ ?]*'}:{port}"
    schedd += f"[^ ]*sock={socket}[&>]" if socket else "[?>]"
    return "^[^ ]*condor_shadow( -f)? ", f"( --reconnect)? --schedd={schedd}"
