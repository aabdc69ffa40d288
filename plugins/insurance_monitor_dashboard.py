"""Adds the monitor's dashboard to Airflow's navigation."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


class Dashboard:
    """Every Airflow process loads plugins, and many then fork, so nothing heavy loads before a request."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from insurance_monitor.dashboard.app import app

        await app(scope, receive, send)


class InsuranceMonitorPlugin(AirflowPlugin):
    name = "insurance_monitor"
    fastapi_apps = [{"name": "Pricing monitor", "app": Dashboard(), "url_prefix": "/insurance-monitor"}]
    external_views = [
        {
            "name": "Pricing monitor",
            "href": "insurance-monitor/",
            "destination": "nav",
            "url_route": "pricing-monitor",
        }
    ]
