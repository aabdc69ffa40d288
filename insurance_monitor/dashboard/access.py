"""Who may see and change what. Airflow leaves a plugin's pages open to anyone."""

from collections.abc import Callable
from typing import Annotated, Literal
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from fastapi import Depends, HTTPException, Request

from insurance_monitor.deployment.schedule import APPROVAL, CHALLENGE, MONTHLY

Method = Literal["GET", "PUT", "POST"]
# Beyond editing the monthly DAG, each needs what Airflow itself would ask of the same act.
RIGHTS: dict[str, tuple[Method, str, DagAccessEntity | None]] = {
    "edit": ("PUT", MONTHLY, None),
    "approve": ("PUT", APPROVAL, DagAccessEntity.HITL_DETAIL),
    "run": ("POST", MONTHLY, DagAccessEntity.RUN),
    "challenge": ("POST", CHALLENGE, DagAccessEntity.RUN),
}


def _may(user: GetUserDep, method: Method, dag: str, entity: DagAccessEntity | None = None) -> bool:
    """Rights follow those on the DAGs, whichever auth manager grants them."""
    return bool(
        get_auth_manager().is_authorized_dag(
            method=method, access_entity=entity, details=DagDetails(id=dag), user=user
        )
    )


def require_reader(user: GetUserDep) -> None:
    if not _may(user, "GET", MONTHLY):
        raise HTTPException(403, "You may not read the monthly monitoring DAG.")


def rights_of(user: GetUserDep) -> set[str]:
    granted = {name for name, needs in RIGHTS.items() if _may(user, *needs)}
    return granted if "edit" in granted else set()


def person_who_may(right: str) -> Callable[..., str]:
    def name(request: Request, user: GetUserDep) -> str:
        if not (rights := rights_of(user)):
            raise HTTPException(403, "Viewers cannot change anything.")
        if right not in rights:
            raise HTTPException(403, f"Your role does not allow this on the DAG {RIGHTS[right][1]}.")
        if not _is_deliberate(request):
            raise HTTPException(403, "Changes must come from the dashboard's own pages.")
        return str(user.get_name())

    return name


def _is_deliberate(request: Request) -> bool:
    """A browser sends the login cookie with any site's request, but says where the request came from."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if origin := headers.get("origin"):
        return urlsplit(origin).netloc == headers.get("host")
    return headers.get("authorization", "").lower().startswith("bearer ")


Rights = Annotated[set[str], Depends(rights_of)]
Editor = Annotated[str, Depends(person_who_may("edit"))]
Approver = Annotated[str, Depends(person_who_may("approve"))]
Runner = Annotated[str, Depends(person_who_may("run"))]
Challenger = Annotated[str, Depends(person_who_may("challenge"))]
