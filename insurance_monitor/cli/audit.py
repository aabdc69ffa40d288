"""`audit`: read, verify, replay, export and prune the trail."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    BookPath,
    Reason,
    command_group,
    date_option,
    print_json,
    print_table,
    say,
)
from insurance_monitor.locations import locate

app = command_group("audit", "Read, verify, replay and export the audit trail.")
From = Annotated[date | None, date_option("--from", "The first date to include.")]
To = Annotated[date | None, date_option("--to", "The last date to include.")]
DIFFERENCES_SHOWN = 20


@app.command()
def verify(
    path: Annotated[str, typer.Argument(metavar="BOOK_OR_PACK")],
    public_key: Annotated[
        str | None, typer.Option(help="A public key held elsewhere: its digits, or a file of them.")
    ] = None,
    checkpoint: Annotated[
        list[str] | None, typer.Option(help="A checkpoint file, folder or saved message held elsewhere.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the chain, the signatures, every stored file and the working tables."""
    from insurance_monitor.workflows.evidence import verify_trail

    verdict = verify_trail(locate(path), public_key, [locate(each) for each in checkpoint or []])
    print_json(asdict(verdict)) if as_json else say("\n".join([verdict.message, *verdict.notes]))
    raise typer.Exit(verdict.status == "broken")


@app.command()
def replay(
    book: BookPath,
    as_of: Annotated[date, date_option("--as-of", "The date of the run.")],
    version: Annotated[int | None, typer.Option(help="By default, that date's latest.")] = None,
    python: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="An interpreter that has the run's own release."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a past run from the store alone, and compare the figures."""
    from insurance_monitor.governance.audit.narration import describe_change
    from insurance_monitor.pipeline import replay as replaying
    from insurance_monitor.store.locating import open_store

    outcome = replaying.replay(open_store(book), as_of, version, python)
    if as_json:
        print_json(asdict(outcome))
    elif outcome.matches:
        say(f"Run {outcome.run_id} replays to the same figures: {outcome.result_digest}")
    elif outcome.result_digest:
        say(f"Run {outcome.run_id} replays to different figures, in {len(outcome.differences):,} places:")
        for difference in outcome.differences[:DIFFERENCES_SHOWN]:
            say(f"  {describe_change(difference)[:200]}")
        say("Libraries that differ: " + ("; ".join(map(describe_change, outcome.libraries)) or "none"))
    if outcome.note and not as_json:
        say(outcome.note)
    raise typer.Exit(not outcome.matches)


@app.command()
def export(
    book: BookPath,
    output: Annotated[str, typer.Option(metavar="PACK.zip", help="The file to write.")],
    first: From = None,
    last: To = None,
) -> None:
    """Write the evidence pack for the runs of a period, by default all."""
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.store.objects import write_whole
    from insurance_monitor.workflows.evidence import export_pack

    if (pack := locate(output)).suffix.lower() != ".zip":
        raise typer.BadParameter("--output must end in .zip.")
    write_whole(pack, export_pack(open_store(book), first, last), mode=0o644)
    say(f"Wrote {output}. Its index.html is the place to start.")


@app.command()
def log(
    book: BookPath,
    kind: Annotated[
        str, typer.Option("--type", help="Only events whose type holds this, such as alert.")
    ] = "",
    actor: Annotated[str | None, typer.Option(help="Only this actor's events.")] = None,
    first: From = None,
    last: To = None,
    as_json: AsJson = False,
) -> None:
    """Read the ledger in plain words."""
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.workflows.evidence import read_log

    entries = read_log(open_store(book), kind, actor, first, last)
    if as_json:
        print_json(entries)
    else:
        print_table(
            ["Entry", "Time (UTC)", "Actor", "Event"],
            [(e["sequence"], e["time"][:19], e["actor"], e["text"]) for e in entries],
        )


@app.command()
def erase(
    book: BookPath,
    before: Annotated[date, date_option("--before", "Erase the snapshots of runs as of earlier dates.")],
    reason: Reason,
) -> None:
    """Erase old snapshots for good. Their runs stay on the record, but cannot be replayed."""
    from insurance_monitor.governance.alerts.lifecycle import required
    from insurance_monitor.governance.audit.retention import erase_snapshots
    from insurance_monitor.store.locating import open_store

    erased = erase_snapshots(open_store(book), before, required(reason))
    say(
        f"Erased the snapshots of {len(erased)} runs. Rows that later runs also used remain in those runs' snapshots."
    )


@app.command()
def public_key(book: BookPath) -> None:
    """Print the public key, for a verifier to keep."""
    from insurance_monitor.store.locating import open_store

    with open_store(book).read() as records:
        say(records.public_key_in_force() or "")


@app.command()
def rotate_key(
    book: BookPath,
    reason: Reason,
    lost: Annotated[
        bool, typer.Option("--lost", help="The old key cannot sign the handover. Verifiers are told.")
    ] = False,
) -> None:
    """Change to a new signing key."""
    from insurance_monitor.governance.alerts.lifecycle import required
    from insurance_monitor.governance.audit import retention
    from insurance_monitor.store.locating import open_store

    say(f"The public key is now {retention.rotate_key(open_store(book), required(reason), lost=lost)}")


@app.command()
def record_loss(book: BookPath, reason: Reason) -> None:
    """Go on without the files or ledger entries that cannot be restored. Verifiers are told."""
    from insurance_monitor.governance import recovery
    from insurance_monitor.store.locating import open_store

    loss = recovery.record_loss(open_store(book, create=True), reason)
    say(
        f"Recorded the loss of {loss.files:,} files, and of the entries behind {loss.checkpoints:,} checkpoints."
    )
    if loss.unreplayable:
        say(f"These runs cannot be replayed: {', '.join(loss.unreplayable)}.")


@app.command()
def record_move(book: BookPath, reason: Reason) -> None:
    """Say that the store has moved to this folder for good. The old folder can no longer write."""
    from insurance_monitor.governance import recovery
    from insurance_monitor.store.locating import open_store

    recovery.record_move(store := open_store(book), reason)
    say(f"The store is now {store.objects.location('')}.")
