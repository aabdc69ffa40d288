"""What each model that has priced a book would predict for every cover, and what each cover was sold at.

Bringing old covers to today's model is on-levelling by extension of exposures (Werner and Modlin, 2016,
chapter 5). A file is scored on them. A column is moved by the repricings that are found in it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, days, spread_rows
from insurance_monitor.config.models import is_file
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, Experience
from insurance_monitor.models.files import PricingModel
from insurance_monitor.models.predictions import with_implied
from insurance_monitor.models.rate_change import RateChange
from insurance_monitor.models.repricing import Repricings, find_repricings, month_number
from insurance_monitor.models.versions import Version
from insurance_monitor.periods import DAY

SAME_CHANGE = timedelta(31)  # a judgement: a repricing this near a version's first day is that version
SAME_PREDICTIONS, ROWS_COMPARED = 0.0001, 5_000  # a judgement, as a mean change in the log; and a size cap


@dataclass(frozen=True)
class Stage:
    """A spell in which one function priced one measure. Its ``version`` is taken as it stood on ``read_on``.

    ``trained_through`` and ``label`` are those of the version that began it, which a later one may have
    taken over unchanged.
    """

    version: Version
    since: date
    read_on: date
    trained_through: date
    label: str
    origin: Literal["declared", "edited", "rescored", "found"]
    change: RateChange | None = None

    @property
    def seen_through(self) -> date:
        """A change that nobody declared may have drawn on every accident before it."""
        undeclared = self.origin in ("found", "rescored") and self.since > date.min
        return max(self.trained_through, self.since - DAY) if undeclared else self.trained_through


class ModelHistory:
    """``policies`` are in order of start date.

    Args:
        columns: Each prediction column, by its header.
        models: Each model file, by its name.
        retired: What the retired versions predicted at sale, for the first covers.
    """

    def __init__(
        self,
        versions: Sequence[Version],
        policies: pl.DataFrame,
        features: pl.DataFrame,
        columns: Mapping[str, pl.Series],
        models: Mapping[str, PricingModel],
        retired: pl.DataFrame | None = None,
    ) -> None:
        self.versions, self.version, self.starts = versions, versions[-1], policies["start_date"]
        self.policies, self.features, self.columns, self.models = policies, features, columns, models
        self.retired = pl.DataFrame() if retired is None else retired
        self.measures = [name for name in self.version.parts if self._parts(self.version, name)]
        self._scored: dict[str, Floats] = {}
        self._found: dict[object, Repricings] = {}
        self._sold: dict[str, Floats] = {}

    @classmethod
    def of(cls, experience: Experience, trained_through: date) -> Self:
        """For a book in memory, whose predictions are those made at sale."""
        given = [name for name in PREDICTIONS if name in experience.covers][:2]
        version = Version("", "", {name: [name] for name in given}, trained_through)
        return cls([version], experience.covers, experience.features, experience.covers.to_dict(), {})

    def predictions(self, day: date = date.max) -> pl.DataFrame:
        """By the model in force on a day, which by default is the current one."""
        return with_implied(
            {name: pl.Series(self.of_stage(name, self.stage(name, day))) for name in self.measures}
        )

    def as_sold(self) -> pl.DataFrame:
        return with_implied({name: pl.Series(self._at_sale(name)) for name in self.measures})

    def stage(self, measure: str, day: date = date.max) -> Stage:
        return self.stages_to(measure, day)[-1]

    def stages_to(self, measure: str, day: date) -> list[Stage]:
        return [each for each in self.stages[measure] if each.since <= day]

    def version_on(self, day: date) -> Version:
        return [self.versions[0], *(each for each in self.versions if (each.in_force_from or day) <= day)][-1]

    @property
    def change_dates(self) -> list[date]:
        return sorted({each.since for stages in self.stages.values() for each in stages[1:]})

    def changed_after(self, day: date) -> bool:
        return any(each > day for each in self.change_dates)

    def of_stage(self, measure: str, stage: Stage, rows: Ints | slice = slice(None)) -> Floats:
        """A stage's predictions for some covers."""
        files, column = self._factors(stage.version, measure)
        scored = [each[rows] for each in (*files, column) if each is not None]
        changes = self._repricings(stage.version, measure).changes
        predicted = np.prod(scored, axis=0) if changes or scored[1:] else scored[0]
        for change in changes:  # the covers on the far side of each are moved across it
            cut, made = int(self.starts[rows].search_sorted(change.day, "left")), change.day <= stage.read_on
            side = slice(cut) if made else slice(cut, None)
            moved = change.log_factors(self.features[rows][side] if change.rules else pl.DataFrame())
            predicted[side] *= np.exp(moved if made else -moved)
        return predicted

    def index(self, measure: str) -> dict[int, float] | None:
        """The current model's gradual movement with the start month. It is part of the model, so it is left in."""
        return self._repricings(self.version, measure).index

    def unindexed(self, measure: str, predicted: pl.Series) -> pl.Series:
        if not (index := self.index(measure)):
            return predicted
        return predicted / np.interp(month_number(days(self.starts)), list(index), list(index.values()))

    @cached_property
    def stages(self) -> dict[str, list[Stage]]:
        """For each measure, oldest first. A version that leaves a measure as it was begins no stage of it."""
        return {measure: self._stages(measure) for measure in self.measures}

    def _stages(self, measure: str) -> list[Stage]:
        versions = [each for each in self.versions if self._parts(each, measure)]
        firsts = [date.min, *(each.in_force_from or date.min for each in versions[1:])]
        stages: list[Stage] = []
        rows = spread_rows(0, len(self.starts), ROWS_COMPARED)
        for version, first, following in zip(versions, firsts, [*firsts[1:], date.max], strict=True):
            own = [Stage(version, first, first, version.trained_through, version.label, version.origin)]
            for change in self._repricings(version, measure).changes:
                if abs(change.day - first) <= SAME_CHANGE and not own[0].change:
                    own[0] = replace(
                        own[0], since=min(first, change.day), read_on=max(first, change.day), change=change
                    )
                elif first < change.day < following - SAME_CHANGE:
                    own.append(
                        Stage(
                            version,
                            change.day,
                            change.day,
                            version.trained_through,
                            version.label,
                            "found",
                            change,
                        )
                    )
            if stages:
                moved = np.log(
                    self.of_stage(measure, own[0], rows) / self.of_stage(measure, stages[-1], rows)
                )
                if np.abs(moved).mean() < SAME_PREDICTIONS:
                    own[0] = replace(stages.pop(), version=version, read_on=own[0].read_on)
            stages += own
        return stages

    def _parts(self, version: Version, measure: str) -> list[str]:
        """None if the version cannot give this measure, or if a file of it is yet to be fitted."""
        if version.retired:
            return [measure] * (measure in self.retired)
        parts = version.parts.get(measure, [])
        if measure == "cost" and "severity" in version.parts:
            parts = version.parts["frequency"] + version.parts["severity"]
        return parts if all(part in self.models or not is_file(part) for part in parts) else []

    def _as_given(self, version: Version, measure: str) -> tuple[list[Floats], Floats | None]:
        """What each of a version's files predicts, and the product of its columns, which is NaN where blank."""
        if version.retired:
            known = self.retired[measure]
            return [], known.extend_constant(None, len(self.starts) - len(known)).to_numpy()
        parts = self._parts(version, measure)
        for name in (part for part in parts if is_file(part) and part not in self._scored):
            self._scored[name] = self.models[name].predict(self.features, self.policies)
        columns = [self.columns[part].to_numpy() for part in parts if not is_file(part)]
        column = np.prod(columns, axis=0) if columns[1:] else next(iter(columns), None)
        return [self._scored[part] for part in parts if is_file(part)], column

    def _factors(self, version: Version, measure: str) -> tuple[list[Floats], Floats | None]:
        """A column that is filled only for the version's own covers takes the others' predictions at sale."""
        files, column = self._as_given(version, measure)
        if column is not None and (blank := np.isnan(column)).any():
            column = np.where(blank, self._at_sale(measure) / np.prod(files, axis=0), column)
        return files, column

    def _at_sale(self, measure: str) -> Floats:
        if measure not in self._sold:
            sold, stop = np.full(len(self.starts), np.nan), len(self.starts)
            for version in reversed([each for each in self.versions if self._parts(each, measure)]):
                files, column = self._as_given(version, measure)
                own = np.prod([each[:stop] for each in (*files, column) if each is not None], axis=0)
                np.copyto(sold[:stop], own, where=~np.isnan(own))
                stop = int(self.starts.search_sorted(version.in_force_from or date.min, "left"))
            if blank := int(np.isnan(sold).sum()):
                raise InputError(
                    f"{blank:,} policies that began before in_force_from have no predicted {measure}. Fill its "
                    "column for them, or name the model that priced them under [[earlier_models]]."
                )
            self._sold[measure] = sold
        return self._sold[measure]

    def _repricings(self, version: Version, measure: str) -> Repricings:
        headers = tuple(part for part in self._parts(version, measure) if not is_file(part))
        if (key := (version.retired, headers)) not in self._found:
            column = self._factors(version, measure)[1]
            self._found[key] = (
                Repricings([]) if column is None else find_repricings(column, self.starts, self.features)
            )
        return self._found[key]
