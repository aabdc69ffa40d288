"""The database's tables. All but the ledger, its checkpoints and its home can be rebuilt from the ledger."""

from sqlalchemy import JSON, Column, Integer, MetaData, Table, Text

FORMAT_VERSION = 2
metadata = MetaData()


def _of_book(name: str, *columns: Column) -> Table:
    return Table(f"monitor_{name}", metadata, Column("book", Text, primary_key=True), *columns)


def _text(*names: str) -> list[Column]:
    return [Column(name, Text) for name in names]


def _number(name: str) -> Column:
    return Column(name, Integer, primary_key=True, autoincrement=False)


store_format = Table("monitor_format", metadata, _number("version"))
ledger = _of_book("ledger", _number("sequence"), *_text("entry", "hash"))
checkpoints = _of_book("checkpoints", _number("sequence"), *_text("hash", "public_key", "signature"))
homes = _of_book("homes", *_text("folder", "inode"))

signing_keys = _of_book("signing_keys", _number("sequence"), *_text("public_key"))
runs = _of_book(
    "runs",
    Column("run_id", Text, primary_key=True),
    Column("version", Integer),
    Column("sequence", Integer),
    *_text("as_of", "status", "recorded_at", "input_digest", "result_digest"),
    *_text("inputs", "result", "report", "erased_at", "withdrawn_at"),
    Column("perils", JSON),
)
findings = _of_book(
    "findings",
    Column("run_id", Text, primary_key=True),
    _number("position"),
    *_text("kind", "check_name", "status", "segment", "message", "peril"),
)
calibrations = _of_book(
    "calibrations",
    _number("version"),
    Column("accident_year", Integer),
    *_text("run_id", "as_of", "file", "state", "approved_on", "rolled_back_on", "decided_by", "reason"),
    *_text("peril"),
)
alerts = _of_book(
    "alerts",
    _number("alert"),
    Column("finding", JSON),
    *_text("kind", "segment", "state", "opened_on", "resolved_on", "acknowledged_by", "decided_by", "reason"),
    *_text("silenced_until", "peril"),
)
outbox = _of_book(
    "outbox",
    _number("sequence"),
    Column("attempts", Integer),
    Column("delivered_to", JSON),
    *_text("title", "body", "state"),
)
WORKING_TABLES = (signing_keys, runs, findings, calibrations, alerts, outbox)
