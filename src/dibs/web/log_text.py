"""A job's output as plain text, as it arrives in pieces that may end anywhere."""

import codecs
import re
from typing import NamedTuple

LONGEST_OPEN_LINE = 16 * 1024

# Colours and cursor moves, titles and links, and the short escapes. One that the piece cuts off runs to its end.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|\Z)|[\]PX^_][^\x07\x1b\r\n]*(?:\x07|\x1b\\)?|[ -/]*(?:[0-~]|\Z))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Text(NamedTuple):
    settled: str  # It follows what was settled before.
    open: str  # The last line, which more output may finish or write over.


class LogText:
    """All that it remembers is `unsettled`, so a new one can take over by reading those bytes again."""

    def __init__(self) -> None:
        self.unsettled = b""

    def add(self, data: bytes) -> Text:
        lines, newline, last = (self.unsettled + data).rpartition(b"\n")
        settled = _plain((lines + newline).decode(errors="replace"))
        last = _still_visible(last)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        shown = _plain(decoder.decode(last))
        if len(last) > LONGEST_OPEN_LINE:
            self.unsettled = decoder.getstate()[0]
            return Text(settled + shown, "")
        self.unsettled = last
        return Text(settled, shown)


def from_a_line_start(tail: bytes) -> bytes:
    """The end of a log begins anywhere, even inside a character."""
    _, newline, rest = tail[:LONGEST_OPEN_LINE].partition(b"\n")
    return rest + tail[LONGEST_OPEN_LINE:] if newline else tail.lstrip(bytes(range(0x80, 0xC0)))


def _still_visible(line: bytes) -> bytes:
    """A progress bar can write over itself for days."""
    end = len(line.rstrip(b"\r"))
    while (start := line.rfind(b"\r", 0, end)) >= 0:
        if _plain(line[start + 1 : end].decode(errors="ignore")):
            return line[start + 1 :]
        end = start
    return line


def _plain(text: str) -> str:
    text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROL.sub("", _rubbed_out(text) if "\x08" in text else text)


def _rubbed_out(text: str) -> str:
    kept: list[str] = []
    for character in text:
        if character != "\x08":
            kept.append(character)
        elif kept and kept[-1] != "\n":
            kept.pop()
    return "".join(kept)
