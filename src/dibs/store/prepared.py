"""Statements in the form that SQLite's driver takes. Going through SQLAlchemy each time costs more than the writing."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, cast

from sqlalchemy import JSON, Boolean, ClauseElement, Executable
from sqlalchemy.dialects.sqlite import dialect
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine

_DIALECT = dialect()
_encode = json.JSONEncoder(check_circular=False).encode


class Prepared(NamedTuple):
    sql: str
    in_order: Callable[[Mapping[str, Any]], tuple[Any, ...]]
    conversions: Sequence[tuple[int, Callable[[Any], Any]]]  # By position, as the columns' types ask.

    def parameters(self, values: Mapping[str, Any]) -> list[Any]:
        parameters = list(self.in_order(values))
        for position, convert in self.conversions:
            if parameters[position] is not None:
                parameters[position] = convert(parameters[position])
        return parameters


@lru_cache(maxsize=128)
def prepared(statement: Executable, given: tuple[str, ...]) -> Prepared | None:
    """None unless it takes several values, each of them single and among those `given`."""
    compiled = cast(SQLCompiler, cast(ClauseElement, statement).compile(dialect=_DIALECT, column_keys=list(given)))
    names = compiled.positiontup or []
    if len(names) < 2 or not set(names) <= set(given) or compiled.post_compile_params:
        return None
    converters = (_converter(compiled.binds[name].type) for name in names)
    conversions = [(position, convert) for position, convert in enumerate(converters) if convert]
    return Prepared(compiled.string, itemgetter(*names), conversions)


def _converter(kind: TypeEngine[Any]) -> Callable[[Any], Any] | None:
    if isinstance(kind, JSON):
        return _to_json
    if isinstance(kind, Boolean):
        return None  # The driver takes it as it is.
    return kind.dialect_impl(_DIALECT).bind_processor(_DIALECT)


def _to_json(value: object) -> str:
    return "[]" if value == [] else _encode(value)
