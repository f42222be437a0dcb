"""The life of one server among several: it leads or follows, as the election says, until it is stopped."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from pydantic import TypeAdapter
from starlette.types import ASGIApp

from dibs.backends.local.launcher.files import remembered
from dibs.home import Home
from dibs.server.api.site import OwnView
from dibs.server.control.assembly import Clusters
from dibs.server.control.contract import Whereabouts
from dibs.server.control.sweeping import STANDS_AMONG_SEVERAL
from dibs.server.peers import wire
from dibs.server.peers.ballot import Ballot
from dibs.server.peers.follower import Follower
from dibs.server.peers.front import Front, Way
from dibs.server.peers.leader import Leader
from dibs.server.peers.link import LONGEST_LINE, Link
from dibs.server.peers.remote import CONNECTED
from dibs.server.process.listeners import host_of
from dibs.server.term import Server, Term
from dibs.store.database import Unreachable
from dibs.store.postgresql.election import Election, Leadership, Member

WAIT_FOR_FOLLOWERS = 2  # Before a new leader takes them for dead, and has their jobs adopted.
LOOK_AGAIN = 0.05
REDIAL = 0.25
_WHEREABOUTS = TypeAdapter(Whereabouts)

log = logging.getLogger(__name__)


def join(url: str, home: Home, clusters: Clusters, view: OwnView, peer_port: socket.socket) -> Election:
    home_id = remembered(str(home.spool / "id"), secrets.token_hex(8))
    peer_address = host_of(peer_port), peer_port.getsockname()[1]
    driven = tuple(f"{name} (namespace {cluster.namespace})" for name, cluster in clusters.items())
    election = Election(url, Member(view["name"], home_id, *peer_address, view["url"], driven))
    election.join()
    return election


class Membership:
    # These are set by `begin`.
    _server: Server
    _key: bytes
    _ballot: Ballot
    _running: asyncio.Task[None]

    def __init__(self, election: Election, peer_port: socket.socket) -> None:
        self._election, self._member, self._peer_port = election, election.member, peer_port
        self._news = asyncio.Event()
        self._role: Leader | Follower | None = None
        self._trouble: str | None = None
        self._leaving = False

    def is_in_touch(self) -> bool:
        return self._role is not None and self._role.is_in_touch

    def is_ready(self) -> bool:
        return self.is_in_touch() and (not isinstance(self._role, Leader) or self._role.term.is_ready())

    async def _way(self, patience: float) -> Way | str | None:
        await _until(lambda: self.is_in_touch() or self._server.stopping.is_set(), patience)
        if self._server.stopping.is_set():
            return None
        if self._role is not None and self.is_in_touch():
            return self._role
        return self._ballot.trouble or self._trouble or "No server leads just now. Try again."

    async def begin(self, server: Server) -> ASGIApp:
        self._server, self._key = server, server.store.signing_key("peers")
        self._ballot = Ballot(self._election, self._on_news)
        self._running = asyncio.create_task(self._run())
        return Front(server.view, server.site.owner, server.stopping.set, self._way)

    def dismiss(self) -> None:
        if isinstance(self._role, Leader):
            self._role.term.writer.watchers.dismiss()
        elif self._role is not None:
            self._role.cut_off()

    async def end(self) -> None:
        self._leaving = True
        self._news.set()
        await self._running
        await self._server.controller.local.see_stops_through()  # Only now, so that the site does not wait for them.

    async def _run(self) -> None:
        try:
            with closing(await asyncio.start_server(self._accept, sock=self._peer_port.dup(), limit=LONGEST_LINE)):
                while not self._leaving:
                    await self._take_part(self._ballot.latest)
        finally:
            self._server.stopping.set()
            await self._ballot.close()
        if self._ballot.expulsion:
            raise self._ballot.expulsion

    async def _take_part(self, leadership: Leadership) -> None:
        try:
            if leadership.is_ours and self._ballot.sure_for(leadership.epoch):
                await self._lead(leadership.epoch)
            elif leadership.leader is not None and leadership.leader.name != self._member.name:
                await self._follow(leadership.epoch, leadership.leader)
        except Unreachable as error:
            log.warning("The database went away as this server took the lead: %s", getattr(error, "orig", error))
        self._role = None
        await _until(lambda: self._leaving or self._ballot.latest != leadership, REDIAL)

    async def _lead(self, epoch: int) -> None:
        self._server.store.lead(epoch)
        term = Term(self._server, objects_stand_for=STANDS_AMONG_SEVERAL)
        leader = self._role = Leader(term, epoch, self._key, partial(self._ballot.sure_for, epoch))
        try:
            await _until(lambda: {self._member.name, *leader.taken_on} >= self._ballot.urls.keys(), WAIT_FOR_FOLLOWERS)
            await term.open()
            await self._until_over(epoch, asyncio.ensure_future(term.writer.deposed.wait()))
        finally:
            self._role = None
            term.writer.depose()
            await term.close()
            leader.close()

    async def _follow(self, epoch: int, leader: Member) -> None:
        address = leader.peer_host, leader.peer_port
        try:
            connection = await wire.dial(self._key, *address, wire.Purpose.LINK)
        except OSError as error:
            where = f"{leader.name} at {leader.peer_host}:{leader.peer_port}"
            self._note(f"The leader, {where}, cannot be reached: {error or 'no answer'}. See its --peer-listen.")
            return
        link = Link(*await asyncio.open_connection(sock=connection, limit=LONGEST_LINE))
        follower = self._role = Follower(link, self._server.controller, self._server.stopping.set)
        following = asyncio.create_task(follower.run(epoch, (self._member.peer_host, self._member.peer_port)))
        relay = partial(self._relay_visitor, address)
        with closing(await asyncio.start_server(relay, sock=self._server.proxy_port.dup())):
            await self._until_over(epoch, asyncio.shield(following))
        link.close()
        self._note(await following)

    async def _until_over(self, epoch: int, ending: asyncio.Future[object]) -> None:
        ending.add_done_callback(lambda _: self._news.set())
        while not (self._leaving or ending.done()) and self._ballot.latest.epoch == epoch:
            self._news.clear()
            await self._news.wait()
        ending.cancel()

    def _on_news(self) -> None:
        urls = self._ballot.urls
        self._server.controller.doors.other_urls = [url for name, url in urls.items() if name != self._member.name]
        if self._ballot.expulsion:
            self._server.stopping.set()
        self._news.set()

    def _note(self, trouble: str | None) -> None:
        if trouble not in (None, self._trouble):
            log.warning("%s", trouble)
        self._trouble = trouble

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            purpose = await wire.greet(self._key, reader, writer)
            if purpose == wire.Purpose.REPLICA:
                replica = await self._server.controller.connect(_WHEREABOUTS.validate_json(await reader.readuntil()))
                writer.write(CONNECTED)
                await wire.splice(reader, writer, replica)
            elif purpose == wire.Purpose.LINK and isinstance(self._role, Leader):
                await self._role.serve(Link(reader, writer))
            elif purpose == wire.Purpose.PROXY and isinstance(self._role, Leader):
                ours, theirs = socket.socketpair()
                await self._role.term.proxy.take(theirs)
                await wire.splice(reader, writer, ours)

    async def _relay_visitor(
        self, leader: tuple[str, int], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with closing(writer), suppress(OSError):
            await wire.splice(reader, writer, await wire.dial(self._key, *leader, wire.Purpose.PROXY))


async def _until(condition: Callable[[], bool], patience: float) -> None:
    """Only for the moments around a take-over, when polling costs nothing."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while not condition():
                await asyncio.sleep(LOOK_AGAIN)
