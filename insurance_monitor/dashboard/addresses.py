"""Where the dashboard's pages are under Airflow's `base_url`, and which book an address names."""

from typing import Annotated
from urllib.parse import quote

from airflow.api_fastapi.app import API_ROOT_PATH
from fastapi import Depends, HTTPException

from insurance_monitor.deployment.schedule import DASHBOARD, book_files
from insurance_monitor.locations import Location

AIRFLOW = f"{API_ROOT_PATH.rstrip('/')}/"
HOME = f"{AIRFLOW}{DASHBOARD}/"


def page_of(book: str) -> str:
    return f"{HOME}books/{quote(book, safe='')}/"


def _book(name: str) -> Location:
    if name not in (books := book_files()):
        raise HTTPException(404, "There is no such book.")
    return books[name]


BookFile = Annotated[Location, Depends(_book)]
