"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from insurance_monitor.cli import app
from insurance_monitor.config.book import book_from
from rigs.books import cli, make_book

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def in_outline(text):
    """Without its spacing, or any number but a date's, since the last digits differ between machines."""
    return re.sub(
        r"(\d{4}-\d\d-\d\d)|[+−]?\d[\d,.]*\b", lambda found: found[1] or "0", " ".join(text.split())
    )


@pytest.mark.e2e
def test_the_walk_through(tmp_path, monkeypatch):
    """Types its commands, edits the book file as it says, and finds each line of output that it quotes."""
    monkeypatch.chdir(tmp_path)
    book, said, page = Path("monitor.toml"), "", (ROOT / "docs" / "walk-through.md").read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "toml":
            kept = re.split(r"\[\[earlier_models]]|\[model]", book.read_text())[0]
            book.write_text(block if block.startswith("name") else kept + block)
        elif language == "text":
            for quoted in re.split("[…\n]", block):
                assert in_outline(quoted) in in_outline(said)
        elif language == "csv":
            assert any(
                in_outline(each.read_text()[:999]).startswith(in_outline(block))
                for each in Path().glob("*.csv")
            )
        else:
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                elif arguments[0] == "CANDIDATE":
                    shutil.copy(re.search(r"Copy (.*?\.cbm) to", said)[1], arguments[1])
                elif program == "cp":
                    shutil.copy(*Path().glob(arguments[0]), arguments[1])
                else:
                    said = cli(*arguments)


def test_the_walk_throughs_extracts_never_replace_a_file(tmp_path):
    (tmp_path / "claims.csv").write_text("mine")
    assert "already there" in cli("demo", tmp_path, "--extracts-only", status=2)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_every_command_and_option_that_is_shown_exists():
    shown = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    for line in (each for each in shown if each.startswith("insurance-monitor ")):
        command, words = get_command(app), line.split("#")[0].split()[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in each.opts}
        assert set(re.findall(r"--[\w-]+", " ".join(words))) <= options, line


def test_help_and_the_manual_list_every_command_by_task():
    said, page = cli("--help"), (ROOT / "docs" / "commands.md").read_text()
    assert (
        re.search(r"Price and plan:\n +score .*\n +forecast ", said) and "...\n" not in said.split("\n", 1)[1]
    )
    for name in get_command(app).commands:
        assert f"\n  {name} " in said and f"`{name}" in page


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
