"""The commands that cure each fault, and what each destroys. All else is a shell comment."""

from functools import lru_cache
from typing import NamedTuple

from reconciler.model.names import bracketed, is_numeric, listens_at, number_of
from reconciler.model.text import classad_string, command, comment, shell_word
from reconciler.model.views import CollectorView, ScheddView, StartdView, View

ANYWHERE = "On a host with ADMINISTRATOR access to the pool"
_ESCAPES = {ord(special): "\\" + special for special in "][.*+?(){}|^$\\"}
_IF_NO_SHADOW = """\
# If there is none and the job stays on this run, restart the schedd, which
# reconnects to its live jobs. On Windows, find the pid beside the job id in the
# ShadowLog, and end it with taskkill /F /PID."""


def lines(*parts: str) -> str:
    return "\n".join(parts)


def kill_shadow(schedd: ScheddView, job_id: str, destroys: str) -> str:
    """The only cure for a run that the schedd holds on to: no job action reaches its shadow."""
    if not schedd.address:
        return check_live()
    number, job = number_of(job_id), schedd.jobs.get(job_id)
    literal, words = _literal(number), _words_for_shadows(schedd.name, schedd.address)
    by_arguments = f"pgrep -f {shell_word(_shadows_of(schedd.address, literal))}"
    # A reused shadow keeps its first job in its arguments. Only its log names the present one.
    in_log = shell_word(rf"^[^(]*\({literal}\) \(\K[0-9]+")
    logged = f'grep -hsoP {in_log} "$(condor_config_val SHADOW_LOG)"{{.old,}} | tail -1'
    kill = f'kill -KILL $({by_arguments} || {words.all_shadows} | grep -x "$({logged})")'
    if job and job.shadow_started:
        # By the time it is pasted, the job may be on a new and healthy run.
        birthday = f"{words.queue} {shell_word(number)} -af ShadowBday"
        kill = f"{birthday} | grep -qx {job.shadow_started} && {kill}"
    return lines(words.where, comment(destroys), kill, _IF_NO_SHADOW)


class _ShadowWords(NamedTuple):
    where: str
    queue: str
    all_shadows: str


@lru_cache
def _words_for_shadows(schedd: str, address: str) -> _ShadowWords:
    """What is the same for all the jobs of a schedd, which may lose thousands at once."""
    return _ShadowWords(
        comment(f"On the host of schedd {schedd}, as root, kill this run's condor_shadow."),
        command("condor_q", "-name", schedd),
        command("pgrep", "-f", _shadows_of(address, "[0-9.]+")),
    )


def _shadows_of(schedd_address: str, job_pattern: str) -> str:
    """Matches a shadow's arguments. Several schedds on one host have the same job numbers."""
    its_schedd = _address_pattern(schedd_address)
    return f"^[^ ]*condor_shadow( -f)? {job_pattern}( --reconnect)? --schedd={its_schedd}"


@lru_cache
def _address_pattern(address: str) -> str:
    place, _, socket = listens_at(address).partition("/")
    host, _, port = place.rpartition(":")
    start = f"<{_literal(host) if is_numeric(address) else '[^ ?]*'}:{_literal(port)}"
    return start + (f"[^ ]*sock={_literal(socket)}[&>]" if socket else "[?>]")


def vacate_slot(startd: StartdView, slot_name: str, destroys: str) -> str:
    """condor_vacate cannot pick one slot, and a graceful vacate of an orphan never ends."""
    program = (
        "import sys, classad2, htcondor2 as h; "
        'h.Startd(classad2.ClassAd({"MyAddress": sys.argv[1], "CondorVersion": h.version()}))'
        ".vacateSlot(sys.argv[2], h.VacateType.Fast)"
    )
    return lines(
        comment(f"{ANYWHERE} and HTCondor's Python bindings, vacate this one slot. {destroys}"),
        command("python3", "-c", program, startd.address, slot_name),
    )


def send_ads(daemon: View) -> str:
    where, which = ANYWHERE, ["-addr", daemon.address]
    if not is_numeric(daemon.address):
        where, which = f"On the host of {daemon.source}, as root", []
    return lines(
        comment(f"{where}, have the {daemon.source.kind} send its ads. No job is harmed,"),
        comment("but it also rereads its configuration, with any edits made since it last did."),
        command("condor_reconfig", f"-{daemon.source.kind}", *which),
        comment("If that does not help, check its COLLECTOR_HOST, the path to the collector, and"),
        comment("the CollectorLog for PERMISSION DENIED."),
    )


def invalidate_ad(collector: CollectorView, slot_name: str, address: str) -> str:
    """Without both Name and Requirements, an invalidation can remove many ads."""
    name = classad_string(slot_name)
    query = ['MyType = "Query"', 'TargetType = "Machine"', f"Name = {name}"]
    query += [f"MyAddress = {classad_string(address)}", f"Requirements = TARGET.Name == {name}"]
    advertise = command("condor_advertise", "-pool", collector.address, "INVALIDATE_STARTD_ADS")
    return lines(
        comment("On the central manager, as root, remove this one ad. Nothing else is touched."),
        f"printf '%s\\n' {' '.join(map(shell_word, query))} | {advertise}",
    )


def ping(address: str) -> str:
    which = ["-address", bracketed(address)]
    if not is_numeric(bracketed(address)):
        # Only a collector may be given by host name, but any daemon answers such a ping.
        which = ["-pool", address.strip("<>"), "-type", "collector"]
    return lines(
        comment("From this host and account, this shows where the connection fails (read only):"),
        command("condor_ping", "-verbose", *which, "READ"),
    )


def ask_startd(machine: str, address: str, why: str) -> str:
    """For a probable finding: how to learn the truth, and nothing that destroys."""
    listing = ("-af", "Name", "State", "Activity", "GlobalJobId")
    return lines(
        comment(f"{why} On {machine}, or a host that can reach it, ask the startd (read only):"),
        command("condor_status", "-direct", address or machine, *listing),
    )


def check_live() -> str:
    """For a finding in saved output, which is too little to destroy anything on."""
    return lines(
        comment("Saved output shows the past. On a host of the pool, see whether this still holds"),
        comment("(read only). If it does, that prints the command that cures it."),
        command("htcondor-reconciler", "check"),
    )


def explain(subject: str) -> str:
    """For a probable finding whose check has no better way to verify it."""
    return lines(
        comment("This is not confirmed, so change nothing yet. See what each daemon says of it"),
        comment("(read only):"),
        command("htcondor-reconciler", "explain", "--", subject),
    )


def has_command(remedy: str) -> bool:
    return not all(line.startswith("#") for line in remedy.splitlines())


def on_job(tool: str, schedd: ScheddView, job_id: str, *options: str) -> str:
    return command(tool, "-name", schedd.name, *options, number_of(job_id))


def _literal(text: str) -> str:
    """Escapes text for a POSIX extended regular expression."""
    return text.translate(_ESCAPES)
