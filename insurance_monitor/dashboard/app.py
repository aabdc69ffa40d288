"""The dashboard's routes. Its own pages run no script."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from insurance_monitor.dashboard import pages
from insurance_monitor.dashboard.access import Editor, MayEdit, require_reader
from insurance_monitor.deployment.schedule import book_files
from insurance_monitor.errors import MonitorError, TamperError
from insurance_monitor.governance.alerts.lifecycle import decide
from insurance_monitor.locations import Location
from insurance_monitor.report.evidently_page import POLICY as EVIDENTLY_POLICY
from insurance_monitor.report.monthly import EVIDENTLY
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.store import folder_name
from insurance_monitor.workflows.evidence import export_pack, recorded_report

POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'self'"
)

app = FastAPI(dependencies=[Depends(require_reader)], openapi_url=None)


@app.middleware("http")
async def restrict(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await respond(request)
    response.headers.setdefault("Content-Security-Policy", POLICY)
    response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
    return response


@app.exception_handler(MonitorError)
def explain(request: Request, error: MonitorError) -> Response:
    return HTMLResponse(pages.problem(str(error)), 409 if isinstance(error, TamperError) else 400)


def _book(name: str) -> Location:
    if name not in (books := book_files()):
        raise HTTPException(404, "There is no such book.")
    return books[name]


BookFile = Annotated[Location, Depends(_book)]


def _download(content: bytes, name: str) -> Response:
    return Response(
        content,
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@app.get("/", response_class=HTMLResponse)
def books() -> Any:
    return pages.all_books(book_files())


@app.get("/books/{name}/", response_class=HTMLResponse)
def book(path: BookFile, may_edit: MayEdit) -> Any:
    return pages.one_book(open_store(path), may_edit)


@app.get("/books/{name}/audit", response_class=HTMLResponse)
def audit(path: BookFile, before: int | None = None) -> Any:
    return pages.audit_log(path, before)


@app.get("/books/{name}/pack.zip")
def pack(path: BookFile) -> Response:
    store = open_store(path)
    return _download(export_pack(store), f"{folder_name(store.book)}-evidence.zip")


@app.get("/books/{name}/reports/{folder}/{file}")
def report(path: BookFile, folder: str, file: str) -> Response:
    content = recorded_report(open_store(path), f"reports/{folder}/{file}")
    if content is None:
        raise HTTPException(404, "The ledger holds no such file.")
    if file == EVIDENTLY:  # its scripts get an origin of their own, away from Airflow's cookie
        return HTMLResponse(
            content, headers={"Content-Security-Policy": f"sandbox allow-scripts; {EVIDENTLY_POLICY}"}
        )
    return HTMLResponse(content) if file.endswith(".html") else _download(content, file)


@app.post("/books/{name}/alerts/{alert}/acknowledge")
def acknowledge(
    path: BookFile, alert: int, editor: Editor, reason: Annotated[str, Form(max_length=2000)]
) -> Response:
    with open_store(path).write(editor) as ledger:
        decide(ledger, alert, "acknowledged", reason)
    return RedirectResponse("../../", 303)
