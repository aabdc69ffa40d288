"""How a calibration's intervals fared on accidents that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import hypot
from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import outcomes_of, supported_targets
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import Groups, Tally, Trial, records
from insurance_monitor.conformal.samples import Target, group_codes
from insurance_monitor.conformal.shortfalls import Cell, coverage_findings
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding

TAIL_LEVEL = 0.99
MAX_SEGMENTED = 25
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


def tallies(experience: Experience, targets: Targets, *calibrations: Calibration) -> dict[Target, Tally]:
    """The outcomes of each target that all these calibrations can give intervals for."""
    found = {}
    for target in supported_targets(experience, targets):
        if any(target not in calibration.parts for calibration in calibrations):
            continue
        predictors = [calibration.parts[target].predictor for calibration in calibrations]
        features = sorted({name for predictor in predictors for name in predictor.features})
        # A change of model or features since a calibration was made can leave it nothing to score with.
        if not set(features) <= set(experience.features.columns):
            continue
        tally = Tally(outcomes_of(experience, targets, target, features))
        with_frequency = tally.outcomes.risks.frequency is not None
        if tally.sample.size and all(predictor.uses_frequency == with_frequency for predictor in predictors):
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

    ``segments`` holds label series that run row for row with ``experience.covers``. The first 25 are used.
    """
    years = tuple(targets.units["accident_year"].unique().sort())
    elapsed = _years_elapsed(years, experience.as_of)
    judged = islice((segments or {}).items(), MAX_SEGMENTED)
    coded = {name: _pooled(labels, targets.units["cover"]) for name, labels in judged}
    results: dict[Target, list[dict[str, Any]]] = {}
    cells: list[Cell] = []
    for target, tally in tallies(experience, targets, calibration).items():
        predictor, cover = calibration.parts[target].predictor, tally.outcomes.policy
        groups = {name: tally.by(names, codes[cover]) for name, (names, codes) in coded.items()}
        development = _development_error(target, targets)
        shared = hypot(development, _development_error(target, calibration), _noise(elapsed))
        for level in judged_levels(settings):
            result = _result(Trial(predictor, tally.sample, level, error=development), tally, groups)
            results.setdefault(target, []).append(result | {"provisional": targets.provisional})
            cells += Cell.all_in(result, target, predictor.size, shared)
    partial = any(experience.as_of < date(year, 12, 31) for year in years)
    findings = coverage_findings(cells, years, targets.provisional)
    return Judgement(years, targets.provisional, partial, results, findings)


def _result(trial: Trial, tally: Tally, segments: Mapping[str, Groups]) -> dict[str, Any]:
    return {
        "level": trial.level,
        "overall": records(trial.table(tally.overall))[0],
        "deciles": records(trial.table(tally.deciles)),
        "segments": {name: records(trial.table(groups)) for name, groups in segments.items()},
        "claimants": trial.summary()["claimants"],
        "baseline": trial.summary(trial.predictor.baseline(trial.sample.risks, trial.level)),
    }


def _pooled(labels: pl.Series, covers: pl.Series) -> tuple[list[str], np.ndarray]:
    """Each judged cover's group, with all but the commonest labels pooled."""
    names, codes = group_codes(labels.gather(covers))
    if len(names) > MAX_LEVELS:
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: MAX_LEVELS - 1])
        place = np.full(len(names), len(common))
        place[common] = np.arange(len(common))
        names, codes = [names[at] for at in common] + [OTHER], place[codes]
    by_cover = np.zeros(len(labels), np.int8)
    by_cover[covers.to_numpy()] = codes
    return names, by_cover


def _years_elapsed(years: tuple[int, ...], as_of: date) -> float:
    return sum(min(((as_of - date(year, 1, 1)).days + 1) / 365, 1) for year in years)


def _development_error(target: Target, source: Targets | Calibration) -> float:
    """Far out in a skewed tail, misses move about one and a half times as fast as amounts."""
    return source.count_error if target == "count" else max(1.5 * source.amount_error, source.count_error)


def _noise(years: float) -> float:
    """What moves a stable book's misses: good and bad months and years, and the season of a part year."""
    years = max(years, 1 / 12)
    return hypot(MONTHLY_NOISE / (12 * years) ** 0.5, YEARLY_NOISE, SEASON * np.sinc(years))
