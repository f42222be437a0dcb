"""How this server is registered with the sign-in provider."""

import ipaddress
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from dibs.core.reasons import Refusal
from dibs.home import Home, private

SECRET_VARIABLE = "DIBS_OIDC_CLIENT_SECRET"


@dataclass(frozen=True, slots=True)
class ProviderSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)  # Empty for a public client, which has PKCE alone.
    scopes: tuple[str, ...]

    @property
    def name(self) -> str:
        return urlsplit(self.issuer).hostname or self.issuer


def is_confidential(url: object) -> bool:
    """Whether nobody on the network could read or change what goes there."""
    with suppress(ValueError):
        parts = urlsplit(url if isinstance(url, str) and url.isascii() and url.isprintable() else "")
        if parts.hostname and parts.port != 0 and "@" not in parts.netloc and parts.scheme in ("http", "https"):
            host = parts.hostname
            return parts.scheme == "https" or host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def secret_in(file: str) -> str:
    try:
        if secret := Path(file).read_text("utf-8-sig").strip():
            return secret
        problem = "It is empty"
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", None) or "It is not text"
    raise Refusal("invalid", f"--oidc-client-secret-file: {file} cannot be used. {problem}.")


def remembered_secret(home: Home, issuer: str, client_id: str, given: str | None) -> str:
    """An automatic start lacks the environment of the last. No other provider or client is ever sent this secret."""
    client = f"{issuer} {client_id}"
    if given is not None:
        with open(home.client_secret, "w", opener=private) as remembered:
            json.dump({client: given.strip()}, remembered)
    known = json.loads(home.client_secret.read_text() or "{}") if home.client_secret.exists() else {}
    return str(known.get(client, ""))
