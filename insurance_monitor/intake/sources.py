"""Opens the tables that a book names: files, globs or a database."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from datetime import date

from insurance_monitor.config.tables import ClaimSource, PolicySource, Source
from insurance_monitor.errors import MissingFileError
from insurance_monitor.locations import Location, locate, matching
from insurance_monitor.tabular.files import ROW, RawTable, read_file


def open_tables(
    sources: Mapping[str, PolicySource | ClaimSource],
    folder: Location,
    as_of: date,
    cache: Location | None = None,
) -> dict[str, list[RawTable]]:
    """Each source's tables. Sources on one database are read in one transaction."""
    tables, connections = {}, {}
    with ExitStack() as transactions:
        for name, source in sources.items():
            if not source.database:
                tables[name] = [
                    read_file(path, expected_headers(source), source.encoding, source.sheet)
                    for path in source_files(source, folder)
                ]
                continue
            from insurance_monitor.intake.database import fetch, read_only
            from insurance_monitor.store.urls import resolve_url

            url = resolve_url(source.database, folder)
            if url not in connections:
                connections[url] = transactions.enter_context(read_only(url, source.database))
            rows = fetch(
                connections[url], source.source, as_of, source.columns.recorded_at, cache and cache / name
            )
            tables[name] = [RawTable(f"the {name} query", rows.with_row_index(ROW, 1).lazy())]
    return tables


def source_files(source: Source, folder: Location) -> list[Location]:
    path = locate(source.source, folder)
    if not set("*?[") & set(source.source) or path.exists():
        return [path]
    # Excel leaves a ~$ lock file beside each open workbook.
    if not (files := [match for match in matching(source.source, folder) if not match.name.startswith("~$")]):
        raise MissingFileError(f"No file matches {path}. Check `source`.")
    return files


def expected_headers(source: PolicySource | ClaimSource) -> Collection[str]:
    names = list(source.features) if isinstance(source, PolicySource) else []
    for standard, mapped in source.columns:
        names += mapped if isinstance(mapped, list) else [mapped or standard]
    return names
