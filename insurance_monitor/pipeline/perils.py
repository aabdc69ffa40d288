"""A run of a book with perils: one ordinary run for each, taken step by step together and recorded as one."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from insurance_monitor.documents import from_json
from insurance_monitor.errors import InputError
from insurance_monitor.findings import Finding
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.perils import PerilsInputs
from insurance_monitor.store.store import Store


class PerilsRun:
    """``perils`` has each one's run, in the book file's order. They share this run's id."""

    def __init__(self, store: Store, inputs: PerilsInputs, perils: Mapping[str, Run]) -> None:
        self.store, self.inputs, self.perils = store, inputs, perils
        self.id, self.as_of = inputs.run_id, inputs.as_of

    @property
    def blocked(self) -> bool:
        """Whether no peril has any step left to take."""
        return all(run.blocked for run in self.perils.values())

    def save(self) -> None:
        perils = {peril: run.work for peril, run in self.perils.items()}
        self.store.put_work(self.id, {"inputs": self.inputs, "perils": perils})


def runs_of(run: Run | PerilsRun) -> list[Run]:
    return list(run.perils.values()) if isinstance(run, PerilsRun) else [run]


def one_alert_a_mix(run: PerilsRun, step: str) -> None:
    """Perils share their policies, so a change in the mix alerts for the first that finds it and warns in the rest."""
    alerting = {
        alert.segment: peril
        for peril, own in run.perils.items()
        for alert in own.prior.open_alerts
        if alert.kind == "mix"
    }
    for peril, own in run.perils.items():
        findings = own.work.findings.get(step, [])
        for n, each in enumerate(findings):
            if (each.kind, each.status) == ("mix", "fail") and alerting.setdefault(
                each.segment, peril
            ) != peril:
                findings[n] = replace(each, status="warn")


def resume(store: Store, run_id: str) -> Run | PerilsRun:
    """A run as an earlier task saved it."""
    work = store.get_work(run_id)
    if "perils" not in work:
        return Run(store, from_json(Work, work))
    perils = {peril: Run(store, from_json(Work, own)) for peril, own in work["perils"].items()}
    return PerilsRun(store, from_json(PerilsInputs, work["inputs"]), perils)


def unusable(peril: str, error: InputError) -> Finding:
    """The error itself goes only where a one-peril book's would, since it may quote a policyholder's row."""
    logging.getLogger(__name__).error("Error in the peril %r: %s", peril, error)
    action = "The run's log says why, and so does `check`. Mend that, then run the month again."
    return Finding(
        "data_quality", "unusable", "fail", "This peril's data cannot be used as it is.", action=action
    )
