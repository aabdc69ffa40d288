"""The names of a run's report files."""

from insurance_monitor.store.store import folder_name


def file_of(peril: str | None, name: str) -> str:
    """A peril's own pages stand beside the whole book's."""
    return f"{folder_name(peril)}-{name}" if peril else name
