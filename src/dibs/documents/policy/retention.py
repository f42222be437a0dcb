"""The policy's `retention` section."""

from typing import Annotated

from pydantic import AfterValidator

from dibs.core.policy.model import Retention
from dibs.core.text.units import HOUR
from dibs.documents.fields import Document, Duration


def _at_least_an_hour(seconds: float) -> float:
    if seconds < HOUR:
        raise ValueError("It must be 1h or more. The unit m means minutes, so write three months as 90d.")
    return seconds


Age = Annotated[Duration, AfterValidator(_at_least_an_hour)]


class RetentionSection(Document):
    jobs: Age | None = None
    logs: Age | None = None

    def settings(self) -> Retention:
        return Retention(**self.given())
