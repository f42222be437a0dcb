"""Makes PostgreSQL hold and sort what SQLite does, so that one schema and one set of queries serve both."""

import json
import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import BigInteger, Dialect, Integer, String
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGTypeCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGCompiler_psycopg, PGDialect_psycopg
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

SCHEME = "postgresql+dibs://"


class _Types(PGTypeCompiler):
    def visit_integer(self, type_: Any, **options: Any) -> str:
        return "BIGINT"

    def visit_text(self, type_: Any, **options: Any) -> str:
        return 'TEXT COLLATE "C"'  # By bytes, whatever the database's language.


class _Statements(PGCompiler_psycopg):
    """ON CONFLICT is the same in both. Taking SQLite's spares a SQLite site the import of this dialect."""

    visit_on_conflict_do_nothing = SQLiteCompiler.visit_on_conflict_do_nothing
    visit_on_conflict_do_update = SQLiteCompiler.visit_on_conflict_do_update
    _on_conflict_target = SQLiteCompiler._on_conflict_target


def _escaped(text: str | None) -> str | None:
    """PostgreSQL's text cannot hold NUL. This keeps its place in the order."""
    return text and text.replace("\1", "\1\2").replace("\0", "\1\1")


def _unescaped(text: str | None) -> str | None:
    return text.replace("\1\1", "\0").replace("\1\2", "\1") if text and "\1" in text else text


class _AnyText(String):
    render_bind_cast = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        return _escaped

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any]:
        return _unescaped


class _AnyInteger(BigInteger):
    render_bind_cast = False  # A parameter has the type that its value needs, so a huge one just matches nothing.


def to_json(value: object) -> str:
    """Python's word for infinity is not JSON, but a number too large for a float is read back the same."""
    text = json.dumps(value)
    if "Infinity" not in text:
        return text
    return re.sub(r'("(?:[^"\\]|\\.)*")|Infinity', lambda match: match[1] or "1e999", text)


class LikeSQLite(PGDialect_psycopg):
    supports_statement_cache = True
    statement_compiler = _Statements
    type_compiler_cls = _Types
    colspecs = {  # noqa: RUF012
        **PGDialect_psycopg.colspecs,
        String: _AnyText,
        Integer: _AnyInteger,
        BigInteger: _AnyInteger,
    }


registry.register("postgresql.dibs", __name__, LikeSQLite.__name__)
