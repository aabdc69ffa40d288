"""`score` and `forecast`, which price a file of policies."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    BookPath,
    Peril,
    date_option,
    print_json,
    print_table,
    progress,
    say,
)

DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2025.")]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file does not show it.")
]
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, if it differs from the book's.")]


def _spelling(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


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
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    peril: Peril = None,
) -> None:
    """Add lower, point, upper and advised to a file of policies."""
    from insurance_monitor.pipeline.books import one_peril, open_book
    from insurance_monitor.report.tables import check_output, write_table
    from insurance_monitor.workflows.scoring import score_file

    check_output(output, policies)
    given = _spelling(day_first=day_first, decimal=decimal, encoding=encoding)
    scored = score_file(one_peril(open_book(book), peril), policies, target, level, side, on, given)
    write_table(scored.rows, output)
    for note in scored.notes:
        progress(f"Note: {note}")
    source = f"calibration {scored.calibration['version']} of {scored.calibration['as_of']}, for model {scored.model}"
    say(f"Wrote {scored.rows.height:,} rows to {output}, from {source}.")


def forecast(
    book: BookPath,
    policies: Annotated[
        Path | None, typer.Argument(help="The covers. Without it, the book is renewed for a year.")
    ] = None,
    level: Annotated[float, typer.Option(help="The chance that the range holds, up to 0.995.")] = 0.9,
    as_json: AsJson = False,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    peril: Peril = None,
) -> None:
    """Forecast the total ultimate cost of some covers, with a range."""
    from insurance_monitor.documents import to_json
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.pipeline.summary import forecast_document
    from insurance_monitor.report.formats import whole
    from insurance_monitor.report.wording.forecast import CAVEAT, SOURCES, about_sources, total
    from insurance_monitor.workflows.forecast import forecast_book

    opened, given = open_book(book), _spelling(day_first=day_first, decimal=decimal, encoding=encoding)
    found = forecast_book(opened, policies, level, peril, given)
    for note in found.notes:
        progress(f"Note: {note}")
    made, name = found.forecast, opened.settings.name
    if as_json:
        return print_json(
            to_json({"book": name, "as_of": found.as_of, **forecast_document(made), "caveat": CAVEAT})
        )
    whose, file = name + f" ({peril})" * bool(peril), policies.name if policies else None
    say(f"{whose} as of {found.as_of}. {total(made, opened.settings.currency, file)}")
    if len(made.perils) > 1:
        rows = [
            [each, *map(whole, (own.expected, own.lower, own.upper))] for each, own in made.perils.items()
        ]
        print_table(["Peril", "Forecast", "Range from", "to"], rows)
    print_table(
        ["Source of uncertainty", "Either way"],
        [[SOURCES[each], whole(width)] for each, width in made.sources.items()],
    )
    say(about_sources(made))
    return say(CAVEAT)
