"""The kinds of value in a document. Each reads the same from a flag, a YAML file and a JSON body."""

import re
import signal
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from enum import StrEnum
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, model_validator
from pydantic_core import PydanticCustomError

from dibs.core.jobs.ids import Dependency, JobId
from dibs.core.jobs.model import MOST_TASKS, Preempt, Priority
from dibs.core.policy.model import Listen, QueueOrder
from dibs.core.reasons import listing
from dibs.core.text import units
from dibs.core.text.spans import range_in

MOST_JOBS_NAMED = 1000  # A job's dependencies are all stored again whenever one of them ends.
LONGEST_ARRAY = 1_000_000  # Characters: room to name each task by itself.
LONGEST_NAME = 200
LONGEST_VALUE = 10_000
MOST_SLOTS = 10**9
MOST_RANKS = 1000

T = TypeVar("T")
Choice = TypeVar("Choice", bound=StrEnum)


class Document(BaseModel):
    """A mapping whose keys may be in any letter case, with `-` or a space for `_`. One with no value is absent."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: object) -> object:
        if isinstance(data, str) and re.match(r"[\w-]{1,40}:\S", data):
            raise ValueError(f"{data.split()[0]!r} needs a space after the colon.")
        if not isinstance(data, dict):
            return {} if data is None else data
        known = _keys_of(cls)
        tidied: dict[str, Any] = {}
        for key, value in data.items():
            name = tidy_key(key)
            if name not in known:
                context = {"key": key, "known": list(known)}
                raise PydanticCustomError("unknown_key", "unknown key", context)
            if name in tidied:
                raise PydanticCustomError("repeated_key", "repeated key", {"key": key})
            tidied[name] = value
        return {name: value for name, value in tidied.items() if value is not None}

    def given(self) -> dict[str, Any]:
        names = self.model_fields_set
        return {name: value for name, value in vars(self).items() if name in names}


@cache
def _keys_of(model: type[Document]) -> dict[str, None]:
    return dict.fromkeys(field.alias or name for name, field in model.model_fields.items())


def tidy_key(key: object) -> str:
    return "_".join(str(key).lower().split()).replace("-", "_")


def tidy_name(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def text_of(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        kind = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else repr(value).lower()
        raise ValueError(f"A single number or text belongs here, not {kind}.")
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else str(value)


def no_longer_than(most: int, text: str) -> str:
    if len(text) > most:
        raise ValueError(f"It has {len(text):,} characters, and may have {most:,}.")
    return text


def read_by(parse: Callable[[str], T], accepts: object = str | float, longest: int = LONGEST_VALUE) -> PlainValidator:
    return PlainValidator(lambda value: parse(no_longer_than(longest, text_of(value))), json_schema_input_type=accepts)


def whole_number(least: int, most: int) -> PlainValidator:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text.strip()) or not least <= int(text) <= most:
            raise ValueError(f"{text!r} is not a whole number from {least} to {most}.")
        return int(text)

    return read_by(parse, int)


def choice_among(choices: type[Choice]) -> Callable[[str], Choice]:
    def parse(text: str) -> Choice:
        try:
            return choices(text.strip().lower())
        except ValueError:
            raise ValueError(f"{text!r} is not one of {listing(list(choices), word='or')}.") from None

    return parse


def one_of(choices: type[Choice]) -> PlainValidator:
    return read_by(choice_among(choices), choices)


def is_printable(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")


def parse_name(text: str) -> str:
    name = tidy_name(text)
    if not 0 < len(name) <= LONGEST_NAME or not all(map(is_printable, name)):
        raise ValueError(f"A name is one line of 1 to {LONGEST_NAME} printable characters.")
    return name


def _parse_image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:/@+-]{0,499}", text.strip()):
        raise ValueError(f"{text!r} is not the name of an image. Write it like python:3.12 or lab/solver:2.1.")
    return text.strip()


def _or_none(word: str, parse: Callable[[str], T]) -> Callable[[str], T | None]:
    return lambda text: None if text.strip().lower() == word else parse(text)


def parse_truth(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f"{value!r} is neither true nor false.")
    return word in ("true", "yes", "on")


class TaskRange(NamedTuple):
    tasks: list[int]
    limit: int | None


class WrittenArray(NamedTuple):
    """Small whatever its size, so that a file of many can be measured before any is spelt out."""

    ranges: list[range]
    limit: int | None

    @property
    def size(self) -> int:
        """A task that two ranges name counts twice."""
        return sum(map(len, self.ranges))

    def spelt_out(self) -> TaskRange:
        return TaskRange(sorted(set(chain.from_iterable(self.ranges))), self.limit)


def parse_array(text: str) -> WrittenArray:
    spelling = "Write it like 0-99, 1,3,8, 0-99:5 (every fifth) or 0-99%10 (ten at once)."
    plain = re.sub(r"[\u2010-\u2015\u2212]", "-", " ".join(text.split()))
    parts, capped, limit = re.sub(r" ?([-,:%]) ?", r"\1", plain).partition("%")
    if capped and not (re.fullmatch(r"[0-9]{1,9}", limit) and int(limit)):
        raise ValueError(f"{text!r} needs a number above 0 after the %. {spelling}")
    array = WrittenArray([], int(limit) if capped else None)
    for part in parts.split(","):
        if (indexes := range_in(part)) is None:
            raise ValueError(f"{text!r} is not an array. {spelling}")
        if not indexes:
            raise ValueError(f"{part!r} runs backwards. Write {indexes.stop - 1}-{indexes.start}.")
        array.ranges.append(indexes)
    if array.size > MOST_TASKS:
        raise ValueError(f"An array may have at most {MOST_TASKS} tasks. Split it into several.")
    return array


def list_of(parse: Callable[[str], T]) -> PlainValidator:
    """A list, or its only item."""

    def read(value: object) -> tuple[T, ...]:
        items = value if isinstance(value, list) else [value]
        return tuple(dict.fromkeys(parse(no_longer_than(LONGEST_VALUE, text_of(item))) for item in items))

    return PlainValidator(read, json_schema_input_type=list[str])


def _few_enough(jobs: tuple[T, ...]) -> tuple[T, ...]:
    if len(jobs) > MOST_JOBS_NAMED:
        raise ValueError(f"At most {MOST_JOBS_NAMED} jobs can be named at once. An array counts as one.")
    return jobs


def _pool_list(value: object) -> str:
    """`[a, b]` and `a, b` both come to `a,b`."""
    items = value if isinstance(value, list) else [value]
    names = [parse_name(word) for item in items for word in re.findall(r"[^\s,]+", text_of(item))]
    if not names:
        raise ValueError("It names no pool. Write it like gpu, or in order of preference like gpu,spare.")
    return ",".join(dict.fromkeys(names))


Cpu = Annotated[int, read_by(lru_cache(units.parse_cpu))]  # Nearly every job has these two, and few differ.
CpuOrZero = Annotated[int, read_by(partial(units.parse_cpu, allow_zero=True))]
Memory = Annotated[int, read_by(lru_cache(units.parse_memory), str | int)]
MemoryOrZero = Annotated[int, read_by(units.parse_memory_or_zero, str | int)]
Size = Annotated[int, read_by(units.parse_bytes, str | int)]
Gpus = Annotated[int, read_by(units.parse_gpu)]
Devices = Annotated[int, whole_number(0, units.MOST_GPUS)]
GpuModel = Annotated[str | None, read_by(_or_none("any", parse_name), str)]
Duration = Annotated[float, read_by(units.parse_duration, str)]
DurationOrZero = Annotated[float, read_by(partial(units.parse_duration, allow_zero=True), str)]
TimeLimit = Annotated[float | None, read_by(_or_none("none", units.parse_duration), str)]
Name = Annotated[str, read_by(parse_name, str)]
Image = Annotated[str, read_by(_parse_image, str)]
Names = Annotated[tuple[str, ...], list_of(parse_name)]
JobIds = Annotated[tuple[JobId, ...], list_of(JobId.parse), AfterValidator(_few_enough)]
Dependencies = Annotated[tuple[Dependency, ...], list_of(Dependency.parse), AfterValidator(_few_enough)]
SignalName = Annotated[signal.Signals, read_by(units.parse_signal, str | int)]
Truth = Annotated[bool, PlainValidator(parse_truth, json_schema_input_type=bool)]
Array = Annotated[TaskRange, read_by(lambda text: parse_array(text).spelt_out(), str, LONGEST_ARRAY)]
Slots = Annotated[int, whole_number(0, MOST_SLOTS)]
Ranks = Annotated[int, whole_number(1, MOST_RANKS)]
PoolList = Annotated[str, PlainValidator(_pool_list, json_schema_input_type=str | list[str])]
Retries = Annotated[int, whole_number(0, 1000)]
PriorityName = Annotated[Priority, one_of(Priority)]
PreemptName = Annotated[Preempt, one_of(Preempt)]
OrderName = Annotated[QueueOrder, one_of(QueueOrder)]
ListenName = Annotated[Listen | None, read_by(_or_none("none", choice_among(Listen)), str)]
