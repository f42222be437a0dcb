"""A real server in a folder of its own, driven through the installed `dibs`."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from dibs import Client

DIBS = str(Path(sys.executable).with_name("dibs"))
PATIENCE = 60
POLICY = "scheduling: {grace: 1s, retry_delay: 0s}"


def until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return value


def free_port():
    """For a program that binds it later. Linux deals out higher ones, so nobody gets it by chance meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := 10_000 + secrets.randbelow(10_000))):
            return port


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def gated(name, then="true"):
    """A command that adds its pid to `name.started`, waits for the file `name.go`, and goes on."""
    return ["sh", "-c", f"echo $$ >> {name}.started; until [ -e {name}.go ]; do sleep 0.02; done; {then}"]


def visit(url, headers=None):
    """As a browser does, which knows that any name under localhost is this machine."""
    parts = urlsplit(url)
    with closing(HTTPConnection("127.0.0.1", parts.port)) as connection:
        connection.request("GET", f"{parts.path}?{parts.query}", headers={"Host": parts.netloc, **(headers or {})})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


class Site:
    is_left_idle = False  # A test that has ended all its work and stopped its server says so, to save a start.

    def __init__(self, folder):
        self.home = folder / "home"
        self.work_in(folder / "work")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DIBS_", "CUDA_"))}
        self.environment = inherited | {"DIBS_HOME": str(self.home)}
        self.client = Client(f"unix:{self.home / 'socket'}")

    def work_in(self, folder):
        self.work = folder
        folder.mkdir(exist_ok=True)

    def start(self, *flags, policy=POLICY):
        self.dibs("server", "start", *flags)
        if policy:
            self.client.apply_policy(policy)
        return self

    def spawn(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words = [DIBS, *map(str, arguments)]
        how = pipes | {"cwd": self.work, "encoding": "utf-8", "errors": "surrogateescape"} | options
        return subprocess.Popen(words, env=self.environment | (env or {}), **how)

    def dibs(self, *arguments, status=0, **options):
        process = self.spawn(*arguments, **options)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.dibs(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, status=1, **options):
        result = self.dibs(*arguments, status=status, **options)
        assert result.stdout == ""
        return result.stderr

    def submit(self, command, **options):
        return self.client.submit(command, directory=self.work, **options)["id"]

    def state(self, job):
        return self.client.job(job)["state"]

    def reaches(self, job, state):
        until(lambda: self.state(job) == state, f"job {job} to be {state}")
        return self.client.job(job)

    def output(self, job):
        self.client.wait(job)
        return b"".join(self.client.logs(job)).decode(errors="surrogateescape")

    def lines(self, name):
        path = self.work / name
        return path.read_text().splitlines() if path.exists() else []

    def started(self, name):
        """The pid of the gated command, once it runs."""
        return int(until(lambda: self.lines(f"{name}.started"), f"{name} to start")[-1])

    def release(self, name):
        (self.work / f"{name}.go").touch()

    def kill_server(self):
        pid = self.client.server()["pid"]
        os.kill(pid, signal.SIGKILL)
        until(lambda: not is_alive(pid), "the server to die")

    def clear(self):
        for service in self.client.services():
            self.client.stop_service(f"{service['owner']}/{service['name']}", force=True)
        jobs = self.client.jobs()
        for job in reversed(jobs):
            self.client.cancel(job["id"])
        for job in jobs:
            self.client.wait(job["id"])

    def close(self):
        has_run = (self.home / "dibs.db").exists() or (self.home / "database-url").exists()
        if has_run and not self.is_left_idle:
            self.dibs("ls")  # Brings back a server that the test left dead, to end the jobs that outlived it.
            self.clear()
            self.dibs("server", "stop")
        self.client.close()
