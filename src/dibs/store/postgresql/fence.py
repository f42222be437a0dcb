"""What keeps a former leader from writing.

A commit first locks its epoch, and only then checks that it is the current one. A new leader first moves the epoch
on, and only then ends whoever holds the lock of an earlier one. So a commit of an old epoch either fails its check,
or is over, one way or the other, before the new leader reads anything. Neither waits for the other's process.
"""

from psycopg.errors import DivisionByZero
from sqlalchemy import text

_SITE = "CAST('leadership' AS regclass)::oid"

# Two statements, since each sees the database as it was when it began.
LOCK = f"SELECT pg_advisory_xact_lock_shared({_SITE}::integer, %s::integer)"
# It has to fail in the database, since the writes are sent behind it with no wait for its answer.
CHECK = "SELECT 1 / count(*) FROM leadership WHERE epoch = %s"
CheckFailed = DivisionByZero

# One row for each session that still holds the lock of an earlier epoch.
END_EARLIER_COMMITS = text(f"""
    SELECT CASE WHEN usename = current_user THEN pg_terminate_backend(pid) END
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid = {_SITE} AND objid::bigint < :epoch
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")
