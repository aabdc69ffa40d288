"""
### Would a refit be better?

Trains challengers for one book, and puts the verdict (keep, rebase or replace) on its ledger with a short report.
The monthly DAG starts it once for each alert that advises a refit. You can also trigger it with a `book`.
It never replaces the book's model.

| If | Then |
|---|---|
| It failed with too little data | The book's history is too short for walk-forward folds. Nothing needs mending |
| You want the report | It is on the book's dashboard page |
"""

from datetime import date
from typing import Any

from airflow.sdk import Param, dag, task

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.tasks import ACTOR, DEFAULTS, actor, working_on


@task
def challenge(params: Any = None) -> str:
    from insurance_monitor.pipeline.books import books_of, open_book
    from insurance_monitor.workflows.challenge import challenge_book

    as_of = date.fromisoformat(params["as_of"]) if params["as_of"] else None
    who = ACTOR if params.get("alert") else actor()  # an alert may start it from a run that a person began
    with working_on(params["book"]) as path:
        books = books_of(open_book(path))
        chosen = [book for book in books if not params["perils"] or book.peril in params["perils"]]
        return ", ".join(
            challenge_book(book, as_of, print, actor=who).result.verdict.action for book in chosen
        )


@dag(
    dag_id=schedule.CHALLENGE,
    schedule=None,
    is_paused_upon_creation=False,
    max_active_runs=1,
    params={
        "book": Param("", type="string"),
        "as_of": Param(None, type=["null", "string"], format="date", description="Empty uses all the data."),
        "perils": Param(
            [], type=["null", "array"], description="For a book with perils. Empty is all of them."
        ),
    },
    default_args=DEFAULTS,
    doc_md=__doc__,
    tags=["insurance-monitor"],
)
def challenger() -> None:
    challenge()


challenger()
