"""Reads YAML or JSON into a document. Scalars stay text (`3.10`, `1:30:00`), and each problem gets its line."""

import re
from functools import cached_property
from typing import TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from dibs.core.reasons import Refusal
from dibs.documents.fields import Document, tidy_key, tidy_name
from dibs.documents.problems import Path, Problem, problems_in

MAX_VALUES = 2_000_000  # With aliases expanded.
MAX_DEPTH = 32
PROBLEMS_SHOWN = 10

D = TypeVar("D", bound=Document)

_ODD_SPACE_OR_KEPT = re.compile(
    r"""(^ *\t[ \t]*(?=[^\s#])|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|[\t\N{NO-BREAK SPACE}]""", re.MULTILINE
)


def with_plain_spaces(text: str) -> str:
    """The parser takes only spaces between words. Quoted text stays, and so do tabs whose depth would be a guess."""
    return _ODD_SPACE_OR_KEPT.sub(lambda match: match[1] or " ", text)


def with_pairs_joined(text: str) -> str:
    """JSON escapes an emoji as two halves, which the YAML parser leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def with_merged(own: dict[str, object], sources: list[dict[str, object]]) -> dict[str, object]:
    """What `<<` makes of a mapping. Its own keys win, and then the earlier source's."""
    merged = {name: value for source in reversed(sources) for name, value in source.items()}
    overridden = set(map(tidy_key, own)) if merged else set()
    return {name: value for name, value in merged.items() if tidy_key(name) not in overridden} | own


def _is_null(node: Node) -> bool:
    return str(node.tag).endswith(":null")


class YamlFile:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._lines: dict[Path, int] = {}
        self._values_left = MAX_VALUES
        text = with_plain_spaces(text.replace("\r\n", "\n").replace("\r", "\n"))
        documents = [root for root in self._compose(text) if not _is_null(root)]
        if len(documents) > 1:
            line = documents[1].start_mark.line + 1
            raise self._refusal(line, "A second document starts here. Remove the --- above it.")
        self.data = self._plain(documents[0], ()) if documents else {}

    def _compose(self, text: str) -> list[Node]:
        try:
            return list(YAML(typ="safe", pure=True).compose_all(text))
        except MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
        except ReaderError as error:
            message = f"It has the character U+{error.character:04X}, which is not text. Save the file as UTF-8."
            raise self._refusal(text.count("\n", 0, error.position) + 1, message) from None
        except (YAMLError, RecursionError, AssertionError) as error:  # The parser asserts on an unknown %YAML version.
            raise self._refusal(1, f"This is not YAML: {str(error).splitlines()[0]}.") from None

    def read_as(self, model: type[D]) -> D:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.refusal_of(problems_in(error.errors())) from None

    def refusal_of(self, problems: list[Problem]) -> Refusal:
        problems = sorted(problems, key=lambda problem: self._line_of(problem.path))
        lines = [f"{self._name}:{self._line_of(problem.path)}: {problem}" for problem in problems[:PROBLEMS_SHOWN]]
        if len(problems) > PROBLEMS_SHOWN:
            lines.append(f"There are {len(problems) - PROBLEMS_SHOWN} more problems.")
        listed = [
            {"field": problem.field, "message": problem.message, "line": self._line_of(problem.path)}
            for problem in problems[:PROBLEMS_SHOWN]
        ]
        return Refusal("invalid", "\n".join(lines), file=self._name, line=listed[0]["line"], in_file=listed)

    def _line_of(self, path: Path) -> int:
        """Of as much of the path as the file has. Its keys may be spelt otherwise, and a list may be its only item."""
        found: Path = ()
        for part in path:
            if (*found, part) in self._lines:
                found = (*found, part)
            elif isinstance(part, str):
                found = self._by_tidy_key.get((*found, tidy_key(part)), found)
        return self._lines.get(found, 1)

    @cached_property
    def _by_tidy_key(self) -> dict[Path, Path]:
        return {(*path[:-1], tidy_key(path[-1])): path for path in self._lines if path}

    def _refusal(self, line: int, message: str) -> Refusal:
        return Refusal("invalid", f"{self._name}:{line}: {message}", file=self._name, line=line)

    def _syntax_error(self, error: MarkedYAMLError, text: str) -> Refusal:
        line = error.problem_mark.line if error.problem_mark else 0
        written = "".join(text.split("\n")[line : line + 1])
        if written.lstrip().startswith("```"):
            return self._refusal(line + 1, "This line is a Markdown fence, not YAML. Remove it.")
        if re.match(r" *\t", written):
            return self._refusal(line + 1, "This line is indented with a tab, which YAML does not allow. Use spaces.")
        context = error.context
        if context and error.context_mark and error.context_mark.line != line:
            context += f" (from line {error.context_mark.line + 1})"
        return self._refusal(line + 1, f"This is not valid YAML: {', '.join(filter(None, [context, error.problem]))}.")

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
        return None if _is_null(node) else with_pairs_joined(node.value)

    def _mapping(self, node: MappingNode, path: Path) -> dict[str, object]:
        own: dict[str, object] = {}
        sources: list[dict[str, object]] = []
        names: set[str] = set()
        for key, value in node.value:
            line, name = key.start_mark.line + 1, key.value
            if not isinstance(name, str):
                raise self._refusal(line, "A key must be plain text.")
            if (*path, name) in self._lines or tidy_name(name) in names:
                raise self._refusal(line, f"{tidy_name(name)} is given twice. Keep one.")
            names.add(tidy_name(name))
            self._lines[(*path, name)] = line
            content = self._plain(value, (*path, name))
            if name != "<<":
                own[name] = content
                continue
            for source in content if isinstance(content, list) else [content]:
                if not isinstance(source, dict):
                    raise self._refusal(line, "Only a mapping can be merged with <<.")
                sources.append(source)
        return with_merged(own, sources)
