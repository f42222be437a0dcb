"""Jobs that use their submitter's terminal, or standard streams, in place of a log."""

from dibs.integrations.terminal.attaching import Ending, run_attached

__all__ = ["Ending", "run_attached"]
