"""A pricing team that changes its model, in each of the ways that teams tell us of it."""

from datetime import date

import polars as pl

from insurance_monitor.models.relativity_file import table_text
from insurance_monitor.pipeline.books import open_book

HABITS = ("declared", "edited", "silent")
# A model with the wrong age and mileage curves, which a refit mends.
OLD_CURVES = (0.006 * (pl.col("driver_age") - 45) - 0.25 * (pl.col("mileage").log() - 9)).exp()


def _replace_model(book, habit, day, edits):
    """Edits [model], which must be the file's last section. A declared change keeps the old one too."""
    head, model = book.path.read_text().split("[model]")
    edited = model
    for old, new in edits:
        assert old in edited
        edited = edited.replace(old, new)
    if habit == "declared":
        head += f"[[earlier_models]]{model}\n"
        lines = [line for line in edited.splitlines() if not line.startswith("in_force_from")]
        edited = "\n".join([*lines, f"in_force_from = {day}\n"])
    book.path.write_text(f"{head}[model]{edited}")
    return open_book(book.path)


def reprice(book, measure, factor, day=date.min):
    """Multiplies the column for the policies that start from a day."""
    file, column = book.folder / "policies.parquet", pl.col(f"pred_{measure}")
    moved = pl.when(pl.col("start_date") >= day).then(column * factor).otherwise(column)
    pl.read_parquet(file).with_columns(moved.alias(f"pred_{measure}")).write_parquet(file)


def rebase(book, habit, day, measure, factor, fuel=None):
    """In the column, or by a table of adjustments where the habit is to edit the book file."""
    if habit == "edited":
        row = ("fuel", fuel, factor) if fuel else ("base", "", factor)
        (book.folder / f"{measure}-{day}.csv").write_text(table_text([row]))
        edit = (f'{measure} = "pred_{measure}"', f'{measure} = ["pred_{measure}", "{measure}-{day}.csv"]')
        return _replace_model(book, habit, day, [edit])
    reprice(book, measure, pl.when(fuel=fuel).then(factor).otherwise(1) if fuel else factor, day)
    return _replace_model(book, habit, day, [])


def refit(book, habit, day, trained_through, factors):
    """``factors`` has an expression for each measure. It reaches the policies that start from ``day``."""
    for measure, factor in factors.items():
        reprice(book, measure, factor, day)
    edit = (
        f"trained_through = {book.settings.model.trained_through}",
        f"trained_through = {trained_through}",
    )
    return _replace_model(book, habit, day, [] if habit == "silent" else [edit])
