"""A server's life: take the home, recover, serve, close."""

import asyncio
import gc
import json
import logging
import os
import re
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated

import uvloop
from pydantic import PlainValidator, ValidationError

from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.capacity import Declared
from dibs.core.reasons import Refusal
from dibs.documents import fields
from dibs.documents.policy_fields import Key, NodeLabels
from dibs.documents.problems import problems_in
from dibs.home import Home, is_root, private
from dibs.server import sharing
from dibs.server.access import Site
from dibs.server.api.app import FOR_REPLICAS, create_app
from dibs.server.api.site import ServerView
from dibs.server.engine import Engine
from dibs.server.listeners import HttpServer, tcp_listener, unix_listener, url_of
from dibs.server.people import user_name
from dibs.server.proxy.addresses import Addresses, parse_base_url
from dibs.server.proxy.front import Proxy
from dibs.server.services.credentials import Credentials
from dibs.server.services.monitor import Monitor
from dibs.server.services.visiting import Visits
from dibs.server.step_log import StepLog
from dibs.store.store import Store

LOOPBACK = "127.0.0.1"


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[?([A-Za-z0-9.:-]*)\]?:)?([0-9]{1,5})", text.strip())
    if match is None or int(match[2]) > 65535:
        raise ValueError(f"{text!r} is not an address. Write it like 8642 or 0.0.0.0:8642.")
    return match[1] or LOOPBACK, int(match[2])


class Flags(fields.Document):
    cpu: fields.Cpu | None = None
    memory: fields.Memory | None = None
    gpu: fields.Devices | None = None
    gpu_model: fields.GpuModel = None
    listen: Annotated[tuple[str, int], PlainValidator(_address)] = (LOOPBACK, 0)
    proxy_listen: Annotated[tuple[str, int], PlainValidator(_address)] = (LOOPBACK, 0)
    proxy_url: Annotated[str, PlainValidator(parse_base_url)] | None = None
    node_type: Key | None = None
    label: NodeLabels = ()
    no_cgroups: fields.Truth = False
    shared: fields.Truth = False


def serve(home: Home, given: Mapping[str, object], announce: Callable[[ServerView, list[str]], None]) -> None:
    """Runs until it is stopped. `announce` is called once it answers, with whatever is not enforced."""
    if home.is_shared:
        given = {**given, "shared": True}
    try:
        flags = Flags.model_validate(given)
    except ValidationError as error:
        lines = (f"--{each.field.replace('_', '-')}: {each.message}" for each in problems_in(error.errors()))
        raise Refusal("invalid", "\n".join(lines)) from None
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    home.create(to_share=flags.shared)
    as_everyone = flags.shared and is_root()
    site = Site(user_name(os.geteuid()), flags.shared)
    with (
        _sole_use_of(home),
        closing(Store(home.database)) as store,
        closing(StepLog(home.step_log, by_copying=as_everyone)) as step_log,
        _ports(home, flags) as (port, proxy_port),
        unix_listener(home.socket) as local,
    ):
        with open(home.flags, "w", opener=private) as remembered:
            json.dump(given, remembered)
        declared = Declared(flags.cpu, flags.memory, flags.gpu, flags.gpu_model, flags.node_type, flags.label)
        backend = LocalBackend(home.spool, declared, site.owner, use_cgroups=not flags.no_cgroups)
        url, proxy_url = url_of(port), flags.proxy_url or f"http://localhost:{proxy_port.getsockname()[1]}"
        view = ServerView(
            pid=os.getpid(), url=url, proxy_url=proxy_url, version=version("dibs"), home=str(home.path), started=0
        )
        credentials = Credentials(store.signing_key("replicas"), url + FOR_REPLICAS, str(home.socket))
        if as_everyone:
            ids = sharing.server_ids()
            backend.serve_everyone(*ids)
            sharing.open_to_everyone(home)
            sharing.become(*ids)
        new_engine = partial(Engine, store, backend, step_log, credentials)
        uvloop.run(_serve(new_engine, site, view, [local, port], proxy_port, announce))


async def _serve(
    new_engine: Callable[[], Engine],
    site: Site,
    view: ServerView,
    listeners: list[socket.socket],
    proxy_port: socket.socket,
    announce: Callable[[ServerView, list[str]], None],
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    engine = new_engine()
    await engine.open()
    view["started"] = engine.clock.now()
    visits = Visits(engine, site, Addresses(view["proxy_url"], engine.store.signing_key("visitors")))
    proxy = Proxy(proxy_port, visits.addresses, visits)
    proxy.open()
    monitoring = asyncio.create_task(Monitor(engine, proxy, visits).run())

    async def while_serving() -> None:
        gc.freeze()  # What has been imported stays for good; collections need not walk it.
        announce(view, [gap for name in engine.state.nodes for gap in engine.backend.facts(name).not_enforced])
        await stop.wait()
        engine.watchers.dismiss()

    try:
        await HttpServer(create_app(engine, view, site, visits, stop.set), while_serving).serve(listeners)
    finally:
        monitoring.cancel()
        await proxy.close()
        await engine.close()


@contextmanager
def _ports(home: Home, flags: Flags) -> Iterator[tuple[socket.socket, socket.socket]]:
    """For the API and for the proxy."""
    usual = json.loads(home.ports.read_text() or "{}") if home.ports.exists() else {}
    taken = (flags.listen[1], flags.proxy_listen[1])
    api, proxy = (port if (port := usual.get(name, 0)) not in taken else 0 for name in ("api", "proxy"))
    with (
        tcp_listener(*flags.listen, "--listen", api) as for_api,
        tcp_listener(*flags.proxy_listen, "--proxy-listen", proxy) as for_proxy,
    ):
        with open(home.ports, "w", opener=private) as remembered:
            json.dump({"api": for_api.getsockname()[1], "proxy": for_proxy.getsockname()[1]}, remembered)
        yield for_api, for_proxy


@contextmanager
def _sole_use_of(home: Home) -> Iterator[None]:
    """The kernel lets go of the lock however the process ends."""
    with open(home.server_lock, "a+", opener=private) as lock:
        try:
            os.lockf(lock.fileno(), os.F_TLOCK, 0)
        except BlockingIOError:
            holder = home.server_lock.read_text().strip() or "it is starting"
            message = f"A server is already using {home.path} ({holder}). Stop it first, or set DIBS_HOME elsewhere."
            raise Refusal("already_running", message) from None
        lock.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", file=lock, flush=True)
        yield
        lock.truncate(0)
