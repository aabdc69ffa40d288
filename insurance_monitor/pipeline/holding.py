"""Whether a new calibration is too unlike the one in force to take over unseen."""

from collections.abc import Sequence

from insurance_monitor.conformal import Calibration
from insurance_monitor.conformal.comparison import width_jumps
from insurance_monitor.findings import Finding
from insurance_monitor.pipeline.run import Document, Run

# The alerts that can account for a jump in each target's width.
EXPLAINED_BY = {
    "count": ("frequency",),
    "severity": ("severity", "cost"),
    "cost": ("frequency", "severity", "cost"),
}


def reason_to_hold(run: Run, open_alerts: Sequence[Finding]) -> str | None:
    made = run.steps.get("recalibrate", {}).get("figures", {}).get("calibration")
    prior = run.inputs["prior"]
    if not made or not prior["in_force"] or prior["is_past"]:
        return None
    if _model(run.store.objects.get_json(prior["in_force"]["inputs"])) != _model(run.inputs):
        return None
    jumps = width_jumps(
        Calibration.from_json(made), run.calibration_in(prior["in_force"]["file"]), run.experience
    )
    unexplained = [
        f"{target} {change:+,.0%}"
        for target, change in jumps.items()
        if not any(alert.kind in EXPLAINED_BY[target] for alert in open_alerts)
    ]
    if not unexplained:
        return None
    return (
        f"Its widths differ from those in force far beyond sampling error ({', '.join(unexplained)}), and neither a "
        "change of model nor a drift alert explains that, so it waits for a person."
    )


def _model(inputs: Document) -> list[object]:
    settings = inputs["settings"]["model"]
    return [
        inputs["models"],
        *(settings[name] for name in ("frequency", "severity", "cost", "trained_through")),
    ]
