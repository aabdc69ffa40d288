"""A finished run as one JSON document, which the report, the summary and the next run all read."""

from dataclasses import replace

from insurance_monitor.alerts.lifecycle import still_open
from insurance_monitor.documents import to_json
from insurance_monitor.findings import Finding
from insurance_monitor.pipeline.holding import reason_to_hold
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.pipeline.steps import DIGEST_DIGITS, result_digest

HISTORY_RUNS = 60
CAUSES_OF_MISSES = ("frequency", "severity", "cost", "development")


def result_of(run: Run) -> Document:
    findings = _one_alert_a_cause(run)
    history = run.previous["history"] if run.previous else []
    open_alerts = alerts_after(run)
    return {
        "held_because": reason_to_hold(run, open_alerts),
        "book": run.settings.name,
        "as_of": run.inputs["as_of"],
        "status": "blocked" if run.blocked else "completed",
        "result_digest": result_digest(run),
        "steps": _stored_steps(run),
        "findings": [finding.to_json() for finding in findings],
        "open_alerts": [alert.to_json() for alert in open_alerts],
        "history": history if run.blocked else [*history, _headlines(run)][-HISTORY_RUNS:],
    }


def alerts_after(run: Run) -> list[Finding]:
    return still_open(run.open_alerts, _one_alert_a_cause(run))


def _stored_steps(run: Run) -> Document:
    """Smaller than in memory: the calibration has a file of its own, and coverage needs no more digits."""
    if run.blocked:
        return run.steps
    recalibrated = run.steps["recalibrate"]
    calibration = recalibrated["figures"]["calibration"]
    filed = recalibrated["figures"] | {"calibration": calibration and run.store.objects.put_json(calibration)}
    return run.steps | {
        "judge": to_json(run.steps["judge"], DIGEST_DIGITS),
        "recalibrate": recalibrated | {"figures": filed},
    }


def _one_alert_a_cause(run: Run) -> list[Finding]:
    """Intervals miss when claims drift, and the drift's own alert already says why."""
    findings = run.findings
    drifting = any(alert.kind in CAUSES_OF_MISSES for alert in still_open(run.open_alerts, findings))
    if not drifting or any(alert.kind == "coverage" for alert in run.open_alerts):
        return findings
    return [replace(f, status="warn") if f.kind == "coverage" and f.status == "fail" else f for f in findings]


def _headlines(run: Run) -> Document:
    """What later reports chart over time."""
    years = run.steps["develop"]["figures"]["years"]
    judgements = run.steps["judge"]["figures"]["judgements"]
    return {
        "as_of": run.inputs["as_of"],
        "ultimates": {
            str(year["accident_year"]): year["ultimate_count" if year["reported"] is None else "ultimate"]
            for year in years
        },
        "coverage": {
            target: {
                "accident_year": judgements[0]["accident_year"],
                "overall": levels[0]["overall"]["coverage"],
                "deciles": [decile["coverage"] for decile in levels[0]["deciles"]],
                "attainable": [row["attainable"] for row in (levels[0]["overall"], *levels[0]["deciles"])],
            }
            for target, levels in (judgements[0]["targets"] if judgements else {}).items()
        },
    }
