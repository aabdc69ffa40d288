"""Reads a run's stored documents, of any format, as today's types."""

from typing import Any

from insurance_monitor.config.book import BookSettings
from insurance_monitor.documents import from_json
from insurance_monitor.models.versions import declared_versions
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.perils import PerilsInputs, PerilsResult
from insurance_monitor.store.objects import Objects
from insurance_monitor.store.records import Row


def read_inputs(objects: Objects, name: str) -> RunInputs:
    document = objects.get_json(name)
    return from_json(RunInputs, document if "format" in document else _inputs_of_format_1(document))


def read_result(objects: Objects, name: str) -> RunResult:
    document = objects.get_json(name)
    return from_json(RunResult, document if "format" in document else _result_of_format_1(document))


def read_perils(objects: Objects, run: Row) -> tuple[PerilsInputs, PerilsResult]:
    """What a recorded run of several perils stored for the whole book."""
    inputs, result = (objects.get_json(run[name]) for name in ("inputs", "result"))
    return from_json(PerilsInputs, inputs), from_json(PerilsResult, result)


def _inputs_of_format_1(document: dict[str, Any]) -> dict[str, Any]:
    terms = [
        each | {"effective_from": each["as_of"], "stands": True} for each in document["prior"]["calibrations"]
    ]
    settings = BookSettings.model_validate(document["settings"])
    models = {settings.model.parts[target][0]: name for target, name in document["models"].items()}
    upgraded = {
        "prior": document["prior"] | {"calibrations": terms},
        "versions": declared_versions(settings, models),
    }
    return document | document["intake"] | upgraded | {"format": 1, "models": models}


def _result_of_format_1(document: dict[str, Any]) -> dict[str, Any]:
    steps = {name: step["figures"] for name, step in document["steps"].items()}
    recalibrated = steps.get("recalibrate", {})
    figures = {
        "development": steps.get("develop"),
        "judged": [each | {"coverage": each} for each in steps.get("judge", {}).get("judgements", [])],
        "calibration": recalibrated.get("summary"),
        "comparisons": recalibrated.get("comparisons", []),
        "drift": steps.get("detect_drift", {}),
    }
    return document | {"format": 1, "figures": figures, "calibration": recalibrated.get("calibration")}
