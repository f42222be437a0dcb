"""Real JupyterLab, from the example policy, for real Unix users."""

import asyncio
import json
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest

from dibs.home import connect_to
from tests.site import until, visit

EXAMPLE = Path(__file__).parents[2] / "examples/jupyterlab.yaml"
CELL = """
import json, os
print(json.dumps({"uid": os.getuid(), **os.environ}))
"""
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def path_with_jupyter(lab):
    programs = lab.install("jupyter-lab", "jupyterlab")
    lab.site.client.apply_policy(EXAMPLE.read_text())
    return {"PATH": f"{programs}:/usr/bin:/bin"}


@pytest.fixture(scope="module")
def notebook(lab, path_with_jupyter):
    """Ada's, with the cookie of her browser."""
    ada = lab.as_user(lab.ada)
    started = ada.json("service", "start", "lab", "--app", "jupyterlab", "--memory", "700Mi", env=path_with_jupyter)
    until(lambda: ada.client.service("lab")["state"] == "running", "JupyterLab to listen")
    return started["url"], cookie_from(ada)


def cookie_from(member, name="lab"):
    link = member.dibs("service", "open", name).stdout.strip()
    return {"Cookie": visit(link).headers["Set-Cookie"].partition(";")[0]}


def run_cell(url, cookie, code):
    """What it prints, or None if its kernel dies."""
    parts = urlsplit(url)
    headers = {"Host": parts.netloc, "Origin": url.rstrip("/"), **cookie}
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": "test", "version": "5.3"}
    request = {"header": header, "parent_header": {}, "metadata": {}, "content": {"code": code, "silent": False}}

    async def run():
        async with aiohttp.ClientSession(f"http://127.0.0.1:{parts.port}", headers=headers) as session:
            kernel = await (await session.post("/api/kernels", json={}, raise_for_status=True)).json()
            async with session.ws_connect(f"/api/kernels/{kernel['id']}/channels") as channels:
                await channels.send_json({**request, "channel": "shell"})
                async for message in channels:
                    content = message.json()["content"]
                    if "text" in content or content.get("execution_state") in ("restarting", "dead"):
                        return content.get("text")
        return None

    return asyncio.run(run())


@pytest.fixture(scope="module")
def inside(notebook):
    return json.loads(run_cell(*notebook, CELL))


def test_a_cell_runs_through_the_proxy_as_its_owner_within_the_memory_that_she_chose(lab, notebook, inside):
    url, cookie = notebook
    assert "<title>JupyterLab</title>" in visit(f"{url}lab", cookie).text
    assert (inside["uid"], inside["DIBS_MEMORY"]) == (lab.as_user(lab.ada).account.pw_uid, str(700 * 2**20))
    assert run_cell(url, cookie, "print(len(b'x' * 100 * 2**20))") == f"{100 * 2**20}\n"
    assert run_cell(url, cookie, "import time; held = b'x' * 2**30; time.sleep(20); print('spared')") is None
    (replica,) = lab.as_user(lab.ada).client.service("lab")["replicas"]
    assert (replica["state"], replica["attempts"]) == ("running", 1), "Only the kernel that went over is killed."


def test_another_user_is_turned_away_at_the_proxy_and_at_the_service_itself(lab, notebook, inside):
    url, _ = notebook
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    assert visit(f"{url}api/status").status == 401
    assert visit(f"{url}api/status", {"Authorization": f"token {inside['DIBS_SECRET']}"}).status == 401
    for other in (bo, lab.site):
        assert (
            visit(f"{url}api/status", {"Authorization": f"Bearer {other.client.create_token()['token']}"}).status == 403
        )
    assert "has no service called" in bo.refusal("service", "open", f"{lab.ada}/lab")
    reach = f"test -S {inside['DIBS_LISTEN_SOCKET']} && test -w {inside['DIBS_LISTEN_SOCKET']}"
    assert (ada.shell(reach).returncode, bo.shell(reach).returncode) == (0, 1)
    with connect_to(Path(inside["DIBS_LISTEN_SOCKET"])) as straight:
        straight.sendall(b"GET /api/status HTTP/1.0\r\n\r\n")
        assert b" 403 " in straight.recv(100), "Even root, who can reach the socket, needs the secret."


def test_those_that_it_is_shared_with_get_in_until_it_no_longer_is(lab, notebook):
    url, _ = notebook
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    assert f"runs as {lab.ada}" in ada.dibs("service", "share", "lab", lab.bo).stderr
    cookie = cookie_from(bo)
    assert visit(f"{url}api/status", cookie).status == 200
    assert bo.json("service", "show", "lab")["command"] is None
    assert "Only its owner may change it" in bo.refusal("service", "stop", "lab")
    ada.dibs("service", "unshare", "lab", lab.bo)
    assert visit(f"{url}api/status", cookie).status == 403
