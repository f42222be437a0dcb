"""Writes commands.md from the commands' own help: `python docs/commands.py`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from dibs.cli.main import dibs

PAGE = Path(__file__).with_suffix(".md")
EVERYWHERE = ("--json", "--as")
WORTH_A_REFERENCE = 3  # Fewer flags than this are repeated.
OPENING = """\
# Commands

`python docs/commands.py` writes this page from what `dibs COMMAND --help` prints.

- Results go to stdout, and notices and errors to stderr. Errors exit non-zero. Without a terminal nothing prompts.
- `--json` prints JSON. Every command that prints takes it, except Slurm's.
- `--as USER` acts as that user. It is for site administrators of a shared server, and commands that act for no user
  refuse it.
- A `SIZE` is such as `512M` or `4Gi`, and a `TIME` such as `90s`, `1h30m`, `2d` or `1:30:00`.
"""

FirstWith = dict[tuple[str, str], str]  # The command under which each flag was described.


def page() -> str:
    context = click.Context(dibs, info_name="dibs")
    lines, first_with = [OPENING.rstrip()], FirstWith()
    for title, commands in dibs.sections(context):
        lines += ["", f"## {title}", "", "| Command or flag | What it does |", "|---|---|"]
        for command in commands:
            lines += (f"| {_cell(left)} | {_cell(right)} |" for left, right in _rows(command, context, first_with))
    return "\n".join(lines) + "\n"


def _rows(command: click.Command, parent: click.Context, first_with: FirstWith) -> Iterator[tuple[str, str]]:
    context = click.Context(command, parent, command.name)
    name, is_group = context.command_path, isinstance(command, click.Group)
    usage = [] if is_group else [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"**`{' '.join(filter(None, [name, *usage]))}`**", _prose(command.help or "")
    yield from _flag_rows(command, context, first_with)
    for below in command.commands.values() if isinstance(command, click.Group) else ():
        yield from _rows(below, context, first_with)


def _flag_rows(command: click.Command, context: click.Context, first_with: FirstWith) -> Iterator[tuple[str, str]]:
    by_first = defaultdict(list)
    for option in command.params:
        if isinstance(option, click.Option) and option.opts[-1] not in EVERYWHERE:
            row = option.get_help_record(context)[0], f"{option.help}{' Required.' * option.required}"
            by_first[first_with.setdefault(row, context.command_path)].append((option.opts[-1], *row))
    for first, flags in by_first.items():
        if first == context.command_path or len(flags) < WORTH_A_REFERENCE:
            yield from ((f"`{spelling}`", _prose(text)) for _, spelling, text in flags)
        else:
            yield f"As for `{first}`", ", ".join(f"`{flag}`" for flag, _, _ in flags)


def _prose(text: str) -> str:
    """Flags are set as code. After a \\b, each line is a label and then something to type."""
    text, _, examples = inspect.cleandoc(text).partition("\b")
    text = re.sub(r"`[^`]*`|(?<![\w-])(--[a-z-]*)", lambda found: f"`{found[1]}`" if found[1] else found[0], text)
    typed = (re.sub(r":\s+(.*)", r": `\1`.", line) for line in examples.strip().splitlines())
    return " ".join([*text.split(), *typed])


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(page())
