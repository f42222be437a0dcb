"""The policy as an administrator writes it."""

from typing import Annotated

from pydantic import AfterValidator

from dibs.core.policy import Logs, Policy, Reserve, Scheduling
from dibs.core.units import KIB
from dibs.documents.fields import CpuOrZero, Document, Duration, DurationOrZero, MemoryOrZero, OrderName, Size
from dibs.documents.yaml_file import YamlFile

SMALLEST_LOG = 64 * KIB


def _at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError("It must be 1s or more.")
    return seconds


def _room_for_a_log(size: int) -> int:
    if size < SMALLEST_LOG:
        raise ValueError("It must be 64Ki or more. A number without a unit means bytes.")
    return size


Period = Annotated[Duration, AfterValidator(_at_least_a_second)]


class SchedulingSection(Document):
    order: OrderName | None = None
    quantum: Period | None = None
    max_wait: Period | None = None
    half_life: Period | None = None
    grace: DurationOrZero | None = None
    retry_delay: DurationOrZero | None = None


class ReserveSection(Document):
    cpu: CpuOrZero | None = None
    memory: MemoryOrZero | None = None


class LogsSection(Document):
    max_size: Annotated[Size, AfterValidator(_room_for_a_log)] | None = None


class PolicyDocument(Document):
    scheduling: SchedulingSection = SchedulingSection()
    reserve: ReserveSection = ReserveSection()
    logs: LogsSection = LogsSection()

    def policy(self) -> Policy:
        return Policy(Scheduling(**self.scheduling.given()), Reserve(**self.reserve.given()), Logs(**self.logs.given()))


def read_policy(text: str, file_name: str) -> Policy:
    return YamlFile(text, file_name).read_as(PolicyDocument).policy()
