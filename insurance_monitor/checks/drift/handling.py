"""The ``development`` check: changes in claims handling, and what they can pass themselves off as."""

from dataclasses import dataclass, replace

import numpy as np

from insurance_monitor.arrays import divide
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Remark
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.checks.drift.verdicts import VAGUE, Tested
from insurance_monitor.development.changes import Z_CHANGE, Check, HandlingTest
from insurance_monitor.development.reporting import Speed, likeliest_speed
from insurance_monitor.findings import Advice
from insurance_monitor.metrics import Estimate

# Judgements: the least change in each figure that is worth an alert.
MATERIAL: dict[Check, float] = {
    "reporting": np.log(1.25),
    "reserving": np.log(1.1),
    "settlement": np.log(1.2),
}
Z_SUSPECT = 2.75  # a judgement: the score at which an unconfirmed change in handling casts doubt on severity
# Judgements: the months in which unreported claims halve on a short and on a long tail, and the share that they may be.
UNREPORTED = {1.0: 0.7, 6.0: 0.35}
USUAL_EVENT_LOAD = np.log(
    1.25
)  # a judgement: the most that a model of homes holds for events not in its history
SUSPECTS: dict[Check, Remark] = {"reserving": "may_be_reserving", "settlement": "may_be_settlement"}


@dataclass(frozen=True)
class Handling:
    """Development has diagnosed the changes, and the A/E table allows for them. This judges what is left."""

    history: RecentExperience

    @property
    def tests(self) -> dict[Check, HandlingTest]:
        return self.history.table.development.handling.tests

    def allow_for(self, measure: Portion) -> RatioSeries:
        """The measure's series, with its restated periods in doubt: wholly so, if they were left as they were."""
        table, grid, series = self.history.table, self.history.grid, measure.series
        errors = grid.by_period(table.emergence[measure.kind].restatement_errors) / grid.months
        settings = table.development.settings
        if (not settings.restate or (settings.pattern and measure.kind != "frequency")) and any(
            test.significant and (test.check == "reporting" or measure.kind != "frequency")
            for test in self.tests.values()
        ):
            errors = np.abs(1 - grid.by_period(table.emergence[measure.kind].shares) / grid.months)
        if not errors.any():
            return series
        series = series.with_correlated_errors(errors, np.abs(errors))
        return replace(series, variance=series.variance + errors**2)

    def could_explain(self, alert: DriftVerdict, measure: Portion) -> bool:
        """Whether handling changed near an alert's onset, in the direction that would have raised it."""
        table, grid = self.history.table, self.history.grid
        since = grid.first_from(alert.figures.since or table.experience.as_of)
        correction = grid.by_period(table.emergence[measure.kind].correction)[since:].sum()
        onsets = (grid.first_from(test.since) for test in self.tests.values() if test.significant)
        return bool(correction * (alert.figures.change or 0) > 0) and any(
            abs(since - each) <= grid.per_year for each in onsets
        )

    def doubt(self, measure: Portion, tested: Tested, figures: DriftFigures) -> Remark | None:
        """Why a new failure may yet prove to be no error in the model."""
        history, sign, grid = self.history, tested.sign, self.history.grid
        found = {test.check for test in self.tests.values() if test.significant}
        is_unloaded = (
            history.climate == "property" and history.settings.event_load is None and not figures.step
        )
        if is_unloaded and sign < 0 and measure.per_year and tested.level.median > -USUAL_EVENT_LOAD:
            return "may_be_event_load"
        if not history.claims.delay.any():
            age = np.arange(grid.size * grid.months)[::-1].reshape(grid.size, -1) + 0.5
            errors = tuple(
                share * (0.5 ** (age / months)).mean(axis=1) for months, share in UNREPORTED.items()
            )
            is_complete = history.experience.final and not history.experience.dated
            if sign < 0 and measure.per_year and not is_complete and tested.excused(errors=errors):
                return "may_be_unreported"
        elif measure.per_year and "reporting" not in found and figures.step and figures.since:
            onset = grid.first_from(figures.since)
            for speed in (
                Speed(history.claims, onset, False),
                likeliest_speed(history.claims, onset, [True]),
            ):
                if tested.excused(divide(speed.reported(speed.excusing(sign)), speed.reported(1.0), 1.0)):
                    return "may_be_reporting"
        if measure.kind == "frequency":
            return None
        for check, remark in SUSPECTS.items():
            test = self.tests.get(check)
            recent = (
                test
                and not test.significant
                and history.grid.first_from(test.since) >= history.grid.last_year
            )
            if (
                test
                and recent
                and sign * test.z > Z_SUSPECT
                and abs(test.size) > abs(tested.level.median) / 2
            ):
                return remark
        return None

    def findings(self) -> list[DriftVerdict]:
        return [self._finding(check) for check in MATERIAL]

    def _finding(self, check: Check) -> DriftVerdict:
        """A change is news until it is a year old and the model has been trained past it."""
        history, grid, test = self.history, self.history.grid, self.tests.get(check)
        if not test or not test.significant:
            vague = not test or (test.error > VAGUE and not history.alerts("development"))
            return DriftVerdict("development", check, "too_little_data" if vague else "pass")
        learned = grid.start(min(history.unseen, grid.last_year))
        size = test.size * (test.since >= learned)
        if test.gradual and test.since < learned:
            size = test.size * (history.experience.as_of - learned) / (history.experience.as_of - test.since)
        # An open alert closes at half the size that opens one.
        if test.follows_severity or abs(size) < MATERIAL[check] / (2 if history.alerts("development") else 1):
            return DriftVerdict("development", check, "pass")
        log = Estimate.normal(test.size, test.error)
        change, lower, upper = np.expm1([log.value, log.lower, log.upper]).tolist()
        figures = DriftFigures(test.since, abs(test.z), change, lower, upper)
        cost, emergence = history.annual_cost(), history.table.emergence
        if cost is not None and "cost" in emergence:
            misread = np.average(
                np.expm1(emergence["cost"].correction[-12:]),
                weights=emergence["cost"].shares[-12:].clip(1e-9),
            )
            figures = replace(figures, annual_cost=abs(float(misread)) * cost)
        # To restate costs little if it is wrong. An alert must also beat the odds that every other one does.
        if history.alerts("development") or test.z**2 >= Z_CHANGE**2 + 2 * np.log(history.odds):
            return DriftVerdict("development", check, "fail", None, figures, Advice("check_data"))
        return DriftVerdict("development", check, "warn", None, figures, Advice("watch"))
