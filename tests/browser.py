"""Real Chromium, and text that tries to become markup in it."""

import shutil
from contextlib import contextmanager

import polars as pl
from playwright.sync_api import sync_playwright

from tests.needs import missing

HOSTILE = "</script><img src=x onerror=alert(1)>$\\frac{{7*7}}$"
HOSTILE_FEATURE = [('"fuel"', f"'={HOSTILE}'")]


def with_hostile_text(policies, level=HOSTILE):
    return policies.with_columns(pl.col("fuel").cast(pl.String).replace("Electric", level)).rename(
        {"fuel": f"={HOSTILE}"}
    )


@contextmanager
def browser_page(*allowed):
    """A page that fails the test if a dialog opens, or it asks for anything outside the ``allowed`` prefixes."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    incidents = []

    def guard(route):
        if route.request.url.startswith(allowed):
            return route.continue_()
        incidents.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.route("**/*", guard)
        page.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert incidents == []
