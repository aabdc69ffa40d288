"""The `splits` and `backtest` commands."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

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

By = Annotated[
    Literal["month", "accident-year", "policy-year"], typer.Option(help="The periods to split on.")
]
SCORES = {"deviance": "Deviance", "gini": "Gini", "actual_to_expected": "Actual / expected"}


def splits(book: BookPath, as_of: OptionalAsOf = None, by: By = "month", as_json: AsJson = False) -> None:
    """Show a book's walk-forward folds, and whether its buffer suits how claims develop."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.workflows.walk_forward import book_splits

    result = book_splits(open_book(book), as_of, by)
    if as_json:
        print_json(asdict(result))
        return
    sizes = ["Policies", "Exposure", "Claims"]
    rows = [
        [fold["fold"], *_side(fold, "train"), fold["gap_days"], *_side(fold, "test")] for fold in result.folds
    ]
    print_table(
        ["Fold", "Training", *sizes, "Gap, days", "Test", *sizes], rows, f"Folds by {by.replace('-', ' ')}"
    )
    say("\n".join(result.cautions))


def backtest(book: BookPath, as_of: OptionalAsOf = None, as_json: AsJson = False) -> None:
    """Refit CatBoost at each past cut-off, and compare its scores with shuffled k-fold's."""
    from insurance_monitor.pipeline.books import open_book
    from insurance_monitor.workflows.walk_forward import book_backtest

    result = book_backtest(open_book(book), as_of, progress)
    if as_json:
        print_json(asdict(result))
        return
    for target, tested in result.targets.items():
        rows = [
            [fold["fold"], _period(fold, "train"), _period(fold, "test"), f"{fold['test_claims']:,}"]
            + [f"{fold['walk_forward'][name]:.4f}" for name in SCORES]
            for fold in tested.folds
        ]
        print_table(
            ["Fold", "Training", "Test", "Claims", *SCORES.values()], rows, f"Walk-forward on {target}"
        )
        headers = ["", "Mean", "Median", "SD", "Shuffled mean", "Median", "SD", "Gap", "Noise (95%)", ""]
        print_table(
            headers, [[label, *_compared(asdict(tested.summary[name]))] for name, label in SCORES.items()]
        )
    say("\n".join(result.cautions))


def _period(fold: dict[str, Any], side: str) -> str:
    return f"{fold[f'{side}_start']:%Y-%m} to {fold[f'{side}_end']:%Y-%m}"


def _side(fold: dict[str, Any], side: str) -> list[str]:
    return [
        _period(fold, side),
        *(f"{fold[f'{side}_{size}']:,.0f}" for size in ("rows", "exposure", "claims")),
    ]


def _compared(comparison: dict[str, Any]) -> list[str]:
    figures = [
        *comparison["walk_forward"].values(),
        *comparison["shuffled"].values(),
        comparison["gap"],
        comparison["noise"],
    ]
    verdict = "beyond noise" if comparison["beyond_noise"] else "within noise"
    return [
        *("" if figure is None else f"{figure:.4f}" for figure in figures),
        "" if figures[-1] is None else verdict,
    ]
