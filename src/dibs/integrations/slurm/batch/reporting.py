"""What sbatch and srun say about a submission."""

import sys
import time
from collections.abc import Iterable

from dibs.client.calls import Json
from dibs.core.reasons import escaped
from dibs.integrations.slurm.printing import complain
from dibs.integrations.slurm.units import format_moment


def warn(command: str, warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(command, warning, "warning")


def inform(command: str, message: str) -> None:
    print(f"{command}: {escaped(message)}", file=sys.stderr, flush=True)


def tell_rehearsal(command: str, rehearsal: Json) -> None:
    warn(command, rehearsal["notices"])
    using = f"using {rehearsal['resources']['cpu'] * rehearsal['nodes']} processors"
    if rehearsal["starts_now"]:
        inform(command, f"Job to start at {format_moment(time.time())} {using} on nodes {rehearsal['node']}")
    elif (expected := rehearsal["expected_start"]) and expected["at"]:
        inform(command, f"Job to start at {format_moment(expected['at'])} {using}. {rehearsal['reason']['message']}")
    else:
        inform(command, f"Job to wait, {using}. {rehearsal['reason']['message']}")
