"""The colour of a run, which its report and the index of months share."""

from insurance_monitor.findings import Status
from insurance_monitor.results.outputs import RunResult

PRICE_KINDS = ("frequency", "severity", "cost", "ranking")
OF_ACTION: dict[str, Status] = {"keep": "pass", "watch": "warn", "rebase": "fail", "refit": "fail"}


def standing_of(result: RunResult) -> Status:
    found, kinds = result.figures.indication, {alert.kind for alert in result.open_alerts}
    if result.status == "blocked" or kinds & {*PRICE_KINDS, "premium"}:
        return "fail"
    if not found:  # release 0.1.0 gave none
        return "fail" if kinds else "pass"
    if kinds:
        return "warn"
    return "too_little_data" if found.reason == "too_little_data" else OF_ACTION[found.action]
