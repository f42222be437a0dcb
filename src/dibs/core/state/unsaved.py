"""What the next commit has to write."""

from dataclasses import dataclass, field

from dibs.core.accounting.metering import Stretch
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Submission
from dibs.core.services.model import Service


@dataclass(slots=True)
class Unsaved:
    """What has changed since the last commit."""

    jobs: dict[JobId, Job] = field(default_factory=dict)
    submissions: dict[int, Submission] = field(default_factory=dict)
    accounts: set[str] = field(default_factory=set)
    stretches: list[Stretch] = field(default_factory=list)
    leases: dict[JobId, Job] = field(default_factory=dict)  # Only `replica` has changed, as it does for each task.
    services: dict[int, Service] = field(default_factory=dict)
    drains: set[str] = field(default_factory=set)
    raises: bool = False
