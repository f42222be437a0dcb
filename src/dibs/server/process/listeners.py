"""The two ways in, a Unix socket and a TCP port, and the HTTP server on them."""

import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from dibs.core.reasons import Refusal
from dibs.home import socket_address
from dibs.server.process.connections import ClientConnection


@contextmanager
def unix_listener(path: Path) -> Iterator[socket.socket]:
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(path) as address:
            listener.bind(address)
        try:
            yield listener
        finally:
            with suppress(PermissionError):  # A shared server has given up the right to.
                path.unlink(missing_ok=True)


def tcp_listener(host: str, port: int, flag: str, usual: int = 0) -> socket.socket:
    """Port 0 means the `usual` one if that is free, and otherwise any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(OSError):
        return socket.create_server((host, port or usual), family=family)
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise Refusal("invalid", f"Cannot listen on {host}:{port}: {error.strerror}. Choose another {flag}.") from None


def host_of(listener: socket.socket) -> str:
    """As other machines would name it."""
    host: str = listener.getsockname()[0]
    return socket.gethostname() if host in ("0.0.0.0", "::") else host


def url_of(listener: socket.socket) -> str:
    host, port = host_of(listener), listener.getsockname()[1]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class HttpServer(uvicorn.Server):
    """Uvicorn, without its ten wake-ups a second and its own handling of signals."""

    def __init__(self, app: ASGIApp, while_serving: Callable[[], Awaitable[None]]) -> None:
        config = uvicorn.Config(
            app,
            http=ClientConnection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._while_serving = while_serving

    async def main_loop(self) -> None:
        await self._while_serving()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
