"""Dictionaries whose keys are typed attributes too, and lists of them."""

from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Self,
    SupportsIndex,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)


class Record(dict[str, Any]):
    """It holds the API's JSON untouched. What is nested takes its type only when it is read as an attribute."""

    _brief: ClassVar[str] = ""  # The fields in its repr. Default: all.
    _columns: ClassVar[str] = ""  # Those in a table of several. Default: the same.

    if not TYPE_CHECKING:  # Or a misspelt attribute would pass.

        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
            return _typed(self[name], fields_of(type(self)).get(name))

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self._brief.split() or self if name in self)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        from dibs.client.records.tables import record_table  # Only a notebook gets here.

        return record_table(self)


R = TypeVar("R", bound=Record)


class Listing(list[R]):
    """A list that a notebook shows as a table, as it does a slice of it."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> R | Self:
        return type(self)(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    def _repr_html_(self) -> str | None:
        from dibs.client.records.tables import listing_table

        return listing_table(self) if self else None


@cache
def fields_of(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if not name.startswith("_")}


def _typed(value: Any, hint: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return _typed(value, arguments[0])  # The other is None.
    if origin is list and _is_record(arguments[0]):
        return Listing(map(arguments[0], value))
    if origin is dict and isinstance(value, dict):
        return {key: _typed(each, arguments[1]) for key, each in value.items()}
    return hint(value) if _is_record(hint) else value


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Record)
