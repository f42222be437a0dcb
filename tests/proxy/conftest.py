import logging

import pytest


@pytest.fixture(autouse=True)
def _no_errors_logged(caplog):
    """aiohttp and asyncio log what a handler or callback raises, and carry on."""
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def eager_rechecks(monkeypatch):
    monkeypatch.setattr("dibs.server.proxy.visit.RECHECK_INTERVAL", 0.01)
