"""Format 1: the ledger, its checkpoints and the working tables."""

from alembic import op
from sqlalchemy import JSON, Column, Integer, Text

revision = "1"
down_revision = None

# Per table: the key after `book`, then the other columns.
TABLES = {
    "ledger": ("sequence", "entry hash"),
    "checkpoints": ("sequence", "hash public_key signature"),
    "signing_keys": ("sequence", "public_key"),
    "runs": (
        "run_id",
        "version sequence as_of status recorded_at input_digest result_digest inputs result report erased_at",
    ),
    "findings": ("run_id position", "kind check_name status segment message"),
    "calibrations": (
        "version",
        "accident_year run_id as_of file state approved_on rolled_back_on decided_by reason",
    ),
    "alerts": (
        "alert",
        "finding kind segment state opened_on resolved_on acknowledged_by decided_by reason silenced_until",
    ),
    "outbox": ("sequence", "attempts delivered_to title body state"),
}
TYPES = dict.fromkeys(("sequence", "version", "position", "accident_year", "alert", "attempts"), Integer)
REFUSAL = "the audit trail is append-only"


def _column(name: str, key: bool) -> Column:
    kind = JSON if name in ("finding", "delivered_to") else TYPES.get(name, Text)
    return Column(name, kind, primary_key=key, autoincrement=False)


def upgrade() -> None:
    op.bulk_insert(op.create_table("monitor_format", _column("version", True)), [{"version": 1}])
    for table, (key, others) in TABLES.items():
        keys = [_column(name, True) for name in ("book", *key.split())]
        op.create_table(f"monitor_{table}", *keys, *(_column(name, False) for name in others.split()))
    postgres = op.get_bind().dialect.name == "postgresql"
    if postgres:
        op.execute(
            "CREATE FUNCTION monitor_refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION '{REFUSAL}'; END $$"
        )
    for table in ("monitor_ledger", "monitor_checkpoints"):
        if postgres:
            op.execute(
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION monitor_refuse()"
            )
            continue
        # INSERT OR REPLACE deletes a row without firing the delete trigger.
        taken = f"WHEN EXISTS (SELECT 1 FROM {table} WHERE book = NEW.book AND sequence = NEW.sequence)"
        for action, condition in (("update", ""), ("delete", ""), ("insert", taken)):
            op.execute(
                f"CREATE TRIGGER {table}_no_{action} BEFORE {action} ON {table} {condition} "
                f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
            )
