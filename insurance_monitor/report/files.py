"""The names of a run's report files, and the links between runs.

A report is sealed, so it cannot know which other months will be beside it in a pack. It links only to its own folder
and to the pages in ``reports/months/``, which a store, a pack and the dashboard each make for themselves.
"""

from insurance_monitor.store.store import folder_name

REPORT, MODEL, WORKBOOK, EVIDENTLY = "report.html", "model.html", "tables.xlsx", "evidently.html"
INDEX = "index.html"


def file_of(peril: str | None, name: str) -> str:
    """A peril's own pages stand beside the whole book's."""
    return f"{folder_name(peril)}-{name}" if peril else name


def signpost_to(run_id: str) -> str:
    """The page among the months' that leads to a run's report, or says why it cannot."""
    return f"{run_id}.html"
