"""The `splits` and `backtest` commands."""

from dataclasses import astuple
from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from insurance_monitor.cli.perils import for_each_peril
from insurance_monitor.cli.terminal import (
    AnyPeril,
    AsJson,
    BookPath,
    OptionalAsOf,
    print_table,
    progress,
    say,
)

if TYPE_CHECKING:
    from insurance_monitor.modelling.backtest import Backtest
    from insurance_monitor.validation.book import BookSplits
    from insurance_monitor.validation.scores import Comparison

By = Annotated[
    Literal["month", "accident-year", "policy-year"], typer.Option(help="The periods to split on.")
]
SCORES = {"deviance": "Deviance", "gini": "Gini", "actual_to_expected": "Actual / expected"}


def splits(
    book: BookPath,
    as_of: OptionalAsOf = None,
    by: By = "month",
    as_json: AsJson = False,
    peril: AnyPeril = None,
) -> None:
    """Show a book's walk-forward folds, and whether its buffer suits how claims develop."""
    from insurance_monitor.documents import to_json
    from insurance_monitor.workflows.walk_forward import book_splits

    for_each_peril(
        book,
        peril,
        lambda each: book_splits(each, as_of, by),
        lambda result: _print_splits(result, by),
        to_json if as_json else None,
    )


def _print_splits(result: "BookSplits", by: str) -> None:
    sizes = ["Policies", "Exposure", "Claims"]
    rows = [
        [
            *(
                fold.fold,
                _period(*fold.train),
                *_whole(fold.train_rows, fold.train_exposure, fold.train_claims),
            ),
            *(
                fold.gap_days,
                _period(*fold.test),
                *_whole(fold.test_rows, fold.test_exposure, fold.test_claims),
            ),
        ]
        for fold in result.folds
    ]
    print_table(
        ["Fold", "Training", *sizes, "Gap, days", "Test", *sizes], rows, f"Folds by {by.replace('-', ' ')}"
    )
    return say("\n".join(result.cautions))


def backtest(
    book: BookPath, as_of: OptionalAsOf = None, as_json: AsJson = False, peril: AnyPeril = None
) -> None:
    """Refit CatBoost at each past cut-off, and compare its scores with shuffled k-fold's."""
    from insurance_monitor.documents import to_json
    from insurance_monitor.workflows.walk_forward import book_backtest

    for_each_peril(
        book,
        peril,
        lambda each: book_backtest(each, as_of, progress),
        _print_backtest,
        to_json if as_json else None,
    )


def _print_backtest(result: "Backtest") -> None:
    for target, tested in result.targets.items():
        rows = [
            [fold.fold, _period(*fold.train), _period(*fold.test), *_whole(fold.test_claims)]
            + [f"{getattr(fold.walk_forward, name):.4f}" for name in SCORES]
            for fold in tested.folds
        ]
        print_table(
            ["Fold", "Training", "Test", "Claims", *SCORES.values()], rows, f"Walk-forward on {target}"
        )
        headers = ["", "Mean", "Median", "SD", "Shuffled mean", "Median", "SD", "Gap", "Noise (95%)", ""]
        print_table(headers, [[label, *_compared(tested.summary[name])] for name, label in SCORES.items()])
    return say("\n".join(result.cautions))


def _period(first: date, last: date) -> str:
    return f"{first:%Y-%m} to {last:%Y-%m}"


def _whole(*sizes: float) -> list[str]:
    return [f"{size:,.0f}" for size in sizes]


def _compared(found: "Comparison") -> list[str]:
    figures = [*astuple(found.walk_forward), *astuple(found.shuffled), found.gap, found.noise]
    verdict = "" if found.noise is None else "beyond noise" if found.beyond_noise else "within noise"
    return [*("" if figure is None else f"{figure:.4f}" for figure in figures), verdict]
