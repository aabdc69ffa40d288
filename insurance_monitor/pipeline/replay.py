"""Recomputes a past run from the store alone."""

from dataclasses import dataclass
from datetime import date

from insurance_monitor.audit.chain import Broken, broken
from insurance_monitor.audit.differences import differences
from insurance_monitor.audit.verify import signed_chain
from insurance_monitor.errors import InputError, TamperError
from insurance_monitor.pipeline.result import alerts_after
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
    try:
        chain = signed_chain(store, with_tables=False)[0]
    except Broken as failure:
        raise TamperError(f"{broken(failure).message} A broken trail is not replayed.") from None
    runs = chain.of_type("run_completed", "run_blocked")
    found = [
        run
        for run in runs
        if run["data"]["as_of"] == as_of.isoformat() and version in (None, run["data"]["version"])
    ]
    if not found:
        recent = ", ".join("{as_of} (version {version})".format(**run["data"]) for run in runs[-6:]) or "none"
        raise InputError(f"There is no such run as of {as_of}. The latest on record: {recent}.")
    recorded = found[-1]["data"]
    for erasure in chain.of_type("snapshots_erased"):
        if recorded["run_id"] in erasure["data"]["runs"]:
            raise TamperError(
                f"Run {recorded['run_id']} cannot be replayed: its snapshot was erased on {erasure['time'][:10]}."
            )
    run = Run(store, store.objects.get_json(recorded["inputs"]))
    for name in STEPS:
        take_step(run, name)
    result = store.objects.get_json(recorded["result"])
    if (figures := result["steps"].get("recalibrate", {}).get("figures", {})).get("calibration"):
        figures["calibration"] = store.objects.get_json(figures["calibration"])
    then = computed_figures(result["steps"]) | {
        "status": found[-1]["type"].removeprefix("run_"),
        "alerts": [[alert["kind"], alert["segment"]] for alert in result["open_alerts"]],
    }
    now = computed_figures(run.steps) | {
        "status": "blocked" if run.blocked else "completed",
        "alerts": [[alert.kind, alert.segment] for alert in alerts_after(run)],
    }
    changes, recomputed = list(differences(then, now)), result_digest(run)
    return Replay(
        run.id,
        recomputed == recorded["result_digest"]
        and all(then[name] == now[name] for name in ("status", "alerts")),
        recorded["result_digest"],
        recomputed,
        changes,
        list(differences(run.inputs["libraries"], library_versions())),
    )
