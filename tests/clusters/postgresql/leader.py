"""A leader to pause and kill. Each line of input names how it is to commit, until it is deposed."""

import sys
import threading
from contextlib import suppress

from dibs.core.policy.model import Policy
from dibs.core.state.model import State
from dibs.store.commits import Additions
from dibs.store.database import Deposed, Unreachable
from dibs.store.postgresql.election import Election
from dibs.store.store import Store
from dibs.store.tables import policies
from tests.clusters.postgresql.servers import member
from tests.store.writing import note


def writes(epoch, how):
    yield policies.reading("contested", epoch)
    yield from [note(str(epoch))] * 10
    if how == "stalling":
        yield from [note(str(epoch), padding="x" * 100_000)] * 3  # More than the driver holds back.
        print("stalled", flush=True)
        sys.stdin.readline()


def renew(election, over):
    while not over.is_set() and election.beat(may_lead=True).is_ours:
        pass


def main(url):
    store, election = Store(url), Election(url, member("leader"))
    election.join()
    while how := sys.stdin.readline().strip():
        epoch, over = election.beat(may_lead=True).epoch, threading.Event()
        store.lead(epoch)
        renewing = threading.Thread(target=renew, args=[election, over])
        renewing.start()
        print("leading", flush=True)
        try:
            while True:
                with suppress(Unreachable):
                    store.commit(State(Policy()), Additions(others=writes(epoch, how)))
                how = "freely"
        except Deposed:
            over.set()
            renewing.join()
            print("deposed", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
