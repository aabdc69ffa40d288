"""Fits the `.cbm` files of a book that has no model yet."""

from dataclasses import replace
from datetime import date

import polars as pl

from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.documents import sha256
from insurance_monitor.errors import ConfigError
from insurance_monitor.locations import Location, locate
from insurance_monitor.modelling.training import accidents_through, fit_models, model_bytes
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, Progress, books_of, silently
from insurance_monitor.store.objects import write_whole


def books_to_train(book: OpenBook | OpenPerils, peril: str | None, *, overwrite: bool) -> list[OpenBook]:
    """Of several perils, those that have a `.cbm` file to fit. If none has, the first will say why."""
    books = books_of(book)
    owners: dict[str, str | None] = {}
    files = {
        each.peril: [name for name in each.settings.model.files if name.lower().endswith(".cbm")]
        for each in books
    }
    for owner, name in ((owner, name) for owner, names in files.items() for name in names):
        if owners.setdefault(name, owner) != owner:
            raise ConfigError(
                f"The perils '{owners[name]}' and '{owner}' both name {name}. Give each its own file."
            )
    chosen = books_of(book, peril)
    due = [
        each
        for each in chosen
        if any(overwrite or not locate(name, each.folder).exists() for name in files[each.peril])
    ]
    return due or chosen[:1]


def train_book(
    book: OpenBook, as_of: date | None = None, *, overwrite: bool = False, progress: Progress = silently
) -> dict[str, Location]:
    """Fits on accidents up to ``trained_through``, developed with what was known on ``as_of``."""
    model = book.settings.model
    names = {
        target: part
        for target, parts in model.parts.items()
        for part in parts
        if part.lower().endswith(".cbm")
    }
    paths = {target: locate(name, book.folder) for target, name in names.items()}
    if shared := [target for target in names if len(model.parts[target]) > 1]:
        raise ConfigError(
            f"[model] {shared[0]} has several parts, and `train` fits a whole model. List its .cbm file alone."
        )
    if not paths:
        raise ConfigError(
            '[model] names no .cbm file to fit. Write, for example, frequency = "frequency.cbm".'
        )
    if len(set(paths.values())) < len(paths):
        raise ConfigError("[model] names one file for two models. Give each its own.")
    if (existing := [path for path in paths.values() if path.exists()]) and not overwrite:
        raise ConfigError(f"{existing[0]} already exists. Pass --overwrite to replace it.")
    if not book.settings.policies.features:
        raise ConfigError("[policies] features is empty. List the columns that the model may use.")

    progress("Reading the data")
    known = replace(book, unfitted=True).experience(as_of)
    if known.covers["start_date"][0] > model.trained_through:
        raise ConfigError(f"No cover begins by trained_through ({model.trained_through}). Move it later.")
    # Development weighs policies by their predictions, and without a model all weigh the same.
    flat = known.covers.with_columns(pl.lit(1.0).alias(name) for name in ("frequency", "severity", "cost"))
    experience = accidents_through(replace(known, covers=flat), model.trained_through)
    years = [year for year in experience.accident_years if year <= model.trained_through.year]
    settings = book.settings.development.model_copy(update={"trend": 0.0})
    targets, _ = develop_targets(
        experience, develop_book(experience, settings), settings, years, trend_to=None
    )

    progress(f"Fitting on {targets.units['exposure'].sum():,.0f} years of cover")
    fitted = {target: model_bytes(each) for target, each in fit_models(experience, targets, paths).items()}
    with book.store.write() as ledger:
        ledger.append(
            "model_trained",
            models=" and ".join(fitted),
            trained_through=model.trained_through,
            known_on=known.as_of,
            digests={names[target]: sha256(content) for target, content in fitted.items()},
        )
        for target, content in fitted.items():
            write_whole(paths[target], content)
    return paths
