"""How a calibration's intervals fared on accidents that it had not seen."""

from collections.abc import Mapping
from datetime import date
from itertools import islice
from math import hypot

import numpy as np
import polars as pl

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import outcomes_of, supported_targets
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import Groups, Tally, Trial
from insurance_monitor.conformal.results import Judgement, LevelCoverage, Target
from insurance_monitor.conformal.samples import group_codes
from insurance_monitor.conformal.shortfalls import Cell, coverage_verdicts
from insurance_monitor.experience import Experience, Targets

TAIL_LEVEL = 0.99
MAX_SEGMENTED = 25
MAX_LEVELS = 30
OTHER = "(other)"
# Standard errors of the miss rate on a stable book, as shares of it.
MONTHLY_NOISE = 0.04
YEARLY_NOISE = 0.03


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
    season: float = 0.0,
) -> Judgement:
    """Tabulate coverage at the book's level and at 99%, and test it against what is attainable.

    ``segments`` holds label series that run row for row with ``experience.covers``. The first 25 are used.
    ``season`` is the judged months' seasonal index less 1. It counts as a standard error of the miss rate,
    not as a shift, because each target and level feels it differently.
    """
    years = tuple(targets.units["accident_year"].unique().sort())
    elapsed = _years_elapsed(years, experience.as_of)
    judged = islice((segments or {}).items(), MAX_SEGMENTED)
    coded = {name: _pooled(labels, targets.units["cover"]) for name, labels in judged}
    results: dict[Target, tuple[LevelCoverage, ...]] = {}
    cells: list[Cell] = []
    for target, tally in tallies(experience, targets, calibration).items():
        predictor, cover = calibration.parts[target].predictor, tally.outcomes.policy
        groups = {name: tally.by(names, codes[cover]) for name, (names, codes) in coded.items()}
        development = _development_error(target, targets)
        shared = hypot(development, _development_error(target, calibration), _noise(elapsed), season)
        trials = (Trial(predictor, tally.sample, at, error=development) for at in judged_levels(settings))
        results[target] = tuple(_result(trial, tally, groups, targets.provisional) for trial in trials)
        for result in results[target]:
            cells += Cell.all_in(result, target, predictor.size, shared)
    partial = any(experience.as_of < date(year, 12, 31) for year in years)
    return Judgement(years, bool(targets.provisional), partial, results, tuple(coverage_verdicts(cells)))


def _result(trial: Trial, tally: Tally, segments: Mapping[str, Groups], provisional: bool) -> LevelCoverage:
    return LevelCoverage(
        level=trial.level,
        overall=trial.rows(tally.overall)[0],
        deciles=trial.rows(tally.deciles),
        segments={name: trial.rows(groups) for name, groups in segments.items()},
        claimants=trial.summary().claimants,
        baseline=trial.summary(trial.predictor.baseline(trial.sample.risks, trial.level)),
        provisional=bool(provisional),
    )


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
    """What moves a stable book's misses: good and bad months and years."""
    years = max(years, 1 / 12)
    return hypot(MONTHLY_NOISE / (12 * years) ** 0.5, YEARLY_NOISE)
