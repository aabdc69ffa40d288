"""Who may see and change what. Airflow leaves a plugin's pages open to anyone."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, HTTPException, Request

from insurance_monitor.deployment.schedule import MONTHLY


def _may(method: Literal["GET", "PUT"], user: GetUserDep) -> bool:
    """Rights follow those on the monthly DAG, whichever auth manager grants them."""
    return bool(
        get_auth_manager().is_authorized_dag(method=method, details=DagDetails(id=MONTHLY), user=user)
    )


def require_reader(user: GetUserDep) -> None:
    if not _may("GET", user):
        raise HTTPException(403, "You may not read the monthly monitoring DAG.")


def may_edit(user: GetUserDep) -> bool:
    return _may("PUT", user)


def editor_name(request: Request, user: GetUserDep) -> str:
    if not may_edit(user):
        raise HTTPException(403, "Viewers cannot change anything.")
    if not _is_deliberate(request):
        raise HTTPException(403, "Changes must come from the dashboard's own pages.")
    return str(user.get_name())


def _is_deliberate(request: Request) -> bool:
    """A browser sends the login cookie with any site's request, but says where the request came from."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):
        return urlsplit(origin).netloc == headers.get("host")
    return headers.get("authorization", "").lower().startswith("bearer ")


MayEdit = Annotated[bool, Depends(may_edit)]
Editor = Annotated[str, Depends(editor_name)]
