"""Has a real server make a row of every table, and keeps its home with what its API then said."""

import getpass
import json
import re
import shutil
import socket
import sqlite3
import sys
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from dibs.core.nodes.spec import NodeSpec
from dibs.core.text.units import DAY, GIB
from dibs.server.writer.clock import boot_id
from dibs.store import schema
from dibs.store.store import Store
from dibs.store.tables import claimed_groups, deliveries
from tests.past import Past
from tests.releases.stored import every_field
from tests.releases.stored.lab import answers, dibs_as_ada, served
from tests.site import Site, until
from tests.store.writing import write

RELEASE = Path(__file__).parents[1] / version("dibs")
ANOTHER_BOOT = "00000000-0000-0000-0000-000000000000"
HERE = {"directory": "/", "environment": {"PATH": "/usr/bin:/bin", "WORD": "café"}}
POLICY = """
scheduling: {grace: 1s, retry_delay: 0s}
groups: {imaging: {members: [ada, bo], budget: {cpu_hours: 1000, per: week}}}
apps: {greeter: [{version: "1.0", command: [echo, hello]}]}
pools:
  cloud:
    node_types: {large: {cpu: 64, memory: 64Gi, price: 1, max: 1}}
    raise_command: ["true"]
"""
PROJECT = """
name: study
steps:
  first: {app: greeter, memory: 128Mi, priority: low}
  second: {command: [echo, second], after: first}
"""


def live_a_past(site):
    """One job for retention to remove, and one number for a restore to lose."""
    past = Past(site, "{}", [NodeSpec("head", 4000, 8 * GIB)], days_ago=3)
    past.submit("bo", "old", "1h")
    past.until("2h")
    past.close()
    with served(site) as client:
        client.apply_policy("retention: {jobs: 1d}")
        until(lambda: not client.jobs(all=True), "the old job to go")
        client.apply_policy(POLICY)
        site.dibs("backup", backup := site.work / "backup.db")
        client.submit(["true"], suspended=True, **HERE)
    assert dibs_as_ada(site, "restore", backup).wait() == 0


def work(client):
    """Returns the ids of what has finished."""
    first = client.submit(["sh", "-c", "echo $WORD"], gpu=0.5, time_limit="1h", **HERE)["id"]
    client.submit(["sh", "-c", "echo again; exit 3"], retries=1, after=[first], **HERE)
    array = client.submit(["echo", "task"], array="1-3%2", **HERE)["id"]
    client.cancel(client.submit(["true"], suspended=True, **HERE)["id"])
    client.apply_project(PROJECT)
    client.run_project("study", **HERE)
    for job in client.jobs():
        client.wait(job["id"])
    finished = [job["id"] for job in (*client.jobs(all=True), *client.tasks(array))]

    client.start_service(
        "pool", ["sh", "-c", "echo up; sleep 600"], sidecars={"helper": {"command": ["sleep", "600"]}}, **HERE
    )
    until(lambda: "".join(client.output(each["id"]) for each in client.service("pool")["replicas"]), "the replica")
    client.stop_service("pool", force=True)
    until(lambda: not client.services(), "the service to stop")
    client.start_service("idle", ["sleep", "600"], replicas=0, **HERE)
    client.revoke_token(client.create_token(name="old")["id"])
    client.pages_link()
    return finished


def leave_work_undone(site, client):
    """The running job ends when the server has gone, so only its record in the spool tells how."""
    gone = f"echo before; while kill -0 {client.server()['pid']} 2>/dev/null; do sleep 0.1; done; echo after"
    running = client.submit(["sh", "-c", gone], **HERE)["id"]
    until(lambda: client.output(running), "the job to start")
    suspended = client.submit(["sh", "-c", "echo $WORD"], suspended=True, **HERE)["id"]
    dependent = client.submit(["echo", "last"], after=[suspended], **HERE)["id"]
    queued = client.submit(["true"], node_type="large", **HERE)["id"]
    until(lambda: "was asked for" in client.job(queued)["reason"]["message"], "a node to be asked for")
    client.drain_node("head", note="for a new disk")
    return {"running": running, "suspended": suspended, "dependent": dependent, "queued": queued}


def add_what_takes_other_machines(database, job):
    with closing(Store(database)) as store:
        store.claim_namespace("kubernetes", "lab")
        due = time.time() + 36500 * DAY  # So that no test ever makes the call.
        call = deliveries.Delivery("msg_1", int(job), None, "https://hooks.invalid/done", "hooks.invalid", due)
        peer = {"name": "head", "home_id": "0", "peer_host": "head", "peer_port": 1, "url": "http://head"}
        write(
            store,
            claimed_groups.recording("bo", frozenset({"oidc:imaging"}), time.time()),
            deliveries.adding(call._replace(body="{}")),
            (schema.servers.insert(), peer | {"clusters": [], "process": "0", "seen": 0, "alive_until": 0}),
            (schema.leadership.insert(), {"only": True, "epoch": 1, "leader": "head", "process": "0", "expires": 0}),
        )


def keep(site, said, scratch):
    shutil.rmtree(home := RELEASE / "home", ignore_errors=True)
    shutil.copytree(site.home / "spool" / "jobs", home / "spool" / "jobs")
    with closing(sqlite3.connect(site.home / "dibs.db", isolation_level=None)) as database:
        database.execute("UPDATE clock_offsets SET boot_id = ?", [ANOTHER_BOOT])
        database.execute("UPDATE audit SET details = replace(details, ?, '/srv')", [scratch])
        for table in schema.metadata.tables:
            assert database.execute(f"SELECT * FROM {table}").fetchone(), f"Give {table} a row."
        database.execute("VACUUM INTO ?", [str(home / "dibs.db")])
    (RELEASE / "answers.json").write_text(json.dumps(said, indent=1).replace(scratch, "/srv") + "\n")
    for record in home.rglob("attempt.*"):
        record.write_text(record.read_text().replace(boot_id(), ANOTHER_BOOT))

    telling = scratch, str(Path.cwd()), sys.prefix, boot_id(), getpass.getuser(), socket.gethostname()
    for path in (RELEASE / "answers.json", *filter(Path.is_file, home.rglob("*"))):
        for word in telling:
            assert not re.search(rb"(?<![\w-])%b\b" % re.escape(word.encode()), path.read_bytes()), (
                f"{path} has {word}."
            )


with TemporaryDirectory() as scratch:
    site = Site(Path(scratch))
    live_a_past(site)
    with served(site) as client:
        finished = work(client)
        token = client.create_token(name="laptop")["token"]
        undone = leave_work_undone(site, client)
        said = {"token": token, "finished": finished, "undone": undone, "answers": answers(client, finished)}
    record = site.home / "spool" / "jobs" / undone["running"] / "attempt.1"
    until(lambda: "ended" in record.read_text(), "the running job to end")
    add_what_takes_other_machines(site.home / "dibs.db", finished[0])
    keep(site, said, scratch)
    every_field.write(RELEASE, Path(scratch, "every-field.db"))
print(f"Wrote what is stored in {RELEASE}.")
