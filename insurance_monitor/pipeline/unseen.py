"""The accidents that a calibration may rank, and the predictions for them that were made without seeing them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl

from insurance_monitor.checks.model_changes.results import Relevelling
from insurance_monitor.config.book import BookSettings
from insurance_monitor.conformal import calibration_years
from insurance_monitor.development import ActualExpected
from insurance_monitor.experience import Experience
from insurance_monitor.models.history import ModelHistory, Stage
from insurance_monitor.models.predictions import with_implied
from insurance_monitor.periods import DAY

# Derived: with this many claims, a 90% interval's true coverage has a standard deviation of 1.3 points.
FEWEST_CLAIMS = 500


@dataclass(frozen=True)
class Unseen:
    """The accidents of ``years`` from the day ``first``, and each measure's newest stage that saw none of them.

    With no ``stages``, the model's out-of-fold predictions stand for it.
    """

    years: list[int]
    first: date
    stages: Mapping[str, Stage]

    @property
    def trained_through(self) -> date | None:
        """As it was declared for those stages."""
        return max((stage.trained_through for stage in self.stages.values()), default=None)


def unseen_accidents(
    experience: Experience, history: ModelHistory, settings: BookSettings, regime_from: Mapping[str, date]
) -> Unseen | None:
    """Whole accident years where there are any, and otherwise the months since training once they are enough."""
    as_of, version = experience.as_of, history.version_on(experience.as_of)
    stages = {measure: history.stages_to(measure, as_of) for measure in history.measures}
    if not (every := calibration_years(experience, settings.intervals, after=date.min)):
        return None
    if settings.model.out_of_fold and version is history.version and every[0] <= version.trained_through.year:
        return Unseen(every, date(every[0], 1, 1), {})
    seen = max(
        (min(stage.seen_through for stage in each) for each in stages.values()),
        default=version.trained_through,
    )
    if years := calibration_years(experience, settings.intervals, after=seen):
        first = date(years[0], 1, 1)
    elif experience.dated and (experience.claims["accident_date"] > seen).sum() >= min(
        FEWEST_CLAIMS, settings.intervals.min_points
    ):
        first = seen + DAY
        years = list(range(first.year, as_of.year + 1))
    else:
        return None
    chosen = {}
    for measure, own in stages.items():
        unseen, regime = (
            [stage for stage in own if stage.seen_through < first],
            regime_from.get(measure, first),
        )
        chosen[measure] = ([stage for stage in unseen if regime <= first or stage.since < regime] or unseen)[
            -1
        ]
    return Unseen(years, first, chosen)


def out_of_fold(experience: Experience, history: ModelHistory, settings: BookSettings) -> pl.DataFrame:
    """Covers that began after training need none of their own. The others are null without one."""
    fresh = pl.col("start_date") > history.version.trained_through
    given = {
        measure: experience.covers.select(
            pl.coalesce(history.columns[header].head(experience.covers.height), pl.when(fresh).then(measure))
        ).to_series()
        for measure, header in settings.model.out_of_fold.items()
    }
    return with_implied(given)  # type: ignore[arg-type]


def stand_in(
    table: ActualExpected,
    history: ModelHistory,
    settings: BookSettings,
    unseen: Unseen,
    evidence_from: Mapping[str, date],
) -> tuple[Experience, dict[str, Relevelling]]:
    """The book with the predictions to rank. They are null where a cover has none that is out of sample.

    Another model's error in level says nothing about this one's, and to carry it over counts a rebase twice.
    So its predictions are scaled until they err as the current model does on accidents since ``evidence_from``.
    """
    book, as_of = table.experience, table.experience.as_of
    borrowed = [
        name
        for name in history.measures
        if unseen.stages.get(name) is not history.stage(name, as_of) or evidence_from[name] > unseen.first
    ]
    if not borrowed:
        return book, {}
    if unseen.stages:
        given = with_implied(
            {name: pl.Series(history.of_stage(name, each)) for name, each in unseen.stages.items()}
        )
    else:
        given = out_of_fold(book, history, settings)
    given = given.head(book.covers.height)
    filled = pl.DataFrame([column.fill_null(book.covers[column.name]) for column in given])
    theirs = ActualExpected(book.with_predictions(filled), table.development)
    relevelled: dict[str, Relevelling] = {}
    for name in (name for name in borrowed if name in table.measures):
        then, _ = _level_now(theirs, name, unseen.first, min(date(unseen.years[-1], 12, 31), as_of))
        now, error = _level_now(table, name, max(evidence_from[name], unseen.first), as_of)
        # Few claims leave the current model taken as right: the positive-part rule of James and Stein (1961).
        now *= max(1 - 2 * error**2 / now**2, 0) if now else 0
        stage = unseen.stages.get(name)
        source: Literal["earlier", "out_of_fold", "own"] = "earlier" if stage else "out_of_fold"
        source = "own" if stage is history.stage(name, as_of) else source
        relevelled[name] = Relevelling(
            source, stage.label if stage else history.version.label, float(np.exp(then - now))
        )
    factors = {name: each.factor for name, each in relevelled.items()}
    scaled = with_implied({name: given[name] * factors.get(name, 1.0) for name in history.measures})
    return book.with_predictions(scaled), relevelled


def _level_now(table: ActualExpected, measure: str, first: date, last: date) -> tuple[float, float]:
    """The log of A/E on some accidents, trended to the as-of date as calibration targets are, and its error."""
    level = table.level(measure, first, last) if first <= last else None  # type: ignore[arg-type]
    if not level or level.value <= 0:
        return 0.0, 0.0
    years = (table.experience.as_of - (first + (last - first) / 2)).days / 365.25
    return float(
        np.log(level.value) + years * np.log1p(table.development.trend.rate) * (measure != "frequency")
    ), level.error
