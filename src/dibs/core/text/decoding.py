"""From the bytes of a file that somebody wrote to its text."""

from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, format_bytes

LARGEST_FILE = GIB  # A year of a large site's jobs, or all the pods of a large cluster.


def check_size(size: int, name: str) -> None:
    if size > LARGEST_FILE:
        raise Refusal("invalid", f"{name} holds more than {format_bytes(LARGEST_FILE)}, the most that Dibs reads.")


def decoded(data: bytes, name: str) -> str:
    check_size(len(data), name)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal("invalid", f"{name} is not UTF-8 text, from line {line}. Save it as UTF-8.") from None
