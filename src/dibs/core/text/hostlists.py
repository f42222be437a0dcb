"""Slurm's way of writing many hosts, such as a[01-03,07],b2."""

import itertools
import math
import re
from collections.abc import Iterable
from functools import lru_cache

MAX_HOSTS = 100_000


@lru_cache(maxsize=4096)
def hosts(text: str) -> tuple[str, ...]:
    """The names in a list such as a[01-03,07],b2. Empty if it cannot be read."""
    names: list[str] = []
    if not re.fullmatch(r"(?:[\w.,-]|\[[0-9]{1,9}(?:[,-][0-9]{1,9})*\])+", text, re.ASCII):
        return ()
    for pattern in re.findall(r"(?:[^,\[]|\[.*?\])+", text):
        pieces = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(re.split(r"[][]", pattern))]
        if len(names) + math.prod(map(len, pieces)) > MAX_HOSTS:
            return ()
        names += map("".join, itertools.product(*pieces))
    return tuple(dict.fromkeys(names))


def _numbers(ranges: str) -> list[str]:
    ends = (each.split("-") for each in ranges.split(","))
    numbers = (f"{number:0{len(each[0])}}" for each in ends for number in range(int(each[0]), int(each[-1]) + 1))
    return list(itertools.islice(numbers, MAX_HOSTS + 1))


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
