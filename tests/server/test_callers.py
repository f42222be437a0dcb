"""Peer credentials, through a real socket. Only root can be two users, so the server is given another owner."""

import asyncio
import os

import pytest

from dibs import Client, DibsError
from dibs.server.api.callers import OwnerOnly, user_name
from dibs.server.api.replies import reply
from dibs.server.listeners import HttpServer, unix_listener


async def who_is_calling(scope, receive, send):
    await reply({"user": scope["state"]["user"]})(scope, receive, send)


def ask(path, owner):
    async def serve_one_call():
        async def call():
            with Client(f"unix:{path}") as client:
                answers.append(await asyncio.to_thread(client.server))

        with unix_listener(path) as listener:
            await HttpServer(OwnerOnly(who_is_calling, owner, token="unused"), call).serve([listener])

    answers = []
    asyncio.run(serve_one_call())
    return answers[0]


def test_the_owner_is_known_without_a_token(tmp_path):
    assert ask(tmp_path / "socket", owner=os.geteuid()) == {"user": user_name(os.geteuid())}


def test_anyone_else_is_turned_away(tmp_path):
    with pytest.raises(DibsError, match="personal server of 54321"):
        ask(tmp_path / "socket", owner=54321)
