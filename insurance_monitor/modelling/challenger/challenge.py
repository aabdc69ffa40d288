"""A whole challenge: tune, pick finalists, test, decide, and fit the candidates."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from insurance_monitor.config.book import BookSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.errors import ConfigError
from insurance_monitor.experience import Experience
from insurance_monitor.metrics import Estimate
from insurance_monitor.modelling.challenger.arms import ARMS, WARM, Arm
from insurance_monitor.modelling.challenger.candidate import Candidate, as_candidate
from insurance_monitor.modelling.challenger.contests import choose_finalist, entrants, hold_contests
from insurance_monitor.modelling.challenger.history import History, build_history, tested_period
from insurance_monitor.modelling.challenger.scoring import Contest
from insurance_monitor.modelling.challenger.trainer import TRAINING_ROWS, Design, Trainer
from insurance_monitor.modelling.challenger.tuning import tune
from insurance_monitor.modelling.challenger.verdict import Verdict, decide

SEEDS = 4
Progress = Callable[[str], None]


@dataclass(frozen=True)
class Challenge:
    """``figures`` are ready for JSON. ``candidates`` are the finalists, fitted again on all the data."""

    verdict: Verdict
    figures: dict[str, Any]
    candidates: dict[str, Candidate]


def challenge(
    experience: Experience,
    settings: BookSettings,
    has_time: Callable[[], bool] = lambda: True,
    progress: Progress = lambda _: None,
    arms: Sequence[Arm] = ARMS,
) -> Challenge:
    """Tuning stops early once ``has_time`` says no. ``arms`` must include the warm-started ones."""
    if not experience.features.width:
        raise ConfigError("[policies] features is empty. List the columns that a challenger may use.")
    table = ActualExpected(experience, develop_book(experience, settings.development))
    history = build_history(table, settings.model.trained_through)
    arms = [
        arm
        for arm in arms
        if arm.measure in (history.contested if arm in WARM.values() else history.measures)
    ]
    designs, trials, finalists = _prepare(history, settings, arms, has_time, progress)

    trainer = Trainer(history, [fold.train_end for fold in history.tests], settings.bands)
    contests = hold_contests(
        trainer, history.tests, arms, designs, SEEDS, lambda arm: progress(f"Testing {SEEDS} seeds of {arm}")
    )
    results = {
        measure: _result(
            contest, finalists[measure], table.level(measure, *tested_period(history.tests), 0.99)
        )
        for measure, contest in contests.items()
    }
    verdict = decide(results, settings.model.predictions, settings.drift.materiality)

    progress("Fitting the candidates on all the data")
    final, candidates = Trainer(history, [history.tests[-1].test_end], settings.bands), {}
    for measure in results:
        if measure in settings.model.predictions or measure in verdict.replace:
            finalist = next(each for each in entrants(arms, measure) if each.name == finalists[measure])
            refits = [final.refits(arm, designs[arm.measure], seed=0)[0] for arm in finalist.arms]
            if candidate := as_candidate(refits, history.rows.sample(*TRAINING_ROWS)):
                candidates[measure] = candidate
        results[measure] |= {
            "design": asdict(designs[measure]),
            "features": [each.feature for each in trainer.rankings[measure][: designs[measure].features]],
            "champion_errs_on": final.latest[0].changed[measure],
        }
    figures = {
        "tuning_folds": [asdict(fold) for fold in history.tuning],
        "test_folds": [asdict(fold) for fold in history.tests],
        "test_claims": round(next(iter(contests.values())).rows.totals("frequency").sum()),
        "trials": trials,
        "contests": results,
    }
    return Challenge(verdict, figures, candidates)


def _prepare(
    history: History,
    settings: BookSettings,
    arms: Sequence[Arm],
    has_time: Callable[[], bool],
    progress: Progress,
) -> tuple[dict[str, Design], int, dict[str, str]]:
    """The designs, the number of trials behind them, and the finalists. None owes anything to the test year."""
    finalists = {measure: WARM[measure].name for measure in history.contested}
    if not (folds := history.tuning):
        return dict.fromkeys(history.measures, Design()), 0, finalists
    progress(f"Tuning on accidents from {folds[0].test_start} to {folds[-1].test_end}")
    trainer = Trainer(history, [fold.train_end for fold in folds], settings.bands)
    designs, trials = tune(trainer, history.rows.between(folds[0].test_start, folds[-1].test_end), has_time)
    if set(arms) <= set(WARM.values()):
        return designs, trials, finalists
    heats = hold_contests(trainer, folds, arms, designs, 1, lambda arm: progress(f"Trying {arm}"))
    return designs, trials, finalists | {measure: choose_finalist(heat) for measure, heat in heats.items()}


def _result(contest: Contest, finalist: str, level: Estimate) -> dict[str, Any]:
    scores = {name: contest.scores(name) for name in contest.rates}
    return {
        "finalist": finalist,
        "margins": scores[finalist]["margins"],
        "level": {"factor": level.value, "lower": level.lower, "upper": level.upper},
        "entrants": list(scores.values()),
        "double_lift": contest.double_lift(finalist),
    }
