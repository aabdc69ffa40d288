"""From a run's finished steps to its result: the alerts left open, the digest, and whether its calibration waits."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from insurance_monitor.checks.model_changes.results import Mended, ModelResult
from insurance_monitor.conformal import Calibration
from insurance_monitor.conformal.comparison import width_jumps
from insurance_monitor.documents import digest, from_json, to_json
from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.lifecycle import marking_carried, still_open
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.run import Run
from insurance_monitor.results.outputs import CoverageInBrief, Figures, JudgedYear, RunInBrief, RunResult
from insurance_monitor.results.reading import read_inputs

DIGEST_DIGITS = 6  # a judgement: enough to catch any real change, and few enough to survive another processor
HISTORY_RUNS = 60  # a size cap
CAUSES_OF_MISSES = ("frequency", "severity", "cost", "ranking", "development")
MONTHS_TO_MEND = 4  # a judgement: an alert that closes later than this after a change was not closed by it
BASES = ("frequency", "severity")
ABOUT_THE_MODEL = (*BASES, "cost", "ranking", "coverage")
# The alerts that can account for a jump in each target's width.
EXPLAINED_BY = {
    "count": ("frequency",),
    "severity": ("severity", "cost"),
    "cost": ("frequency", "severity", "cost"),
}


def result_of(run: Run) -> RunResult:
    """The calibration is yet to be stored and named."""
    findings, history = (
        _naming_the_model(run, one_alert_a_cause(run.findings, run.prior.open_alerts)),
        run.previous.history if run.previous else [],
    )
    alerts = marking_carried(still_open(run.prior.open_alerts, findings), findings)
    status = "blocked" if run.blocked else "completed"
    judged = from_json(
        list[JudgedYear], to_json(run.figures.judged, DIGEST_DIGITS + 3)
    )  # most of what is stored
    figures = replace(run.figures, judged=judged)
    if figures.model:
        figures.model = replace(
            figures.model, mended=_mended(figures.model, run.prior.open_alerts, alerts, run.as_of)
        )
    history = history if run.blocked else [*history, _in_brief(run, figures)][-HISTORY_RUNS:]
    result = RunResult(run.settings.name, run.as_of, status, "", figures, findings, alerts, history)  # type: ignore[arg-type]
    return replace(result, result_digest=digest(computed(result, run.work.calibration, run.inputs.findings)))


def computed(result: RunResult, calibration: Calibration | None, given: Sequence[Finding]) -> dict[str, Any]:
    """What a digest covers: figures, verdicts and alerts, without their wording or the findings that were ``given``."""
    own = [each for each in result.findings if each not in given]
    verdicts = [[each.kind, each.check, each.status, each.segment] for each in own]
    covered = {
        "as_of": result.as_of,
        "status": result.status,
        **vars(result.figures),
        "model": result.figures.model and _without_names(to_json(result.figures.model)),
        "intervals": calibration,
    }
    alerts = [[each.kind, each.segment] for each in result.open_alerts]
    return to_json(covered | {"verdicts": verdicts, "alerts": alerts}, DIGEST_DIGITS)


def _without_names(figures: Any) -> Any:
    """A model's identity rests on its columns' headers and its files' bytes, which are no part of a figure."""
    if isinstance(figures, dict):
        return {key: _without_names(each) for key, each in figures.items() if key != "version"}
    return [_without_names(each) for each in figures] if isinstance(figures, list) else figures


def _naming_the_model(run: Run, findings: list[Finding]) -> list[Finding]:
    label = run.figures.model.label if run.figures.model else None
    return [
        replace(f, model=label) if f.status == "fail" and f.kind in ABOUT_THE_MODEL else f for f in findings
    ]


def _mended(
    model: ModelResult, before: Sequence[Finding], now: Sequence[Finding], as_of: date
) -> list[Mended]:
    """The alerts that have closed soon after a change that moved their measure the way that they asked."""
    mended = []
    for alert in before:
        if alert.kind not in ABOUT_THE_MODEL or any(
            (f.kind, f.segment) == (alert.kind, alert.segment) for f in now
        ):
            continue
        asked = alert.advice.change or 0 if alert.advice and alert.kind != "ranking" else 0
        answers = [
            each
            for each in model.changes
            if (alert.kind not in BASES or each.measure in (alert.kind, "cost"))
            and (each.kind != "rebase" or (each.move * asked >= 0 and alert.kind != "ranking"))
            and each.since > month_end(as_of, -MONTHS_TO_MEND)
        ]
        mended += [Mended(alert.kind, alert.segment, each.since) for each in answers[-1:]]
    return mended


def one_alert_a_cause(findings: list[Finding], before: Sequence[Finding]) -> list[Finding]:
    """Intervals miss when claims drift, and the drift's own alert already says why."""
    cause = next((alert for alert in still_open(before, findings) if alert.kind in CAUSES_OF_MISSES), None)
    if not cause or any(alert.kind == "coverage" for alert in before):
        return findings
    action = f"The alert on {alert_name(vars(cause))} is the likely cause, so answer that first."
    return [
        replace(f, status="warn", action=action) if f.kind == "coverage" and f.status == "fail" else f
        for f in findings
    ]


def _in_brief(run: Run, figures: Figures) -> RunInBrief:
    years, coverage = figures.development.years if figures.development else [], {}
    for newest in figures.judged[:1]:
        for target, (level, *_) in newest.coverage.targets.items():
            deciles, attainable = (
                [row.coverage for row in level.deciles],
                [row.attainable for row in (level.overall, *level.deciles)],
            )
            coverage[target] = CoverageInBrief(
                newest.accident_year, level.overall.coverage, deciles, attainable
            )
    ultimates = {
        year.accident_year: year.ultimate_count if year.reported is None else year.ultimate for year in years
    }
    found, made = figures.indication, figures.outlook.forecast if figures.outlook else None
    ratios = (made.expected / made.model, made.lower / made.model, made.upper / made.model) if made else None
    action, change = (found.action, found.change) if found else (None, None)
    return RunInBrief(run.as_of, ultimates, coverage, action, change, ratios)


def reason_to_hold(run: Run, open_alerts: Sequence[Finding]) -> str | None:
    """Why the new calibration is too unlike the one in force to take over unseen, if it is."""
    if not run.work.calibration or not run.prior.in_force or run.prior.is_past:
        return None
    file, made_from = run.prior.in_force
    made = read_inputs(run.store.objects, made_from)
    if made.versions[-1].identity != run.inputs.versions[-1].identity or run.history.changed_after(
        made.as_of
    ):
        return None
    if made.settings.development != run.settings.development:
        open_alerts = []  # a slip in the selections raises its own alert, which explains nothing
    unexplained = [
        f"{target} {change:+,.0%}"
        for target, change in width_jumps(
            run.work.calibration, run.calibration_in(file), run.experience
        ).items()
        if not any(alert.kind in EXPLAINED_BY[target] for alert in open_alerts)
    ]
    if not unexplained:
        return None
    return (
        f"Its widths differ from those in force far beyond sampling error ({', '.join(unexplained)}), and neither a "
        "change of model nor a drift alert explains that, so it waits for a person."
    )
