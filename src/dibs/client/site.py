"""The client's calls about the site: its nodes, policy, catalogue, usage and tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict, Unpack

from dibs.client import records
from dibs.client.calls import Calls, Duration, Json, segment

REPLAY_WAIT = 60


class NodeSource(TypedDict, total=False):
    """Figures; or `nodes` and `pods` as kubectl prints them in JSON; or neither, for the live nodes."""

    cpu: float | str | None
    memory: int | str | None
    gpu: int | str | None
    nodes: str | Mapping[str, object] | None
    pods: str | Mapping[str, object] | None
    node_type: str | None
    shares: Sequence[int] | str | None
    margin: float | str | None
    dedicated: bool | None


class SiteCalls(Calls):
    def pages_link(self) -> str:
        """Signs a browser in to the pages. It works once, within five minutes."""
        return str(self._object("POST", "/me/link")["url"])

    def nodes(self) -> list[records.site.Node]:
        return self._list(records.site.Node, "/nodes", {})

    def drain_node(
        self, name: str, *, deadline: Duration | None = None, force: bool = False, note: str | None = None
    ) -> records.site.Node:
        """With no deadline, it waits for jobs to end and for replicas to be idle, however long that takes."""
        body = {"deadline": deadline, "force": force, "note": note}
        return records.site.Node(self._object("POST", f"/nodes/{segment(name)}/drain", body=body))

    def resume_node(self, name: str) -> records.site.Node:
        return records.site.Node(self._object("POST", f"/nodes/{segment(name)}/resume"))

    def forget_node(self, name: str) -> None:
        """For a server that will not come back. The jobs that it was running itself fail."""
        self._connection.request("DELETE", f"/nodes/{segment(name)}", repeatable=False)

    def limits(
        self, *, app: str | None = None, profile: str | None = None, pool: str | None = None
    ) -> records.site.Limits:
        """Your default and maximum, the largest job that the cluster can hold, and where each figure came from."""
        return records.site.Limits(self._object("GET", "/limits", query={"app": app, "profile": profile, "pool": pool}))

    def apps(self) -> list[records.site.App]:
        """Every version that you may run."""
        return self._list(records.site.App, "/apps", {})

    def policy(self, version: int | None = None) -> records.accounts.Policy:
        return records.accounts.Policy(self._object("GET", "/policy", query={"version": version}))

    def apply_policy(
        self, text: str, *, file_name: str = "policy", based_on: int | str | None = None, dry_run: bool = False
    ) -> records.accounts.AppliedPolicy:
        """Refused if it would undo a change made after `based_on`, or else after the version that you last saw."""
        body = {"text": text, "file_name": file_name, "based_on": based_on, "dry_run": dry_run}
        return records.accounts.AppliedPolicy(self._object("PUT", "/policy", body=body))

    def preview_policy(self, text: str, *, file_name: str = "policy", since: Duration | None = None) -> Json:
        """What it would have done to the jobs of the last 7 days, or of `since`, and to those that wait now."""
        body = {"text": text, "file_name": file_name, "since": since}
        return self._object("POST", "/policy/preview", query={"wait": REPLAY_WAIT}, body=body)

    def policy_history(self) -> list[records.accounts.PolicyVersion]:
        return self._list(records.accounts.PolicyVersion, "/policy/history", {})

    def rollback_policy(self, version: int | None = None) -> records.accounts.AppliedPolicy:
        return records.accounts.AppliedPolicy(
            self._object("POST", "/policy/rollback", body={"version": version}, repeatable=False)
        )

    def audit(self, *, limit: int | None = None) -> list[records.accounts.AuditEntry]:
        """The latest `limit` changes, oldest first."""
        return self._newest(records.accounts.AuditEntry, "/audit", {}, limit)

    def profiles(self) -> list[records.site.Profile]:
        """The ones that you may use, as they come out on today's nodes."""
        return self._list(records.site.Profile, "/profiles", {})

    def generate_profiles(self, **source: Unpack[NodeSource]) -> list[Json]:
        """Cuts nodes into shares. Like the next two, it changes nothing."""
        return list(self._connection.request("POST", "/profiles/generate", body=source).json())

    def import_profiles(self, text: str, *, file_name: str = "profileList") -> Json:
        return self._object("POST", "/profiles/import", body={"text": text, "file_name": file_name})

    def export_profiles(self) -> Json:
        return self._object("GET", "/profiles/export")

    def usage(
        self, *, by: str = "user", since: Duration | None = None, until: Duration | None = None
    ) -> records.accounts.Usage:
        """By user, group or app, with advice from measured use."""
        return records.accounts.Usage(self._object("GET", "/usage", query={"by": by, "since": since, "until": until}))

    def create_token(self, *, name: str | None = None, expires_in: Duration | None = None) -> records.accounts.NewToken:
        """The answer's `token` cannot be had again."""
        return records.accounts.NewToken(
            self._object("POST", "/tokens", body={"name": name, "expires_in": expires_in}, repeatable=False)
        )

    def tokens(self, *, all: bool = False) -> list[records.accounts.Token]:
        return self._list(records.accounts.Token, "/tokens", {"all": all})

    def expire_token(self, token_id: str, *, expires_in: Duration) -> records.accounts.Token:
        return records.accounts.Token(
            self._object("POST", f"/tokens/{segment(token_id)}/expire", body={"expires_in": expires_in})
        )

    def revoke_token(self, token_id: str) -> records.accounts.Token:
        return records.accounts.Token(self._object("POST", f"/tokens/{segment(token_id)}/revoke"))

    def webhook_secret(self, url: str, *, every_job: bool = False, rotate: bool = False) -> Json:
        """The answer's `secret` signs the calls about your jobs to that scheme, host and port."""
        return self._object("POST", "/webhooks/secret", body={"url": url, "every_job": every_job, "rotate": rotate})

    def server(self) -> records.site.Server:
        return records.site.Server(self._object("GET", "/server"))

    def stop_server(self) -> records.site.Server:
        """Running jobs go on, and the next server adopts them."""
        return records.site.Server(self._object("POST", "/server/stop", repeatable=False))
