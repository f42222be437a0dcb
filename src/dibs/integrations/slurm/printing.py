"""Users' text stays text: it cannot move the cursor or start a line."""

import re
import sys

from dibs.core.reasons import escaped

_ADVICE = re.compile(r"(with |give it |Leave out )--([a-z-]+)")
_OUR_FLAGS = {"memory": "mem", "pool": "partition", "suspended": "hold"}


def complain(command: str, message: str, kind: str = "error") -> None:
    """As in `sbatch: error: ...` or `sbatch: warning: ...`, on each line. The server's advice gets Slurm's flags."""
    message = _ADVICE.sub(lambda advice: f"{advice[1]}--{_OUR_FLAGS.get(advice[2], advice[2])}", message)
    for line in message.split("\n"):
        print(f"{command}: {kind}: {escaped(line)}", file=sys.stderr, flush=True)


def as_cell(value: object, delimiter: str = "|") -> str:
    """Nor can it start another column."""
    text = escaped(str(value))
    return text.replace(delimiter, f"\\x{ord(delimiter[0]):02x}{delimiter[1:]}") if delimiter in text else text
