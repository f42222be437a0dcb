"""The one tally of what is in use."""

from dibs.core.jobs import JobId
from dibs.core.resources import Amount

NOTHING = Amount()


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[JobId, tuple[str, str, Amount]] = {}
        self._by_node: dict[str, Amount] = {}
        self._by_user: dict[str, Amount] = {}

    def on_node(self, node: str) -> Amount:
        return self._by_node.get(node, NOTHING)

    def of_user(self, user: str) -> Amount:
        return self._by_user.get(user, NOTHING)

    def charge(self, job: JobId, node: str, user: str, amount: Amount) -> None:
        """Replaces whatever the job was charged before."""
        if job in self._entries:
            self.release(job)
        self._entries[job] = (node, user, amount)
        self._by_node[node] = self.on_node(node) + amount
        self._by_user[user] = self.of_user(user) + amount

    def release(self, job: JobId) -> None:
        """Takes back exactly what was charged, so no tally can go negative. Releasing twice raises."""
        node, user, amount = self._entries.pop(job)
        self._by_node[node] -= amount
        self._by_user[user] -= amount
