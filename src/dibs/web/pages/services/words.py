"""The API's sentences name commands and flags. On these pages there is a control for each."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dibs.core.reasons import Refusal

_REWORDED = {
    r"Only --deadline or --force would interrupt a task\.": "No task is interrupted.",
    r"`dibs service unprotect` lets one go\.": "Lifting a protection lets one go.",
    r"Run `dibs service unprotect [^`]*`, or add --force\.": "Unprotect it first, or choose to interrupt.",
    r"`dibs logs \S+` has its output\.": "Its log has its output.",
    r": see `dibs events \S+`\.": ".",
    r"`dibs service demand \S+ N` says": "it is told",
    r"`dibs service start[^`]*` starts it again\.": "Start it again first.",
    r" `dibs service update \S+` changes it, and `[^`]*` its count\.": "",
    r" With --fit, each step gets the nearest that you may have\.": "",
    r"Change --min-replicas or --max-replicas with `[^`]*`\.": "Change its autoscaling first.",
    r" See `dibs limits`\.": "",
}


def reworded(message: str) -> str:
    for hint, words in _REWORDED.items():
        message = re.sub(hint, words, message)
    return message


@contextmanager
def refusals_reworded() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        reason = refusal.reason
        raise Refusal(reason.code, reworded(reason.message), **reason.details) from None
