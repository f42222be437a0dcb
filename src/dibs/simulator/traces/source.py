"""The text of a file that `dibs simulate` was given."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dibs.core.reasons import Refusal

_GZIP_MARK = b"\x1f\x8b"
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes

    @classmethod
    def at(cls, path: Path) -> "Source":
        return cls.of(path.read_bytes(), str(path))

    @classmethod
    def of(cls, data: bytes, name: str) -> "Source":
        try:
            return cls(name, gzip.decompress(data) if data.startswith(_GZIP_MARK) else data)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise Refusal("invalid", f"{name} is a gzip file that is damaged or cut short. Copy it again.") from None

    @cached_property
    def text(self) -> str:
        """Of records. sacct cuts names by bytes, and half a letter must not cost a year of jobs."""
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", "replace").read()

    @property
    def exact_text(self) -> str:
        """Of what people write, where a byte that is not UTF-8 would change a name."""
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Refusal("invalid", f"{self.name} is not UTF-8 text. Save it as UTF-8.") from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers, and without what pasting from a terminal or a page adds."""
        lines = _DECORATION.sub("", self.text).replace("\N{NO-BREAK SPACE}", " ").split("\n")
        return ((number, line) for number, line in enumerate(lines, 1) if line.strip() and not line.startswith("```"))

    def refusal(self, message: str, line: int | None = None) -> Refusal:
        return Refusal("invalid", f"{self.name}{f', line {line}' if line else ''}: {message}")
