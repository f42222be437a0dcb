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
from dibs.server.api.app import create_app
from dibs.server.api.site import ServerView
from dibs.server.engine import Engine
from dibs.server.listeners import HttpServer, tcp_listener, unix_listener, url_of
from dibs.server.people import user_name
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
        tcp_listener(*flags.listen) as port,
        unix_listener(home.socket) as local,
    ):
        with open(home.flags, "w", opener=private) as remembered:
            json.dump(given, remembered)
        declared = Declared(flags.cpu, flags.memory, flags.gpu, flags.gpu_model, flags.node_type, flags.label)
        backend = LocalBackend(home.spool, declared, site.owner, use_cgroups=not flags.no_cgroups)
        view = ServerView(pid=os.getpid(), url=url_of(port), version=version("dibs"), home=str(home.path), started=0)
        if as_everyone:
            ids = sharing.server_ids()
            backend.serve_everyone(*ids)
            sharing.open_to_everyone(home)
            sharing.become(*ids)
        uvloop.run(_serve(lambda: Engine(store, backend, step_log), site, view, [local, port], announce))


async def _serve(
    new_engine: Callable[[], Engine],
    site: Site,
    view: ServerView,
    listeners: list[socket.socket],
    announce: Callable[[ServerView, list[str]], None],
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    engine = new_engine()
    await engine.open()
    view["started"] = engine.clock.now()

    async def while_serving() -> None:
        gc.freeze()  # What has been imported stays for good; collections need not walk it.
        announce(view, [gap for name in engine.state.nodes for gap in engine.backend.facts(name).not_enforced])
        await stop.wait()
        engine.watchers.dismiss()

    try:
        await HttpServer(create_app(engine, view, site, stop.set), while_serving).serve(listeners)
    finally:
        await engine.close()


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
