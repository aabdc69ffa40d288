"""Every error as a page that leads back."""

from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from insurance_monitor.dashboard.addresses import AIRFLOW, HOME, page_of
from insurance_monitor.dashboard.rendering import render
from insurance_monitor.errors import MonitorError, TamperError

FIELDS = {
    "reason": "A reason may have up to 2,000 characters.",
    "until": "Give the last day of the silence, as a date.",
    "as_of": "Choose a month.",
    **dict.fromkeys(("first", "last"), "Write dates as YYYY-MM-DD, such as 2025-12-31."),
}
NO_PAGE = "There is no page at this address."


def explain_errors(app: FastAPI) -> None:
    app.exception_handler(HTTPException)(_refused)
    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(MonitorError)(_failed)
    app.exception_handler(Exception)(_unexpected)


def _page(request: Request, message: str, status: int) -> Response:
    book = request.path_params.get("name")
    links = {f"← {book}": page_of(book)} if book and not request.url.path.endswith(f"/books/{book}/") else {}
    links |= {"All books": HOME} | ({"Log in": _login(request)} if status == 401 else {})
    return HTMLResponse(render("problem.html", message=message, links=links), status)


def _login(request: Request) -> str:
    """A form cannot be sent again after logging in, so that leads to its book."""
    book = request.path_params.get("name")
    here = f"{request.url.path}?{request.url.query}".removesuffix("?")
    back = here if request.method == "GET" else page_of(book) if book else HOME
    return f"{AIRFLOW}api/v2/auth/login?{urlencode({'next': back})}"


def _refused(request: Request, error: HTTPException) -> Response:
    if error.status_code == 401 or error.detail == "Invalid JWT token":
        if (request.method, request.headers.get("sec-fetch-site")) == ("GET", "cross-site"):
            # A link on Evidently's sandboxed page brings no cookie. Asked for again from here, the page gets it.
            response = _page(request, "Opening the page.", 401)
            response.headers["Refresh"] = "0"
            return response
        if "text/html" in request.headers.get("accept", ""):
            return RedirectResponse(_login(request), 303)
        return _page(request, "You are not logged in.", 401)
    is_unrouted = error.detail in ("Not Found", "Method Not Allowed")
    return _page(request, NO_PAGE if is_unrouted else error.detail, error.status_code)


def _malformed(request: Request, error: RequestValidationError) -> Response:
    return _page(request, FIELDS.get(error.errors()[0]["loc"][-1], NO_PAGE), 422)


def _failed(request: Request, error: MonitorError) -> Response:
    return _page(request, str(error), 409 if isinstance(error, TamperError) else 400)


def _unexpected(request: Request, error: Exception) -> Response:
    message = (
        f"The dashboard met an error it did not expect ({type(error).__name__}). The API server's log has it."
    )
    return _page(request, message, 500)
