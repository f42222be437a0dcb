"""Slurm's way of writing many hosts, such as a[01-03,07],b2."""

import itertools
import math
import re
from collections.abc import Iterable

MOST_HOSTS = 100_000
LONGEST_HOST = 255

_RANGE = r"[0-9]{1,9}(?:-[0-9]{1,9})?"


def parse_hostlist(text: str) -> tuple[str, ...]:
    """They are counted before any is written out."""
    if not re.fullmatch(rf"(?:[\w.,-]|\[{_RANGE}(?:,{_RANGE})*+\])++", text) or not text.strip(","):
        raise ValueError(f"{text!r} is not a list of nodes. Write it like n1,n2 or n[1-4].")
    names: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[.*?\])++", text):
        if len(re.sub(r"[,-][0-9]+(?=[,\]-])|[][]", "", pattern)) > LONGEST_HOST:
            raise ValueError(f"The name of a node may have at most {LONGEST_HOST} characters.")
        pieces = re.split(r"[][]", pattern)
        brackets = [list(map(_numbers, piece.split(","))) for piece in pieces[1::2]]
        if len(names) + math.prod(sum(len(numbers) for numbers, _ in each) for each in brackets) > MOST_HOSTS:
            raise ValueError(f"A list may name at most {MOST_HOSTS:,} nodes.")
        choices = ([f"{number:0{width}}" for numbers, width in each for number in numbers] for each in brackets)
        names += itertools.starmap("{}".join(pieces[::2]).format, itertools.product(*choices))
    return tuple(dict.fromkeys(names))


def _numbers(text: str) -> tuple[range, int]:
    """With the width to which they are padded."""
    first, _, last = text.partition("-")
    if not (numbers := range(int(first), int(last or first) + 1)):
        raise ValueError(f"{text!r} runs backwards. Write {last}-{first}.")
    return numbers, len(first)


def hostlist(names: Iterable[str]) -> str:
    """The other way, keeping their order."""
    parts = [re.split(r"([0-9]{1,9})$", name) for name in names]
    groups = itertools.groupby(parts, lambda each: (each[0], len(each) > 1))
    lists = (
        _in_brackets(stem, [each[1] for each in group]) if numbered else stem for (stem, numbered), group in groups
    )
    return ",".join(lists)


def _in_brackets(stem: str, numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in numbers:
        if runs and number == f"{int(runs[-1][-1]) + 1:0{len(runs[-1][0])}}":
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return f"{stem}[{','.join(map('-'.join, runs))}]" if len(numbers) > 1 else stem + numbers[0]
