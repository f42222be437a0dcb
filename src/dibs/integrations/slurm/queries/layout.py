"""The columns of squeue and sinfo, as -o '%.18i %9P' or -O JobID:.18,Partition describes them."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from dibs.core.reasons import suggestion_among
from dibs.integrations.slurm.options import Parsed, invalid
from dibs.integrations.slurm.printing import as_cell

T = TypeVar("T")

NULL = "(null)"
_WIDTH_BY_NAME = 20


class Field(NamedTuple, Generic[T]):
    """`names` are its letter for -o, if it has one, and its names for -O. It sorts by `order`, or else by its value."""

    names: str
    head: str
    value: Callable[[T], Any]
    order: Callable[[T], Any] | None = None
    may_be_cut: bool = True  # Or else figures that are too wide push the next column along.


def always(names: str, head: str, value: object = NULL) -> Field[Any]:
    return Field(names, head, lambda _: value)


class Column(NamedTuple, Generic[T]):
    field: Field[T]
    width: int  # 0 for as wide as each value is.
    to_the_right: bool
    suffix: str

    def cell(self, text: str) -> str:
        stays_whole = self.to_the_right and not self.field.may_be_cut and text[:1].isdigit()
        cut = text if stays_whole else text[: self.width or None]
        return (cut.rjust(self.width) if self.to_the_right else cut.ljust(self.width)) + self.suffix


class Layout(NamedTuple, Generic[T]):
    prefix: str
    columns: list[Column[T]]

    def print(self, rows: Iterable[T], *, heads: bool, dated: bool = False) -> None:
        lines = [time.asctime()] if heads and dated else []
        lines += [self._line(column.field.head for column in self.columns)] if heads else []
        lines += (self._line(as_cell(column.field.value(row)) for column in self.columns) for row in rows)
        print("".join(f"{line}\n" for line in lines), end="")

    def _line(self, texts: Iterable[str]) -> str:
        return self.prefix + "".join(map(Column.cell, self.columns, texts))


class Fields(Generic[T]):
    def __init__(self, *fields: Field[T]) -> None:
        self._named = {name: field for field in fields for name in field.names.split()}
        self._folded = {name.lower(): field for name, field in self._named.items() if len(name) > 1}

    def __getitem__(self, name: str) -> Field[T]:
        field = self._named.get(name) if len(name) == 1 else self._folded.get(name.lower())
        if field is None:
            shown = name if len(name) > 1 else f"%{name}"
            alike = [each for each in self._named if _is_long(each) == _is_long(name)]
            raise invalid(f"Invalid format specification: {shown}. {suggestion_among(name, alike, 'fields')}")
        return field

    def layout(self, parsed: Parsed, variable: str, default: str, *, overruled: bool = False) -> Layout[T]:
        """By -o or -O, or else by the variable, unless another option has `overruled` that."""
        environment = {} if overruled else os.environ
        if names := parsed.last("Format") or (None if parsed.has("format") else environment.get(f"{variable}2")):
            return self._by_names(names)
        return self._by_letters(parsed.last("format") or environment.get(variable) or default)

    def _by_letters(self, text: str) -> Layout[T]:
        if text == "%all":
            text = "|".join(f"%{name}" for name in sorted(self._named) if not _is_long(name))
        prefix, *parts = re.split(r"(%%)|%(\.?)([0-9]{0,4})(.?)", text)
        layout: Layout[T] = Layout(prefix, [])
        for percent, dot, width, letter, suffix in zip(*[iter(parts)] * 5, strict=True):
            field = always("", "%", "%") if percent else self[letter or " "]
            layout.columns.append(Column(field, int(width or 0), bool(dot), suffix))
        return layout

    def _by_names(self, text: str) -> Layout[T]:
        layout: Layout[T] = Layout("", [])
        for item in filter(str.strip, text.split(",")):
            name, colon, rest = item.partition(":")
            _, dot, width, suffix = re.split(r"\A(\.?)([0-9]{0,4})", rest)
            size = int(width or 0) if colon else _WIDTH_BY_NAME
            layout.columns.append(Column(self[name.strip()], size, bool(dot), suffix))
        return layout

    def in_order(self, rows: Sequence[T], keys: str) -> list[T]:
        """By keys such as P,t,-p. Ties stay as they were."""
        ordered = list(rows)
        for key in reversed([each.strip() for each in keys.split(",") if each.strip()]):
            field = self[key.lstrip("+-#") or " "]
            ordered.sort(key=field.order or field.value, reverse=key.startswith("-"))
        return ordered


def _is_long(name: str) -> bool:
    return len(name) > 1
