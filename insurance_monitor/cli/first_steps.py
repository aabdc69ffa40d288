"""`init`, `check` and `train`: from two extracts to a book that is ready to run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
    from insurance_monitor.workflows.checking import Checked


def init(
    policies: Annotated[Path, typer.Argument(help="The policy extract.")],
    claims: Annotated[
        Path | None, typer.Argument(help="The claims extract, unless policies count their claims.")
    ] = None,
    output: Annotated[Path, typer.Option(help="The book file to write.")] = Path("monitor.toml"),
    encoding: Annotated[str, typer.Option(help="The extracts' encoding.")] = "utf-8",
) -> None:
    """Write a book file from the extracts, with its guesses marked."""
    from insurance_monitor.intake.draft import write_draft

    marked = write_draft(policies, claims, output, encoding)
    say(f"Wrote {output}. These lines of it need checking:")
    for line in marked:
        say(f"  {line}")
    say(
        "The extracts cannot tell `line` or `trained_through`. Both change the results, so set them yourself."
    )
    say(f"Then try:\n  insurance-monitor check {output}")


def check(
    book: BookPath,
    as_of: OptionalAsOf = None,
    set_aside: Annotated[
        Path | None, typer.Option(help="List the rows set aside, with file, row and reason, in this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report every problem with a book's settings and data. Stores nothing."""
    import polars as pl

    from insurance_monitor.pipeline.books import OpenPerils, open_book
    from insurance_monitor.report.tables import write_table
    from insurance_monitor.report.wording.perils import unassigned
    from insurance_monitor.workflows.checking import check_book, check_perils

    if isinstance(opened := open_book(book), OpenPerils):
        whole = check_perils(opened, as_of)
        checks: dict[Any, Checked] = whole.perils
        rows = pl.concat(
            [
                each.set_aside.with_columns(peril=pl.lit(peril))
                for peril, each in checks.items()
                if each.reconciliation
            ]
        )
        document = {
            "as_of": max(each.as_of for each in checks.values()),
            "findings": [
                vars(found) | {"peril": peril} for peril, each in checks.items() for found in each.findings
            ],
            "unassigned_claims": whole.unassigned,
            "perils": {peril: _as_json(each) for peril, each in checks.items()},
        }
        warnings = [unassigned(each, opened.settings.currency) for each in whole.unassigned]
    else:
        checks = {None: (checked := check_book(opened, as_of))}
        rows, document, warnings = checked.set_aside, _as_json(checked), []
    blocked = [peril for peril, each in checks.items() if any(finding.blocks for finding in each.findings)]
    if set_aside:
        write_table(rows, set_aside)
    if as_json:
        print_json(document)
    else:
        for peril, each in checks.items():
            _print_check(each, peril)
        for warning in warnings:
            say(f"Warning: {warning}")
        which = f" for {', '.join(blocked)}" if any(blocked) else ""
        say(f"A run would be blocked{which}." if blocked else "Nothing here would block a run.")
    raise typer.Exit(bool(blocked))


def _as_json(checked: "Checked") -> dict[str, Any]:
    return {"as_of": checked.as_of, "reconciliation": checked.reconciliation, "findings": checked.findings}


def _print_check(checked: "Checked", peril: str | None) -> None:
    counts = [
        (t["table"], *(f"{t[name]:,}" for name in ("read", "used", "set_aside")))
        for t in checked.reconciliation
    ]
    counts += [
        ("premium", *(f"{amount:,.0f}" for amount in t["premium"].values()))
        for t in checked.reconciliation
        if t["premium"]
    ]
    title = f"{peril}, as of {checked.as_of}" if peril else f"As of {checked.as_of}"
    print_table(["Table", "Read", "Used", "Set aside"], counts, title)
    if checked.set_aside.height:
        first = checked.set_aside.group_by("file", "reason", maintain_order=True).head(3)
        print_table(
            ["File", "Row", "Reason"], first.select("file", "row", "reason").rows(), "First rows set aside"
        )
    for finding in checked.findings:
        if finding.status in ("warn", "fail"):
            say(f"{'BLOCKS' if finding.blocks else 'Warning'}: {finding.message} {finding.action}")


def train(
    book: BookPath,
    as_of: OptionalAsOf = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace model files that exist.")] = False,
    peril: AnyPeril = None,
) -> None:
    """Fit the CatBoost files that the book names, on accidents up to trained_through."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.workflows.training import books_to_train, train_book

    for each in books_to_train(open_book(book), peril, overwrite=overwrite):
        for target, path in train_book(each, as_of, overwrite=overwrite, progress=progress).items():
            say(f"Wrote the {target} model to {path}")
