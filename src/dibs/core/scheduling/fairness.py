"""How much each user and group has had lately."""

import math
from typing import NamedTuple

from dibs.core.accounting.ledger import Tally
from dibs.core.resources import Request
from dibs.core.text.units import HOUR, MINUTE

# What a user is running counts as if it had already run this long, so that one pass deals free room out in turns.
LOOK_AHEAD = 10 * MINUTE
# Of the whole cluster. Time limits are mostly far too long, so a large job's counts against its owner only this far.
LARGEST_HELPING = HOUR


class Usage(NamedTuple):
    """Seconds of the whole cluster, fading with the policy's half-life."""

    value: float
    at: float

    def brought_to(self, now: float, share: float, half_life: float) -> "Usage":
        """Given that the account has had `share` of the cluster ever since `at`."""
        if now == self.at:
            return self
        rate = math.log(2) / half_life
        faded = -math.expm1(-rate * (now - self.at))
        return Usage(self.value * (1 - faded) + share * faded / rate, now)


def dominant_share(used: Tally | Request, capacity: Request) -> float:
    """The largest fraction that `used` is of any one resource."""
    return max(
        used.cpu / (capacity.cpu or 1),
        used.memory / (capacity.memory or 1),
        used.gpu / capacity.gpu if capacity.gpu else 0,
    )
