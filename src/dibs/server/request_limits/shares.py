"""Each caller's share of the server's one thread, and how long one who has had more must wait. No clock, no I/O."""

import math
from collections import defaultdict
from collections.abc import Collection

ALONE, IN_COMPANY = 0.9, 0.7  # Of the thread, for all requests together. The rest lets a newcomer in at once.
BURST = 0.05  # Seconds that a caller may be ahead of their share.
WINDOW = 0.5  # Shares are worked out again this often, from the use since the last time.
COMPANY_LASTS = 10
LONGEST_DEBT = 20  # Before a client would give up. Replicas go ahead regardless, so theirs would grow without end.


class Shares:
    def __init__(self) -> None:
        self.share = ALONE
        self._paid_at: dict[str, float] = {}  # When each caller's share will have covered all that they have used.
        self._used: dict[str, float] = defaultdict(float)
        self._window_began = -math.inf

    def charge(self, caller: str, seconds: float, now: float, *, is_free: bool = False) -> None:
        """For work that has just ended. What is free makes others' shares smaller, but earns its caller no wait."""
        self._used[caller] += seconds
        if now - self._window_began >= WINDOW:
            self._divide(now)
        owed = 0 if is_free else seconds / self.share
        paid_at = max(self._paid_at.get(caller, -math.inf), now - seconds) + owed
        self._paid_at[caller] = min(paid_at, now + LONGEST_DEBT)

    def delay(self, caller: str, now: float) -> float:
        return max(0, self._paid_at.get(caller, now) - now - BURST / self.share)

    def _divide(self, now: float) -> None:
        self._paid_at = {caller: at for caller, at in self._paid_at.items() if at > now - COMPANY_LASTS}
        length = now - self._window_began
        callers = {*self._paid_at, *self._used}
        # One who is being held back would take more.
        wanted = [math.inf if self.delay(caller, now) else self._used[caller] / length for caller in callers]
        self.share = _fair_share(wanted) if len(wanted) > 1 else ALONE
        self._used.clear()
        self._window_began = now


def _fair_share(wanted: Collection[float]) -> float:
    """Those who want little have all of it, and the others divide what is left."""
    left, takers = IN_COMPANY, len(wanted)
    for each in sorted(wanted)[:-1]:
        if each < left / takers:
            left, takers = left - each, takers - 1
    return left / takers
