"""`bands` and `challenge`: would a refit be better?"""

import json
from pathlib import Path
from typing import Annotated

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    BookPath,
    OptionalAsOf,
    print_json,
    print_table,
    progress,
    say,
)


def bands(
    book: BookPath,
    as_of: OptionalAsOf = None,
    as_json: AsJson = False,
    output: Annotated[Path | None, typer.Option(help="Save the bands to this JSON file.")] = None,
) -> None:
    """Band each feature against claim frequency."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.store.objects import write_whole
    from insurance_monitor.workflows.bands import band_book

    features = band_book(open_book(book), as_of)
    if output:
        write_whole(output, json.dumps(features, indent=2).encode(), mode=0o644)
    if as_json:
        return print_json(features)
    rows = [
        [
            None if n else each["feature"],
            band["label"],
            f"{band['exposure']:,.0f}",
            f"{band['share']:.1%}",
            f"{band['frequency']:.4f}",
        ]
        for each in features
        for n, band in enumerate(each["bands"])
    ]
    return print_table(["Feature", "Band", "Exposure", "Share", "Frequency"], rows)


def challenge(
    book: BookPath,
    as_of: OptionalAsOf = None,
    as_json: AsJson = False,
    minutes: Annotated[float, typer.Option(help="The most that tuning may take.")] = 1.0,
) -> None:
    """Test whether a refit would beat the model: keep, rebase or replace."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.report.challenge import RIVALS, margin
    from insurance_monitor.workflows.challenge import challenge_book

    result = challenge_book(open_book(book), as_of, progress, minutes=minutes)
    if as_json:
        return print_json(result)
    rows = [
        [measure, contest["finalist"], *(margin(contest["margins"][rival]) for rival in RIVALS)]
        for measure, contest in result["contests"].items()
    ]
    print_table(
        ["Measure", "Finalist", *(f"Against {name}" for name in RIVALS.values())],
        rows,
        "Margins, in multiples of their noise",
    )
    return say(
        "\n".join(
            [
                f"Verdict: {result['verdict']}. {result['reason']}",
                *result["next_steps"],
                f"Report: {result['report']}",
            ]
        )
    )
