"""A handler also reads after its commit, so a lost database does not show that nothing changed."""

import asyncio
import json

import pytest
from fastapi import FastAPI, Request

from dibs.server.api.replies import explain_errors
from dibs.store.database import Unreachable


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
def test_only_a_reader_is_simply_told_to_try_again(method):
    explain_errors(app := FastAPI())
    answer = asyncio.run(
        app.exception_handlers[Unreachable](Request({"type": "http", "method": method}), Unreachable())
    )
    error = json.loads(answer.body)["error"]
    assert (answer.status_code, error["details"]) == (503, {"no_leader": True})
    assert ("may or may not have been saved" in error["message"]) == (method != "GET")
