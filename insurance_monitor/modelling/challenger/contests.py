"""Walks every arm forward through some folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.modelling.challenger.arms import PLAIN, WARM, Arm
from insurance_monitor.modelling.challenger.history import tested_period
from insurance_monitor.modelling.challenger.results import Design
from insurance_monitor.modelling.challenger.scoring import BASELINES, CLEAR_LEAD, Contest
from insurance_monitor.modelling.challenger.trainer import Trainer
from insurance_monitor.validation.folds import Fold


@dataclass(frozen=True)
class Entrant:
    """One arm, or for cost a frequency arm times a severity arm."""

    arms: tuple[Arm, ...]

    @property
    def name(self) -> str:
        return " × ".join([*(arm.method for arm in self.arms[:-1]), self.arms[-1].name])


def entrants(arms: Sequence[Arm], measure: str) -> list[Entrant]:
    """Arms are multiplied only with their like: banded with banded, and warm-started with warm-started."""
    pairs = product(*([arm for arm in arms if arm.measure == part] for part in ("frequency", "severity")))
    alike = [pair for pair in pairs if len({(arm.banded, arm in WARM.values()) for arm in pair}) == 1]
    return [Entrant((arm,)) for arm in arms if arm.measure == measure] + [
        Entrant(pair) for pair in alike if measure == "cost"
    ]


def hold_contests(
    trainer: Trainer,
    folds: list[Fold],
    arms: Sequence[Arm],
    designs: Mapping[str, Design],
    seeds: int,
    progress: Callable[[str], None],
) -> dict[str, Contest]:
    """A contest for each measure that the champion predicts."""
    history = trainer.history
    tests = [history.rows.between(*fold.test) for fold in folds]
    rows = history.rows.between(*tested_period(folds))
    rates: dict[Arm, Floats] = {}
    for n, arm in enumerate(arms, 1):
        progress(f"{arm.name} ({n} of {len(arms)})")
        walks = [
            zip(trainer.refits(arm, designs[arm.measure], seed), tests, strict=True) for seed in range(seeds)
        ]
        rates[arm] = np.array(
            [np.concatenate([refit.rates(test.features) for refit, test in walk]) for walk in walks]
        )

    contests: dict[str, Contest] = {}
    for measure in history.contested:
        scored = rows.column("claims") > 0 if measure == "severity" else slice(None)
        baselines = trainer.baselines(measure, [test.of(measure) for test in tests])
        entered = {
            each.name: np.prod([rates[arm][:, scored] for arm in each.arms], axis=0)
            for each in entrants(arms, measure)
        }
        contests[measure] = Contest(
            measure, rows.of(measure), {name: each[None] for name, each in baselines.items()} | entered
        )
    return contests


def choose_finalist(contest: Contest) -> str:
    """The warm start, unless the plain arm leads by its noise or another beats the better of them clearly.

    Those two are favoured, by judgement, because they can be saved exactly as tested.
    """
    warm, plain = WARM[contest.measure].name, PLAIN[contest.measure].name
    leader = plain if plain in contest.rates and contest.margin(plain, warm).multiple > 1 else warm
    margins = {name: contest.margin(name, leader) for name in contest.rates if name not in BASELINES}
    winners = [name for name, margin in margins.items() if margin.multiple >= CLEAR_LEAD]
    return max(winners, key=lambda name: margins[name].saved, default=leader)
