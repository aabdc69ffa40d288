"""One run in progress: its recorded inputs, and what the steps taken so far have found."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import polars as pl

from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.config.book import BookSettings
from insurance_monitor.conformal import Calibration
from insurance_monitor.development import ActualExpected, BookDevelopment
from insurance_monitor.errors import TamperError
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.models.files import PricingModel
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.pipeline.books import history_of, load_models
from insurance_monitor.pipeline.unseen import Unseen, unseen_accidents
from insurance_monitor.results.inputs import IssuedTerm, RunInputs
from insurance_monitor.results.outputs import Figures, RunResult
from insurance_monitor.results.reading import read_result
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.store import Store


@dataclass
class Work:
    """What passes from one step to the next, which may be on another worker. ``findings`` are by step.

    ``development`` is of the ordinary experience. There is a ``whole_development`` only if the book has events.
    """

    inputs: RunInputs
    figures: Figures = field(default_factory=Figures)
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    development: BookDevelopment | None = None
    calibration: Calibration | None = None
    whole_development: BookDevelopment | None = None


class Run:
    """All that a step may read. It comes from the store alone, so any run can be replayed."""

    def __init__(self, store: Store, work: Work) -> None:
        self.work, self.inputs, self.figures = work, work.inputs, work.figures
        self.store = store_of(store, self.inputs.peril)
        self.id, self.as_of, self.prior = self.inputs.run_id, self.inputs.as_of, self.inputs.prior
        self.settings: BookSettings = self.inputs.settings

    def save(self) -> None:
        self.store.put_work(self.id, self.work)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.load(self.store.objects, self.inputs.snapshot).without_ids()

    @cached_property
    def models(self) -> dict[str, PricingModel]:
        files = {name: self.store.objects.get(stored) for name, stored in self.inputs.models.items()}
        return load_models(self.settings, files)

    @cached_property
    def history(self) -> ModelHistory:
        retired = pl.read_parquet(self.store.objects.get(name)) if (name := self.inputs.retired) else None
        return history_of(self.snapshot, self.settings, self.inputs.versions, self.models, retired)

    @cached_property
    def whole(self) -> Experience:
        """With the current model's predictions for every cover."""
        return self.snapshot.experience(self.history.predictions())

    @cached_property
    def experience(self) -> Experience:
        """The same without its events, which the first step finds. Whatever speaks of next year rests on this."""
        return self.whole.without(each.window for each in self.figures.events.listed)

    @cached_property
    def whole_table(self) -> ActualExpected:
        """For what the past has cost, events and all."""
        developed = self.work.whole_development
        return ActualExpected(self.whole, developed) if developed else self.table

    @cached_property
    def table(self) -> ActualExpected:
        return ActualExpected(self.experience, self.development)

    @property
    def model(self) -> ModelResult:
        assert self.figures.model, "the first step reads the model's history"
        return self.figures.model

    @property
    def development(self) -> BookDevelopment:
        assert self.work.development, "the first step develops the book"
        return self.work.development

    @cached_property
    def unseen(self) -> Unseen | None:
        return unseen_accidents(self.experience, self.history, self.settings, self.model.regime_from)

    @cached_property
    def segments(self) -> Mapping[str, pl.Series]:
        return segments_for(self.experience, self.settings, self.inputs.versions[0].trained_through)

    @cached_property
    def previous(self) -> RunResult | None:
        return read_result(self.store.objects, self.prior.result) if self.prior.result else None

    def term_on(self, day: date) -> IssuedTerm | None:
        begun = [term for term in self.prior.calibrations if term.effective_from <= day]
        return max(reversed(begun), key=lambda term: term.effective_from, default=None)

    def calibration_in(self, file: str) -> Calibration:
        return Calibration.from_json(self.store.objects.get_json(file))

    @property
    def levels(self) -> dict[str, list[str]]:
        """Those that the model was trained on. They go when the snapshot is erased."""
        with suppress(TamperError):
            if self.inputs.trained_levels:
                return self.store.objects.get_json(self.inputs.trained_levels)
        return self.inputs.levels

    @property
    def findings(self) -> list[Finding]:
        return [each for step in (self.inputs.findings, *self.work.findings.values()) for each in step]

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)
