"""Where the API server is and who we are to it: from the one kubeconfig that was named, or from our own pod."""

import asyncio
import ssl
from pathlib import Path

import httpx2
from lightkube import ConfigError, KubeConfig
from lightkube.config.client_adapter import user_auth, verify_cluster
from lightkube.config.kubeconfig import SingleConfig
from lightkube.config.models import User

from dibs.core.reasons import Refusal


class Credentials:
    """Files are read at once, since the server may be about to give up the right to."""

    def __init__(self, kubeconfig: Path | None) -> None:
        try:
            config = _load(kubeconfig)
            user = config.user or User()
            self.tls: ssl.SSLContext = verify_cluster(config.cluster, user, config.abs_file)
            self.header: dict[str, str] = {}
            if user.token_file is not None:
                user.token_file = str(config.abs_file(user.token_file))
                self.header = {"Authorization": f"Bearer {Path(user.token_file).read_text().strip()}"}
            if user.exec is not None:  # lightkube refuses v1 by name, though it answers just as v1beta1 does.
                user.exec.apiVersion = "client.authentication.k8s.io/v1beta1"
            user_auth(user)  # It raises for a kind that it does not know.
        except Exception as error:  # lightkube lets through whatever a malformed file leads to.
            raise _unusable(kubeconfig, error) from None
        self.server, self.namespace = config.cluster.server.rstrip("/"), config.namespace
        self._user, self._renewing, self._is_due = user, asyncio.Lock(), not self.header

    def expire(self, refused: dict[str, str]) -> None:
        """Tokens in files are rotated, and those from plug-ins run out."""
        self._is_due |= refused is self.header

    async def current(self) -> dict[str, str]:
        """Raises OSError if a token cannot be had."""
        async with self._renewing:
            if self._is_due:
                self.header, self._is_due = await self._renewed(), False
        return self.header

    async def _renewed(self) -> dict[str, str]:
        if (auth := user_auth(self._user)) is None:
            return {}
        try:
            request = await anext(auth.async_auth_flow(httpx2.Request("GET", self.server)))
        except (ConfigError, ValueError, KeyError) as error:
            raise OSError(f"no token could be had: {error}") from None
        return {"Authorization": request.headers["Authorization"]}


def _load(kubeconfig: Path | None) -> SingleConfig:
    whole = KubeConfig.from_service_account() if kubeconfig is None else KubeConfig.from_file(kubeconfig.absolute())
    config = whole.get()
    assert config is not None
    return config


def _unusable(kubeconfig: Path | None, error: Exception) -> Refusal:
    if kubeconfig is None:
        message = "This is not a pod with a service account's token. Outside a cluster, give --kubernetes a kubeconfig."
        return Refusal("invalid", message)
    if isinstance(error, KeyError):
        cause = f"it lacks {error}"
    else:  # A parser's own words might quote a secret.
        cause = str(error) if isinstance(error, OSError | ConfigError) else "it is not a kubeconfig"
    return Refusal("invalid", f"The kubeconfig {kubeconfig} cannot be used: {cause.rstrip('.')}.")
