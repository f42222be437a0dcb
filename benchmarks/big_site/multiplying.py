"""Makes a long past out of a short one, in SQL: every finished job is copied with all its rows."""

import sqlite3
from contextlib import closing
from pathlib import Path

_NEW_VALUES = {
    "number": "number + offset",
    "id": "NULL",
    "idempotency_key": "lower(hex(randomblob(16)))",
    "command": "replace(command, number, number + offset)",
}
_SUMS = ("cpu", "gpu", "memory", "jobs", "cpu_time")


def fill_gaps(database: Path, gap: int) -> None:
    """The copies take the numbers that were left free after each original."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA cache_size = -1000000")
        connection.execute("CREATE TEMP TABLE offsets (offset INTEGER PRIMARY KEY)")
        connection.executemany("INSERT INTO offsets VALUES (?)", [(1 + each,) for each in range(gap)])
        (last,) = connection.execute("SELECT min(number) - 1 FROM jobs WHERE finished IS NULL").fetchone()
        for table in "submissions", "jobs", "attempts", "events":
            columns = [name for _, name, *_ in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(_NEW_VALUES.get(name, f'"{name}"') for name in columns)
            connection.execute(f"CREATE TEMP TABLE originals AS SELECT * FROM {table} WHERE number <= {last}")
            connection.execute(f"INSERT INTO {table} SELECT {values} FROM originals CROSS JOIN offsets")
            connection.execute("DROP TABLE originals")
        connection.execute(f"UPDATE daily_use SET {', '.join(f'{name} = {name} * {1 + gap}' for name in _SUMS)}")
