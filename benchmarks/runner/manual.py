"""The manual's tables of results, each written between a pair of marker comments."""

import re
from pathlib import Path

from benchmarks.runner.record import RESULTS, Record

DOCS = Path(__file__).parents[2] / "docs"
OPENING, CLOSING = re.compile(r"^<!-- benchmark (\w+) (\w+) -->$", re.M), "<!-- end of benchmark -->"


def with_tables(page: str, folder: Path = RESULTS) -> str:
    """The page's text, with each marked table as its JSON has it."""
    start, *marked = OPENING.split(page)
    for name, table, rest in zip(marked[::3], marked[1::3], marked[2::3], strict=True):
        if CLOSING not in rest:
            raise ValueError(f"The table {table} of {name} is not followed by {CLOSING}")
        body = _captioned(Record.read(name, folder), table)
        start += f"<!-- benchmark {name} {table} -->\n{body}\n{rest[rest.index(CLOSING) :]}"
    return start


def stale_pages(docs: Path = DOCS) -> dict[Path, str]:
    """Each page that differs from the JSON, with the text that it should have."""
    texts = {page: page.read_text(encoding="utf-8") for page in sorted(docs.glob("*.md"))}
    return {page: fresh for page, text in texts.items() if (fresh := with_tables(text)) != text}


def _captioned(record: Record, name: str) -> str:
    tables = {table.name: table for table in record.tables}
    if name not in tables:
        raise ValueError(f"{record.name} has no table {name}. It has: {', '.join(tables)}.")
    return (
        f"{tables[name].markdown()}\n\nMeasured with release {record.release} on {record.hardware}. "
        f"`python -m benchmarks run {record.name}` remakes it."
    )
