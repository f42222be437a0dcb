"""Tables as docs/performance.md has them."""

from collections.abc import Iterable


def print_heads(*heads: str) -> None:
    print_row(heads)
    print("|" + "---|" * len(heads))


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
