"""The dashboard's routes for reading. Its own pages run no script."""

from collections.abc import Awaitable, Callable
from datetime import date
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BeforeValidator

from insurance_monitor.dashboard import actions, dag_runs, pages
from insurance_monitor.dashboard.access import Rights, require_reader
from insurance_monitor.dashboard.addresses import AIRFLOW, BookFile
from insurance_monitor.dashboard.problems import explain_errors
from insurance_monitor.deployment.schedule import book_files
from insurance_monitor.report.evidently_page import POLICY as EVIDENTLY_POLICY
from insurance_monitor.report.evidently_page import with_viewer
from insurance_monitor.report.files import EVIDENTLY
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.store import EmptyStoreError, folder_name
from insurance_monitor.workflows.evidence import export_pack, recorded_report

POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'self'"
)
OptionalDay = Annotated[date | None, BeforeValidator(lambda text: text or None)]  # a form sends empty fields

app = FastAPI(dependencies=[Depends(require_reader)], openapi_url=None)
app.include_router(actions.router)
explain_errors(app)


@app.middleware("http")
async def restrict(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await respond(request)
    response.headers.setdefault("Content-Security-Policy", POLICY)
    response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
    return response


def _download(content: bytes, name: str) -> Response:
    return Response(
        content,
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{quote(name)}"'},
    )


@app.get("/", response_class=HTMLResponse)
def books() -> Any:
    return pages.all_books(book_files())


@app.get("/books/{name}/", response_class=HTMLResponse)
def book(name: str, path: BookFile, may: Rights, done: str = "") -> Any:
    visit = pages.Visit(may, dag_runs.unfinished(name), done, AIRFLOW)
    try:
        return pages.one_book(open_store(path), visit)
    except EmptyStoreError:
        return pages.book_without_store(name, visit)


@app.get("/books/{name}/audit", response_class=HTMLResponse)
def audit(
    path: BookFile,
    kind: str = "",
    actor: str = "",
    first: OptionalDay = None,
    last: OptionalDay = None,
    before: int | None = None,
) -> Any:
    return pages.audit_log(open_store(path), kind, actor, first, last, before)


@app.get("/books/{name}/pack.zip")
def pack(path: BookFile, first: OptionalDay = None, last: OptionalDay = None) -> Response:
    if first and last and first > last:
        raise HTTPException(400, "The first month comes after the last. Choose them the other way round.")
    store, period = open_store(path), "".join(f"-{day}" for day in (first, last) if day)
    return _download(export_pack(store, first, last), f"{folder_name(store.book)}-evidence{period}.zip")


@app.get("/books/{name}/reports/{folder}/{file}")
def report(path: BookFile, folder: str, file: str) -> Response:
    content = recorded_report(store := open_store(path), f"reports/{folder}/{file}")
    if content is None:
        raise HTTPException(404, "The ledger holds no such file.")
    if file == EVIDENTLY:  # its scripts get an origin of their own, away from Airflow's cookie
        return HTMLResponse(
            with_viewer(content, lambda name: recorded_report(store, f"reports/{name}")),
            headers={"Content-Security-Policy": f"sandbox allow-scripts; {EVIDENTLY_POLICY.format('')}"},
        )
    return HTMLResponse(pages.with_way_back(content)) if file.endswith(".html") else _download(content, file)
