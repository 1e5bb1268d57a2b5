"""When each fault began, and what each check remembers."""

from alembic import op
from sqlalchemy import Column, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("findings", Column("began", Text))
    op.execute("UPDATE findings SET began = since")
    columns = Column("check_name", Text), Column("memory", Text)
    op.create_table("check_states", Column("id", Integer, primary_key=True), *columns)
