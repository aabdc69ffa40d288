"""The ``develop`` command: the chain ladder on triangles in a file."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from insurance_monitor.errors import InputError


def develop(
    triangle: Annotated[Path, typer.Argument(help="Cumulative: origin, development, value; or wide.")],
    by: Annotated[str | None, typer.Option(help="The column that tells triangles apart.")] = None,
    window: Annotated[int | None, typer.Option(min=1, help="Use this many recent link ratios.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Leave out a link ratio (ORIGIN:AGE) or a diagonal (PERIOD).")
    ] = None,
    tail: Annotated[str | None, typer.Option(help="A tail factor, or 'curve' to fit one.")] = None,
    encoding: Annotated[str, typer.Option(help="The text encoding of a CSV file.")] = "utf-8",
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Chain ladder with Mack's standard errors and back-tested 90% ranges."""
    from insurance_monitor.development import chain_ladder, check_assumptions
    from insurance_monitor.intake.triangles import read_exclusions, read_triangles
    from insurance_monitor.report.wording.development import assumption_finding

    try:
        chosen: Any = tail if tail is None or tail == "curve" else float(tail)
    except ValueError:
        raise InputError(f"--tail: '{tail}' is not a number. Give a factor, or 'curve'.") from None
    items = []
    for group, each in read_triangles(triangle, by, encoding, decimal).items():
        ladder = chain_ladder(each, window=window, excluded=read_exclusions(each, exclude or []), tail=chosen)
        findings = [vars(assumption_finding(test)) for test in check_assumptions(each, ladder.factors.used)]
        items.append({"group": group, **ladder.figures(), "findings": findings})
    if as_json:
        typer.echo(json.dumps(items, allow_nan=False))
        return
    for item in items:
        _show(item)


def _amount(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,.{2 if 0 < abs(value) < 100 else 0}f}"


def _show(item: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    columns = {
        "latest": "Latest",
        "ultimate": "Ultimate",
        "standard_error": "Std error",
        "lower": "5%",
        "upper": "95%",
    }
    table = Table("Origin", title=item["group"], box=None)
    for heading in columns.values():
        table.add_column(heading, justify="right", overflow="fold")
    for origin in item["origins"]:
        table.add_row(origin["origin"], *(_amount(origin[name]) for name in columns))
    console.print(table)
    console.print(f"Reserve {_amount(item['reserve'])}, standard error {_amount(item['standard_error'])}")
    console.print("Factors", *(f"{factor:.3f}" for factor in item["factors"]), f"tail {item['tail']:.3f}")
    for note in item["notes"] + [each["message"] for each in item["findings"] if each["status"] == "warn"]:
        console.print(note)
