"""What a server is started with."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import PlainValidator, ValidationError, model_validator

from dibs.core.nodes.spec import Role
from dibs.core.reasons import Refusal, listing
from dibs.core.resources import BackendName
from dibs.documents import fields
from dibs.documents.policy.fields import Key, NodeLabels
from dibs.documents.problems import problems_in
from dibs.server.auth.settings import is_confidential
from dibs.server.proxy.addresses import parse_base_url

LOOPBACK = "127.0.0.1"
IN_CLUSTER = "in-cluster"


class Address(NamedTuple):
    host: str = LOOPBACK
    port: int = 0


def _address(text: str) -> Address:
    match = re.fullmatch(r"(?:\[?([A-Za-z0-9.:-]*)\]?:)?([0-9]{1,5})", text.strip())
    if match is None or int(match[2]) > 65535:
        raise ValueError(f"{text!r} is not an address. Write it like 8642 or 0.0.0.0:8642.")
    return Address(match[1] or LOOPBACK, int(match[2]))


def _url(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "," in text:
        raise ValueError(f"{text!r} is not a URL. Write it like http://host:4646.")
    return text.strip().rstrip("/")


def _origin(text: str) -> str:
    """As a browser writes it in an Origin header."""
    match = re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?", text.strip().lower())
    if match is None or int(match[3] or 0) > 65535:
        raise ValueError(f"{text!r} will not do for the pages. Write it like https://dibs.example.org, with no path.")
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" if port in (None, "443" if scheme == "https" else "80") else f"{scheme}://{host}:{port}"


def _issuer(text: str) -> str:
    if not is_confidential(text.strip()) or re.search(r"[\s?#]", text.strip()):
        raise ValueError(f"{text!r} cannot be an issuer. Write it like https://login.example.org/realms/lab.")
    return text.strip().partition("/.well-known/")[0].rstrip("/")


def _scopes(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("openid", *re.findall(r"[^\s,]+", text))))


def _server_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", text):
        raise ValueError(f"{text!r} cannot be a server's name. Use up to 63 letters, digits, dots and dashes.")
    return text


def _role(text: str) -> Role:
    if (role := text.strip().lower()) not in (Role.CONTROL, Role.HYBRID):
        raise ValueError("A server is control or hybrid. Execution nodes come from --kubernetes or --nomad.")
    return Role(role)


Listen = Annotated[Address, PlainValidator(_address)]
Url = Annotated[str, PlainValidator(_url)]


class Flags(fields.Document):
    cpu: fields.Cpu | None = None
    memory: fields.Memory | None = None
    gpu: fields.Devices | None = None
    gpu_model: fields.GpuModel = None
    listen: Listen = Address()
    proxy_listen: Listen = Address()
    proxy_url: Annotated[str, PlainValidator(parse_base_url)] | None = None
    node_type: Key | None = None
    label: NodeLabels = ()
    no_cgroups: fields.Truth = False
    shared: fields.Truth = False
    name: Annotated[str, PlainValidator(_server_name)] | None = None
    role: Annotated[Role, PlainValidator(_role)] | None = None
    kubernetes: str | None = None
    namespace: Key | None = None
    nomad: Url | None = None
    peer_listen: Listen | None = None
    site_url: Url | None = None
    pages_url: Annotated[str, PlainValidator(_origin)] | None = None
    oidc_issuer: Annotated[str, PlainValidator(_issuer)] | None = None
    oidc_client_id: fields.Name | None = None
    oidc_client_secret_file: str | None = None
    oidc_scopes: Annotated[tuple[str, ...], PlainValidator(_scopes)] = ("openid", "email", "profile")

    @model_validator(mode="after")
    def _namespace_has_a_cluster(self) -> Self:
        if self.namespace and not self.kubernetes:
            raise ValueError("--namespace goes with --kubernetes. For Nomad, set NOMAD_NAMESPACE.")
        return self

    @model_validator(mode="after")
    def _provider_is_complete(self) -> Self:
        if any(name.startswith("oidc_") for name in self.given()):
            needed = ("oidc_issuer", "oidc_client_id", "pages_url")
            if missing := [f"--{name.replace('_', '-')}" for name in needed if not getattr(self, name)]:
                raise ValueError(f"Signing in with OpenID Connect also needs {listing(missing)}.")
        return self

    @property
    def clusters(self) -> tuple[BackendName, ...]:
        return tuple(name for name in (BackendName.KUBERNETES, BackendName.NOMAD) if getattr(self, name))

    @property
    def own_role(self) -> Role:
        return self.role or (Role.CONTROL if self.clusters else Role.HYBRID)


def read_flags(given: Mapping[str, object]) -> Flags:
    try:
        return Flags.model_validate(given)
    except ValidationError as error:
        problems = problems_in(error.errors())
        lines = (
            f"--{each.field.replace('_', '-')}: {each.message}" if each.field else each.message for each in problems
        )
        raise Refusal("invalid", "\n".join(lines)) from None
