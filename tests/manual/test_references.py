"""Whatever the manual points to is there."""

import re

import click
import pytest

from dibs.cli.main import dibs
from tests.manual.pages import PAGES, ROOT, blocks, prose


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def typed(page):
    """The words after each `dibs`, up to its own command's end."""
    lines = [
        *re.findall(r"`([^`]+)`", prose(page)),
        *(line for block in blocks(page, "sh", "") for line in block.splitlines()),
        *(line for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")),
    ]
    for line in lines:
        yield from re.findall(r"(?:^|[$(|;&] ?|sudo |-- )dibs ([a-z].*?)(?= -- | #| \|| &&|[);]|$)", line)


def is_known(line):
    command, context, words = dibs, click.Context(dibs), line.split()
    while isinstance(command, click.Group) and words and words[0].islower() and not words[0].startswith("-"):
        if not (command := command.get_command(context, words.pop(0))):
            return False
    known = {name for option in command.get_params(context) for name in (*option.opts, *option.secondary_opts)}
    has_its_own_parser = command.context_settings.get("ignore_unknown_options") and "--json" not in known
    return has_its_own_parser or set(re.findall(r"(?<!\S)--[a-z-]+", line)) <= known


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert broken == []


def test_every_page_is_linked_from_the_readme_or_a_page_that_it_links():
    near = {to for to, _ in links(ROOT / "README.md") if to.suffix == ".md"}
    assert set(PAGES.values()) - near - {to for page in near for to, _ in links(page)} == {ROOT / "README.md"}


def test_commands_and_flags_exist():
    lines = [(name, line) for name, page in PAGES.items() if name != "docs/commands.md" for line in typed(page)]
    assert len(lines) > 200
    assert [(name, line) for name, line in lines if not is_known(line)] == []


@pytest.mark.parametrize("line", ["sumbit", "service grow x", "ls --everything", "policy apply x --dry-run --now"])
def test_a_command_or_flag_that_does_not_exist_is_noticed(line):
    assert not is_known(line)
