"""A report's tables as a workbook: one sheet each, with its header in the first row, and a sheet of contents."""

from collections.abc import Iterable, Sequence
from textwrap import shorten
from typing import Any

from insurance_monitor.report import formats as f
from insurance_monitor.report.pages import Column, Section, Table
from insurance_monitor.report.tables import add_sheet, open_workbook

NAME_LENGTH = 31  # Excel's limit
NARROWEST, WIDEST = 12, 90  # columns, in characters
NUMBER_FORMATS = {
    f.text: "General",
    f.words: "General",
    f.whole: "#,##0",
    f.cell: "#,##0",
    f.decimal: "#,##0.00",
    f.figure: "[>=100]#,##0;0.000",
    f.factor: "0.000",
    f.precise: "#,##0.0000",
    f.percent: "0.0%",
    f.whole_percent: "0%",
    f.change: "+0.0%;-0.0%;0.0%",
    f.long_date: "d mmm yyyy",
    f.month: "mmm yyyy",
}


def report_workbook(heading: str, sections: Sequence[Section]) -> bytes:
    """Cells hold unrounded numbers, formatted as the page shows them."""
    tables = [
        (section, block)
        for section in sections
        for block in section.blocks
        if isinstance(block, Table) and block.rows
    ]
    names = _sheet_names(table for _, table in tables)
    with open_workbook() as (book, content):
        bold = book.add_format({"bold": True, "bottom": 1, "text_wrap": True})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        contents = add_sheet(book, "Contents")
        contents.write_row(0, 0, ["Sheet", "Table", "Section", "Notes", "Report"], bold)
        contents.write(1, 4, heading)
        contents.set_column(0, 2, 36, wrapped)
        contents.set_column(3, 4, WIDEST, wrapped)
        for number, (name, (section, table)) in enumerate(zip(names, tables, strict=True), start=1):
            contents.write_url(number, 0, f"internal:'{name}'!A1", string=name)
            contents.write_row(number, 1, [table.title, section.title, table.note])
            sheet = add_sheet(book, name)
            sheet.write_row(0, 0, [column.header for column in table.columns], bold)
            _write_cells(book, sheet, table)
            # In a box, so that a program which reads the sheet finds only the table.
            note = "\n\n".join(filter(None, [table.title, table.note, heading]))
            sheet.insert_textbox(
                1, len(table.columns) + 1, note, {"width": 440, "height": 110 + len(note) // 3}
            )
    return content.getvalue()


def _write_cells(book: Any, sheet: Any, table: Table) -> None:
    rows, factor = table.rows, book.add_format({"num_format": NUMBER_FORMATS[f.factor]})
    for place, column in enumerate(table.columns):
        values = [row.get(column.key) for row in rows]
        longest = max(len(each) if isinstance(each, str) else 15 * (each is not None) for each in values)
        style = book.add_format({"num_format": _number_format(column), "text_wrap": longest > WIDEST})
        sheet.set_column(place, place, min(max(longest + 2, NARROWEST), WIDEST))
        for number, value in enumerate(values, start=1):
            sheet.write(number, place, value, factor if isinstance(value, f.Factor) else style)


def _number_format(column: Column) -> str:
    """Any other format is money's, which shows its currency when it writes zero."""
    if column.format in NUMBER_FORMATS:
        return NUMBER_FORMATS[column.format]
    currency = column.format(0).removesuffix("0").replace('"', "")
    return f'"{currency}"#,##0'


def _sheet_names(tables: Iterable[Table]) -> list[str]:
    """Whole words only, and no two alike."""
    names: list[str] = []
    for table in tables:
        words = "".join(each for each in table.sheet or table.title if each.isalnum() or each in " _")
        name = shorten(words, NAME_LENGTH, placeholder="")
        if not name or name.lower() in map(str.lower, ["Contents", *names]):
            name = f"{shorten(words, NAME_LENGTH - 4, placeholder='')} {len(names) + 1}".strip()
        names.append(name)
    return names
