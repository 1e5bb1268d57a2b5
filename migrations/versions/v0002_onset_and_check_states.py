"""When each fault began, and what each check remembers."""

from typing import Any

from alembic import op
from sqlalchemy import Column, Float, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, names in (
        ("silences", "names check_name reason who since until ended ended_by"),
        ("forgotten", "kind name who since"),
    ):
        texts = (Column(name, Text) for name in names.split())
        op.create_table(table, Column("id", Integer, primary_key=True), *texts)
    op.add_column("findings", Column("began", Text))
    op.execute("UPDATE findings SET began = since")
    _add_incidents()
    columns = Column("check_name", Text), Column("memory", Text)
    op.create_table("check_states", Column("id", Integer, primary_key=True), *columns)
    names = "started who finding check_name subject machine action outcome reason summary finished"
    texts = (Column(name, Text) for name in names.split())
    op.create_table("repairs", Column("id", Integer, primary_key=True), *texts)


def _add_incidents() -> None:
    def columns(kind: type[Text | Integer], names: str) -> list[Column[Any]]:
        return [Column(name, kind()) for name in names.split()]

    op.create_table(
        "spans",
        Column("id", Integer, primary_key=True),
        *columns(Integer, "incident finding"),
        *columns(Text, "finding_id check_name daemon_kind daemon machine owner job"),
        *columns(Integer, "jobs"),
        *columns(Text, "severity ignored"),
        *columns(Integer, "onset noticed began ended cores"),
    )
    op.create_index("spans_incident", "spans", ["incident"])
    op.create_index("spans_ended", "spans", ["ended"])
    op.create_table(
        "incidents",
        Column("id", Integer, primary_key=True),
        *columns(Integer, "began noticed ended"),
        *columns(Text, "severity"),
        *columns(Integer, "findings"),
        *columns(Text, "checks machines daemons owners"),
        *columns(Integer, "jobs"),
        *columns(Text, "job_ids silences"),
    )
    op.create_index("incidents_ended", "incidents", ["ended"])
    op.create_table(
        "watched",
        Column("id", Integer, primary_key=True),
        *columns(Integer, "began ended"),
        Column("cores", Float),
    )
