"""What the callers of a batch that has failed are told. Only where it is sure are they told that nothing changed."""

from dibs.core.reasons import Refusal
from dibs.server.process.faults import headline_of
from dibs.store.database import Deposed, Unreachable

NOT_LEADING = Refusal("unavailable", "This server has stopped leading, so nothing changed. Try again.")

# SQLite meets these once the commit is whole in its log, where the next start finds it.
_AFTER_WRITING = ("SQLITE_IOERR_FSYNC", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMMAP")


def refusal_after(error: Exception) -> Refusal:
    cause = getattr(error, "orig", error)
    if isinstance(error, Deposed):
        return NOT_LEADING
    if isinstance(error, Unreachable):
        return in_doubt("The database went away")
    if getattr(cause, "sqlite_errorname", None) in _AFTER_WRITING:
        return in_doubt("The server's disk failed")
    return Refusal("unavailable", f"The server could not save that, so nothing changed: {headline_of(cause)}.")


def in_doubt(cause: str) -> Refusal:
    return Refusal("unavailable", f"{cause}, so that may or may not have been saved. Look, then try again.")
