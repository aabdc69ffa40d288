"""Format 2: runs can be withdrawn, a book can have perils, and each ledger knows the folder that holds its files."""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("monitor_runs", Column("withdrawn_at", Text))
    op.add_column("monitor_runs", Column("perils", JSON))
    for table in ("findings", "calibrations", "alerts"):
        op.add_column(f"monitor_{table}", Column("peril", Text))
    book = Column("book", Text, primary_key=True)
    op.create_table("monitor_homes", book, Column("folder", Text), Column("inode", Text))
    op.execute("UPDATE monitor_format SET version = 2")
