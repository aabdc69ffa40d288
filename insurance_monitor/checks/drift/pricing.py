"""The verdicts on a model's prices: its level, its wrong segments and its ranking."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from insurance_monitor.arrays import Flags, Ints, divide, or_none
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.causes import Cause, count_rivals, find_causes
from insurance_monitor.checks.drift.distribution import Distribution
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.joint import fit_book, fit_segments
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.ranking import Ranking
from insurance_monitor.checks.drift.repricing import Rebased
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Part, Remark
from insurance_monitor.checks.drift.segments import DECILE, Segment, Segmentation
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.checks.drift.verdicts import Tested, judge, score
from insurance_monitor.findings import Advice, Kind, Status

COMPANION = 2.0  # a judgement: a segment that is wrong in one measure has only this many rivals in the other


class PricingCheck:
    """``tables`` has each measure that is fitted, by every feature. Cost is fitted only where it has no parts.

    Attributes:
        books: Each measure on the covers outside the segments.
    """

    def __init__(
        self,
        history: RecentExperience,
        tables: Mapping[str, list[Breakdown]],
        recent: int,
        rebases: Sequence[Rebased] = (),
    ) -> None:
        self.history, self.recent, self.handling = history, recent, Handling(history)
        self.measures = {name: each[0].measure for name, each in tables.items()}
        self.verdicts: list[DriftVerdict] = []
        self.parts: list[Part] = []
        self.books: dict[str, Tested] = {}
        splits = [table.split for table in next(iter(tables.values()))[:-1]]
        self.causes = causes = find_causes(tables, list(self._followed(splits)))
        segments = list({cause.segment.name: cause.segment for cause in causes.segments}.values())
        codes = np.zeros(history.experience.covers.height * bool(segments), np.int16)
        for n, segment in enumerate(segments):
            codes[segment.members] += 2**n
        self.kept = codes == 0 if segments else None
        self.shares = history.shares(codes, 2 ** len(segments)).tolist() if segments else [1.0]
        for measure in self.measures.values():
            self._judge_book(replace(measure, kept=self.kept) if segments else measure, rebases)
            if segments:
                self._judge_segments(measure, segments, codes)
        if len(self.measures) > 1:
            self._judge_cost()
        if causes.ranking:
            self._judge_ranking(*causes.ranking)

    def _followed(self, splits: Sequence[Segmentation]) -> Iterator[Cause]:
        """A cost alert on a segment, beside models of both its parts, gives way to theirs."""
        history = self.history
        for alert in history.open_alerts:
            if alert.kind not in history.table.measures or alert.segment is None:
                continue
            segment = Segment.of_alert(alert, history.experience.features, splits, count_rivals(splits))
            on_risk = history.experience.covers["end_date"] >= history.grid.start(history.grid.last_year)
            if alert.kind in self.measures and segment and 0 < segment.members[on_risk.to_numpy()].mean() < 1:
                yield Cause(segment, alert.kind, np.inf)
                continue
            is_tested = alert.kind in self.measures and not alert.segment.startswith(DECILE)
            passed = DriftVerdict(
                alert.kind, "segment", "pass", alert.segment, related=(*self.measures, "ranking")
            )
            self.verdicts.append(replace(passed, remarks=("no_exposure" if is_tested else "replaced",)))

    def _judge_book(self, measure: Portion, rebases: Sequence[Rebased]) -> None:
        counted = measure.since_rebases(rebases)
        self.books[measure.kind] = tested = fit_book(counted)
        alert = self.history.alerts(measure.kind).get(None)
        # An alert that may have been a change in handling must earn its place again.
        suspect = alert and self.handling.could_explain(alert, measure)
        status = tested.status(None if suspect else _standing(alert))
        remarks: list[Remark] = ["without_segments"] * (measure.kept is not None)
        if suspect and status != "fail":
            status, remarks = "pass", ["explained_by_reporting"]
        if (
            status == "fail"
            and not alert
            and (doubt := self.handling.doubt(measure, tested, tested.figures()))
        ):
            status, remarks = "warn", [doubt, *remarks]
        shown = tested.series if counted is measure else self.handling.allow_for(measure)
        self._record(cast(Kind, measure.kind), None, tested, shown, status, remarks)

    def _judge_segments(self, measure: Portion, segments: Sequence[Segment], codes: Ints) -> None:
        kind, alerts = cast(Kind, measure.kind), self.history.alerts(measure.kind)
        rivals = [each.rivals if self._is_blamed(kind, each) else COMPANION for each in segments]
        for segment, (tested, shown) in zip(segments, fit_segments(measure, codes, rivals), strict=True):
            status = tested.status(_standing(alerts.get(segment.name)))
            self._record(kind, segment, tested, shown, status, ["one_of_many"] * self.causes.too_many)

    def _is_blamed(self, kind: str, segment: Segment) -> bool:
        return any((each.measure, each.segment.name) == (kind, segment.name) for each in self.causes.segments)

    def _record(
        self,
        kind: Kind,
        segment: Segment | None,
        tested: Tested,
        shown: RatioSeries,
        status: Status,
        remarks: list[Remark],
    ) -> None:
        """``shown`` is the same covers' A/E against the model."""
        name, members = (segment.name, segment.members) if segment else (None, None)
        alert, figures = self.history.alerts(kind).get(name), self._in_money(tested.figures(shown), members)
        figures = replace(figures, conditions=segment.conditions if segment else None)
        advice = Advice("watch") if status == "warn" else None
        if status == "fail":
            figures = replace(
                figures, first_seen=(alert and alert.figures.first_seen) or self.history.experience.as_of
            )
            advice = Advice("refit" if "one_of_many" in remarks else "rebase", figures.change)
            if segment and not segment.is_rated:
                advice = Advice("refit")
            if reason := tested.reason_to_wait(figures, alert, whole_book=not segment):
                advice, remarks = Advice("check_data"), [reason, *remarks]
        held = advice == Advice("check_data") or any(each.startswith("may_be") for each in remarks)
        self.parts.append(self._part(kind, segment, tested, shown, held=held))
        if not segment or self._is_blamed(kind, segment):  # one cause, one alert
            self._add(
                DriftVerdict(
                    kind, "segment" if segment else "book", status, name, figures, advice, tuple(remarks)
                )
            )

    def _part(
        self, kind: str, segment: Segment | None, tested: Tested, shown: RatioSeries, *, held: bool
    ) -> Part:
        expected, path, book = shown.expected * shown.season, tested.fitted.path, self.books[kind]
        return Part(
            kind,
            segment.conditions if segment else (),
            tested.level,
            float(divide(expected[self.recent :] @ path[self.recent :], expected[self.recent :].sum())),
            float(np.expm1(tested.slope.median)),
            held,
            not segment or segment.is_rated,
            or_none(divide(shown.actual, expected, np.nan)),
            (np.exp(path + (book.fitted.path if segment else 0)) / book.series.load).tolist(),
            tested.spread(),
        )

    def _add(self, verdict: DriftVerdict) -> None:
        is_blank = verdict.status == "too_little_data"
        self.verdicts.append(replace(verdict, figures=DriftFigures()) if is_blank else verdict)

    def _in_money(self, figures: DriftFigures, members: Flags | None = None) -> DriftFigures:
        cost = self.history.annual_cost(members)
        return replace(figures, annual_cost=None if cost is None else cost * (figures.change or 0))

    def _judge_cost(self) -> None:
        """Cost is frequency times severity, so it alerts only for what neither shows alone."""
        history, least = self.measures["frequency"].history, self.history.settings.materiality
        level, alert = (
            Distribution.of_sum(each.level for each in self.books.values()),
            history.alerts("cost").get(None),
        )
        own = [each for each in self.verdicts if each.kind in self.books and not each.segment]
        z, first = score(level, least), min(self.recent, history.grid.size - 1)
        status, start = judge(level, z, least, history.sure, _standing(alert)), history.grid.start(first)
        if status == "pass" and not alert and any(each.status == "too_little_data" for each in own):
            status = "too_little_data"
        if status == "fail" and (
            history.unseen >= history.grid.size or any(p.held for p in self.parts if not p.segment)
        ):
            status = "warn"
        series = self.handling.allow_for(Portion(history, "cost", self.kept))
        (actual, expected), since = series.totals(first), min(each.figures.since or start for each in own)
        figures = DriftFigures(since, z, *level.change, level=series.level(first), level_from=start)
        figures = self._in_money(replace(figures, actual=actual, expected=expected))
        advice = {"fail": Advice("rebase", figures.change), "warn": Advice("watch")}.get(status)
        verdict = DriftVerdict(
            "cost", "book", status, None, figures, advice, () if self.kept is None else ("without_segments",)
        )
        if advice and (causes := tuple(each.kind for each in own if each.status == "fail")):
            remark: Remark = "replaced" if alert else "covered"
            verdict = replace(
                verdict,
                status="pass" if alert else "warn",
                advice=None,
                remarks=(remark, *verdict.remarks),
                related=causes,
            )
        self._add(verdict)

    def _judge_ranking(self, tested: Tested, ranking: Ranking) -> None:
        alert, cost = self.history.alerts("ranking").get(None), self.history.annual_cost()
        status, figures = tested.status(_standing(alert)), tested.figures()
        if tested.sign > 0 and status != "too_little_data":  # the risks differ by more than the model says
            status = "warn" if status == "fail" and not alert else "pass"
        if cost is not None and figures.level:
            figures = replace(figures, annual_cost=cost * ranking.moved * abs(figures.level.value))
        advice = {"fail": Advice("refit"), "warn": Advice("watch")}.get(status)
        self._add(DriftVerdict("ranking", "book", status, None, figures, advice))


def _standing(alert: DriftVerdict | None) -> float | None:
    return alert.figures.change if alert else None
