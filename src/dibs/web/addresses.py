"""Addresses in which users' text stays text."""

import re
from urllib.parse import quote, urlencode


def query_of(values: dict[str, object]) -> str:
    """Leaves out what is None or empty."""
    given = {name: value for name, value in values.items() if value not in (None, "")}
    return urlencode(given, doseq=True, errors="replace")


def url(pattern: str, /, *segments: object, **query: object) -> str:
    """url("/jobs/{}", 12, skip=5) is /jobs/12?skip=5."""
    path = pattern.format(*(quote(str(segment), safe="", errors="replace") for segment in segments))
    return f"{path}?{written}" if (written := query_of(query)) else path


def local(address: str) -> str:
    """The address if it is on this site, and otherwise the front page. A browser reads /\\ as //."""
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"
