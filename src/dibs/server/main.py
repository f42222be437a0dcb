"""A server's life: take the home, recover, serve, close."""

import asyncio
import gc
import json
import os
import resource
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from signal import SIGINT, SIGTERM
from typing import BinaryIO, Protocol

import uvloop
from starlette.types import ASGIApp

from dibs.backends.contract import Tenancy
from dibs.backends.local.launcher.files import replace_durably
from dibs.collector import collect_seldom
from dibs.core.reasons import Refusal
from dibs.home import Home, is_root
from dibs.server.api.site import OwnView
from dibs.server.auth.access import Site
from dibs.server.auth.people import user_name
from dibs.server.auth.settings import SECRET_VARIABLE, ProviderSettings, remembered_secret, secret_in
from dibs.server.control.assembly import Clusters, claim_namespaces, cluster_backends, local_backend
from dibs.server.control.doors import Doors
from dibs.server.control.own import OwnController
from dibs.server.process import sharing
from dibs.server.process.faults import start_logging
from dibs.server.process.flags import Address, Flags, read_flags
from dibs.server.process.listeners import HttpServer, host_of, tcp_listener, unix_listener, url_of
from dibs.server.process.probes import Probes
from dibs.server.recovery.checking import claim_home, get_ready
from dibs.server.request_limits.turns import SWITCH_INTERVAL
from dibs.server.term import Server, Term
from dibs.server.writer.event_log import EventLog
from dibs.server.writer.loading import stored_policy
from dibs.store.database import Unreachable
from dibs.store.store import Store

Announce = Callable[[OwnView, list[str]], None]


class Life(Protocol):
    """Of a server that is alone, or of one among several."""

    def is_in_touch(self) -> bool: ...

    def is_ready(self) -> bool:
        """Whether a request would be served now, and not held or refused."""

    async def begin(self, server: Server) -> ASGIApp: ...

    def dismiss(self) -> None:
        """The server is stopping, so whatever is waiting for an answer gets one."""

    async def end(self) -> None: ...


class _Alone:
    _term: Term

    def is_in_touch(self) -> bool:
        return True

    def is_ready(self) -> bool:
        return self._term.is_ready()

    async def begin(self, server: Server) -> ASGIApp:
        self._term = Term(server)
        await self._term.open()
        return self._term.app

    def dismiss(self) -> None:
        self._term.writer.watchers.dismiss()

    async def end(self) -> None:
        await self._term.close()


def serve(home: Home, given: Mapping[str, object], announce: Announce) -> None:
    """Runs until it is stopped. `announce` is called once it answers, with whatever is not enforced."""
    if home.is_shared:
        given = {**given, "shared": True}
    flags = read_flags(given)
    start_logging()
    sys.setswitchinterval(SWITCH_INTERVAL)
    home.create(to_share=flags.shared)
    home.check_room()
    try:
        with home.sole_use(to_serve=True), ExitStack() as kept:
            server, life, listeners = _assemble(home, flags, kept)

            def remember_and_announce(view: OwnView, gaps: list[str]) -> None:
                _overwrite(remembered, json.dumps(given))
                announce(view, gaps)

            home.flags.touch(mode=0o600)
            remembered = kept.enter_context(home.flags.open("r+b", buffering=0))
            if flags.shared and is_root():
                _give_up_root(home, server.controller)
            uvloop.run(_serve(server, life, listeners, remember_and_announce))
    except Unreachable as error:
        raise Refusal("unavailable", str(error)) from None


def _assemble(home: Home, flags: Flags, kept: ExitStack) -> tuple[Server, Life, list[socket.socket]]:
    """All that takes root's rights, on a shared server."""
    location = _location(home)
    provider, has_nomad = _provider(home, flags), flags.nomad is not None
    site = Site(user_name(os.geteuid()), flags.shared, bool(flags.clusters), flags.pages_url, provider, has_nomad)
    with _uncollected():
        just_read = get_ready(home) if isinstance(location, Path) else None
    store = kept.enter_context(closing(Store(location, just_read)))
    claim_home(home, store)
    event_log = kept.enter_context(closing(EventLog(home.event_log, by_copying=flags.shared and is_root())))
    port, proxy_port = kept.enter_context(_ports(home, flags))
    local = local_backend(home, flags, site.owner, host_of(port))
    view = OwnView(
        name=local.name,
        role=flags.own_role,
        pid=os.getpid(),
        url=url_of(port),
        proxy_url=flags.proxy_url or f"http://localhost:{proxy_port.getsockname()[1]}",
        version=version("dibs"),
        home=str(home.path),
        started=time.time(),
    )
    life: Life
    owner = None if flags.shared else site.owner
    cluster_logs = kept.enter_context(_held_open(home.cluster_logs))
    tenancy = Tenancy(store.site_id(), cluster_logs, owner, lambda: life.is_in_touch())
    clusters = cluster_backends(flags, tenancy)
    life = _Alone() if isinstance(location, Path) else _among_several(home, location, flags, view, clusters, kept)
    claim_namespaces(store, clusters)
    doors = Doors(home, view["url"], flags.site_url)
    controller = OwnController(local, clusters, doors, cluster_logs)
    listeners = [kept.enter_context(unix_listener(home.socket)), port]
    return Server(view, site, store, event_log, controller, proxy_port, asyncio.Event()), life, listeners


