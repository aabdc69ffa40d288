"""Runs a command on each peril of a book in turn."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from insurance_monitor.cli.terminal import print_json, progress, say
from insurance_monitor.errors import InputError
from insurance_monitor.locations import Location

if TYPE_CHECKING:
    from insurance_monitor.pipeline.books import OpenBook

T = TypeVar("T")


def for_each_peril(
    path: Location,
    peril: str | None,
    work: Callable[["OpenBook"], T],
    show: Callable[[T], None],
    document: Callable[[T], Any] | None = None,
) -> None:
    """Shows each result or, given how to make its ``document``, prints them as JSON, under `perils` if several.

    A peril whose data will not do says so, and the others go on.
    """
    from insurance_monitor.pipeline.books import books_of, open_book

    books = books_of(open_book(path), peril)
    if peril or not books[0].peril:
        result = work(books[0])
        return print_json(document(result)) if document else show(result)
    documents: dict[str | None, Any] = {}
    failed = False
    for book in books:
        (progress if document else say)(f"Peril: {book.peril}")
        try:
            result = work(book)
        except InputError as error:
            progress(f"Error in the peril '{book.peril}': {error}")
            documents[book.peril], failed = {"error": str(error)}, True
            continue
        if document:
            documents[book.peril] = document(result)
        else:
            show(result)
    if document:
        print_json({"perils": documents})
    raise typer.Exit(InputError.exit_status if failed else 0)
