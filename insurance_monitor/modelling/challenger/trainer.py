"""Everything that is learnt from the rows before a date: rankings, bands, and the arms themselves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.config.bands import BandSettings
from insurance_monitor.modelling.bands import Banding, Outcome, fit_bands, rank_features
from insurance_monitor.modelling.bands.outcome import Kind
from insurance_monitor.modelling.challenger import rebasing
from insurance_monitor.modelling.challenger.arms import COPYING, ERROR_WEIGHTED, PLAIN, WARM, Arm, Refit
from insurance_monitor.modelling.challenger.history import History, latest_year
from insurance_monitor.modelling.challenger.results import Design
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.challenger.scoring import BASELINES

# Size caps: rows with and without a claim, and the features that an update may use.
RANKING_ROWS, RECENT_ROWS, COPIED_ROWS = (120_000, 240_000), (25_000, 50_000), (3_000, 25_000)
MOST_CHANGED = 8


@dataclass(frozen=True)
class Budget:
    """What fitting a shape may spend: the most ``rows`` with and without a claim, and CatBoost's ``parameters``."""

    rows: tuple[int, int]
    parameters: Mapping[str, float] = field(default_factory=dict)


# Size caps. A challenge fits about a hundred shapes to compare the arms, and two or three to keep.
CONTEST_BUDGET = Budget((40_000, 30_000), {"learning_rate": 0.25, "early_stopping_rounds": 8})
CANDIDATE_BUDGET = Budget((40_000, 80_000))


@dataclass(frozen=True)
class Latest:
    """The last year before a cut-off, and for each measure the features on which the champion erred in it."""

    rows: Rows
    changed: dict[str, list[str]]


@dataclass
class Trainer:
    """Shapes are learnt up to the first of the ``cut_offs``, and brought up to date at each of them."""

    history: History
    cut_offs: list[date]
    settings: BandSettings
    budget: Budget = CONTEST_BUDGET
    _frequencies: dict[tuple[bool, int], Refit] = field(default_factory=dict)
    _copies: dict[str, Refit] = field(default_factory=dict)
    _samples: dict[int, Rows] = field(default_factory=dict)

    @cached_property
    def training(self) -> Rows:
        return self.history.rows.between(date.min, self.cut_offs[0])

    @cached_property
    def rankings(self) -> dict[str, list[Banding]]:
        """Useful features first. One that stays whole may still matter beside others, and a redundant one least."""
        rankings, sample = {}, self.training.sample(*RANKING_ROWS)
        for measure in self.history.measures:
            rows = sample.of(measure)
            outcome = _outcome(rows, measure, 1.0, rows.table["start"])
            bandings = {each.feature: each for each in fit_bands(rows.features, outcome, self.settings)}
            ranked = rank_features(rows.features, outcome, list(bandings.values()))
            ranked.sort(key=lambda each: each.repeats is not None)
            rankings[measure] = [bandings[each.feature] for each in ranked][: Design.features]
        return rankings

    @cached_property
    def latest(self) -> list[Latest]:
        return [self._latest(cut_off) for cut_off in self.cut_offs]

    def features(self, measure: str, design: Design) -> list[str]:
        return [each.feature for each in self.rankings[measure][: design.features]]

    def shape(self, arm: Arm, design: Design, seed: int) -> Refit:
        used = self.features(arm.measure, design)
        start = (
            self._copy_of_champion(arm.measure)
            if arm in WARM.values()
            else Refit(self._columns(arm.measure, used), arm.banded)
        )
        rows = self._sample(seed).of(arm.measure)
        emphasis = self._frequency_errors(rows, arm.banded, seed) if arm.method == ERROR_WEIGHTED else 1.0
        parameters = {"depth": design.depth, "l2_leaf_reg": design.l2_leaf_reg, **self.budget.parameters}
        refit = start.boosted(arm, rows, used, seed, emphasis, **parameters)
        if arm._replace(banded=False) == PLAIN["frequency"]:
            self._frequencies[arm.banded, seed] = refit
        return refit

    def refits(self, arm: Arm, design: Design, seed: int) -> list[Refit]:
        """The arm as it stands at each cut-off."""
        shape = self.shape(arm, design, seed)
        return [
            shape.updated(arm, each.rows.of(arm.measure), each.changed[arm.measure], seed)
            for each in self.latest
        ]

    def baselines(self, measure: str, tests: Iterable[Rows]) -> Mapping[str, Floats]:
        """The constant and the rebased champion take their levels from the same rows as the arms."""
        constant, champion, rebased = [], [], []
        for each, test in zip(self.latest, tests, strict=True):
            recent = each.rows.of(measure)
            constant.append(np.full(test.table.height, recent.ae_ratio(measure, 1.0)))
            champion.append(test.column(measure))
            rebased.append(rebasing.rebased(measure, recent, test, self.history.indicated.get(measure, ())))
        return dict(zip(BASELINES, map(np.concatenate, (constant, champion, rebased)), strict=True))

    def _sample(self, seed: int) -> Rows:
        if seed not in self._samples:
            self._samples[seed] = self.training.sample(*self.budget.rows, seed)
        return self._samples[seed]

    def _columns(self, measure: str, used: list[str]) -> tuple[Banding, ...]:
        """Those and the features that an update will need. One too weak to be ranked has no bands."""
        names = dict.fromkeys([*used, *(name for each in self.latest for name in each.changed[measure])])
        known = {each.feature: each for each in self.rankings[measure]}
        return tuple(known.get(name, Banding(name, True, ())) for name in names)

    def _copy_of_champion(self, measure: str) -> Refit:
        """Trees fitted to its latest predictions, so that a champion given as a column can be built on too."""
        if measure not in self._copies:
            used = self.features(measure, Design())
            rows = self.latest[0].rows.sample(*COPIED_ROWS)
            # Every policy has a predicted severity, whether or not it has claimed.
            policies = replace(
                rows, table=rows.table.with_columns(claims=pl.col(measure) * pl.col("exposure"))
            )
            blank = Refit(self._columns(measure, used), banded=False)
            self._copies[measure] = blank.boosted(PLAIN["frequency"], policies, used, 0, **COPYING)
        return self._copies[measure]

    def _frequency_errors(self, rows: Rows, banded: bool, seed: int) -> Floats:
        refit = self._frequencies.get((banded, seed)) or self.shape(
            PLAIN["frequency"]._replace(banded=banded), Design(), seed
        )
        expected = rows.column("exposure") * refit.rates(rows.features)
        return np.abs(rows.column("claims") - expected) + 1e-6  # a floor, since a weight is divided by

    def _latest(self, cut_off: date) -> Latest:
        year = self.history.rows.between(*latest_year(cut_off))
        changed: dict[str, list[str]] = {}
        for measure in self.history.contested:
            rows = year.of(measure)
            # Rows are held out at random, or a change late in the year would fail to hold in its start.
            outcome = _outcome(rows, measure, rows.column(measure), None)
            ranked = rank_features(rows.features, outcome, fit_bands(rows.features, outcome, self.settings))
            changed[measure] = [each.feature for each in ranked if each.useful][:MOST_CHANGED]
        anywhere = list(dict.fromkeys(name for names in changed.values() for name in names))
        changed = dict.fromkeys(self.history.measures, anywhere) | changed | {"cost": anywhere}
        return Latest(year.sample(*RECENT_ROWS), changed)


def _outcome(rows: Rows, measure: str, rates: Floats | float, time: object) -> Outcome:
    kind: Kind = "frequency" if measure == "frequency" else "amount"
    return Outcome.of(rows.totals(measure), kind, rows.weights(measure) * rates, time)
