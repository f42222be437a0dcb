"""A server on loopback, for the answers that a real engine cannot be made to give."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def serving(answer, tls=None):
    """Yields its URL. `answer` makes a response of each request."""

    async def handle(request):
        return answer(request)

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def write_kubeconfig(folder, server, cluster=None, user=None):
    config = {
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "dibs"}}],
        "clusters": [{"name": "lab", "cluster": {"server": server, **(cluster or {})}}],
        "users": [{"name": "dibs", "user": user}],
    }
    (path := folder / "kubeconfig").write_text(json.dumps(config))
    return path
