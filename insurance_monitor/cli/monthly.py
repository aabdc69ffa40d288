"""`run`, `backfill` and `demo`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    AsOf,
    BookPath,
    Reason,
    date_option,
    print_json,
    print_table,
    progress,
    say,
)
from insurance_monitor.locations import Location


def run(book: BookPath, as_of: AsOf, as_json: AsJson = False) -> None:
    """Run one month, knowing only what was known on a date."""
    from insurance_monitor.pipeline.libraries import second_process

    with second_process():
        from insurance_monitor.pipeline.monthly import open_to_run, run_month

        summary = run_month(open_to_run(book, as_of), as_of, progress)
    print_json(summary) if as_json else _print_summary(summary)
    raise typer.Exit(summary["status"] == "blocked")


def backfill(
    book: BookPath,
    first: Annotated[date, date_option("--from", "The first month end is on or after this date.")],
    last: Annotated[date, date_option("--to", "The last month end is on or before this date.")],
    as_json: AsJson = False,
) -> None:
    """Run every month end in a period, in order, sending no messages."""
    summaries = _backfill(book, first, last)
    print_json(summaries) if as_json else _print_months(summaries)
    raise typer.Exit(any(summary["status"] == "blocked" for summary in summaries))


def withdraw(
    book: BookPath, as_of: Annotated[date, date_option("--as-of", "The date of the run.")], reason: Reason
) -> None:
    """Take back a mistaken run. It stays on the ledger, and its alerts and calibration no longer count."""
    from insurance_monitor.governance.recovery import withdraw_run
    from insurance_monitor.report.months import write_index
    from insurance_monitor.store.locating import open_store

    run = withdraw_run(store := open_store(book), as_of, reason)
    write_index(store)
    say(
        f"Withdrew run {run['run_id']}." + " An earlier version of it may stand again." * (run["version"] > 1)
    )


def demo(
    folder: Annotated[Path, typer.Argument(help="Where the book and its store go.")] = Path("demo"),
    extracts_only: Annotated[
        bool,
        typer.Option("--extracts-only", help="Only write the two CSV files for the manual's walk-through."),
    ] = False,
) -> None:
    """Simulate a motor book and monitor it through a drift, a rebase and the alert's closing."""
    _write_extracts(folder) if extracts_only else _monitor_demo(folder)


def _write_extracts(folder: Path) -> None:
    from insurance_monitor.workflows.demo_extracts import write_extracts

    for path, rows in write_extracts(folder).items():
        say(f"Wrote {rows:,} simulated rows to {path}")


def _monitor_demo(folder: Path) -> None:
    from insurance_monitor.workflows.demo import ACTED, DRIFT, FIRST_RUN, LAST_RUN, follow_advice, write_demo

    story = f"Electric cars claim {DRIFT.size - 1:.0%} more often from {DRIFT.start:%B %Y}."
    progress(f"Simulating a motor book. {story}")
    before = _backfill(path := write_demo(folder), FIRST_RUN, ACTED)
    follow_advice(path, before[-1])
    after = _backfill(path, ACTED, LAST_RUN)
    say(story)
    say(f"The run of {before[-1]['as_of']} advised: {before[-1]['indication']['text']}")
    say(f"Its report: {before[-1]['report']}")
    say(f"The team did so for new policies from {ACTED}, and told the monitor nothing.")
    _print_months(before + after)


def _backfill(book: Location, first: date, last: date) -> list[dict[str, Any]]:
    from insurance_monitor.pipeline.libraries import second_process

    with second_process():
        from insurance_monitor.pipeline import monthly

        return list(monthly.backfill(monthly.open_to_run(book, first), first, last, progress))


def _print_months(summaries: list[dict[str, Any]]) -> None:
    from insurance_monitor.governance.alerts.message import alert_name

    rows = [
        (each["as_of"], each["status"], ", ".join(map(alert_name, each["alerts"])) or "none")
        for each in summaries
    ]
    print_table(["As of", "Run", "Open alerts"], rows)
    _print_summary(summaries[-1])


def _print_summary(summary: dict[str, Any]) -> None:
    from insurance_monitor.governance.alerts.message import alert_name

    say(f"{summary['book']} as of {summary['as_of']}: {summary['status']}")
    if "perils" in summary:
        for peril, own in summary["perils"].items():
            say(f"\nPeril {peril}: {own['status']}")
            _print_model(own)
        missing = ", ".join(summary["missing_from_total"])
        say("\nTotal" + f", which is incomplete without {missing}" * bool(missing))
        _print_years(summary)
        for warning in summary["warnings"][: len(summary["unassigned_claims"])]:
            say(warning)
    else:
        _print_model(summary)
    for alert in summary["alerts"]:
        say(
            f"ALERT {alert_name(alert)}: {alert['message']}"
            + f"\n  Action: {alert['action']}" * bool(alert["action"])
        )
    for peril, own in [*summary.get("perils", {}).items(), (None, summary)]:
        if indication := own["indication"]:
            say(f"{peril}: " * bool(peril) + indication["text"])
            for name, path in indication.get("tables", {}).items():
                say(f"Relativities for {name}: {path}")
    say(f"Open alerts: {len(summary['alerts'])}. Warnings in the report: {len(summary['warnings'])}.")
    say(f"Report: {summary['report']}")


def _print_years(summary: dict[str, Any]) -> None:
    from insurance_monitor.report.formats import change, percent, whole

    if years := summary["development"][-3:]:
        columns = {
            "Reported" if years[0]["measure"] == "incurred" else "Claims reported": ("reported", whole)
        }
        columns["Ultimate"] = "ultimate", whole
        if "premium" in years[0]:
            columns |= {"Earned premium": ("premium", whole), "Loss ratio": ("loss_ratio", percent)}
            columns["Priced for"] = "priced_loss_ratio", percent
        rows = [
            [
                year["accident_year"],
                *(None if year[key] is None else show(year[key]) for key, show in columns.values()),
            ]
            for year in years
        ]
        print_table(["Accident year", *columns], rows)
    if (written := summary["written"]) and written["loss_ratio"] is not None:
        say(
            f"Business written since {written['from']}: a loss ratio of {percent(written['loss_ratio'])} is "
            f"expected, and {percent(written['priced_loss_ratio'])} was priced for."
        )
        if written["rate_change"] is not None:
            target = percent(written["target_loss_ratio"])
            say(f"Change in rates to meet the target of {target}: {change(written['rate_change'])}")


def _print_model(summary: dict[str, Any]) -> None:
    from insurance_monitor.governance.alerts.message import alert_name
    from insurance_monitor.governance.audit.narration import describe_change

    say(f"Model {summary['model']['label']}")
    for change in summary["model"]["changes"][-3:]:
        say(f"From {change['since']}, predicted {change['measure']} was {change['description']}.")
    for alert in summary["model"]["mended"]:
        say(f"The alert on {alert_name(alert)} has closed, mended by the change of {alert['since']}.")
    _print_years(summary)
    for target, coverage in summary["coverage"].items():
        deciles = " ".join(f"{share * 100:.0f}" for share in coverage["deciles"] if share is not None)
        say(
            f"Coverage of {target} in {coverage['accident_year']}: {coverage['overall']:.1%} (by decile: {deciles})"
        )
    if made := summary["calibration"]:
        state = "in force" if made["in_force"] else made["state"]
        say(f"Calibration {made['version']}, on accident year {made['accident_year']}: {state}")
        if made["held_because"] and state == "pending":
            say(f"  {made['held_because']} See `calibrations list`.")
    for change in summary["restated"] or []:
        say(f"Changed since version {summary['version'] - 1} of this month: {describe_change(change)}")
