"""docs/commands.md is written from the commands."""

import runpy
from pathlib import Path

import click

from tests.releases.surface.commands import every_command

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_is_current():
    page = runpy.run_path(str(DOCS / "commands.py"))["page"]()
    assert (DOCS / "commands.md").read_text() == page, "Run: .venv/bin/python docs/commands.py"


def test_every_command_and_flag_says_what_it_is_for():
    for name, command in every_command():
        flags = [each for each in command.params if isinstance(each, click.Option)]
        assert [each.name for each in (command, *flags) if (each.help or "Default").startswith("Default")] == [], name
