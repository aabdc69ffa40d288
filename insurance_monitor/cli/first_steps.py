"""`init`, `check` and `train`: from two extracts to a book that is ready to run."""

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

    write_draft(policies, claims, output, encoding)
    say(f"Wrote {output}. Read the lines marked GUESS, then try:\n  insurance-monitor check {output}")


def check(
    book: BookPath,
    as_of: OptionalAsOf = None,
    set_aside: Annotated[
        Path | None, typer.Option(help="List the rows set aside, with file, row and reason, in this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report every problem with a book's settings and data. Stores nothing."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.report.tables import write_table
    from insurance_monitor.workflows.checking import check_book

    checked = check_book(open_book(book), as_of)
    problems = [finding for finding in checked.findings if finding.status in ("warn", "fail")]
    if set_aside:
        write_table(checked.set_aside, set_aside)
    if as_json:
        print_json(
            {"as_of": checked.as_of, "reconciliation": checked.reconciliation, "findings": checked.findings}
        )
    else:
        counts = [
            (t["table"], *(f"{t[name]:,}" for name in ("read", "used", "set_aside")))
            for t in checked.reconciliation
        ]
        print_table(["Table", "Read", "Used", "Set aside"], counts, f"As of {checked.as_of}")
        if checked.set_aside.height:
            first = (
                checked.set_aside.group_by("file", "reason", maintain_order=True)
                .head(3)
                .select("file", "row", "reason")
            )
            print_table(["File", "Row", "Reason"], first.rows(), "First rows set aside")
        for finding in problems:
            say(f"{'BLOCKS' if finding.blocks else 'Warning'}: {finding.message} {finding.action}")
        say(
            "A run would be blocked."
            if any(finding.blocks for finding in problems)
            else "Nothing here would block a run."
        )
    raise typer.Exit(any(finding.blocks for finding in problems))


def train(
    book: BookPath,
    as_of: OptionalAsOf = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace model files that exist.")] = False,
) -> None:
    """Fit the CatBoost files that the book names, on accidents up to trained_through."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.workflows.training import train_book

    for target, path in train_book(open_book(book), as_of, overwrite=overwrite, progress=progress).items():
        say(f"Wrote the {target} model to {path}")
