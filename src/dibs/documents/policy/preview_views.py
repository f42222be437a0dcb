"""The JSON of a policy's preview. Times are in seconds; `before` is under today's policy, and `after` the proposed."""

from typing import Literal

from typing_extensions import TypedDict

Change = Literal["longer", "shorter", "unclear", "same"]


class WaitsView(TypedDict):
    """Mean waits, over the jobs that both policies let in. `unclear` is a difference that chance could have made."""

    name: str
    jobs: int
    before: float
    after: float
    longest_before: float
    longest_after: float
    change: Change


class HarmView(TypedDict):
    """Jobs of one user that meet the same end. `id`, `name` and `message` are those of the first."""

    user: str
    jobs: int
    id: str
    name: str
    code: str
    message: str


class MovedJobView(TypedDict):
    """A job, or tasks of one array: how long from now until it starts. Null is not at all: see `message`."""

    id: str
    name: str
    user: str
    jobs: int
    before: float | None
    after: float | None
    message: str | None


class QueueEffectsView(TypedDict):
    """`stuck` would no longer start, and `freed` at last would. `jobs` has the largest changes."""

    waiting: int
    played: int
    sooner: int
    later: int
    stuck: int
    freed: int
    jobs: list[MovedJobView]


class ReplayView(TypedDict):
    """There was time to play `played` of the `jobs`, `rounds` times under each policy. `left_out` counts by cause."""

    since: float
    until: float
    jobs: int
    played: int
    rounds: int
    left_out: dict[str, int]


class EffectsView(TypedDict):
    """`stopped` are jobs that succeeded, and would now pass their time or memory limit."""

    replay: ReplayView
    everyone: WaitsView | None
    groups: list[WaitsView]
    people: list[WaitsView]
    refused: list[HarmView]
    stopped: list[HarmView]
    queue: QueueEffectsView
    caveats: list[str]


class PreviewView(EffectsView):
    """`summary` says it all in a few sentences. `projects` has one for each saved step that could no longer run."""

    version: int
    changes: list[str]
    summary: list[str]
    projects: list[str]
    notices: list[str]
