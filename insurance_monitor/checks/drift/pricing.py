"""Frequency, severity, cost and ranking, with one alert for one cause.

The strongest segment is taken out of the book and the rest is tested again, so neither the book nor a
correlated segment alerts for what that segment explains. Ranking competes with the segments in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from insurance_monitor.arrays import Flags
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.breaks import CriticalValues
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.ranking import MATERIAL_FALL, Ranking
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Relative, Remark
from insurance_monitor.checks.drift.segments import DECILE, Segmentation, describe, recall
from insurance_monitor.checks.drift.series import scan
from insurance_monitor.checks.drift.verdicts import LevelTest, OpenAlert, judge_level
from insurance_monitor.findings import Advice, Kind

MOST_SEGMENT_ALERTS = 3  # a size cap
LEAST_SHARE = 0.002  # a judgement: of the book's expected outcome, that a segment's error must come to
PLAUSIBLE = -0.6, 1.5  # a judgement: a level outside these is more often a fault in the data


@dataclass
class PricingCheck:
    """One measure's check. ``rest`` is the measure on the covers that no segment's alert explains."""

    measure: Portion
    splits: Sequence[Segmentation]
    handling: Handling
    shares: tuple[str, ...]
    findings: list[DriftVerdict] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.history, self.kind = self.measure.history, cast(Kind, self.measure.kind)
        self.alerts, self.rest = self.history.alerts(self.kind), self.measure
        self.tables = self.whole = [Breakdown.of(self.measure, split) for split in self.splits]

    def run(self) -> list[DriftVerdict]:
        for segment, alert in self.alerts.items():
            if segment is not None:
                self._follow(segment, alert)
        ranking = self._ranking()
        for _ in range(MOST_SEGMENT_ALERTS - sum(found.status == "fail" for found in self.findings)):
            if not self._open_strongest(ranking):
                break
            ranking = self._ranking()
        if ranking:
            self.findings.append(self._ranking_finding(*ranking))
        return [self._book(), *self.findings]

    @property
    def _bar(self) -> CriticalValues:
        tests = sum(int((table.claims > 0).sum()) for table in self.whole)
        return self.history.critical_values(*(f"{share} segments" for share in self.shares), tests=tests)

    def _standing(self, alert: DriftVerdict | None) -> OpenAlert | None:
        since, level = self.history.onset(alert), alert and (alert.figures.relative or alert.figures.level)
        return (
            OpenAlert(since, bool(alert.figures.stepped), level.value)
            if alert and level and since is not None
            else None
        )

    def _book(self) -> DriftVerdict:
        history, rest, standing = self.history, self.rest, self._standing(self.alerts.get(None))
        # An alert that may have been a change in reporting must earn its place again.
        suspect = standing is not None and self.handling.could_explain(standing, rest)
        verdict = self._judge_book(rest, None if suspect else standing)
        remarks: list[Remark] = []
        if suspect and verdict.status != "fail":
            return DriftVerdict(self.kind, "book", "pass", remarks=("explained_by_reporting",))
        if verdict.status == "fail" and not standing and (doubt := self.handling.doubt(rest, verdict)):
            verdict, remarks = replace(verdict, status="warn"), [*remarks, doubt]
        if rest.kept is not None:
            remarks.append("without_segments")
        return replace(
            self._reported(self.kind, None, verdict, history.annual_cost(rest.kept)), remarks=tuple(remarks)
        )

    def _judge_book(self, measure: Portion, standing: OpenAlert | None) -> LevelTest:
        history, detector = self.history, None
        if measure.kind == "severity" and "typical severity" in history.table.emergence:
            detector = self.handling.allow_for(replace(measure, kind="typical severity"))
        series, bar = self.handling.allow_for(measure), history.critical_values(*self.shares)
        return judge_level(series, bar, history.settings.materiality, history.unseen, standing, detector)

    def _reported(
        self, kind: Kind, segment: str | None, test: LevelTest, stake: float | None
    ) -> DriftVerdict:
        """``stake`` is the money a year that a level of 100% would cost."""
        check, grid, level, change = (
            "segment" if segment else "book",
            self.history.grid,
            test.level,
            test.change or test.level,
        )
        if test.status == "too_little_data":
            return DriftVerdict(kind, check, test.status, segment)
        figures = DriftFigures(
            grid.start(test.since),
            test.change is not None,
            test.z,
            change.value,
            change.lower,
            change.upper,
            level,
        )
        cost = None if stake is None else level.value * stake
        figures = replace(
            figures,
            level_from=grid.start(test.window),
            annual_cost=cost,
            actual=test.actual,
            expected=test.expected,
        )
        advice = Advice("refit" if segment else "rebase", level.value)
        if test.status != "fail":
            return DriftVerdict(
                kind, check, test.status, segment, figures, Advice("watch") if test.status == "warn" else None
            )
        if kind == "ranking" or not PLAUSIBLE[0] < level.value < PLAUSIBLE[1]:
            advice = Advice("refit" if kind == "ranking" else "check_data")
        return DriftVerdict(kind, check, test.status, segment, figures, advice)

    def _judge(self, table: Breakdown, index: int, standing: OpenAlert | None = None) -> LevelTest:
        history = self.history
        least = history.settings.segment_materiality * (1 - table.share[index, -1])
        return judge_level(table.relative(index), self._bar, least, history.unseen, standing)

    def _follow(self, segment: str, alert: DriftVerdict) -> None:
        """Give an open alert its verdict, even if the bands have been redrawn since."""
        feature, features = (
            alert.figures.feature or segment.partition("=")[0],
            self.history.experience.features,
        )
        split = next((split for split in self.splits if split.feature == feature), None)
        label = segment.removeprefix(f"{feature}=")
        if split and label in split.labels:
            members: Flags | None = split.codes == split.labels.index(label)
        else:
            members = recall(features, feature, alert.figures.members)
        if members is not None:
            table = Breakdown.of(self.rest, Segmentation(feature, ["", label], members.astype(np.uint8)))
            if table.share[1, self.history.grid.last_year :].any():
                self._record(table, 1, self._judge(table, 1, self._standing(alert)))
                return
        self.findings.append(DriftVerdict(self.kind, "segment", "pass", segment, remarks=("no_exposure",)))

    def _open_strongest(self, ranking: tuple[LevelTest, Ranking] | None) -> bool:
        """Raise the best-supported segment. A decile must beat a named segment clearly."""
        taken = {found.figures.feature for found in self.findings if found.status == "fail"}
        candidates, least_z = [], self._bar.level - 0.75
        for table in self.tables:
            z, ratio = table.screen(self.history.unseen)
            large = np.abs(ratio - 1) * table.share[:, -1] >= LEAST_SHARE
            handicap = 0.8 if table.split.feature == DECILE else 1.0
            for index in map(int, np.flatnonzero(large & (np.abs(z) >= least_z))):
                if table.split.feature not in taken and self._name(table, index) not in self.alerts:
                    candidates.append((abs(z[index]) * handicap, table, index))
        for _, table, index in sorted(candidates, key=lambda candidate: -candidate[0])[:6]:
            verdict = self._judge(table, index)
            if verdict.status != "fail":
                continue
            if ranking and self._ranking_explains(ranking[0], verdict):
                return False
            # In a feature with two levels, each is the other's mirror: name the one that the model gets wrong.
            wrong = scan(table.absolute(index)).level(verdict.window).value * np.sign(verdict.level.value)
            if wrong >= self.history.settings.segment_materiality:
                self._record(table, index, verdict)
                return True
        return False

    def _ranking_explains(self, ranking: LevelTest, segment: LevelTest) -> bool:
        stands = ranking.status == "fail" and bool(self.history.alerts("ranking"))
        return abs(ranking.z) * (1.5 if stands else 1.1) > abs(segment.z)

    @staticmethod
    def _name(table: Breakdown, index: int) -> str:
        return f"{table.split.feature}={table.split.labels[index]}"

    def _record(self, table: Breakdown, index: int, verdict: LevelTest) -> None:
        """Significance is against the book; the figures reported are against the model."""
        history, feature, members = self.history, table.split.feature, table.split.codes == index
        series, kept = table.absolute(index), True if self.rest.kept is None else self.rest.kept
        level = scan(series, [verdict.since] if verdict.change else []).level(verdict.window)
        actual, expected = (float(totals[verdict.window]) for totals in series.totals_from())
        change = verdict.change and scan(series).change(verdict.since)
        shown = replace(verdict, level=level, change=change, actual=actual, expected=expected)
        found = self._reported(
            self.kind, self._name(table, index), shown, history.annual_cost(members & kept)
        )
        described = describe(history.experience.features, feature, members)
        figures = replace(
            found.figures, feature=feature, members=described, relative=Relative(verdict.level.value)
        )
        self.findings.append(replace(found, figures=figures))
        if verdict.status in ("fail", "warn"):
            self.rest = replace(self.measure, kept=kept & ~members)
            self.tables = [Breakdown.of(self.rest, split) for split in self.splits]

    def _ranking(self) -> tuple[LevelTest, Ranking] | None:
        history = self.history
        if self.measure.kind != history.ranked_by:
            return None
        ranking, standing = Ranking.of(self.tables[-1]), self._standing(history.alerts("ranking").get(None))
        series = ranking.series
        if not standing or standing.since >= history.unseen:
            series = series.without(slice(history.unseen))  # training flatters the Gini
        return judge_level(
            series, history.critical_values("ranking"), MATERIAL_FALL, history.unseen, standing
        ), ranking

    def _ranking_finding(self, verdict: LevelTest, ranking: Ranking) -> DriftVerdict:
        if verdict.level.value > 0 and verdict.status in ("fail", "warn"):
            verdict = replace(verdict, status="pass")
        cost = self.history.annual_cost()
        stake = None if cost is None else -cost * ranking.moved
        return self._reported("ranking", None, verdict, stake)
