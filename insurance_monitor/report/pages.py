"""Renders templates, and the tables and figures that go in them. Everything is escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from insurance_monitor.report import formats
from insurance_monitor.report.formats import Format


class Column(NamedTuple):
    header: str
    key: str
    format: Format = formats.text


@dataclass(frozen=True)
class Table:
    """Shown formatted on the page, and exported unformatted. A ``folded`` one opens on a click.

    A row's ``link`` is where its first cell leads, and its ``badge`` is the words for its ``status``. A title that
    is too long for Excel needs a shorter name for its ``sheet``.
    """

    title: str
    columns: Sequence[Column]
    records: Sequence[Any]
    note: str = ""
    folded: bool = False
    sheet: str = ""

    @property
    def rows(self) -> list[Mapping[str, Any]]:
        """A record is a typed result, or a mapping of cells."""
        return [each if isinstance(each, Mapping) else vars(each) for each in self.records]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """``blocks`` are paragraphs, tables, and lists of charts that stand side by side."""

    title: str
    blocks: Sequence[str | Table | list[Chart]] = field(default_factory=list)

    def of_peril(self, peril: str | None) -> "Section":
        return Section(f"{peril}: {self.title}", self.blocks) if peril else self


class Tile(NamedTuple):
    """``detail`` names the figure's period, level and basis, and ``source`` is the title of the table that has it."""

    label: str
    value: str
    detail: str
    source: str = ""


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("insurance_monitor.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = ("whole", "long_date", "words", "sentence", "anchor")
    templates.filters |= {name: getattr(formats, name) for name in names}
    templates.tests |= {
        "table": lambda block: isinstance(block, Table),
        "numeric": lambda c: c.format not in (formats.text, formats.words, formats.month, formats.long_date),
    }
    return templates


def render(template: str, **context: Any) -> str:
    return environment().get_template(template).render(**context)
