"""`kill -9` under load. KILLS says how many, and SEED chooses the work and the moments."""

import os
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice

import psutil
import pytest

from dibs.home import Home
from tests.backends.harness import cgroups_of
from tests.faults.load import FLAGS, Load
from tests.site import until

KILLS, SEED = int(os.environ.get("KILLS", 3)), int(os.environ.get("SEED", 1))
MOMENTS = ("with its launcher", "as it recovers", "at work", "as it replaces its launcher", "at work")


class Server:
    def __init__(self, site, log):
        self.home = Home(site.home)
        self.process = site.spawn("server", "run", *FLAGS, stdout=log, stderr=log)
        self._until(lambda: self.home.server_lock.exists() and self.home.holder())

    def seconds_to_answer(self):
        began = time.monotonic()
        self._until(self.home.answers)
        return time.monotonic() - began

    def kill_launcher(self):
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def kill(self):
        assert self.process.poll() is None
        self.process.kill()
        self.process.wait()

    def _until(self, condition):
        until(lambda: condition() or self.process.poll() is not None, "the server to start")
        assert self.process.poll() is None


@pytest.mark.timeout(180 + 30 * KILLS)
def test_what_was_confirmed_runs_exactly_once_and_the_rest_at_most_once(fresh, tmp_path):
    chance, kills, recovery = random.Random(SEED), Counter(), 0
    with (tmp_path / "log").open("a") as log, Load(fresh, SEED) as load:
        for moment in islice(cycle(MOMENTS), KILLS):
            server = Server(fresh, log)
            if moment == "as it recovers":
                time.sleep(chance.uniform(0, recovery))
            else:
                recovery = server.seconds_to_answer()
                load.until_confirmed(chance.randint(1, 15))
            if moment.endswith("its launcher"):
                server.kill_launcher()
            if moment == "as it replaces its launcher":
                time.sleep(chance.uniform(0, 0.4))
            server.kill()
            kills[moment] += 1
        server = Server(fresh, log)
        server.seconds_to_answer()
        print(f"\nSEED={SEED}, killed {dict(kills)}: {dict(load.check())}")
        server.process.terminate()
        assert server.process.wait() == 0
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert cgroups_of(fresh.home / "spool") == []
    fresh.is_left_idle = True
