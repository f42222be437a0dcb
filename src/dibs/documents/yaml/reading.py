"""Reads YAML or JSON into a document, and gives each problem its line."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from pydantic import ValidationError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from dibs.core.reasons import Refusal
from dibs.documents.fields import Document, tidy_key, tidy_name
from dibs.documents.problems import Path, Problem, problem_in, shortened
from dibs.documents.yaml.layout import Entry, Misread, Node, layout_of
from dibs.documents.yaml.typography import pasted_in, with_plain_spaces

PROBLEMS_SHOWN = 10

D = TypeVar("D", bound=Document)


class YamlFile:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._text = text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").replace("\r", "\n")
        self._root = self._parse()
        self.is_empty = self._root is None or self._root.data is None
        self.data: object = {} if self._root is None or self.is_empty else self._root.data

    def _parse(self) -> Node | None:
        try:
            return layout_of(self._text)
        except Misread as error:
            raise self._refusal(error.position, error.message) from None
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except ReaderError as error:
            message = f"It has the character U+{error.character:04X}, which is not text. Save the file as UTF-8."
            raise self._refusal(error.position, message) from None
        # The parser asserts on an unknown %YAML version, and does not check the number in an escape.
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            raise self._refusal(0, f"This is not YAML: {str(error).splitlines()[0]}.") from None

    def read_as(self, model: type[D]) -> D:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            if self.is_empty:
                raise self._refusal(0, "It is empty.") from None
            raise self.refusal_of(map(problem_in, error.errors(include_url=False, include_input=False))) from None

    def check(self, problems: Iterable[Problem]) -> None:
        """Takes no more of them than it shows, since the hint in each may be a search through every name."""
        if first := list(islice(problems, PROBLEMS_SHOWN + 1)):
            raise self.refusal_of(first)

    def refusal_of(self, problems: Iterable[Problem]) -> Refusal:
        first = list(islice(problems, PROBLEMS_SHOWN + 1))
        shown = sorted(((self._line_of(each.path), each) for each in first[:PROBLEMS_SHOWN]), key=lambda pair: pair[0])
        lines = [f"{self._name}:{line}: {shortened(str(problem))}" for line, problem in shown]
        lines += ["There are more problems."] * (len(first) > PROBLEMS_SHOWN)
        listed = [
            {"field": shortened(problem.field), "message": shortened(problem.message), "line": line}
            for line, problem in shown
        ]
        return Refusal("invalid", "\n".join(lines), file=self._name, line=shown[0][0], in_file=listed)

    def _line_of(self, path: Path) -> int:
        """Of as much of the path as the file has. A list may be its only item."""
        if (node := self._root) is None:
            return 1
        position = node.start
        for part in path:
            if entry := _entry_at(part, (node.alias_of or node).entries or []):
                position, node = entry.start, entry.value
        return self._line_at(position)

    def _line_at(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def _refusal(self, position: int, message: str) -> Refusal:
        line = self._line_at(position)
        return Refusal("invalid", f"{self._name}:{line}: {shortened(message)}", file=self._name, line=line)

    def _syntax_error(self, error: MarkedYAMLError) -> Refusal:
        position = error.problem_mark.index if error.problem_mark else 0
        written = with_plain_spaces(self._text[self._text.rfind("\n", 0, position) + 1 :].partition("\n")[0])
        if written.lstrip().startswith("```"):
            return self._refusal(position, "This line is a Markdown fence, not YAML. Remove it.")
        if re.match(r" *\t", written):
            return self._refusal(position, "This line is indented with a tab, which YAML does not allow. Use spaces.")
        if slip := next(filter(None, map(pasted_in, re.findall(r"[^\s,\[{]+", written.partition("#")[0]))), None):
            return self._refusal(position, slip)
        context = error.context
        if (
            context
            and error.context_mark
            and (began := self._line_at(error.context_mark.index)) != self._line_at(position)
        ):
            context += f" (from line {began})"
        return self._refusal(position, f"This is not valid YAML: {', '.join(filter(None, [context, error.problem]))}.")


def _entry_at(part: str | int, entries: list[Entry]) -> Entry | None:
    """The file may spell a key otherwise."""
    if exact := next((entry for entry in entries if entry.key == part), None):
        return exact
    if isinstance(part, int):
        return None
    wanted = tidy_name(tidy_key(part))
    return next(
        (each for each in entries if isinstance(each.key, str) and tidy_name(tidy_key(each.key)) == wanted), None
    )
