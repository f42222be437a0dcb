"""How a pod is getting on. Every change to every pod is read into these, so they skip all else."""

from datetime import datetime, timedelta

import msgspec

from dibs.backends.kubernetes.names import MAIN


class _Part(msgspec.Struct, rename="camel"):
    pass


class Metadata(_Part):
    name: str
    namespace: str
    uid: str
    resource_version: str
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0


class Waiting(_Part):
    reason: str = ""
    message: str = ""


class Terminated(_Part):
    exit_code: int
    reason: str = ""
    message: str = ""
    finished_at: datetime | None = None

    @property
    def is_made_up(self) -> bool:
        """The kubelet says 137 of a container that it cannot find."""
        return self.reason == "ContainerStatusUnknown"

    @property
    def is_unknown(self) -> bool:
        """containerd says 255 of one that was running when its node went down."""
        return self.is_made_up or self.reason == "Unknown"


class _Running(_Part):
    pass


class _State(_Part):
    waiting: Waiting | None = None
    running: _Running | None = None
    terminated: Terminated | None = None


class Container(_Part):
    name: str
    ready: bool = False
    state: _State = msgspec.field(default_factory=_State)
    last_state: _State = msgspec.field(default_factory=_State)

    @property
    def has_started(self) -> bool:
        ended = self.state.terminated
        return bool(self.state.running or (ended and not ended.is_made_up) or self.last_state.terminated)


class Condition(_Part):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class _Spec(_Part):
    node_name: str = ""


class _Status(_Part):
    phase: str = "Pending"
    observed_generation: int = 0  # From 1.34.
    reason: str = ""
    message: str = ""
    pod_ip: str = msgspec.field(name="podIP", default="")
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[Container, ...] = ()
    init_container_statuses: tuple[Container, ...] = ()


class PodState(_Part):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)

    @property
    def version(self) -> int:
        return int(self.metadata.resource_version)

    @property
    def has_finished(self) -> bool:
        """Only now does Kubernetes count its room as free."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_over(self) -> bool:
        """A pod that is being deleted is never bound."""
        return self.has_finished or (self.deleted_at is not None and not self.spec.node_name)

    @property
    def deleted_at(self) -> datetime | None:
        """When that was asked for, or asked for again. The time stamp itself is the end of the grace period."""
        due, grace = self.metadata.deletion_timestamp, self.metadata.deletion_grace_period_seconds
        return due and due - timedelta(seconds=grace)

    @property
    def main(self) -> Container:
        return self.container(MAIN)

    def container(self, name: str) -> Container:
        return next((each for each in self.status.container_statuses if each.name == name), None) or Container(name)

    def condition(self, kind: str, status: str) -> Condition | None:
        return next((each for each in self.status.conditions if (each.type, each.status) == (kind, status)), None)


read_state = msgspec.json.Decoder(PodState).decode
