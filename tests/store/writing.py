from dibs.core.policy.model import Policy
from dibs.core.state.model import State
from dibs.store.commits import Additions
from dibs.store.tables import audit


def write(store, *writes):
    store.commit(State(Policy()), Additions(others=list(writes)))


def note(subject, by="ada", **details):
    return audit.adding(1, by, None, "note", subject, details)


def notes(store):
    """Oldest first."""
    return [line["subject"] for line in reversed(audit.latest(store, before=None, limit=10**6))]
