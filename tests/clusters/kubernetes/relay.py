"""Stands between a back end and the real API server, on loopback, to make the faults that cannot be asked for."""

import json
import time

import aiohttp
from aiohttp import web

from dibs.backends.kubernetes.connection.credentials import Credentials

EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}
FORBIDDEN = {"kind": "Status", "code": 403, "reason": "Forbidden", "message": 'cannot get resource "pods/log"'}


class Relay:
    def __init__(self, cluster, kubeconfig):
        self._cluster, self.kubeconfig = cluster, kubeconfig
        self._port, self._connections = 0, set()
        self.requests = []  # When, the method and the path with its query.
        self.throttled_creates = self.unanswered_creates = 0
        self.forgets = False  # Each watch is told once that it is too old: a young cluster has discarded nothing.
        self._forgotten = set()
        self.forbids_logs = False

    async def start(self):
        connector = aiohttp.TCPConnector(ssl=Credentials(self._cluster.kubeconfig).tls)
        self._session = aiohttp.ClientSession(self._cluster.server, connector=connector)
        self._runner = web.ServerRunner(web.Server(self._relay, handler_cancellation=True), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]
        config = json.loads(self._cluster.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"http://127.0.0.1:{self._port}"
        self.kubeconfig.write_text(json.dumps(config))

    async def stop(self):
        self.cut()
        await self._runner.cleanup()
        await self._session.close()

    def cut(self):
        while self._connections:
            self._connections.pop().abort()

    async def _relay(self, request):
        self.requests.append((time.monotonic(), request.method, request.path_qs))
        self._connections.add(request.transport)
        if request.method == "POST" and self.throttled_creates:
            self.throttled_creates -= 1
            return web.Response(status=429, headers={"Retry-After": "2"}, text="Too many requests")
        url = request.rel_url
        if self.forbids_logs and url.path.endswith("/log"):
            return web.json_response(FORBIDDEN, status=403)
        if self.forgets and "watch" in url.query and url.path not in self._forgotten:
            self._forgotten.add(url.path)
            return web.Response(text=json.dumps({"type": "ERROR", "object": EXPIRED}) + "\n")
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        async with self._session.request(request.method, url, headers=headers, data=await request.read()) as answer:
            response = web.StreamResponse(status=answer.status)
            if request.method == "POST" and self.unanswered_creates:
                self.unanswered_creates -= 1
                request.transport.abort()
                return response
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response
