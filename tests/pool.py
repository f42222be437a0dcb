"""A pool of real workers, each of which does a task when the test tells it to."""

import os
from pathlib import Path

from tests.site import DIBS, until

# Its task lasts until the file that began it is removed. It would take the next at once.
WORKER = """
echo $$ >> $DIBS_REPLICA_ID.pids
env | grep ^DIBS_ > $DIBS_REPLICA_ID.tmp; mv $DIBS_REPLICA_ID.tmp $DIBS_REPLICA_ID.env
while :; do
  [ -e $DIBS_REPLICA_ID.task ] || { sleep 0.02; continue; }
  dibs busy --ttl ${TTL:-15s} -- sh -c '
    echo $PPID > $DIBS_REPLICA_ID.holder
    while [ -e $DIBS_REPLICA_ID.task ] && ! rm $DIBS_REPLICA_ID.next 2>/dev/null; do sleep 0.02; done
    echo done >> $DIBS_REPLICA_ID.done' || exec sleep 600
done
"""
WITH_DIBS = {"PATH": f"{Path(DIBS).parent}:{os.environ['PATH']}"}


class Pool:
    """`pool[0]` is the id of its oldest replica as it was started."""

    def __init__(self, site, replicas, *flags, name="pool", env=None):
        self.site, self.name = site, name
        sizes = ("--replicas", replicas, "--cpu", "0.5", "--memory", "256Mi")
        site.dibs("service", "start", name, *sizes, *flags, "--", "sh", "-c", WORKER, env=WITH_DIBS | (env or {}))
        self.first = [replica["id"] for replica in self.show()["replicas"]]
        for replica in self.first:
            self.told(replica)

    def __getitem__(self, index):
        return self.first[index]

    def show(self):
        return self.site.client.service(self.name)

    def replicas(self):
        return {replica["id"]: replica for replica in self.show()["replicas"]}

    def has_only(self, *replicas):
        until(lambda: set(self.replicas()) == set(replicas), f"only {replicas} to be left")

    def told(self, replica):
        """Its DIBS_ variables."""
        return dict(line.split("=", 1) for line in until(lambda: self.site.lines(f"{replica}.env")))

    def begin_task(self, *replicas):
        for replica in replicas:
            (self.site.work / f"{replica}.task").touch()
        until(lambda: all(self.site.lines(f"{replica}.holder") for replica in replicas), "the tasks to begin")

    def end_task(self, replica, *, and_ask_for_another=False):
        if and_ask_for_another:
            (self.site.work / f"{replica}.next").touch()
        else:
            (self.site.work / f"{replica}.task").unlink()
        until(lambda: self.site.lines(f"{replica}.done"), "the task to end")

    def dibs(self, verb, *arguments, **options):
        return self.site.dibs("service", verb, self.name, *arguments, **options)

    def refusal(self, verb, *arguments, **options):
        return self.site.refusal("service", verb, self.name, *arguments, **options)
