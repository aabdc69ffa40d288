"""What commands share: their arguments, and how they print. Users' text is never read as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from insurance_monitor.locations import Location, locate


class Commands(TyperGroup):
    """Lists each command with the whole of its first sentence, which Typer would cut at the end of the line."""

    def sections(self) -> dict[str, list[str]]:
        return {"Commands": list(self.commands)}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in self.sections().items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(sys.maxsize))
                        for name in names
                    ]
                )


def command_group(name: str, help: str) -> typer.Typer:
    return typer.Typer(name=name, cls=Commands, help=help, no_args_is_help=True, rich_markup_mode=None)


def parse_date(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(
            f"'{text}' is not a date. Write it as YYYY-MM-DD, such as 2025-12-31."
        ) from None
    if not 1900 < day.year < 2200:
        raise typer.BadParameter(f"'{text}' is not between the years 1901 and 2199.")
    return day


def date_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=parse_date, metavar="DATE", help=help)


if TYPE_CHECKING:
    BookPath = Location
else:  # Typer takes no union
    BookPath = Annotated[
        str, typer.Argument(metavar="BOOK", parser=locate, help="The book's TOML file.", show_default=False)
    ]
AsOf = Annotated[date, date_option("--as-of", "Use only what was known on this date.")]
OptionalAsOf = Annotated[
    date | None, date_option("--as-of", "Use only what was known on this date. By default, all the data.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Peril = Annotated[
    str | None, typer.Option(help="Which peril, in a book that has several.", show_default=False)
]
AnyPeril = Annotated[str | None, typer.Option("--peril", help="Only this peril. By default, each in turn.")]
Reason = Annotated[str, typer.Option(help="Why. It goes on the ledger.", show_default=False)]


def _sanitise(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def say(text: str = "") -> None:
    print(_sanitise(text), flush=True)


def progress(text: str) -> None:
    print(_sanitise(text), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    from insurance_monitor.documents import to_json

    print(json.dumps(to_json(document), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    """Columns whose cells all start with a digit or a sign are set to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [["" if cell is None else _sanitise(str(cell)) for cell in row] for row in rows]
    table = Table(
        title=title and Text(_sanitise(title)), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for n, header in enumerate(headers):
        numeric = all(re.match(r"[-+−]?\d|$", row[n]) for row in cells)
        table.add_column(Text(header), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)
