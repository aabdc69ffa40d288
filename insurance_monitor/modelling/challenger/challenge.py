"""A whole challenge: tune, pick finalists, test, decide, and fit the candidates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from insurance_monitor.config.book import BookSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.errors import ConfigError
from insurance_monitor.modelling.challenger.arms import ARMS, WARM, Arm
from insurance_monitor.modelling.challenger.candidate import Candidate, as_candidate
from insurance_monitor.modelling.challenger.contests import choose_finalist, entrants, hold_contests
from insurance_monitor.modelling.challenger.history import History, build_history, tested_period
from insurance_monitor.modelling.challenger.rebasing import as_relativities
from insurance_monitor.modelling.challenger.results import (
    ChallengeFigures,
    ContestResult,
    Design,
    RebasingFactor,
)
from insurance_monitor.modelling.challenger.trainer import CANDIDATE_BUDGET, Trainer
from insurance_monitor.modelling.challenger.tuning import tune
from insurance_monitor.modelling.challenger.verdict import Baseline, RefitVerdict, decide

SEEDS = 4  # a size cap
LEVEL_CONFIDENCE = 0.99  # a judgement: three levels are shown
Progress = Callable[[str], None]


@dataclass(frozen=True)
class Challenge:
    """``candidates`` are the finalists, fitted again on all the data."""

    verdict: RefitVerdict
    figures: ChallengeFigures
    candidates: dict[str, Candidate]


def challenge(
    table: ActualExpected,
    settings: BookSettings,
    baseline: Baseline,
    segments: Mapping[str, pl.Series],
    has_time: Callable[[], bool] = lambda: True,
    progress: Progress = lambda _: None,
    arms: Sequence[Arm] = ARMS,
) -> Challenge:
    """Tuning stops early once ``has_time`` says no. ``arms`` must include the warm-started ones."""
    if not table.experience.features.width:
        raise ConfigError("[policies] features is empty. List the columns that a challenger may use.")
    history = replace(build_history(table, settings.model.trained_through), indicated=baseline.segments)
    arms = [arm for arm in arms if arm.measure in history.measures]
    arms = [arm for arm in arms if arm.measure in history.contested or arm not in WARM.values()]
    designs, trials, finalists = _prepare(history, settings, arms, has_time, progress)

    trainer = Trainer(history, [fold.train_end for fold in history.tests], settings.bands)
    contests = hold_contests(
        trainer, history.tests, arms, designs, SEEDS, lambda arm: progress(f"Testing {SEEDS} seeds of {arm}")
    )
    final = Trainer(history, [history.tests[-1].test_end], settings.bands, CANDIDATE_BUDGET)
    results: dict[str, ContestResult] = {}
    for measure in history.contested:
        contest = contests[measure]
        scores = {name: contest.scores(name) for name in contest.rates}
        level = table.level(measure, *tested_period(history.tests), LEVEL_CONFIDENCE)
        results[measure] = ContestResult(
            finalist=finalists[measure],
            margins=scores[finalists[measure]].margins,
            level=RebasingFactor(level.value, level.lower, level.upper),
            entrants=list(scores.values()),
            double_lift=contest.double_lift(finalists[measure]),
            design=designs[measure],
            features=trainer.features(measure, designs[measure]),
            champion_errs_on=final.latest[0].changed[measure],
        )
    verdict = decide(results, settings.model.parts, settings.drift.materiality, baseline.factors)

    progress("Fitting the candidates on all the data")
    candidates: dict[str, Candidate] = {}
    for measure in history.contested:
        if measure in settings.model.parts or measure in verdict.replace:
            finalist = next(each for each in entrants(arms, measure) if each.name == finalists[measure])
            refits = [final.refits(arm, designs[arm.measure], seed=0)[0] for arm in finalist.arms]
            if candidate := as_candidate(refits, history.rows.sample(*CANDIDATE_BUDGET.rows)):
                candidates[measure] = candidate
            if measure in verdict.replace:
                rows, worth = final.latest[0].rows, results[measure].margins["rebased"].worth
                rates = np.prod([each.rates(rows.features) for each in refits], axis=0)
                results[measure] = replace(
                    results[measure],
                    gain=baseline.annual_cost and worth * baseline.annual_cost,
                    relativities=as_relativities(measure, rows, rates, segments),
                )
    claims = round(table.outcomes("frequency", *tested_period(history.tests))["actual"].sum())
    return Challenge(
        verdict, ChallengeFigures(history.tuning, history.tests, claims, trials, results), candidates
    )


def _prepare(
    history: History,
    settings: BookSettings,
    arms: Sequence[Arm],
    has_time: Callable[[], bool],
    progress: Progress,
) -> tuple[dict[str, Design], int, dict[str, str]]:
    """The designs, the number of trials behind them, and the finalists. None owes anything to the test year."""
    finalists: dict[str, str] = {measure: WARM[measure].name for measure in history.contested}
    if not (folds := history.tuning):
        return dict.fromkeys(history.measures, Design()), 0, finalists
    progress(f"Tuning on accidents from {folds[0].test_start} to {folds[-1].test_end}")
    trainer = Trainer(history, [fold.train_end for fold in folds], settings.bands)
    designs, trials = tune(trainer, history.rows.between(*tested_period(folds)), has_time)
    if set(arms) <= set(WARM.values()):
        return designs, trials, finalists
    contests = hold_contests(trainer, folds, arms, designs, 1, lambda arm: progress(f"Trying {arm}"))
    return (
        designs,
        trials,
        finalists | {measure: choose_finalist(contest) for measure, contest in contests.items()},
    )
