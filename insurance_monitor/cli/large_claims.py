"""`large-claims`."""

from pathlib import Path
from typing import Annotated

import typer

from insurance_monitor.cli.terminal import BookPath, OptionalAsOf, Peril, say


def large_claims(
    book: BookPath,
    output: Annotated[Path, typer.Option(help="A .csv, .parquet or .xlsx file to write.")],
    as_of: OptionalAsOf = None,
    peril: Peril = None,
) -> None:
    """List the claims that have ever stood above the large-loss cap."""
    from insurance_monitor.pipeline.books import one_peril, open_book
    from insurance_monitor.report.tables import check_output, write_table
    from insurance_monitor.workflows.large_claims import list_large_claims

    check_output(output)
    rows, cap = list_large_claims(one_peril(open_book(book), peril), as_of)
    write_table(rows, output)
    say(f"Wrote the {rows.height:,} claims that have stood above {cap:,.0f} to {output}.")
