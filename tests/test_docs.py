"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from insurance_monitor.config.book import book_from
from rigs.books import cli, make_book, small_book

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_steps_for_your_own_book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_book().policies.write_csv("policies.csv")
    small_book().claims.write_csv("claims.csv")
    for command in "".join(blocks(ROOT / "docs" / "your-book.md", "sh")).splitlines():
        said = cli(*shlex.split(command)[1:])
    assert said.startswith("Consistent")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_book(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert any(getattr(value, "__module__", "").startswith("insurance_monitor") for value in names.values())


def test_settings_examples():
    base, *others = (
        tomllib.loads(block) for page in PAGES for block in blocks(page, "toml") if page.stem != "README"
    )
    base = next(each for each in (base, *others) if "name" in each)
    for example in others:
        merged = {
            key: base.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in example.items()
        }
        assert book_from(base | merged, "the manual").name == "motor"


def test_links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                assert anchor in [
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-"))
                    for h in re.findall(r"^#+ (.*)", target.read_text(), re.M)
                ]
