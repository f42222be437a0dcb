"""The text of a file that `dibs simulate` was given."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, cast

from dibs.core.reasons import Refusal
from dibs.core.text.decoding import LARGEST_RECORD, decoded, not_utf8, read_at_most

LONGEST_LINE = 100_000

_GZIP_MARK = b"\x1f\x8b"
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ODD_SPACE = re.compile("[\u00a0\u202f]")


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes

    @classmethod
    def at(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            return cls.of(file, str(path))

    @classmethod
    def of(cls, file: IO[bytes], name: str) -> "Source":
        data = read_at_most(LARGEST_RECORD, file, name)
        if not data.startswith(_GZIP_MARK):
            return cls(name, data)
        try:
            return cls(name, read_at_most(LARGEST_RECORD, cast(IO[bytes], gzip.open(io.BytesIO(data))), name))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise Refusal("invalid", f"{name} is a gzip file that is damaged or cut short. Copy it again.") from None

    @cached_property
    def text(self) -> str:
        """Of records. sacct cuts names by bytes, and half a letter must not cost a year of jobs."""
        return decoded(self.data, self.name, "replace")

    @property
    def exact_text(self) -> str:
        """Of what people write, where a byte that is not UTF-8 would change a name."""
        return decoded(self.data, self.name)

    def damage(self) -> list[str]:
        """A sentence about what `text` could not read, if there is any."""
        if (first := self.text.find("\N{REPLACEMENT CHARACTER}")) < 0:
            return []
        cause = not_utf8("The file", self.text.count("\n", 0, first) + 1)
        return [f"{cause} As it is, some names have lost a letter."]

    def first_lines(self, count: int) -> list[str]:
        return [line for _, line in islice(self._lines(), count)]

    def lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers, and without what pasting from a terminal or a page adds."""
        for number, line in self._lines():
            if len(line) > LONGEST_LINE:
                raise self.refusal(f"A line may have at most {LONGEST_LINE:,} characters.", number)
            yield number, line

    def _lines(self) -> Iterator[tuple[int, str]]:
        number, counted = 1, 0
        for match in re.finditer(r"[^\r\n]+", self.text):
            number, counted = number + self.text.count("\n", counted, match.start()), match.end()
            line = _ODD_SPACE.sub(" ", _DECORATION.sub("", match[0].removeprefix("\N{BYTE ORDER MARK}")))
            if line.strip() and not line.startswith("```"):
                yield number, line

    def refusal(self, message: str, line: int | None = None) -> Refusal:
        return Refusal("invalid", f"{self.name}{f', line {line}' if line else ''}: {message}")
