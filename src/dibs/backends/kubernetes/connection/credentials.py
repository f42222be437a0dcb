"""What each request shows the API server. Tokens in files are rotated, and those from plug-ins run out."""

import asyncio
import math
import re
import ssl
import time
from contextlib import suppress
from pathlib import Path

from dibs.backends.kubernetes.connection import kubeconfig, plug_in

READ_FILE_EVERY, ASK_AGAIN_AFTER = 60, 1


class Credentials:
    """Files are read at once, since the server may be about to give up the right to."""

    def __init__(self, path: Path | None) -> None:
        config = self._config = kubeconfig.of_our_pod() if path is None else kubeconfig.read(path)
        self.server, self.namespace = config.cluster.server.rstrip("/"), config.namespace
        self.server_name = config.cluster.tls_server_name
        try:
            self.tls = config.tls()
            self._token = self._written_token()
        except (ssl.SSLError, ValueError):
            raise kubeconfig.unusable(path or config.folder, "a certificate, key or token in it is damaged") from None
        except OSError as error:
            raise kubeconfig.unusable(path or config.folder, str(error)) from None
        self._plug_in = None if self._token else config.user.plug_in
        self._good_until, self._renewing = 0.0, asyncio.Lock()
        self._failure: tuple[float, str] = -math.inf, ""

    def expire(self, refused: str) -> None:
        if refused == self._token:
            self._good_until = 0

    async def token(self) -> str:
        """Empty if there is only a certificate. Raises OSError if none can be had."""
        async with self._renewing:
            if time.time() >= self._good_until:
                await self._renew()
        return self._token

    async def _renew(self) -> None:
        if self._plug_in is None:
            with suppress(OSError, ValueError):  # The last one that was read may well be good.
                self._token = self._written_token() or self._token
            self._good_until = time.time() + READ_FILE_EVERY
            return
        failed_at, failure = self._failure
        if time.monotonic() < failed_at + ASK_AGAIN_AFTER:  # Or each request that has waited would run it again.
            raise OSError(failure)
        try:
            token, expiry = await plug_in.token_from(self._plug_in, self._config)
            self._token, self._good_until = _checked(token), expiry
        except (OSError, ValueError) as error:
            self._failure = time.monotonic(), str(error)
            raise OSError(str(error)) from None

    def _written_token(self) -> str:
        user = self._config.user
        return _checked((self._config.folder / user.token_file).read_text() if user.token_file else user.token or "")


def _checked(token: str) -> str:
    if not re.fullmatch("[!-~]*", token.strip()):
        raise ValueError("its token holds characters that none can")
    return token.strip()
