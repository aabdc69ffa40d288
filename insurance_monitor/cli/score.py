"""`score`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from insurance_monitor.cli.terminal import BookPath, Peril, date_option, progress, say


def score(
    book: BookPath,
    policies: Annotated[Path, typer.Argument(help="Policies or quotes, with the book's headers.")],
    output: Annotated[Path, typer.Option(help="A .csv, .parquet or .xlsx file to write.")],
    target: Annotated[
        Literal["cost", "severity", "count"],
        typer.Option(help="Cost and count are for a row's whole cover; severity is for one claim."),
    ] = "cost",
    level: Annotated[float, typer.Option(help="The share of outcomes that the intervals should hold.")] = 0.9,
    side: Annotated[
        Literal["two-sided", "upper"], typer.Option(help="An interval, or an upper bound alone.")
    ] = "two-sided",
    on: Annotated[
        date | None, date_option("--on", "Use the calibration that was in force on this date.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2025.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file does not show it.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The file's encoding, if it differs from the book's.")
    ] = None,
    peril: Peril = None,
) -> None:
    """Add lower, point and upper to a file of policies."""
    from insurance_monitor.pipeline.books import one_peril, open_book
    from insurance_monitor.report.tables import check_output, write_table
    from insurance_monitor.workflows.scoring import score_file

    check_output(output, policies)
    spelling = {"day_first": day_first, "decimal": decimal, "encoding": encoding}
    given = {name: value for name, value in spelling.items() if value is not None}
    scored = score_file(one_peril(open_book(book), peril), policies, target, level, side, on, given)
    write_table(scored.rows, output)
    for note in scored.notes:
        progress(f"Note: {note}")
    source = f"calibration {scored.calibration['version']} of {scored.calibration['as_of']}, for model {scored.model}"
    say(f"Wrote {scored.rows.height:,} rows to {output}, from {source}.")
