"""Asks a kubeconfig's `exec` plug-in for a token. What it prints may hold one, so none of that is ever passed on."""

import asyncio
import base64
import math
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from datetime import datetime

import msgspec

from dibs.backends.kubernetes.connection.kubeconfig import Kubeconfig, PlugIn

PATIENCE = 30


class _Status(msgspec.Struct, rename="camel"):
    token: str
    expiration_timestamp: datetime | None = None


class _Credential(msgspec.Struct):
    status: _Status


async def token_from(plug_in: PlugIn, config: Kubeconfig) -> tuple[str, float]:
    """And the Unix time at which it runs out. Raises OSError."""
    try:
        async with asyncio.timeout(PATIENCE):
            status = msgspec.json.decode(await _output_of(plug_in, config), type=_Credential).status
    except TimeoutError:
        raise _failure(plug_in, f"took more than {PATIENCE} s") from None
    except msgspec.DecodeError:
        raise _failure(plug_in, "gave no token") from None
    return status.token, status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf


async def _output_of(plug_in: PlugIn, config: Kubeconfig) -> bytes:
    command = config.folder / plug_in.command if "/" in plug_in.command else plug_in.command
    environment = os.environ | {each.name: each.value for each in plug_in.env or ()}
    environment["KUBERNETES_EXEC_INFO"] = _request_to(plug_in, config)
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *plug_in.args or (),
            env=environment,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise _failure(plug_in, f"could not be started ({error.strerror})") from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        raise _failure(plug_in, f"exited with status {process.returncode}")
    return output


def _request_to(plug_in: PlugIn, config: Kubeconfig) -> str:
    spec: dict[str, object] = {"interactive": False}
    if plug_in.provide_cluster_info:
        authority = base64.b64encode(config.authority() or b"").decode() or None
        spec["cluster"] = msgspec.structs.replace(
            config.cluster, certificate_authority=None, certificate_authority_data=authority
        )
    return msgspec.json.encode({"apiVersion": plug_in.api_version, "kind": "ExecCredential", "spec": spec}).decode()


def _failure(plug_in: PlugIn, what: str) -> OSError:
    return OSError(f"the kubeconfig's plug-in {plug_in.command} {what}. Run it as the server's user to see why")
