"""How an unforeseen exception is told of, without the values that it may quote."""

import logging
import traceback
from typing import Any


def headline_of(error: BaseException) -> str:
    """PostgreSQL quotes the failing row, and pydantic its input, but neither on the first line."""
    return str(error).partition("\n")[0]


class DiscreetFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        chain: list[BaseException] = []
        error: BaseException | None = ei[1]
        while error is not None and error not in chain:
            chain.append(error)
            inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
            error = inner or error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return "\nThat led to:\n".join(map(_traceback_of, reversed(chain)))


def _traceback_of(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}: {headline_of(error)}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(DiscreetFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # Or any stranger could fill the log with warnings.
