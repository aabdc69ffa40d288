"""A scratch copy of a store as it once was, for an earlier release to read."""

import json
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sql

from insurance_monitor.store import database, schema
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.projection import working_rows
from insurance_monitor.store.store import SQLITE_FILE, Store, folder_name


def copy_as_it_was(
    store: Store, sequence: int, format_version: int, files: Iterable[str], folder: Path
) -> Path:
    """The ledger to the checkpoint that covers entry ``sequence``, with some objects. Returns its book file."""
    with store.read() as records:
        last = records.checkpoints(sequence)[0].sequence
        tables = {
            table: records.rows(table, table.c.sequence <= last)
            for table in (schema.ledger, schema.checkpoints)
        }
    rebuilt = working_rows(json.loads(row["entry"]) for row in tables[schema.ledger])
    tables |= {table: [row for row, _ in rows.values()] for table, rows in rebuilt.items()}
    for name in files:
        write_whole(folder / "store" / folder_name(store.book) / name, store.objects.get(name))
    engine = database.create_engine(sql.URL.create("sqlite", database=str(folder / "store" / SQLITE_FILE)))
    database.migrate(engine, str(format_version))
    with database.transaction(engine, lock=store.book) as connection:
        for table, rows in tables.items():
            then = sql.Table(table.name, sql.MetaData(), autoload_with=connection)
            for row in rows:
                connection.execute(then.insert(), {column.name: row[column.name] for column in then.c})
    write_whole(
        book := folder / "monitor.toml", f"name = {json.dumps(store.book, ensure_ascii=False)}".encode()
    )
    return book
