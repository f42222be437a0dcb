"""Clients that submit while something goes wrong, and the account of what then ran."""

import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count

from dibs import DibsError
from dibs.home import connect_to
from tests.site import until

FLAGS = ("--cpu", "2", "--memory", "8Gi")
CLIENTS = ("keyed-a", "keyed-b", "bare-a", "bare-b")
# Each run adds a line to a file of its own. Its status tells it from its neighbours.
SCRIPT = 'task=${DIBS_TASK_ID:-0}; echo ran >> "$0.$task"; echo "$0"; sleep "$1"; exit $((($2 + task) % 7))'


class Load:
    """Keyed clients send a submission until it is confirmed. Bare ones have no key, and so send each just once."""

    def __init__(self, site, seed):
        self.site, self.seed = site, seed
        self.sent, self.confirmed = {}, {}  # By name: the status and number of tasks; the id.
        self.sent_again, self.refused = set(), {}  # The latter has what each was told.
        self._allowed, self._over = 0, threading.Event()

    def __enter__(self):
        self._threads = ThreadPoolExecutor(len(CLIENTS))
        self._clients = [self._threads.submit(self._keep_submitting, name) for name in CLIENTS]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._threads.shutdown()

    def until_confirmed(self, more):
        """Returns with more on their way. They stop soon after, so the work is the same on any machine."""
        wanted = len(self.confirmed) + more
        self._allowed = wanted + 2 * len(CLIENTS)
        until(lambda: len(self.confirmed) >= wanted or any(each.done() for each in self._clients), "submissions")

    def check(self):
        """Once the faults are over. Returns counts."""
        self._allowed = 0
        until(lambda: all(name in self.confirmed for name in list(self.sent) if "keyed" in name), "the last keys")
        self.__exit__()
        for each in self._clients:
            each.result()
        for job in self.site.client.jobs():
            self.site.client.wait(job["id"])
        jobs = self.site.client.jobs(all=True)
        stored = {job["name"]: job["id"] for job in jobs}
        assert len(stored) == len(jobs), "A submission was stored twice."
        assert self.confirmed.items() <= stored.items(), "A confirmed submission was lost."
        misled = {name: told for name, told in self.refused.items() if name in stored}
        assert not misled, f"Submissions were stored, though they were told that nothing changed: {misled}"

        expected, found = {}, {}
        for name, job in stored.items():
            status, tasks = self.sent[name]
            expected |= {f"{name}.{task}": ((status + task) % 7, f"{name}\n") for task in range(tasks)}
            for number, task in enumerate(self.site.client.tasks(job)):
                found[f"{name}.{number}"] = task["exit_code"], self.site.client.output(task["id"])
        assert found == expected
        assert {path.name: path.read_text() for path in self.site.work.iterdir()} == dict.fromkeys(expected, "ran\n")
        assert not any(any(node["used"].values()) for node in self.site.client.nodes())
        return Counter(
            confirmed=len(self.confirmed),
            confirmed_on_a_later_try=len(self.sent_again),
            refused_and_never_run=len(self.refused),
            unconfirmed_and_run_once=len(stored) - len(self.confirmed),
            unconfirmed_and_never_run=len(self.sent) - len(stored) - len(self.refused),
            tasks_run=len(expected),
        )

    def _keep_submitting(self, client):
        chance = random.Random(f"{self.seed} {client}")
        for number in count():
            while len(self.confirmed) >= self._allowed:
                if self._over.wait(0.005):
                    return
            name, status, tasks = f"{client}-{number}", chance.randrange(7), chance.choice([1, 1, 1, 4])
            seconds = chance.choice([0, 0, 0, 0.05, 0.3, 2])
            spec = {"name": name, "cpu": 0.1, "memory": "64Mi", "environment": {"PATH": os.defpath}}
            spec |= {"command": ["sh", "-c", SCRIPT, name, str(seconds), str(status)]}
            spec |= {"array": f"0-{tasks - 1}"} if tasks > 1 else {}
            if not (connection := self._connection()):
                return
            self.sent[name] = status, tasks
            with closing(connection):
                job = self._with_a_key(spec) if "keyed" in client else self._without(connection, spec)
            if job:
                self.confirmed[name] = job

    def _connection(self):
        connection = HTTPConnection("dibs")
        while not self._over.is_set():
            with suppress(FileNotFoundError, ConnectionRefusedError):
                connection.sock = connect_to(self.site.home / "socket")
                return connection
            time.sleep(0.02)
        return None

    def _with_a_key(self, spec):
        while not self._over.is_set():
            try:
                return self.site.submit(**spec, idempotency_key=spec["name"])
            except DibsError as error:
                if error.code not in ("unreachable", "unavailable"):
                    raise
            self.sent_again.add(spec["name"])
            time.sleep(0.02)
        return None

    def _without(self, connection, spec):
        with suppress(OSError, HTTPException):
            body = json.dumps(spec | {"directory": str(self.site.work)})
            connection.request("POST", "/api/v1/jobs", body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            text = answer.read()
            assert answer.status in (201, 429, 503), text
            if answer.status != 201 and b"may or may not" not in text:
                self.refused[spec["name"]] = text
            return json.loads(text).get("id")
        return None
