"""How a calibration's intervals fared on accidents that it had not seen."""

from collections.abc import Mapping
from datetime import date
from itertools import islice
from math import hypot

import numpy as np
import polars as pl

from insurance_monitor.arrays import Ints
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import outcomes_of, supported_targets
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import CoverageTable, by_policy, by_prediction
from insurance_monitor.conformal.results import Judgement, LevelCoverage, Target
from insurance_monitor.conformal.samples import group_codes
from insurance_monitor.conformal.shortfalls import MissCount, coverage_verdicts, miss_counts
from insurance_monitor.development import BookDevelopment
from insurance_monitor.experience import Experience, Targets

TAIL_LEVEL = 0.99  # a judgement: high enough that most policies' cost intervals are more than zero
MAX_FEATURES, MAX_LEVELS = 25, 30  # size caps
# A judgement: misses move about this much faster than amounts. test_corrections.py measures the need for it.
MISS_ELASTICITY = 1.5
# A judgement: past this error in the miss rate, misses no longer move in proportion, so they are shown and not tested.
LARGEST_ERROR = 0.5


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
    ``season`` is how far season and weather may have moved the judged months' claims. It counts as a standard error of
    the miss rate, not as a shift, because each target and level feels it differently.
    """
    years, provisional = tuple(targets.units["accident_year"].unique().sort()), bool(targets.provisional)
    judged = islice((segments or {}).items(), MAX_FEATURES)
    groups = {name: _pooled(labels, targets.units["cover"]) for name, labels in judged}
    results: dict[Target, tuple[LevelCoverage, ...]] = {}
    counts: list[MissCount] = []
    for target in supported_targets(experience, targets):
        if not calibration.can_score(target, experience):
            continue
        predictor = calibration.parts[target].predictor
        sample = outcomes_of(experience, targets, target, predictor.features)
        if not sample.size:
            continue
        deciles = by_prediction(sample)
        parts = {name: by_policy(sample, *each) for name, each in groups.items()}
        development, calibrated = (_development_error(target, each) for each in (targets, calibration))
        shared = hypot(development, calibrated, season)
        for level in dict.fromkeys([settings.level, TAIL_LEVEL]):
            table = CoverageTable(predictor, sample, level, error=development)
            result = LevelCoverage(
                level=level,
                overall=table.overall(),
                deciles=table.rows(deciles),
                segments={name: table.rows(each) for name, each in parts.items()},
                claimants=table.summary().claimants,
                baseline=table.summary(predictor.baseline(sample.thinned.risks, level)),
                provisional=provisional,
            )
            results[target] = (*results.get(target, ()), result)
            if max(development, calibrated) <= LARGEST_ERROR:
                counts += miss_counts(result, target, predictor.size, shared)
    partial = any(experience.as_of < date(year, 12, 31) for year in years)
    undeveloped = tuple(target for target in results if all(each.target != target for each in counts))
    return Judgement(years, provisional, partial, results, tuple(coverage_verdicts(counts)), undeveloped)


def shared_swing(development: BookDevelopment, year: int, weather: float) -> float:
    """A ``season`` for :func:`judge`. The year judged and the year calibrated on have each had their own ``weather``."""
    season = float(development.season[12 * (year - development.first_year) :][:12].mean()) - 1
    return hypot(season, weather, weather)


def _pooled(labels: pl.Series, covers: pl.Series) -> tuple[list[str], Ints]:
    """Each judged cover's group, with all but the commonest labels pooled."""
    names, codes = group_codes(labels.gather(covers), MAX_LEVELS)
    by_cover = np.zeros(len(labels), np.int8)
    by_cover[covers.to_numpy()] = codes
    return names, by_cover


def _development_error(target: Target, source: Targets | Calibration) -> float:
    """The standard error that development adds to the miss rate, as a share of it."""
    return max(0 if target == "count" else MISS_ELASTICITY * source.amount_error, source.count_error)
