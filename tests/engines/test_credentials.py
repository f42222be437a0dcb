"""A kubeconfig means to Dibs what it means to kubectl, or is refused."""

import asyncio
import base64
import json
import ssl
import subprocess

import psutil
import pytest
from aiohttp import web

from dibs.backends.kubernetes.connection import credentials, plug_in
from dibs.backends.kubernetes.connection.api import Api, Unavailable
from dibs.backends.kubernetes.connection.credentials import Credentials
from dibs.core.reasons import Refusal
from tests.engines.replay import serving, write_kubeconfig

SERVER = "https://127.0.0.1:1"  # It is never connected to.
VERSION = "client.authentication.k8s.io/v1"


def with_plug_in(folder, script, **settings):
    (program := folder / "plug-in").write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
    program.chmod(0o700)
    user = {"exec": {"apiVersion": VERSION, "command": "./plug-in", "args": None, **settings}}
    return Credentials(write_kubeconfig(folder, SERVER, user=user))


def printing(**status):
    return f"echo '{json.dumps({'status': status})}'"


def test_a_token_file_is_read_again_and_its_last_token_kept_when_it_cannot_be(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "READ_FILE_EVERY", 0)
    (file := tmp_path / "token").write_text("first\r\n")
    ours = Credentials(write_kubeconfig(tmp_path, SERVER, user={"tokenFile": "token", "token": "outranked"}))
    assert asyncio.run(ours.token()) == "first"
    file.write_text("second\n")
    assert asyncio.run(ours.token()) == "second"
    file.unlink()
    assert asyncio.run(ours.token()) == "second"


@pytest.mark.parametrize(("expiry", "runs"), [("2000-01-01T00:00:00Z", 3), ("2999-01-01T00:00:00Z", 2), (None, 2)])
def test_a_plug_in_is_run_again_only_when_its_token_has_expired_or_been_refused(tmp_path, expiry, runs):
    script = f'echo "$KUBERNETES_EXEC_INFO" >>$LOG; {printing(token="abc", expirationTimestamp=expiry)}'
    ours = with_plug_in(tmp_path, script, env=[{"name": "LOG", "value": "runs"}], provideClusterInfo=True)

    async def tokens():
        before = [await ours.token(), await ours.token()]
        ours.expire("abc")
        return [*before, await ours.token()]

    assert asyncio.run(tokens()) == ["abc"] * 3
    told = {
        "apiVersion": VERSION,
        "kind": "ExecCredential",
        "spec": {"interactive": False, "cluster": {"server": SERVER}},
    }
    assert list(map(json.loads, (tmp_path / "runs").read_text().splitlines())) == [told] * runs


FAILURES = {
    "it fails": ("echo hunter2; echo hunter2 >&2; exit 3", "exited with status 3"),
    "it prints a bare token": ("echo hunter2", "gave no token"),
    "it gives a certificate": (printing(clientKeyData="hunter2"), "gave no token"),
}


@pytest.mark.parametrize(("script", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_plug_in_that_fails_is_named_and_never_quoted(tmp_path, script, cause):
    with pytest.raises(OSError, match=rf"^the kubeconfig's plug-in ./plug-in {cause}\. Run it as [a-z' ]+$"):
        asyncio.run(with_plug_in(tmp_path, script).token())


def test_a_plug_in_that_waits_for_a_sign_in_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(plug_in, "PATIENCE", 0.2)
    before = set(psutil.Process().children())
    with pytest.raises(OSError, match="took more than"):
        asyncio.run(with_plug_in(tmp_path, "sleep 1000").token())
    assert set(psutil.Process().children()) <= before


def test_certificates_are_taken_from_data_before_files_and_checked_against_the_servers_other_name(tmp_path):
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=lab"]
    files = ["-addext", "subjectAltName=DNS:kubernetes", "-keyout", "key", "-out", "certificate"]
    subprocess.run(["openssl", "req", "-x509", *kind, *files], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "certificate")
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    tls.verify_mode = ssl.CERT_REQUIRED
    bundle = "# Főtanúsítvány\n".encode() + (tmp_path / "certificate").read_bytes()  # As in a system's own.
    data = base64.b64encode(bundle).decode()
    trusting = {"certificate-authority-data": data, "certificate-authority": "absent"}

    async def ask(cluster):
        async with serving(lambda _: web.Response(text="in"), tls) as url:
            user = {"client-certificate-data": data, "client-key": "key"}
            api = Api(Credentials(write_kubeconfig(tmp_path, url, cluster, user)), lambda: True)
            try:
                return await api.get("/version")
            finally:
                await api.close()

    assert asyncio.run(ask(trusting | {"tls-server-name": "kubernetes"})) == b"in"
    assert asyncio.run(ask({"insecure-skip-tls-verify": True})) == b"in"
    for cluster in trusting, {"tls-server-name": "kubernetes"}:
        with pytest.raises(Unavailable, match="not trusted"):
            asyncio.run(ask(cluster))


UNUSABLE = {
    "impersonation": ({}, {"token": "hunter2", "as": "dibs"}, "does not support its `as`"),
    "a proxy": ({"proxy-url": "http://ada:hunter2@127.0.0.1:1"}, {}, "does not support its `proxy-url`"),
    "a password in the address": ({"server": "https://ada:hunter2@127.0.0.1:1"}, {}, "not an address like"),
    "a token in two lines": ({}, {"token": "hunter2\nmore"}, "damaged"),
    "a key that is none": ({}, {"client-certificate-data": "hunter22"}, "damaged"),
    "a token that is a list": ({}, {"token": ["hunter2"]}, r"\$\.token"),
    "no token file": ({}, {"tokenFile": "absent"}, "No such file"),
}


@pytest.mark.parametrize(("cluster", "user", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_kubeconfig_that_cannot_be_followed_is_refused_without_its_secrets(tmp_path, cluster, user, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        Credentials(write_kubeconfig(tmp_path, SERVER, cluster, user))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("token: [hunter2", "not a kubeconfig"), ("", "not a kubeconfig"), ("current-context: x", "no context named x")],
)
def test_a_file_that_is_no_kubeconfig_is_refused(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(Refusal, match=rf"{cause}\.$"):
        Credentials(tmp_path / "config")


def test_no_kubeconfig_is_used_but_the_one_that_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(write_kubeconfig(tmp_path, SERVER)))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    for path, cause in (None, "not a pod"), (tmp_path / "absent", "No such file"):
        with pytest.raises(Refusal, match=cause):
            Credentials(path)
