"""The one way into Slurm's commands: from `dibs NAME`, from a link, and from `python -m dibs.integrations.slurm`."""

import importlib
import os
import signal
import sys
from io import TextIOWrapper
from typing import cast

from dibs.client.errors import DibsError
from dibs.integrations.slurm.printing import complain

COMMANDS = ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")


def run(name: str, arguments: list[str]) -> int:
    """The exit status."""
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # The locale may lack a name's letters.
    try:
        try:
            return int(importlib.import_module(f"dibs.integrations.slurm.{name}").main(arguments))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except DibsError as error:
        complain(name, error.message)
    except OSError as error:
        complain(name, f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    return 1


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"Name one of Slurm's commands first: {', '.join(COMMANDS)}.")
    sys.exit(run(sys.argv[1], sys.argv[2:]))
