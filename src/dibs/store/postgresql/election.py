"""Which of the servers on one PostgreSQL database leads. Every call blocks, and may raise Unreachable.

Only the database's clock counts. A renewal or a take-over is one statement, sent as one message, so a process that is
paused at any point holds no lock on the lease. Commits never lock it: see `postgresql.fence`.
"""

import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, Double, RowMapping, func, literal, literal_column, or_, select, text, true
from sqlalchemy.dialects.sqlite import insert

from dibs.core.reasons import Refusal, listing
from dibs.store.commits import upsert
from dibs.store.database import STORED_REVISION, Unreachable, check_not_newer
from dibs.store.postgresql import fence
from dibs.store.postgresql.database import PostgreSQL
from dibs.store.postgresql.driver import IN_ONE_MESSAGE
from dibs.store.schema import leadership, servers

LEASE = 4  # Seconds, for which a leader's lease lasts and any server counts as live.

_NOW = literal_column("date_part('epoch', clock_timestamp())", Double)
_IS_ALIVE = servers.c.alive_until > _NOW
_LIVE_SERVERS = select(servers).where(_IS_ALIVE).order_by(servers.c.name)
_ONE_JOINS_AT_A_TIME = text(f"""
    SELECT set_config('idle_in_transaction_session_timeout', '{LEASE // 2}s', true),
        pg_advisory_xact_lock(hashtext('dibs servers'))
""")


class Member(NamedTuple):
    name: str
    home_id: str
    peer_host: str
    peer_port: int
    url: str
    clusters: tuple[str, ...]


class Leadership(NamedTuple):
    epoch: int
    leader: Member | None  # None once its lease has run out.
    is_ours: bool


class Election:
    def __init__(self, url: str, member: Member) -> None:
        self.member, self._process = member, secrets.token_hex(8)
        self._database = PostgreSQL(url, patience=LEASE, **IN_ONE_MESSAGE)
        self._fenced_below = 0
        self._we_lead = leadership.c.process == self._process
        self._our_row = (servers.c.name == member.name) & (servers.c.process == self._process)

    def join(self) -> None:
        self._database.migrate()
        self._register(is_return=False)

    def beat(self, may_lead: bool) -> Leadership:
        """Raises Refusal where `join` now would: others joined while we were away, or a newer release has migrated."""
        with self._database.connected() as connection:
            check_not_newer(connection.execute(STORED_REVISION).scalar_one(), self._database.name)
            lease = self._renew(connection, may_lead)
        if not lease["was_alive"]:
            self._register(is_return=True)
        with self._database.connected() as connection:
            if not lease["was_alive"]:
                lease = self._renew(connection, may_lead)
            if may_lead and not lease["is_ours"] and (not lease["is_held"] or lease["name"] == self.member.name):
                self._take_over(connection)
                lease = self._renew(connection, may_lead)
            if lease["is_ours"] and self._fenced_below < lease["epoch"]:
                self._end_earlier_commits(connection, lease["epoch"])
        leader = _member_from(lease) if lease["is_held"] and lease["name"] else None
        return Leadership(lease["epoch"], leader, lease["is_ours"])

    def resign(self) -> None:
        with self._database.connected() as connection:
            connection.execute(leadership.update().where(self._we_lead).values(process="", expires=0))

    def members(self) -> list[Member]:
        """Those that are alive."""
        return list(map(_member_from, self._database.read(_LIVE_SERVERS, {})))

    def close(self) -> None:
        """Resigns and leaves, if the database is there to be told."""
        if self._database.is_connected:
            with suppress(Unreachable):
                self.resign()
                with self._database.connected() as connection:
                    connection.execute(servers.update().where(self._our_row).values(alive_until=0))
        self._database.close()

    def _register(self, *, is_return: bool) -> None:
        with self._database.connected() as connection:
            connection.exec_driver_sql("BEGIN")
            connection.execute(_ONE_JOINS_AT_A_TIME)
            for other in connection.execute(_LIVE_SERVERS.where(~self._our_row)).mappings().all():
                self._check_beside(_member_from(other), is_return)
            row = self.member._asdict() | {"process": self._process, "alive_until": _NOW + LEASE}
            connection.execute(upsert(servers).values(row))
            nobody = insert(leadership).values(only=True, epoch=0, leader="", process="", expires=0)
            connection.execute(nobody.on_conflict_do_nothing())

    def _check_beside(self, other: Member, is_return: bool) -> None:
        ours = self.member
        if other.name == ours.name:
            if is_return or other.home_id != ours.home_id:
                message = f"Another server named {ours.name} is running, at {other.url}. Give this one its own --name."
                raise Refusal("already_running", message)
        elif set(other.clusters) != set(ours.clusters):
            theirs, mine = (listing(sorted(each.clusters)) or "no cluster" for each in (other, ours))
            message = (
                f"The server {other.name} drives {theirs}, and this one would drive {mine}. "
                "Give every server the same clusters. To change them, stop all the servers first."
            )
            raise Refusal("invalid", message)

    def _renew(self, connection: Connection, may_lead: bool) -> RowMapping:
        alive = servers.update().where(self._our_row, _IS_ALIVE).values(alive_until=_NOW + LEASE)
        was_alive = select(alive.returning(true()).cte("alive")).exists()
        renewal = leadership.update().where(self._we_lead, literal(may_lead), was_alive).values(expires=_NOW + LEASE)
        is_renewed = select(renewal.returning(true()).cte("renewal")).exists()
        is_held = is_renewed | (leadership.c.expires > _NOW)
        query = select(
            leadership.c.epoch,
            was_alive.label("was_alive"),
            is_held.label("is_held"),
            (is_renewed if may_lead else is_held & self._we_lead).label("is_ours"),
            *servers.c[Member._fields],
        ).outerjoin(servers, servers.c.name == leadership.c.leader)
        return connection.execute(query).mappings().one()

    def _take_over(self, connection: Connection) -> None:
        """A lease in our own name that is not ours was our home's last process's, and that has ended."""
        is_free = or_(leadership.c.expires <= _NOW, (leadership.c.leader == self.member.name) & ~self._we_lead)
        is_member = select(func.count()).where(self._our_row).scalar_subquery() > 0
        ours = {"leader": self.member.name, "process": self._process, "expires": _NOW + LEASE}
        connection.execute(leadership.update().where(is_free, is_member).values(epoch=leadership.c.epoch + 1, **ours))

    def _end_earlier_commits(self, connection: Connection, epoch: int) -> None:
        deadline = time.monotonic() + LEASE / 2
        while connection.execute(fence.END_EARLIER_COMMITS, {"epoch": epoch}).all():
            if time.monotonic() > deadline:
                message = f"The last leader's session in {self._database.name} does not end. Is its role the same?"
                raise Unreachable(message)
            time.sleep(0.005)
        self._fenced_below = epoch


def _member_from(row: RowMapping) -> Member:
    return Member(*(row[name] for name in Member._fields))._replace(clusters=tuple(row["clusters"]))
