"""What a benchmark returns: rows of plain figures, and how to print each column."""

import math
from dataclasses import dataclass
from numbers import Integral

Cell = str | int | float | None
TEXT = ""


@dataclass
class Table:
    """``columns`` maps each title to a format specification, such as ".1%", or to `TEXT` for labels.

    A cell with no figure is None, which is also what NaN and infinity become.
    """

    name: str
    columns: dict[str, str]
    rows: list[list[Cell]]

    def __post_init__(self) -> None:
        self.rows = [
            [_plain(cell, *column) for cell, column in zip(row, self.columns.items(), strict=True)]
            for row in self.rows
        ]

    def markdown(self) -> str:
        specs = self.columns.values()
        rule = "|" + "".join("---:|" if spec else "---|" for spec in specs)
        return "\n".join([_line(self.columns), rule, *(_line(map(_shown, row, specs)) for row in self.rows)])


def _plain(cell, title: str, spec: str) -> Cell:
    if cell is None:
        return None
    if isinstance(cell, str) != (spec == TEXT):
        raise TypeError(f"Column {title!r} holds {'numbers' if spec else 'text'}, but was given {cell!r}.")
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Integral):
        return int(cell)
    return float(cell) if math.isfinite(cell) else None


def _shown(cell: Cell, spec: str) -> str:
    if cell is None:
        return ""
    return cell.replace("|", r"\|") if isinstance(cell, str) else format(cell, spec).replace("-", "−")


def _line(cells) -> str:
    return "| " + " | ".join(cells) + " |"
