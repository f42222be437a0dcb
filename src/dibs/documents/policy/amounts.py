"""A policy's sections of amounts: defaults, maxima, guarantees, quotas and budgets."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Self

from pydantic import AfterValidator, PlainValidator, model_validator

from dibs.core.policy.model import Budget, Budgets, Period, Sizes
from dibs.core.text import units
from dibs.documents import fields
from dibs.documents.fields import Document, one_of, read_by
from dibs.documents.policy.fields import parse_number


def _or_unlimited(parse: Callable[[str], float]) -> PlainValidator:
    return read_by(lambda text: math.inf if text.strip().lower() in ("none", "unlimited") else parse(text))


def _parse_jobs(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise ValueError(f"{text!r} is not a whole number of jobs.")
    return int(text)


_MostCpu = Annotated[float, _or_unlimited(partial(units.parse_cpu, allow_zero=True))]
_MostMemory = Annotated[float, _or_unlimited(units.parse_memory_or_zero)]
_MostGpus = Annotated[float, _or_unlimited(units.parse_gpu_total)]
_MostTime = Annotated[float, _or_unlimited(units.parse_duration)]
_Hours = Annotated[float, _or_unlimited(lambda text: float(parse_number(text, "a number of hours", "500 or 0.5")))]


def _above_zero(amount: float) -> float:
    if not amount:
        raise ValueError("It must be more than 0. To stop all work, use quota: {jobs: 0}.")
    return amount


class SizesSection(Document):
    def sizes(self) -> Sizes:
        return {name: value for name, value in self.given().items() if name != "gpu_model"}


class Defaults(SizesSection):
    cpu: fields.Cpu | None = None
    memory: fields.Memory | None = None
    gpu: fields.Gpus | None = None
    cpu_limit: fields.Cpu | None = None
    memory_limit: fields.Memory | None = None
    time_limit: _MostTime | None = None

    @model_validator(mode="after")
    def _limits_cover_reservations(self) -> Self:
        for name, reserved, limit in ("cpu", self.cpu, self.cpu_limit), ("memory", self.memory, self.memory_limit):
            if reserved and limit and limit < reserved:
                raise ValueError(f"{name}_limit is below {name}, which is what is reserved. Raise it.")
        return self


class Needs(Defaults):
    gpu_model: fields.GpuModel = None

    def sizes(self) -> Sizes:
        return {"gpu": units.WHOLE, **super().sizes()} if self.gpu_model else super().sizes()


class Maxima(SizesSection):
    cpu: Annotated[_MostCpu, AfterValidator(_above_zero)] | None = None
    memory: Annotated[_MostMemory, AfterValidator(_above_zero)] | None = None
    gpu: Annotated[float, _or_unlimited(units.parse_gpu)] | None = None
    cpu_limit: _MostCpu | None = None
    memory_limit: _MostMemory | None = None
    time_limit: _MostTime | None = None


class Guarantee(SizesSection):
    cpu: fields.CpuOrZero | None = None
    memory: fields.MemoryOrZero | None = None
    gpu: Annotated[int, read_by(units.parse_gpu_total)] | None = None


class Quota(SizesSection):
    cpu: _MostCpu | None = None
    memory: _MostMemory | None = None
    gpu: _MostGpus | None = None
    jobs: Annotated[float, _or_unlimited(_parse_jobs)] | None = None


class BudgetSection(Document):
    cpu_hours: _Hours | None = None
    gpu_hours: _Hours | None = None
    per: Annotated[Period, one_of(Period)] = Period.MONTH

    def budgets(self) -> Budgets:
        hours = {"cpu": self.cpu_hours, "gpu": self.gpu_hours}
        return {name: Budget(amount, self.per) for name, amount in hours.items() if amount is not None}
