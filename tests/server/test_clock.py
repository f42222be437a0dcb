"""The system clock can jump; the server's cannot."""

import time
from contextlib import closing

import pytest

from dibs.server.writer.clock import Clock
from dibs.store.store import Store


@pytest.fixture
def machine(monkeypatch):
    """Starts at 01:30 in New York, half an hour before the clocks went forward in 2019."""
    times = {"wall": 1_552_199_400.0, "since_boot": 500.0}
    monkeypatch.setattr(time, "time", lambda: times["wall"])
    monkeypatch.setattr(time, "clock_gettime", lambda _: times["since_boot"])
    return times


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_jump_moves_neither_this_server_nor_the_next(tmp_path, machine, jump):
    with closing(Store(tmp_path / "dibs.db")) as store:
        clock = Clock(store)
        assert clock.now() == 1_552_199_400
        machine["wall"] += 60 + jump
        machine["since_boot"] += 60
        assert clock.now() == Clock(store).now() == 1_552_199_460
