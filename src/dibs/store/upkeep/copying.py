"""Copying a site from one database to another. Each connection is inside one transaction."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from sqlalchemy import Connection, RowMapping, Table, select

from dibs.core.reasons import Refusal
from dibs.store.commits import ROWS_AT_ONCE
from dibs.store.schema import leadership, metadata, servers

# Who was running and leading is of no use in another place.
SITE_TABLES = [table for table in metadata.sorted_tables if table not in (servers, leadership)]


def copy(source: Connection, target: Connection) -> dict[str, int]:
    """Then reads every row back. Returns how many each table has."""
    for table in SITE_TABLES:
        for chunk in _chunks(source, table):
            target.execute(table.insert(), list(map(dict, chunk)))
    return {table.name: _compare(source, target, table) for table in SITE_TABLES}


def _compare(source: Connection, target: Connection, table: Table) -> int:
    count = 0
    for sent, arrived in zip_longest(_chunks(source, table), _chunks(target, table)):
        if sent != arrived:
            raise Refusal(
                "damaged_state", f"The table {table.name} did not arrive as it was sent. Nothing has changed."
            )
        count += len(sent)
    return count


def _chunks(connection: Connection, table: Table) -> Iterator[Sequence[RowMapping]]:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE)
    return connection.execute(query).mappings().partitions()
