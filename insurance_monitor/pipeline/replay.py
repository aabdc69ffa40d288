"""Recomputes a past run from the store alone."""

from dataclasses import dataclass
from datetime import date

from insurance_monitor.audit.differences import differences
from insurance_monitor.errors import InputError, TamperError
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.pipeline.start import library_versions
from insurance_monitor.pipeline.steps import STEPS, computed_figures, result_digest, take_step
from insurance_monitor.store.store import Store


@dataclass(frozen=True)
class Replay:
    run_id: str
    matches: bool
    recorded_digest: str
    result_digest: str
    differences: list[Document]
    libraries: list[Document]


def replay(store: Store, as_of: date, version: int | None = None) -> Replay:
    """The latest version of that date's run, unless another is named."""
    with store.read() as records:
        runs = records.runs()
    found = [run for run in runs if run["as_of"] == as_of.isoformat() and version in (None, run["version"])]
    if not found:
        recent = ", ".join(f"{run['as_of']} (version {run['version']})" for run in runs[-6:]) or "none"
        raise InputError(f"There is no such run as of {as_of}. The latest on record: {recent}.")
    recorded = found[-1]
    if recorded["erased_at"]:
        raise TamperError(
            f"Run {recorded['run_id']} cannot be replayed: its snapshot was erased on {recorded['erased_at'][:10]}."
        )
    run = Run(store, store.objects.get_json(recorded["inputs"]))
    for name in STEPS:
        take_step(run, name)
    steps = store.objects.get_json(recorded["result"])["steps"]
    if (figures := steps.get("recalibrate", {}).get("figures", {})).get("calibration"):
        figures["calibration"] = store.objects.get_json(figures["calibration"])
    then = computed_figures(steps)
    return Replay(
        run.id,
        (recomputed := result_digest(run)) == recorded["result_digest"],
        recorded["result_digest"],
        recomputed,
        list(differences(then, computed_figures(run.steps))),
        list(differences(run.inputs["libraries"], library_versions())),
    )