def _location(home: Home) -> Path | str:
    location = home.location()
    if isinstance(location, str) and home.database.exists():
        message = f"{home.path} holds a site in SQLite, which would be left behind. Take it along with"
        spare = f"If PostgreSQL has this site already, as after a restore, remove {home.database}."
        raise Refusal("invalid", f"{message} `dibs database move`, or set DIBS_HOME to a new folder. {spare}")
    return location


def _provider(home: Home, flags: Flags) -> ProviderSettings | None:
    given = os.environ.pop(SECRET_VARIABLE, None)  # Or whatever the server starts would inherit it.
    issuer, client_id, file = flags.oidc_issuer, flags.oidc_client_id, flags.oidc_client_secret_file
    if issuer is None or client_id is None:
        return None
    secret = secret_in(file) if file else remembered_secret(home, issuer, client_id, given)
    return ProviderSettings(issuer, client_id, secret, flags.oidc_scopes)


def _among_several(home: Home, url: str, flags: Flags, view: OwnView, clusters: Clusters, kept: ExitStack) -> Life:
    from dibs.server.peers.membership import Membership, join

    # Or a start without DIBS_DATABASE, such as an automatic one, would begin an empty site here.
    replace_durably(str(home.database_url), f"{url}\n")
    listen = flags.peer_listen or Address(flags.listen.host)
    peer_port = kept.enter_context(tcp_listener(*listen, "--peer-listen"))
    return Membership(kept.enter_context(closing(join(url, home, clusters, view, peer_port))), peer_port)


def _give_up_root(home: Home, controller: OwnController) -> None:
    ids = sharing.server_ids()
    controller.local.serve_everyone(*ids)
    sharing.open_to_everyone(home)
    if controller.clusters:
        sharing.hand_over(home.cluster_logs, *ids)
    sharing.become(*ids)


async def _serve(server: Server, life: Life, listeners: list[socket.socket], announce: Announce) -> None:
    controller = server.controller
    for number in (SIGTERM, SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, server.stopping.set)

    async def while_serving() -> None:
        announce(server.view, controller.warnings())
        await server.stopping.wait()
        life.dismiss()

    try:
        await controller.open(stored_policy(server.store))
        # Each client takes a descriptor, and so does the output of each job on a cluster. The launcher keeps its limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
        with _uncollected():
            app = await life.begin(server)
        try:
            probed = Probes(app, lambda: life.is_ready() and controller.local.can_launch)
            await HttpServer(probed, while_serving).serve(listeners)
        finally:
            await life.end()
    finally:
        await controller.close()


@contextmanager
def _uncollected() -> Iterator[None]:
    """Collections would walk the jobs again and again as they are loaded. Later ones pass over all that is here."""
    gc.disable()
    try:
        yield
        collect_seldom()
    finally:
        gc.enable()


@contextmanager
def _held_open(folder: Path) -> Iterator[Path]:
    """A way into it that still works after root is given up, whatever folders are above it."""
    folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


@contextmanager
def _ports(home: Home, flags: Flags) -> Iterator[tuple[socket.socket, socket.socket]]:
    """For the API and for the proxy."""
    usual = _usual_ports(home)
    taken = (flags.listen[1], flags.proxy_listen[1])
    api, proxy = (port if (port := usual.get(name, 0)) not in taken else 0 for name in ("api", "proxy"))
    with (
        tcp_listener(*flags.listen, "--listen", api) as for_api,
        tcp_listener(*flags.proxy_listen, "--proxy-listen", proxy) as for_proxy,
    ):
        if (chosen := {"api": for_api.getsockname()[1], "proxy": for_proxy.getsockname()[1]}) != usual:
            replace_durably(str(home.ports), json.dumps(chosen))
        yield for_api, for_proxy


def _usual_ports(home: Home) -> dict[str, int]:
    with suppress(FileNotFoundError, ValueError):  # Others will do.
        return dict(json.loads(home.ports.read_text()))
    return {}


def _overwrite(file: BinaryIO, text: str) -> None:
    """In one write, so that no kill finds it empty. A shared server may no longer put another in its place."""
    file.write(f"{text}\n".encode().ljust(os.fstat(file.fileno()).st_size))
    os.fsync(file.fileno())
