"""Who is calling, and what that lets them do."""

from typing import NamedTuple

from dibs.core.jobs.model import Job
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.state.model import State
from dibs.server.auth.settings import ProviderSettings


class Site(NamedTuple):
    owner: str  # Who started the server.
    shared: bool = False
    has_clusters: bool = False
    pages_url: str | None = None  # Where browsers reach the pages, if not at the server's own address.
    provider: ProviderSettings | None = None
    has_nomad: bool = False

    @property
    def needs_accounts(self) -> bool:
        """On a cluster, people can work with a token and no account on the server's machine."""
        return self.shared and not self.has_clusters

    def runs_work_as(self, user: str) -> bool:
        return not (self.shared and user == "root")

    def is_admin(self, policy: Policy, user: str) -> bool:
        return user == self.owner or user in policy.admins


class Caller(NamedTuple):
    user: str
    is_admin: bool = False  # Of the whole site.
    really: str | None = None  # The site administrator who is acting as `user`.
    until: float | None = None  # When the token that they came with expires.
    vouched_by: str | None = None  # The site administrator on whose word they are `user`: by --as, or by its token.
    identity: str | None = None  # The provider's word for them, if that is how they or their token came in.

    @property
    def label(self) -> str:
        return f"{self.really} (as {self.user})" if self.really else self.user

    def speaks_for(self, user: str) -> bool:
        return self.is_admin or user == self.user

    def must_be_admin(self, to: str) -> None:
        if not self.is_admin:
            raise Refusal("forbidden", f"Only a site administrator may {to}, and {self.user} is not one.")

    def must_own(self, job: Job, to: str) -> None:
        if not self.speaks_for(job.user):
            message = f"Job {job.id.number} is {job.user}'s. Only its owner or a site administrator may {to}."
            raise Refusal("forbidden", message)

    def runs_the_pool_of(self, state: State, job: Job) -> bool:
        """The pool that the job is running in, or every pool that it could go to."""
        own = set(state.policy.pools_run_by(self.user))
        if job.live:
            return job.live.pool in own
        return own.issuperset([each.pool for each in job.terms.request.place.pools] or state.policy.open_pools)
