"""Reads YAML or JSON into a document. Scalars stay text (`3.10`, `1:30:00`), and each problem gets its line."""

from typing import TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dibs.core.reasons import Refusal
from dibs.documents.fields import Document, tidy_key
from dibs.documents.problems import Path, Problem, problems_in

MAX_VALUES = 2_000_000  # With aliases expanded.
MAX_DEPTH = 32
PROBLEMS_SHOWN = 10

D = TypeVar("D", bound=Document)


class YamlFile:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._lines: dict[Path, int] = {}
        self._values_left = MAX_VALUES
        try:
            root = YAML(typ="safe", pure=True).compose(text)
        except MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
        except (YAMLError, RecursionError) as error:
            raise self._refusal(1, f"This is not YAML: {str(error).splitlines()[0]}.") from None
        self._data = {} if root is None else self._plain(root, ()) or {}

    def read_as(self, model: type[D]) -> D:
        try:
            return model.model_validate(self._data)
        except ValidationError as error:
            raise self.refusal_of(problems_in(error.errors())) from None

    def refusal_of(self, problems: list[Problem]) -> Refusal:
        lines = [f"{self._name}:{self._line_of(problem.path)}: {problem}" for problem in problems[:PROBLEMS_SHOWN]]
        if len(problems) > PROBLEMS_SHOWN:
            lines.append(f"There are {len(problems) - PROBLEMS_SHOWN} more problems.")
        return Refusal("invalid", "\n".join(lines), file=self._name, line=self._line_of(problems[0].path))

    def _line_of(self, path: Path) -> int:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def _refusal(self, line: int, message: str) -> Refusal:
        return Refusal("invalid", f"{self._name}:{line}: {message}", file=self._name, line=line)

    def _syntax_error(self, error: MarkedYAMLError, text: str) -> Refusal:
        line = error.problem_mark.line if error.problem_mark else 0
        if "\t" in "".join(text.splitlines()[line : line + 1]):
            return self._refusal(line + 1, "This line has a tab, which YAML does not allow here. Use spaces.")
        return self._refusal(
            line + 1, f"This is not valid YAML: {', '.join(filter(None, [error.context, error.problem]))}."
        )

    def _plain(self, node: Node, path: Path) -> object:
        line = node.start_mark.line + 1
        self._lines.setdefault(path, line)
        self._values_left -= 1
        if self._values_left < 0 or len(path) > MAX_DEPTH:
            raise self._refusal(line, f"A file may have {MAX_VALUES} values, nested {MAX_DEPTH} deep, and no more.")
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*path, index)) for index, item in enumerate(node.value)]
        return None if str(node.tag).endswith(":null") else node.value

    def _mapping(self, node: MappingNode, path: Path) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise self._refusal(line, "A key must be plain text.")
            if key.value in own:
                raise self._refusal(line, f"{key.value} is given twice. Keep one.")
            place = (*path, tidy_key(key.value))
            self._lines[place] = line
            content = self._plain(value, place)
            if key.value != "<<":
                own[key.value] = content
                continue
            for source in content if isinstance(content, list) else [content]:
                if not isinstance(source, dict):
                    raise self._refusal(line, "Only a mapping can be merged with <<.")
                merged = source | merged
        return merged | own
