"""Frequency, severity, cost and ranking, with one alert for one cause.

The strongest segment is taken out of the book and the rest is tested again, so neither the book nor a
correlated segment alerts for what that segment explains. Ranking competes with the segments in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from insurance_monitor.arrays import Flags
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.breaks import Bar
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import History
from insurance_monitor.checks.drift.measures import Measure, typical_size
from insurance_monitor.checks.drift.ranking import MATERIAL_FALL, Ranking
from insurance_monitor.checks.drift.rebasing import to_current_level
from insurance_monitor.checks.drift.segments import DECILE, Split, describe, recall
from insurance_monitor.checks.drift.series import scan
from insurance_monitor.checks.drift.verdicts import Standing, Verdict, judge_level
from insurance_monitor.checks.drift.wording import SUBJECTS, verdict_finding
from insurance_monitor.findings import Finding

MOST_SEGMENT_ALERTS = 3
LEAST_SHARE = 0.002  # of the book's expected outcome, that a segment's error must come to


@dataclass
class PricingCheck:
    """One measure's check. ``rest`` is the measure on the covers that no segment's alert explains."""

    measure: Measure
    splits: Sequence[Split]
    handling: Handling
    shares: tuple[str, ...]
    mix_moved: bool
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.history: History = self.measure.history
        self.alerts = self.history.alerts(self.measure.kind)
        self.rest, self.kept = self.measure, np.ones(self.history.experience.covers.height, bool)
        self.tables = self.whole = [Breakdown.of(self.measure, split) for split in self.splits]

    def run(self) -> list[Finding]:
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
    def _bar(self) -> Bar:
        tests = sum(int((table.claims > 0).sum()) for table in self.whole)
        return self.history.bar(*(f"{share} segments" for share in self.shares), tests=tests)

    def _standing(self, alert: Finding | None, level: str = "level") -> Standing | None:
        since = self.history.onset(alert)
        if alert is None or since is None or level not in alert.figures:
            return None
        return Standing(since, bool(alert.figures.get("stepped")), alert.figures[level]["value"])

    def _book(self) -> Finding:
        history, rest, standing = self.history, self.rest, self._standing(self.alerts.get(None))
        # An alert that may have been a change in reporting must earn its place again.
        suspect = standing is not None and rest.daily is not None and self.handling.could_explain(standing)
        verdict, notes = self._judge_book(rest, None if suspect else standing), []
        if suspect and verdict.status != "fail":
            message = f"The change in how fast claims are reported explains the {rest.kind} alert."
            return Finding(rest.kind, "book", "pass", message)
        if verdict.status in ("fail", "warn") and not self.mix_moved:
            # Without this, a rebase would be asked for again until the old policies had run off.
            factors = to_current_level(history, rest.kind)
            rebased = verdict if factors is None else self._judge_book(rest.repriced(factors), standing)
            if abs(rebased.level.value) < abs(verdict.level.value):
                verdict, notes = rebased, ["This counts every policy at the level of the latest rebase."]
        if verdict.status == "fail" and not standing and (doubt := self.handling.doubt(rest, verdict)):
            verdict = replace(verdict, status="warn")
            notes.append(f"It may yet prove to be {doubt}.")
        if rest is not self.measure:
            notes.append("This leaves out the segments reported on their own.")
        found = verdict_finding(rest.kind, None, verdict, history, history.annual_cost(self.kept))
        return replace(found, message=" ".join([found.message, *notes]))

    def _judge_book(self, measure: Measure, standing: Standing | None) -> Verdict:
        history = self.history
        detector = self.handling.allow_for(typical_size(measure)) if measure.kind == "severity" else None
        series, bar = self.handling.allow_for(measure), history.bar(*self.shares)
        return judge_level(series, bar, history.settings.materiality, history.unseen, standing, detector)

    def _judge(self, table: Breakdown, index: int, standing: Standing | None = None) -> Verdict:
        history = self.history
        least = history.settings.segment_materiality * (1 - table.share[index, -1])
        return judge_level(table.relative(index), self._bar, least, history.unseen, standing)

    def _follow(self, segment: str, alert: Finding) -> None:
        """Give an open alert its verdict, even if the bands have been redrawn since."""
        feature, features = (
            alert.figures.get("feature", segment.partition("=")[0]),
            self.history.experience.features,
        )
        split = next((split for split in self.splits if split.feature == feature), None)
        label = segment.removeprefix(f"{feature}=")
        if split and label in split.labels:
            members: Flags | None = split.codes == split.labels.index(label)
        else:
            members = recall(features, feature, alert.figures.get("members"))
        if members is not None:
            table = Breakdown.of(self.rest, Split(feature, ["", label], members.astype(np.uint8)))
            if table.share[1, self.history.grid.last_year :].any():
                self._record(table, 1, self._judge(table, 1, self._standing(alert, "relative")))
                return
        message = f"{SUBJECTS[self.measure.kind]} for {segment} has no exposure left to judge on its own."
        self.findings.append(Finding(self.measure.kind, "segment", "pass", message, segment))

    def _open_strongest(self, ranking: tuple[Verdict, Ranking] | None) -> bool:
        """Raise the best-supported segment. A decile must beat a named segment clearly."""
        taken = {found.figures.get("feature") for found in self.findings if found.status == "fail"}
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

    def _ranking_explains(self, ranking: Verdict, segment: Verdict) -> bool:
        stands = ranking.status == "fail" and bool(self.history.alerts("ranking"))
        return abs(ranking.z) * (1.5 if stands else 1.1) > abs(segment.z)

    @staticmethod
    def _name(table: Breakdown, index: int) -> str:
        return f"{table.split.feature}={table.split.labels[index]}"

    def _record(self, table: Breakdown, index: int, verdict: Verdict) -> None:
        """Significance is against the book; the figures reported are against the model."""
        history, feature, members = self.history, table.split.feature, table.split.codes == index
        steps = [verdict.since] if verdict.change else []
        before, after = scan(table.absolute(index)), scan(table.absolute(index), steps)
        change = verdict.change and before.change(verdict.since)
        shown = replace(verdict, level=after.level(verdict.window), change=change)
        found = verdict_finding(
            self.measure.kind,
            self._name(table, index),
            shown,
            history,
            history.annual_cost(members & self.kept),
            feature=feature,
            members=describe(history.experience.features, feature, members),
            relative={"value": verdict.level.value},
        )
        self.findings.append(found)
        if verdict.status in ("fail", "warn"):
            self.kept = self.kept & ~members
            self.rest = self.measure.only(self.kept)
            self.tables = [Breakdown.of(self.rest, split) for split in self.splits]

    def _ranking(self) -> tuple[Verdict, Ranking] | None:
        history = self.history
        if self.measure.kind != history.ranked_by:
            return None
        ranking, standing = Ranking.of(self.tables[-1]), self._standing(history.alerts("ranking").get(None))
        series = ranking.series
        if not standing or standing.since >= history.unseen:
            series = series.without(slice(history.unseen))  # training flatters the Gini
        return judge_level(series, history.bar("ranking"), MATERIAL_FALL, history.unseen, standing), ranking

    def _ranking_finding(self, verdict: Verdict, ranking: Ranking) -> Finding:
        if verdict.level.value > 0 and verdict.status in ("fail", "warn"):
            verdict = replace(verdict, status="pass")
        cost = self.history.annual_cost()
        stake = None if cost is None else -cost * ranking.moved
        return verdict_finding("ranking", None, verdict, self.history, stake)
