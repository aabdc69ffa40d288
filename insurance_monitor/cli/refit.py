"""`bands` and `challenge`: would a refit be better?"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from insurance_monitor.cli.perils import for_each_peril
from insurance_monitor.cli.terminal import (
    AnyPeril,
    AsJson,
    BookPath,
    OptionalAsOf,
    print_json,
    print_table,
    progress,
    say,
)

if TYPE_CHECKING:
    from insurance_monitor.workflows.challenge import RecordedChallenge


def bands(
    book: BookPath,
    as_of: OptionalAsOf = None,
    as_json: AsJson = False,
    output: Annotated[Path | None, typer.Option(help="Save the bands to this JSON file.")] = None,
    peril: AnyPeril = None,
) -> None:
    """Band each feature against claim frequency."""
    from insurance_monitor.pipeline.books import books_of, open_book
    from insurance_monitor.store.objects import write_whole
    from insurance_monitor.workflows.bands import band_book

    features: list[dict[str, Any]] = [
        feature | ({"peril": own.peril} if own.peril else {})
        for own in books_of(open_book(book), peril)
        for feature in band_book(own, as_of)
    ]
    if output:
        write_whole(output, json.dumps(features, indent=2).encode(), mode=0o644)
    if as_json:
        return print_json(features)
    forms = {"label": "", "exposure": ",.0f", "share": ".1%", "frequency": ".4f"}
    rows = [
        [
            None if n else each["feature"] + f" ({each.get('peril')})" * ("peril" in each),
            *(format(band[key], form) for key, form in forms.items()),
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
    peril: AnyPeril = None,
) -> None:
    """Test whether a refit would beat the model: keep, rebase or replace."""
    from insurance_monitor.workflows.challenge import RecordedChallenge, challenge_book

    for_each_peril(
        book,
        peril,
        lambda each: challenge_book(each, as_of, progress, minutes=minutes),
        _print_challenge,
        RecordedChallenge.document if as_json else None,
    )


def _print_challenge(recorded: "RecordedChallenge") -> None:
    from insurance_monitor.report.challenge import RIVALS, margin, next_steps, reason

    result, headers = (
        recorded.result,
        ["Measure", "Finalist", *(f"Against {name}" for name in RIVALS.values())],
    )
    rows = [
        [measure, contest.finalist, *(margin(contest.margins[rival]) for rival in RIVALS)]
        for measure, contest in result.figures.contests.items()
    ]
    print_table(headers, rows, "Margins, in multiples of their noise")
    say(f"Verdict: {result.verdict.action}. {reason(result, recorded.standing)}")
    return say(
        "\n".join([*next_steps(result, recorded.standing, recorded.paths), f"Report: {recorded.report}"])
    )
