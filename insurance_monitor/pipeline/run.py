"""One run: its recorded inputs, and the results of the steps taken so far."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, Self

import polars as pl

from insurance_monitor.config.book import Book, validated
from insurance_monitor.conformal import Calibration
from insurance_monitor.development import BookDevelopment, develop_book
from insurance_monitor.documents import to_json
from insurance_monitor.errors import StoreError, TamperError
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.modelling.pricing import PricingModel, predict
from insurance_monitor.pipeline.books import load_models
from insurance_monitor.pipeline.segments import segments_for
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.store import Store

Document = dict[str, Any]


class Issued(NamedTuple):
    """It no longer ``stands`` once it has been revoked, or its month restated."""

    effective_from: str
    calibration: Calibration
    stands: bool


@dataclass
class Run:
    """All that a step may read. It comes from the store alone, so any run can be replayed.

    ``inputs`` names the snapshot, settings and models, and under ``prior`` what earlier months left.
    ``steps`` holds each finished step's ``figures`` and ``findings``, as JSON.
    """

    store: Store
    inputs: Document
    steps: dict[str, Document] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.inputs["run_id"]

    @property
    def as_of(self) -> date:
        return date.fromisoformat(self.inputs["as_of"])

    @property
    def seed(self) -> int:
        return self.experience.as_of.toordinal()

    @cached_property
    def settings(self) -> Book:
        return validated(Book, self.inputs["settings"], f"the settings of run {self.id}")

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.load(self.store.objects, self.inputs["snapshot"]).without_ids()

    @cached_property
    def models(self) -> dict[str, PricingModel]:
        return load_models(
            self.settings,
            {target: self.store.objects.get(name) for target, name in self.inputs["models"].items()},
        )

    @cached_property
    def experience(self) -> Experience:
        return self.snapshot.experience(predict(self.snapshot.policies, self.snapshot.features, self.models))

    @cached_property
    def development(self) -> BookDevelopment:
        return develop_book(self.experience, self.settings.development)

    @cached_property
    def segments(self) -> Mapping[str, pl.Series]:
        return segments_for(self.experience, self.settings)

    @cached_property
    def previous(self) -> Document | None:
        """The result of the last completed run before this date."""
        name = self.inputs["prior"]["result"]
        return self.store.objects.get_json(name) if name else None

    @property
    def open_alerts(self) -> list[Finding]:
        return [Finding.from_json(alert) for alert in self.inputs["prior"]["open_alerts"]]

    def issued_on(self, day: date) -> Issued | None:
        """The calibration that was in force on a date."""
        begun = [
            term for term in self.inputs["prior"]["calibrations"] if term["effective_from"] <= day.isoformat()
        ]
        term = max(reversed(begun), key=lambda term: term["effective_from"], default=None)
        if not term or not term["file"]:
            return None
        return Issued(term["effective_from"], self.calibration_in(term["file"]), term["stands"])

    @property
    def last_issued(self) -> Calibration | None:
        """The newest calibration of an earlier month to have been put in force."""
        terms = self.inputs["prior"]["calibrations"]
        return self.calibration_in(terms[-1]["file"]) if terms and terms[-1]["file"] else None

    def calibration_in(self, file: str) -> Calibration:
        return Calibration.from_json(self.store.objects.get_json(file))

    @property
    def levels(self) -> dict[str, list[str]]:
        """Those that the model was trained on. They go when the snapshot is erased."""
        if "levels" in self.inputs:  # format 1
            return self.inputs["levels"]
        with suppress(TamperError):
            return self.store.objects.get_json(self.inputs["trained_levels"])
        return {}

    @property
    def findings(self) -> list[Finding]:
        sections = [self.inputs["intake"], *self.steps.values()]
        return [Finding.from_json(finding) for section in sections for finding in section["findings"]]

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    def save(self) -> None:
        """Leaves the run for the next task, which may be on another worker."""
        state = json.dumps(to_json({"inputs": self.inputs, "steps": self.steps}))
        write_whole(self.store.work_folder(self.id) / "run.json", state.encode())

    @classmethod
    def resume(cls, store: Store, run_id: str) -> Self:
        try:
            return cls(store, **json.loads((store.work_folder(run_id) / "run.json").read_bytes()))
        except FileNotFoundError:
            raise StoreError(
                f"Run {run_id} is not in progress. Start it again from its first step."
            ) from None
