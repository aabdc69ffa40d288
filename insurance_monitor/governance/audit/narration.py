"""Ledger entries in plain words."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from insurance_monitor.governance.failures import plain_cause

SENTENCES = {
    "key_created": "Began the ledger under the signing key {public_key}.",
    "key_rotated": "Changed the signing key to {public_key}: {reason}",
    "model_trained": "Trained {models} on accidents up to {trained_through}.",
    "sample_drawn": "Drew the sample for Evidently's page of run {run_id}.",
    "development_selected": "Recorded the development selections of run {run_id}.",
    "calibration_made": "Made calibration {version} on accident year {accident_year}, as of {as_of}.",
    "calibration_withdrawn": "Withdrew calibration {version} with its run: {reason}",
    "calibration_lost": "Calibration {version} was lost: {reason}",
    "calibration_approved": "Approved calibration {version}: {reason}",
    "calibration_rejected": "Rejected calibration {version}: {reason}",
    "calibration_lapsed": "Calibration {version} lapsed: {reason}",
    "calibration_rolled_back": "Rolled back calibration {version}: {reason}",
    "alert_opened": "Opened alert {alert} ({finding[kind]}) as of {as_of}: {finding[message]}",
    "alert_continued": "Alert {alert} ({finding[kind]}) still stands as of {as_of}.",
    "alert_acknowledged": "Acknowledged alert {alert}: {reason}",
    "alert_silenced": "Silenced alert {alert} until {until}: {reason}",
    "alert_passed": "Alert {alert} was resolved by a pass as of {as_of}.",
    "alert_resolved": "Resolved alert {alert} by decision: {reason}",
    "message_queued": "Queued the message “{title}”.",
    "message_delivered": "Delivered the message of entry {message}.",
    "delivery_failed": "Could not deliver the message of entry {message} (attempt {attempts}).",
    "run_completed": "Completed the run as of {as_of} (version {version}), with result {result_digest:.12}.",
    "run_blocked": "The run as of {as_of} (version {version}) was blocked.",
    "run_confirmed": "The inputs as of {as_of} were unchanged, so run {run_id} stands.",
    "run_withdrawn": "Withdrew run {run_id}: {reason}",
    "alert_withdrawn": "Alert {alert} was closed, because the run behind it was withdrawn.",
    "alert_retired": "Alert {alert} was closed, because the book no longer has this peril.",
    "store_moved": "Moved the store to another folder: {reason}",
    "challenge_decided": "Challenged the model as of {as_of}. Verdict: {verdict}.",
}


def narrate(entry: Mapping[str, Any]) -> str:
    data = entry["data"]
    if entry["type"] == "run_blocked" and "perils" in data:
        blocked = ", ".join(own["peril"] for own in data["perils"] if own["status"] == "blocked")
        return f"{_sentence(entry).removesuffix('.')} for: {blocked}."
    return f"{data['peril']}: {_sentence(entry)}" if "peril" in data else _sentence(entry)


def _sentence(entry: Mapping[str, Any]) -> str:
    data = entry["data"]
    match entry["type"]:
        case "data_pulled":
            tables = [
                f"{t['read']:,} rows of {t['table']} ({t['set_aside']:,} set aside)"
                for t in data["reconciliation"]
            ]
            return f"Pulled {' and '.join(tables) or 'nothing readable'} as of {data['as_of']}."
        case "findings_recorded":
            counts = Counter(finding["status"].replace("_", " ") for finding in data["findings"])
            return (
                f"Findings of run {data['run_id']}: "
                + ", ".join(f"{n} {status}" for status, n in counts.items())
                + "."
            )
        case "configuration_changed" | "model_changed":
            subject = entry["type"].removesuffix("_changed")
            if data["first"]:
                return f"Recorded the {subject}."
            return f"Changed the {subject}: " + "; ".join(map(describe_change, data["changes"])) + "."
        case "alert_passed" if "mended_by" in data:
            return f"{SENTENCES['alert_passed'].format(**data)} It was mended by {data['mended_by']}."
        case "calibration_put_in_force":
            since = f" from {data['effective_from']}" if "effective_from" in data else ""
            return f"Put {'calibration ' + str(data['version']) if data['version'] else 'no calibration'} in force{since}."
        case "calibration_made" if data.get("held_because"):
            return f"{SENTENCES['calibration_made'].format(**data)} {data['held_because']}"
        case "delivery_failed" if "missed" in data:
            return (
                f"{SENTENCES['delivery_failed'].format(**data)} It did not reach {'; '.join(data['missed'])}."
            )
        case "run_failed":
            return f"The run as of {data['as_of']} failed. {plain_cause(data)}"
        case "loss_recorded":
            return f"Recorded {describe_loss(data)}"
        case "snapshots_erased":
            return (
                f"Erased the snapshots of {len(data['runs'])} runs before {data['before']}: {data['reason']}"
            )
    return SENTENCES.get(entry["type"], entry["type"]).format(**data)


def describe_change(change: Mapping[str, Any]) -> str:
    before, after = (json.dumps(change[side], ensure_ascii=False) for side in ("before", "after"))
    return f"{change['name']} from {before} to {after}"


def describe_loss(loss: Mapping[str, Any]) -> str:
    counts = {"stored files": len(loss["lost"]), "signed checkpoints' entries": len(loss["checkpoints"])}
    what = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    runs = f" These runs cannot be replayed: {', '.join(loss['runs'])}." if loss["runs"] else ""
    return f"the loss of {what}, because: {loss['reason'].rstrip('.')}.{runs}"
