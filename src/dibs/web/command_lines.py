"""A command as it is typed into a form, and as the words that the API takes."""

import re
import shlex
from collections.abc import Sequence

_LITERAL = re.compile(r"""\\[^\n]|'[^']*'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"[|&;<>$`*?\[(){}\n]|(?:^|[\s=])[~#]")
_SHELL_START = re.compile(r"\w+=|(?:\.|source|cd|export|exec|set|time|ulimit|umask|for|if|while)(?:\s|$)")


def words_of_command(line: str, *, in_an_image: bool) -> list[str]:
    """A plain line needs no shell, and the server can then check its program. Many images have no bash."""
    return ["sh" if in_an_image else "bash", "-c", line] if needs_a_shell(line) else _split(line)


def words_of_arguments(line: str) -> list[str]:
    """They are added to an app's command, so no shell sees them."""
    line = line.replace("\\\n", " ")
    if sign := re.search(r"[|&;<>$`]", _LITERAL.sub("", line)):
        raise ValueError(f"No shell reads an app's arguments, so {sign[0]} would do nothing. To pass it on, quote it.")
    return _split(line)


def line_of(words: Sequence[str]) -> str:
    """What to type for these words."""
    match words:
        case ["bash" | "sh", "-c", line] if needs_a_shell(line):
            return line
    return joined(words)


def joined(words: Sequence[str]) -> str:
    """A word with an apostrophe gets double quotes where it can, which is easier to read than what shlex writes."""
    return " ".join(
        f'"{word}"' if "'" in word and not re.search(r'["$`\\]', word) else shlex.quote(word) for word in words
    )


def program_in(line: str) -> str:
    """The first program of a shell's line that is not just setting the scene."""
    for part in re.split(r"[|&;\n]+", line):
        part = re.sub(r"^(?:\w+=\S*\s+|exec\s+|time\s+)+", "", part.strip())
        if not _SHELL_START.match(part) and (found := re.match(r"[\w./~+-]+(?=\s|$)", part)):
            return found[0].rpartition("/")[2][:80]
    return ""


def needs_a_shell(line: str) -> bool:
    if _SHELL_START.match(line):
        return True
    in_double_quotes = "".join(found[1] or "" for found in _LITERAL.finditer(line))
    return bool(_FOR_A_SHELL.search(_LITERAL.sub("_", line)) or re.search(r"[$`]", in_double_quotes))


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        raise ValueError("A quotation mark is not closed, or the line ends in a backslash.") from None
