"""Recomputes a past run from the store alone, with this code or with the release that made it."""

import json
import subprocess
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from insurance_monitor.errors import InputError, TamperError
from insurance_monitor.governance.audit.chain import Broken, broken
from insurance_monitor.governance.audit.differences import differences
from insurance_monitor.governance.audit.verify import signed_chain
from insurance_monitor.governance.recovery import needed_to_replay
from insurance_monitor.pipeline.conclusion import computed, result_of
from insurance_monitor.pipeline.perils import PerilsRun
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.pipeline.steps import take_steps
from insurance_monitor.pipeline.total import result_of_perils
from insurance_monitor.results.inputs import FORMAT, RunInputs
from insurance_monitor.results.reading import read_inputs, read_perils, read_result
from insurance_monitor.results.software import code_digest, library_versions
from insurance_monitor.store.copying import copy_as_it_was
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import Store

WHERE_AND_WHICH = (
    "import importlib.metadata as m, importlib.util as u;"
    "print(m.version('insurance-monitor')); print(u.find_spec('insurance_monitor').origin)"
)


@dataclass(frozen=True)
class Replay:
    """``result_digest`` is None if the run could not be recomputed. ``note`` is for one made by other code."""

    run_id: str
    matches: bool
    recorded_digest: str
    result_digest: str | None = None
    differences: list[dict[str, Any]] = field(default_factory=list)
    libraries: list[dict[str, Any]] = field(default_factory=list)
    note: str | None = None


def replay(store: Store, as_of: date, version: int | None = None, python: Path | None = None) -> Replay:
    """The latest version of that date's run on the signed ledger, unless another is named."""
    entries = _through_the_run(store, as_of, version)
    recorded = entries[-1]["data"]
    perils = by_peril(recorded)
    runs = {
        peril: Run(store, Work(read_inputs(store.objects, own["inputs"]))) for peril, own in perils.items()
    }
    inputs = next(iter(runs.values())).inputs
    outcome = Replay(inputs.run_id, False, recorded["result_digest"])
    if python:
        return _with_release(store, entries, inputs, python)
    outcome = replace(outcome, libraries=list(differences(inputs.libraries, library_versions())))
    if inputs.code != code_digest():
        outcome = replace(outcome, note=_made_by_other_code(inputs))
    if inputs.format != FORMAT or inputs.release != library_versions()["insurance-monitor"]:
        return outcome  # its methods are not kept here
    run: Run | PerilsRun = runs.get(None) or PerilsRun(
        store, read_perils(store.objects, recorded)[0], {str(peril): each for peril, each in runs.items()}
    )
    take_steps(run)
    results = [result_of(each) for each in runs.values()]
    changes: list[dict[str, Any]] = []
    for (peril, own), result in zip(runs.items(), results, strict=True):
        then, given = read_result(store.objects, perils[peril]["result"]), own.inputs.findings
        before = computed(then, own.calibration_in(then.calibration) if then.calibration else None, given)
        changes += differences(before, computed(result, own.work.calibration, given), peril or "")
    now = result_of_perils(run, results) if isinstance(run, PerilsRun) else results[0]
    matches = (now.result_digest, f"run_{now.status}") == (outcome.recorded_digest, entries[-1]["type"])
    return replace(outcome, matches=matches, result_digest=now.result_digest, differences=changes)


def _through_the_run(store: Store, as_of: date, version: int | None) -> list[Row]:
    try:
        chain = signed_chain(store, with_tables=False)[0]
    except Broken as failure:
        raise TamperError(f"{broken(failure).message} A broken trail is not replayed.") from None
    runs = chain.of_type("run_completed", "run_blocked")
    found = [
        run
        for run in runs
        if run["data"]["as_of"] == str(as_of) and version in (None, run["data"]["version"])
    ]
    if not found:
        recent = ", ".join("{as_of} (version {version})".format(**run["data"]) for run in runs[-6:]) or "none"
        raise InputError(f"There is no such run as of {as_of}. The latest on record: {recent}.")
    for erasure in chain.of_type("snapshots_erased"):
        if (run_id := found[-1]["data"]["run_id"]) in erasure["data"]["runs"]:
            raise TamperError(
                f"Run {run_id} cannot be replayed: its snapshot was erased on {erasure['time'][:10]}."
            )
    return chain.entries[: found[-1]["sequence"]]


def _made_by_other_code(inputs: RunInputs) -> str:
    pins = " ".join(
        f"{name}=={each}"
        for name, each in inputs.libraries.items()
        if name not in ("python", "insurance-monitor")
    )
    code = f" (code {inputs.code[:12]})" if inputs.code else ""
    return (
        f"Run {inputs.run_id} was made by release {inputs.release}{code}, and this is other code, whose methods may "
        f"differ. That says nothing against the record. To reproduce the run, check out that release (CHANGELOG.md says "
        f"where it is) and, with Python {inputs.libraries['python']}, install it apart:\n"
        f"  python -m venv ../release && ../release/bin/pip install . {pins}\n"
        "Then replay with --python ../release/bin/python."
    )


def _with_release(store: Store, entries: list[Row], inputs: RunInputs, python: Path) -> Replay:
    """That release replays a copy of the store as it left it. Only data is copied, and none of it is imported."""
    if store.holds(python):
        raise InputError(
            f"{python} is inside the store, and nothing in a store is ever run. Install the release elsewhere."
        )
    with TemporaryDirectory() as scratch:

        def ask(*arguments: str) -> subprocess.CompletedProcess[str]:
            command = [str(python.absolute()), "-E", "-P", *arguments]
            return subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )

        release, _, origin = ask("-c", WHERE_AND_WHICH).stdout.strip().partition("\n")
        if release != inputs.release:
            has = f"release {release}" if release else "no insurance-monitor"
            raise InputError(f"{python} has {has}. {_made_by_other_code(inputs)}")
        files = set(needed_to_replay(store, entries[-1]["data"], entries))
        book = copy_as_it_was(store, len(entries), inputs.format, files, Path(scratch))
        which = ["--as-of", str(inputs.as_of), "--version", str(inputs.version), "--json"]
        done = ask("-m", "insurance_monitor", "audit", "replay", str(book), *which)
    try:
        outcome = Replay(**json.loads(done.stdout))
    except (ValueError, TypeError):
        raise InputError(
            f"Release {release} could not replay the run: {done.stderr.strip()[-500:]}"
        ) from None
    same_code = inputs.code in (None, code_digest(Path(origin).parent))
    return replace(outcome, note=None if same_code else _made_by_other_code(inputs))
