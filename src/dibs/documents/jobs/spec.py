"""What is asked for a job: at submission, in an update, or in a scenario."""

from collections.abc import Sequence
from typing import Annotated, cast

from pydantic import AfterValidator, BeforeValidator, Field

from dibs.core.admission.requests import Choice
from dibs.core.events import Changes
from dibs.documents.fields import (
    LONGEST_NAME,
    Array,
    Cpu,
    Dependencies,
    Document,
    DurationOrZero,
    GpuModel,
    Gpus,
    Image,
    Memory,
    Name,
    PoolList,
    PreemptName,
    PriorityName,
    Ranks,
    Retries,
    SignalName,
    Slots,
    TimeLimit,
    Truth,
    is_printable,
)
from dibs.documents.policy.webhooks import WebhookUrl


class ResourcesDocument(Document):
    cpu: Cpu | None = Field(None, description="Cores: 2, 0.5 or '500m'.")
    memory: Memory | None = Field(None, description="Bytes, or text with a unit such as '4Gi'.")
    gpu: Gpus | None = Field(None, description="Whole devices, or a fraction of one.")
    gpu_model: GpuModel = Field(None, description="Words of the model's name, or 'any'.")
    cpu_limit: Cpu | None = Field(None, description="The most it may use when the node has CPU to spare.")
    memory_limit: Memory | None = Field(None, description="Where it is killed, if that is above `memory`.")
    slots: Slots | None = Field(None, description="Of the node that executes it.")
    nodes: Ranks | None = Field(None, description="Starts this many ranks together, each on a node of its own.")
    pool: PoolList | None = Field(None, description="One, or several in order of preference.")
    fallback: Truth | None = Field(None, description="Whether it may go on to other pools than the preferred.")
    node_type: Name | None = Field(None, description="Keeps it to nodes of this type.")
    time_limit: TimeLimit = Field(None, description="Such as '1h30m', or 'none'.")
    priority: PriorityName | None = None
    preempt: PreemptName | None = None
    retries: Retries | None = None

    def changes(self) -> Changes:
        return cast(Changes, {key: value for key, value in self.given().items() if key in _TERMS})


class TermsDocument(ResourcesDocument):
    name: Name | None = None


_TERMS = frozenset(TermsDocument.model_fields)


def _passable(text: str) -> str:
    """Bytes that are not UTF-8 travel as Python's surrogate escapes."""
    try:
        if b"\0" not in text.encode("utf-8", "surrogateescape"):
            return text
    except UnicodeEncodeError:
        pass
    raise ValueError("It holds a character that cannot be passed to a process. Remove it.")


def _command(words: list[str]) -> list[str]:
    if not words or not words[0]:
        raise ValueError("It is empty. Name a program.")
    return words


def _absolute(directory: str) -> str:
    if not directory.startswith("/"):
        raise ValueError(f"{directory!r} is not an absolute path. Start it with /.")
    return directory


def _named_well(environment: object) -> object:
    """Before the values are checked, as a fault in one quotes its name, which may be a mistaken NAME=secret."""
    if not isinstance(environment, dict):
        return environment
    if "" in environment or "=" in "".join(map(str, environment)):
        raise ValueError("The name of a variable must not be empty or hold an =.")
    if any(value is None and ":" in name for name, value in environment.items()):
        raise ValueError("A variable needs a space after the colon, as in NAME: value.")
    return environment


def _variables(environment: dict[str, str]) -> dict[str, str]:
    _passable("".join((*environment, *environment.values())))
    return environment


Passable = Annotated[str, AfterValidator(_passable)]
Command = Annotated[list[Passable], AfterValidator(_command)]
Directory = Annotated[Passable, AfterValidator(_absolute)]
Variables = Annotated[dict[str, str], BeforeValidator(_named_well), AfterValidator(_variables)]


class ChoiceDocument(TermsDocument):
    app: Name | None = Field(None, description="From the catalogue, such as 'solver' or 'solver@2.1'.")
    profile: Name | None = None
    image: Image | None = None

    def choice(self) -> Choice:
        return Choice(self.app, self.profile, self.image)


class PlainJob(ChoiceDocument):
    housekeeping: Truth = Field(False, description="Runs on the control plane. For site administrators.")

    def changes(self) -> Changes:
        return super().changes() | (Changes(housekeeping=True) if self.housekeeping else Changes())


class JobSpec(PlainJob):
    command: list[Passable] = Field(
        default_factory=list, description="The program and its arguments; for an app with a command, more arguments."
    )
    directory: Directory | None = Field(None, description="Default: your home.")
    environment: Variables = Field(default_factory=dict)
    array: Array | None = Field(None, description="Task indexes, such as '0-99' or, ten at once, '0-99%10'.")
    after: Dependencies = Field(
        (), description="Jobs, arrays or tasks that must succeed first; or end or fail, as '12:ended' or '12:failed'."
    )
    delay: DurationOrZero = Field(0, description="How long it stays out of the queue, such as '2h'.")
    suspended: Truth = Field(False, description="It stays out of the queue until it is resumed.")
    immediate: Truth = Field(False, description="Start now, or be refused.")
    webhook: WebhookUrl | None = Field(None, description="Called when it has ended. The policy must allow it.")

    def asked(self) -> dict[str, object]:
        """All that bears on its scheduling, in the core's units."""
        chosen = {"immediate": self.immediate, "delay": self.delay, **self.choice()._asdict()}
        return {**self.changes(), **{key: value for key, value in chosen.items() if value}}


def name_for(command: Sequence[str]) -> str:
    program = command[0].rpartition("/")[2]
    return "".join(filter(is_printable, program))[:LONGEST_NAME].strip() or "job"


class JobUpdate(TermsDocument):
    after: Dependencies | None = Field(None, description="Replaces the job's dependencies.")
    delay: DurationOrZero | None = Field(None, description="How long from now it stays out of the queue.")


class SignalRequest(Document):
    """Without `all_processes` or `having`, it goes to the command's own process."""

    signal: SignalName = Field(description="Such as 'USR1', 'SIGINT' or 15.")
    all_processes: Truth = Field(False, description="To every process of the job.")
    having: Name | None = Field(None, description="To each process that started with this variable set.")
