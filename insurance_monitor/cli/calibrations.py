"""`calibrations`: list, approve, reject, roll back and export."""

import json
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    BookPath,
    Peril,
    Reason,
    command_group,
    date_option,
    print_json,
    print_table,
    say,
)

app = command_group("calibrations", "See and decide on calibrations.")
Version = Annotated[int, typer.Argument(help="Its number in `calibrations list`.")]


@app.command("list")
def list_calibrations(book: BookPath, as_json: AsJson = False) -> None:
    """List every calibration, and what a pending one would change."""
    from insurance_monitor.governance.in_force import calibration_history
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.workflows.approval import approval_request

    store = open_store(book)
    with store.read() as records:
        rows = calibration_history(records)
    if as_json:
        return print_json(rows)
    columns = ["version", *["peril"] * any(row["peril"] for row in rows), "as_of", "accident_year", "state"]
    columns += ["in_force_from", "decided_by", "reason"]
    print_table(
        [name.replace("_", " ").capitalize() for name in columns],
        [[row[name] for name in columns] for row in rows],
    )
    for row in rows:
        if changes := approval_request(store, row["version"]):
            peril = f" ({row['peril']})" * bool(row["peril"])
            say("\n  ".join([f"Calibration {row['version']}{peril} awaits approval:", *changes]))
    return None


@app.command()
def approve(book: BookPath, version: Version, reason: Reason) -> None:
    """Put a pending calibration in force."""
    from insurance_monitor.governance.calibrations import decide_calibration
    from insurance_monitor.store.locating import open_store

    decide_calibration(open_store(book), version, True, reason)
    say(f"Calibration {version} is in force.")


@app.command()
def reject(book: BookPath, version: Version, reason: Reason) -> None:
    """Refuse a pending calibration. The one in force stays."""
    from insurance_monitor.governance.calibrations import decide_calibration
    from insurance_monitor.store.locating import open_store

    decide_calibration(open_store(book), version, False, reason)
    say(f"Calibration {version} is rejected.")


@app.command()
def rollback(book: BookPath, reason: Reason, peril: Peril = None) -> None:
    """Withdraw the calibration in force, so that the one before applies again."""
    from insurance_monitor.governance.calibrations import roll_back
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.store.perils import store_of_chosen

    restored = roll_back(store_of_chosen(open_store(book), peril), reason)
    say(f"Calibration {restored['version']} of {restored['as_of']} is in force again.")


@app.command()
def export(
    book: BookPath,
    output: Annotated[Path, typer.Option(help="The JSON file to write.")],
    on: Annotated[date | None, date_option("--on", "The one in force on this date.")] = None,
    peril: Peril = None,
) -> None:
    """Write the calibration in force as a file that a pricing service can load."""
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.store.objects import write_whole
    from insurance_monitor.store.perils import store_of_chosen
    from insurance_monitor.workflows.scoring import calibration_in_force, model_of

    store = store_of_chosen(open_store(book), peril)
    row, run = calibration_in_force(store, on)
    exported = store.objects.get_json(row["file"]) | {"model": model_of(run)}
    write_whole(output, json.dumps(exported).encode(), mode=0o644)
    say(f"Wrote calibration {row['version']} of {row['as_of']} to {output}.")
