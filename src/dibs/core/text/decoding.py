"""From the bytes of a file that somebody gave us to its text."""

from typing import IO, Literal

from dibs.core.reasons import Refusal
from dibs.core.text.units import MIB, format_bytes

LARGEST_DOCUMENT = 8 * MIB  # Of those that people write.
LARGEST_RECORD = 512 * MIB  # Of those that programs print: a million jobs, or the pods of a large cluster.


def read_at_most(largest: int, file: IO[bytes], name: str) -> bytes:
    """In pieces, since one read would set aside memory for all that it may take."""
    pieces: list[bytes] = []
    size = 0
    while piece := file.read(MIB):
        if (size := size + len(piece)) > largest:
            raise Refusal("invalid", f"{name} holds more than {format_bytes(largest)}, the most that such a file may.")
        pieces.append(piece)
    return b"".join(pieces)


def decoded(data: bytes, name: str, errors: Literal["strict", "replace", "surrogateescape"] = "strict") -> str:
    """Without a byte-order mark, and with this system's line ends."""
    try:
        text = data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise Refusal("invalid", not_utf8(name, error.object.count(b"\n", 0, error.start) + 1)) from None
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def not_utf8(name: str, line: int) -> str:
    return f"{name} is not UTF-8 text, from line {line}. Save it as UTF-8."
