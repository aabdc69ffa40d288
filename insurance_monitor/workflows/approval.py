"""What an approver is told."""

from dataclasses import dataclass

from insurance_monitor.governance.calibrations import pending_run, pending_with
from insurance_monitor.report import formats
from insurance_monitor.results.reading import read_result
from insurance_monitor.store.store import Store


@dataclass(frozen=True)
class Request:
    version: int
    peril: str | None
    report: str
    changes: list[str]

    @property
    def name(self) -> str:
        return f"Calibration {self.version}" + f" ({self.peril})" * bool(self.peril)


def approval_request(store: Store, version: int) -> list[str] | None:
    """What putting a calibration in force would change, or None if it is not pending."""
    if not (run := pending_run(store, version)):
        return None
    result = read_result(store.objects, run["result"])
    made, comparisons = result.figures.calibration, result.figures.comparisons
    changes = [result.held_because] if result.held_because else []
    changes += [
        f"{target}: mean width {'unbounded' if each.width_change is None else formats.change(each.width_change)}, "
        f"coverage {each.coverage_change * 100:+.1f} points, against the last earlier month's"
        for target, each in (comparisons[-1].targets if comparisons else {}).items()
    ]
    basis = f"Calibrated as of {result.as_of}, on accident year {made and made.accident_year}."
    return [basis, *(changes or ["No calibration is in force to compare it with."])]


def requests_with(store: Store, version: int) -> list[Request]:
    """All that is pending from the run that made this calibration: each peril has its own."""
    return [
        Request(row["version"], row["peril"], run["report"], approval_request(store, row["version"]) or [])
        for row in pending_with(store, version)
        if (run := pending_run(store, row["version"]))
    ]
