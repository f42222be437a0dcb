"""Where the API server is and who we are to it: from the one kubeconfig that was named, or from our own pod."""

import base64
import os
import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dibs.core.reasons import Refusal

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# To pass these over would be to connect in another way, or with more rights, than kubectl does.
_UNSUPPORTED = ("proxy-url", "as", "auth-provider", "username")


class Cluster(msgspec.Struct, rename="kebab", omit_defaults=True):
    server: str
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None


class _Variable(msgspec.Struct):
    name: str
    value: str


class PlugIn(msgspec.Struct, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    provide_cluster_info: bool = False


class User(msgspec.Struct, rename="kebab"):
    token: str | None = None
    token_file: str | None = msgspec.field(name="tokenFile", default=None)
    plug_in: PlugIn | None = msgspec.field(name="exec", default=None)
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None


class Kubeconfig(NamedTuple):
    """Its current context."""

    cluster: Cluster
    user: User
    namespace: str
    folder: Path  # Relative paths start here.

    def authority(self) -> bytes | None:
        return self._contents(self.cluster.certificate_authority_data, self.cluster.certificate_authority)

    def tls(self) -> ssl.SSLContext:
        """Not Python's default context, which from 3.13 turns down certificates that kubectl accepts."""
        context, user = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self.user
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if authority := self.authority():
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))  # A bundle has comments.
        elif self.cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            context.load_default_certs()
        if certificate := self._contents(user.client_certificate_data, user.client_certificate):
            with tempfile.NamedTemporaryFile(buffering=0) as chain:  # Python loads a key only from a file.
                chain.write(certificate + b"\n" + (self._contents(user.client_key_data, user.client_key) or b""))
                context.load_cert_chain(chain.name, password=b"")
        return context

    def _contents(self, data: str | None, path: str | None) -> bytes | None:
        if data:
            return base64.b64decode(data)
        return (self.folder / path).read_bytes() if path else None


def of_our_pod() -> Kubeconfig:
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except (KeyError, OSError):
        message = "This is not a pod with a service account's token. Outside a cluster, give --kubernetes a kubeconfig."
        raise Refusal("invalid", message) from None
    cluster = Cluster(f"https://{bracketed(host)}:{port}", certificate_authority="ca.crt")
    return Kubeconfig(cluster, User(token_file="token"), namespace, SERVICE_ACCOUNT)


def read(path: Path) -> Kubeconfig:
    path = path.expanduser().absolute()
    try:
        return _current_context(YAML(typ="safe").load(path.read_bytes()), path)
    except OSError as error:
        raise unusable(path, error.strerror or "it cannot be read") from None
    except msgspec.ValidationError as error:
        raise unusable(path, str(error)) from None
    except (YAMLError, ValueError, TypeError, AttributeError):  # A parser's own words might quote a secret.
        raise unusable(path, "it is not a kubeconfig") from None


def unusable(path: Path, cause: str) -> Refusal:
    return Refusal("invalid", f"The kubeconfig {path} cannot be used: {cause}.")


def bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def _current_context(document: dict[str, Any], path: Path) -> Kubeconfig:
    def entry(kind: str, name: str | None) -> dict[str, Any]:
        for each in document.get(f"{kind}s") or ():
            if each.get("name") == name:
                return dict(each.get(kind) or {})
        raise unusable(path, f"it has no {kind} named {name}" if name else f"it names no {kind} to use")

    context = entry("context", document.get("current-context"))
    cluster = entry("cluster", context.get("cluster"))
    user = entry("user", context["user"]) if context.get("user") else {}
    if key := next(filter((cluster | user).get, _UNSUPPORTED), None):
        raise unusable(path, f"Dibs does not support its `{key}`")
    namespace = str(context.get("namespace") or "default")
    config = Kubeconfig(msgspec.convert(cluster, Cluster), msgspec.convert(user, User), namespace, path.parent)
    address = urlsplit(config.cluster.server)
    if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
        raise unusable(path, "its server is not an address like https://kubernetes.example.org:6443")
    return config
