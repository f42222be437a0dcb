"""What a site's things are called in Nomad."""

import re
from typing import NamedTuple

from dibs.core.jobs.ids import AttemptId, JobId

SITE_KEY = "dibs_site"  # In a job's meta. A name alone does not make a job ours.
MAIN, GROUP, PORT = "main", "dibs", "dibs"


class Names(NamedTuple):
    site: str

    @property
    def job_prefix(self) -> str:
        return f"dibs-{self.site}-"

    @property
    def verdict_prefix(self) -> str:
        return f"dibs/{self.site}/"

    def job(self, attempt: AttemptId) -> str:
        return f"{self.job_prefix}{attempt.job}-{attempt.attempt}"

    def verdict(self, attempt: AttemptId) -> str:
        return f"{self.verdict_prefix}{attempt.job}-{attempt.attempt}"

    def attempt_in(self, name: str) -> AttemptId | None:
        match = re.fullmatch(rf"dibs[-/]{self.site}[-/]([0-9]{{1,15}}(?:_[0-9]{{1,9}})?)-([0-9]+)", name)
        return match and AttemptId(JobId.parse(match[1]), int(match[2]))


def sidecar_task(name: str) -> str:
    return f"sidecar-{name}"
