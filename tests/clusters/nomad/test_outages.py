"""Nodes and servers go away, and come back."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from dibs.backends.nomad.backend import NomadBackend
from dibs.core.events import NodeGone, NodeLost
from dibs.core.reasons import Refusal
from tests.clusters.conformance.harness import AWAIT_GO, attempt

JOB = attempt(1)


class Relay:
    """Puts Nomad behind TLS on loopback, and can be cut."""

    def __init__(self, loop, url, folder):
        self.certificate, key = folder / "relay.crt", folder / "relay.key"
        kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=relay"]
        files = ["-addext", "subjectAltName=DNS:server.global.nomad", "-keyout", key, "-out", self.certificate]
        subprocess.run(["openssl", "req", "-x509", *kind, *files], check=True, capture_output=True)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self.certificate, key)
        self._target, self._writers, self.is_cut = urlsplit(url), [], False
        self.listener = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls))
        self.url = f"https://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"

    def cut(self):
        self.is_cut = True
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        if self.is_cut:
            writer.close()
            return
        their_reader, their_writer = await asyncio.open_connection(self._target.hostname, self._target.port)
        self._writers += [writer, their_writer]
        await asyncio.gather(self._copy(reader, their_writer), self._copy(their_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(OSError, RuntimeError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()


def server_with(site, url, environment):
    usual = site.engine
    site.engine = usual._replace(backend_for=lambda tenancy: NomadBackend(tenancy, url, environment))
    try:
        return site.server()
    finally:
        site.engine = usual


def test_a_server_that_is_not_let_in_says_what_to_change(site, nomad):
    with pytest.raises(Refusal, match="Set NOMAD_TOKEN"):
        server_with(site, nomad.url, {})
    with pytest.raises(Refusal, match="no namespace typo"):
        server_with(site, nomad.url, {"NOMAD_TOKEN": nomad.management_token, "NOMAD_NAMESPACE": "typo"})
    with pytest.raises(Refusal, match="Write it like"):
        server_with(site, "nomad:4646", {})


def test_with_all_of_nomads_connections_taken_it_opens_with_no_nodes_and_tries_on(site, nomad):
    address = urlsplit(nomad.url)
    with ExitStack() as held:
        for _ in range(100):
            held.enter_context(socket.create_connection((address.hostname, address.port)))
        server = site.server()
        assert server.reports == []
        server.until(lambda: "too many connections" in server.backend.trouble())

    server.until(lambda: len(server.nodes) == 2 and server.backend.trouble() is None)


def test_work_outlasts_a_silent_nomad_and_a_lost_node_but_not_a_purged_one(site, server, nomad, tmp_path):
    relay = Relay(site.loop, nomad.url, tmp_path)
    trusting = {"NOMAD_CACERT": str(relay.certificate), "NOMAD_TLS_SERVER_NAME": "server.global.nomad"}
    with pytest.raises(Refusal, match="NOMAD_CACERT"):
        server_with(site, relay.url, nomad.environment)
    cut_off = server_with(site, relay.url, nomad.environment | trusting)
    script = f"echo $DIBS_JOB_ID >>runs; echo before; {AWAIT_GO}; echo after; exit 3"
    server.run(JOB, script, node="nomad-1")
    server.run(attempt(2), "echo 2 >>runs; echo before; exec sleep 1000", node="nomad-2")
    cut_off.run(attempt(3), script, node="nomad-1")
    server.until(lambda: len(site.text("runs").split()) == 3)

    relay.cut()
    try:
        for node in nomad.nodes:
            nomad.unplug(node)
        site.go()
        server.until(lambda: not server.nodes and not cut_off.nodes)
        assert "stopped hearing from nomad-1" in server.latest_of("nomad-1").why
        assert "cannot be reached" in cut_off.latest_of("nomad-1").why
        assert "cannot be reached" in cut_off.backend.trouble()
        assert server.backend.trouble() is None
        assert server.exits(JOB) == server.exits(attempt(2)) == cut_off.exits(attempt(3)) == []
        assert isinstance(server.latest_of("nomad-2"), NodeLost)

        nomad.api(f"node/{nomad.node_id('nomad-2')}/purge", {})
        assert server.exit_of(attempt(2)).trouble.code == "node_lost"
        server.until(lambda: server.latest_of("nomad-2") == NodeGone("nomad-2"))
    finally:
        relay.is_cut = False
        for node in nomad.nodes:
            nomad.plug(node)

    for watcher, which in ((server, JOB), (cut_off, attempt(3))):
        ending = watcher.exit_of(which)
        assert (ending.exit_code, ending.trouble, watcher.log(which)) == (3, None, b"before\nafter\n")
    server.until(lambda: len(server.nodes) == len(cut_off.nodes) == 2)
    assert sorted(site.text("runs").split()) == ["1", "2", "3"]
    cut_off.close()
    relay.cut()
    relay.listener.close()
