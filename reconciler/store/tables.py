"""The tables, as docs/database.md describes them. A change here needs a migration."""

from sqlalchemy import Column, Float, Index, Integer, MetaData, Table, Text, text

# In the file's header, where it tells our databases from any other program's: "HTCR".
APPLICATION_ID = 0x48544352
# The newest revision in migrations/versions.
FORMAT = "0002"

metadata = MetaData()


def _table(name: str, /, **columns: type[Text | Integer | Float[float]]) -> Table:
    others = (Column(column, kind()) for column, kind in columns.items())
    return Table(name, metadata, Column("id", Integer, primary_key=True), *others)


# The views hold only what a narrow read gives, and no time that moves with every read. Otherwise
# most rows would change in most cycles.
jobs = _table(
    "jobs",
    schedd=Text,
    job=Text,
    status=Integer,
    slot=Text,
    claim=Text,
    shadow_starts=Integer,
    shadow_started=Integer,
    disconnected_at=Integer,
    remote_pool=Text,
)
_SLOT = dict.fromkeys(("slot", "state", "activity", "job", "claim"), Text)
collector_slots = _table(
    "collector_slots",
    collector=Text,
    **_SLOT,
    entered_activity=Integer,
    cpus=Integer,
    offline=Integer,
)
startd_slots = _table("startd_slots", startd=Text, **_SLOT, entered_activity=Integer)
readings = _table("readings", kind=Text, name=Text, read_at=Text)

# A `memory` column is JSON for `run` to carry on from.
last_cycle = _table("last_cycle", finished=Text, clock=Float)
daemons = _table("daemons", kind=Text, name=Text, address=Text, failure=Text, memory=Text)
watches = _table("watches", check_name=Text, key=Text, memory=Text)
check_states = _table("check_states", check_name=Text, memory=Text)
alerts = _table("alerts", key=Text, memory=Text)
alerter = _table("alerter", memory=Text)
outbox = _table("outbox", receiver=Text, created=Text, memory=Text)

# Commands write these, while `run` has the database: see beside.py.
silences = _table(
    "silences",
    **dict.fromkeys(("names", "check_name", "reason", "who", "since", "until"), Text),
    **dict.fromkeys(("ended", "ended_by"), Text),
)
forgotten = _table("forgotten", kind=Text, name=Text, who=Text, since=Text)

findings = _table(
    "findings",
    check_name=Text,
    key=Text,
    since=Text,
    resolved=Text,
    outcome=Text,
    subject=Text,
    machine=Text,
    schedd=Text,
    daemon_kind=Text,
    daemon=Text,
    severity=Text,
    confidence=Text,
    cores=Integer,
    ignored=Text,
    summary=Text,
    remedy=Text,
    evidence=Text,
    first_evidence=Text,
    memory=Text,
    began=Text,
)
repairs = _table(
    "repairs",
    **dict.fromkeys(("started", "who", "finding", "check_name", "subject", "machine"), Text),
    **dict.fromkeys(("action", "outcome", "reason", "summary", "finished"), Text),
)
Index(
    "findings_open",
    findings.c.check_name,
    findings.c.key,
    unique=True,
    sqlite_where=text("resolved IS NULL"),
)
Index("findings_resolved", findings.c.resolved, findings.c.check_name)

# Their times are Unix seconds, since reports add them up. The columns are the fields of a Span
# and of an Incident, in order.
spans = _table(
    "spans",
    **dict.fromkeys(("incident", "finding"), Integer),
    **dict.fromkeys(("finding_id", "check_name", "daemon_kind", "daemon", "machine"), Text),
    **dict.fromkeys(("owner", "job"), Text),
    jobs=Integer,
    **dict.fromkeys(("severity", "ignored"), Text),
    **dict.fromkeys(("onset", "noticed", "began", "ended", "cores"), Integer),
)
Index("spans_incident", spans.c.incident)
Index("spans_ended", spans.c.ended)
incidents = _table(
    "incidents",
    **dict.fromkeys(("began", "noticed", "ended"), Integer),
    severity=Text,
    findings=Integer,
    **dict.fromkeys(("checks", "machines", "daemons", "owners"), Text),
    jobs=Integer,
    **dict.fromkeys(("job_ids", "silences"), Text),
)
Index("incidents_ended", incidents.c.ended)
watched = _table("watched", began=Integer, ended=Integer, cores=Float)
