"""How a calibration's intervals fared on accidents that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import outcomes_of, supported_targets
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import Groups, Tally, Trial, records
from insurance_monitor.conformal.samples import Indices, Target, group_codes
from insurance_monitor.conformal.shortfalls import Cell, coverage_findings
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding

TAIL_LEVEL = 0.99
MAX_LEVELS = 30
OTHER = "(other)"
# Standard errors of the miss rate on a stable book, as shares of it.
MONTHLY_NOISE = 0.04
YEARLY_NOISE = 0.03
SEASON = 0.12


@dataclass(frozen=True)
class Judgement:
    years: tuple[int, ...]
    provisional: bool
    partial: bool
    results: dict[Target, list[dict[str, Any]]]
    findings: list[Finding]

    def figures(self) -> dict[str, Any]:
        """For each target, a list with one result a level."""
        return {
            "years": list(self.years),
            "provisional": self.provisional,
            "partial": self.partial,
            "targets": self.results,
        }


def judged_levels(settings: IntervalSettings) -> list[float]:
    return list(dict.fromkeys([settings.level, TAIL_LEVEL]))


def tallies(calibration: Calibration, experience: Experience, targets: Targets) -> dict[Target, Tally]:
    """The outcomes of each target that the calibration has intervals for."""
    found = {}
    for target in supported_targets(experience, targets):
        if target not in calibration.parts:
            continue
        predictor = calibration.parts[target].predictor
        tally = Tally(outcomes_of(experience, targets, target, predictor.features))
        # A change of model or features since the calibration can leave it nothing to score with.
        same_inputs = predictor.uses_frequency == (tally.outcomes.risks.frequency is not None)
        if same_inputs and set(predictor.features) <= set(experience.features.columns) and tally.sample.size:
            found[target] = tally
    return found


def judge(
    calibration: Calibration,
    experience: Experience,
    targets: Targets,
    settings: IntervalSettings,
    *,
    segments: Mapping[str, pl.Series] | None = None,
) -> Judgement:
    """Tabulate coverage at the book's level and at 99%, and test it against what is attainable.

    ``segments`` holds label series that run row for row with ``experience.covers``.
    """
    years = tuple(targets.units["accident_year"].unique().sort())
    elapsed = _years_elapsed(years, experience.as_of)
    coded = {
        name: _pooled(labels.gather(targets.units["cover"]), targets, experience)
        for name, labels in (segments or {}).items()
    }
    results: dict[Target, list[dict[str, Any]]] = {}
    cells: list[Cell] = []
    for target, tally in tallies(calibration, experience, targets).items():
        predictor, cover = calibration.parts[target].predictor, tally.outcomes.policy
        groups = {name: tally.by(names, codes[cover]) for name, (names, codes) in coded.items()}
        development = _development_error(target, targets)
        shared = float(
            np.hypot.reduce([development, _development_error(target, calibration), _noise(elapsed)])
        )
        for level in judged_levels(settings):
            result = _result(Trial(predictor, tally.sample, level, error=development), tally, groups)
            results.setdefault(target, []).append(result | {"provisional": targets.provisional})
            cells += Cell.all_in(result, target, predictor.size, shared)
    return Judgement(
        years,
        targets.provisional,
        elapsed % 1 > 0,
        results,
        coverage_findings(cells, years, targets.provisional),
    )


def _result(trial: Trial, tally: Tally, segments: Mapping[str, Groups]) -> dict[str, Any]:
    return {
        "level": trial.level,
        "overall": records(trial.table(tally.overall))[0],
        "deciles": records(trial.table(tally.deciles)),
        "segments": {name: records(trial.table(groups)) for name, groups in segments.items()},
        "claimants": trial.summary()["claimants"],
        "baseline": trial.summary(trial.predictor.baseline(trial.sample.risks, trial.level)),
    }


def _pooled(labels: pl.Series, targets: Targets, experience: Experience) -> tuple[list[str], Indices]:
    """Each judged cover's group, with all but the commonest labels pooled."""
    names, codes = group_codes(labels)
    if len(names) > MAX_LEVELS:
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: MAX_LEVELS - 1])
        place = np.full(len(names), len(common))
        place[common] = np.arange(len(common))
        names, codes = [names[at] for at in common] + [OTHER], place[codes]
    by_cover = np.zeros(experience.covers.height, np.int8)
    by_cover[targets.units["cover"].to_numpy()] = codes
    return names, by_cover


def _years_elapsed(years: tuple[int, ...], as_of: date) -> float:
    return sum(min(((as_of - date(year, 1, 1)).days + 1) / 365, 1) for year in years)


def _development_error(target: Target, source: Targets | Calibration) -> float:
    """Far out in a skewed tail, misses move about one and a half times as fast as amounts."""
    return source.count_error if target == "count" else max(1.5 * source.amount_error, source.count_error)


def _noise(years: float) -> float:
    """What moves a stable book's misses: good and bad months and years, and the season of a part year."""
    years = max(years, 1 / 12)
    return float(
        np.hypot.reduce([MONTHLY_NOISE / np.sqrt(12 * years), YEARLY_NOISE, SEASON * np.sinc(years)])
    )
