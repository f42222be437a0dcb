"""Real servers on one PostgreSQL database, each with a home of its own and all with one folder to work in."""

import os
import signal
from contextlib import suppress

from dibs import DibsError
from tests.site import POLICY, Site, is_alive, until


class Server(Site):
    def __init__(self, folder, work, name, flags, environment):
        (folder / name).mkdir()
        super().__init__(folder / name)
        self.work_in(work)
        self.name, self.flags = name, ("--name", name, *flags)
        self.environment |= environment

    def begin(self):
        view = self.json("server", "start", *self.flags)
        self.pid, self.url, self.proxy_url = view["pid"], view["url"], view["proxy_url"]
        return self

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        until(lambda: not is_alive(self.pid), f"{self.name} to die")

    def pause(self):
        os.kill(self.pid, signal.SIGSTOP)

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    def sees(self, leader, *servers):
        def has_settled():
            with suppress(DibsError):
                view, nodes = self.client.server(), self.client.nodes()
                ready = {
                    node["name"] for node in nodes if node["role"] != "execution" and node["state"] != "unreachable"
                }
                return view["leader"] == leader.name and ready == {each.name for each in (leader, *servers)}

        until(has_settled, f"{leader.name} to lead")

    def node(self, name):
        return next(node for node in self.client.nodes() if node["name"] == name)


class Servers:
    """`a` is started first, and so leads."""

    def __init__(self, folder, database, *flags, work=None, policy=POLICY, environment=None):
        self.database, self.policy = database, policy
        environment = {"DIBS_DATABASE": database, **(environment or {})}
        self.a, self.b = (Server(folder, work or folder / "work", name, flags, environment) for name in "ab")

    def __enter__(self):
        self.a.begin().client.apply_policy(self.policy)
        self.b.begin().sees(self.a, self.b)
        return self

    def __exit__(self, *_):
        for server in (self.a, self.b):
            server.resume() if is_alive(server.pid) else server.begin()
        try:
            until(lambda: len(self.a.client.server()["servers"]) == 2, "both servers to be back")
            self.a.clear()
        finally:
            for server in (self.a, self.b):
                server.client.close()
                os.kill(server.pid, signal.SIGTERM)
            until(lambda: not (is_alive(self.a.pid) or is_alive(self.b.pid)), "the servers to stop")
        logs = "".join((server.home / "server.log").read_text() for server in (self.a, self.b))
        assert "Traceback" not in logs, logs
