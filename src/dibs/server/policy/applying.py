"""Reading and replacing the policy."""

import asyncio
import re
from difflib import unified_diff
from functools import partial
from typing import NamedTuple

from typing_extensions import TypedDict

from dibs.core.events import PolicyChanged
from dibs.core.policy.delegation import changed_parts, check_delegated, parts_run_by
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal, listing
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.access import Caller, Site
from dibs.server.policy.notices import (
    about_accounts,
    about_clusters,
    about_housekeeping,
    about_nodes,
    about_own_rights,
    about_retention,
    about_sign_in,
)
from dibs.server.projects.saving import steps_broken_by
from dibs.server.request_limits.turns import in_a_thread
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.records import PolicyVersion
from dibs.store.tables import policies

# `dibs policy show` writes this above the text.
_STAMP = re.compile(r"^[ \t]*# *based on version ([0-9]{1,9})\b.*\n?", re.MULTILINE | re.IGNORECASE)


class PolicyView(TypedDict):
    """Version 0 is the empty policy that a new server has."""

    version: int
    text: str


class AppliedView(PolicyView):
    applied: bool
    changes: list[str]
    diff: str
    notices: list[str]


class Checked(NamedTuple):
    """A policy that the caller may apply, beside the version in force."""

    version: int
    old: Policy
    new: Policy
    changes: list[str]
    notices: list[str]
    broken_steps: list[str]


class Policies:
    def __init__(self, writer: Writer, site: Site) -> None:
        self._writer, self._site, self._store = writer, site, writer.store
        self._turn = asyncio.Lock()  # Held from reading the version in force until its successor is committed.

    def _latest(self) -> PolicyVersion:
        return self._store.policy() or policies.EMPTY

    def check_may_read(self, caller: Caller) -> None:
        if not (caller.is_admin or parts_run_by(self._writer.state.policy, caller.user)):
            message = f"The policy is for administrators, and {caller.user} is not one. `dibs limits` shows your part."
            raise Refusal("forbidden", message)

    def version(self, caller: Caller, number: int) -> PolicyVersion:
        self.check_may_read(caller)
        if (found := policies.version(self._store, number)) is None:
            message = f"There is no version {number}: the latest is {self._latest().version}."
            raise Refusal("unknown_version", message)
        return found

    async def read_latest(self, caller: Caller) -> PolicyVersion:
        self.check_may_read(caller)
        latest = self._latest()
        if policies.last_read_by(self._store, caller.user) != latest.version:
            await self._writer.change(lambda batch: batch.write(policies.reading(caller.user, latest.version)))
        return latest

    async def apply(self, caller: Caller, text: str, source: str, based_on: int | None, dry_run: bool) -> AppliedView:
        self.check_may_read(caller)
        new = await in_a_thread(read_policy, text, source)  # A large one takes seconds.
        text = text.removeprefix("\N{BYTE ORDER MARK}")  # It would end up under the stamp.
        stamp, text = _STAMP.search(text), _STAMP.sub("", text)
        async with self._turn:
            if not dry_run and text != self._latest().text:
                self._check_nothing_is_lost(caller, source, based_on, int(stamp[1]) if stamp else None)
            self._check_not_empty(text, source, new)
            return await self._replace(caller, new, text, source, "policy.apply", dry_run=dry_run)

    async def check(self, caller: Caller, text: str, source: str) -> Checked:
        """Refuses whatever a dry run would."""
        self.check_may_read(caller)
        new = await in_a_thread(read_policy, text, source)
        async with self._turn:
            self._check_not_empty(_STAMP.sub("", text), source, new)
            return await self._check(caller, new)

    def _check_not_empty(self, text: str, source: str, new: Policy) -> None:
        if not text.strip() and self._writer.state.policy != new:  # As a failed `dibs policy show >` leaves it.
            raise Refusal("invalid", f"{source} is empty. To drop every setting, apply a file that holds {{}}.")

    async def roll_back(self, caller: Caller, number: int | None, based_on: int | None, dry_run: bool) -> AppliedView:
        """To the version before, unless another is named. The old text becomes a new version."""
        async with self._turn:
            self.check_may_read(caller)
            if number is None and not self._latest().version:
                raise Refusal("unknown_version", "No policy has been applied, so there is nothing to roll back.")
            old = self.version(caller, self._latest().version - 1 if number is None else number)
            source = f"version {old.version}"
            # With no version named, it could undo someone else's change in place of the caller's own.
            if not dry_run and (number is None or based_on is not None):
                self._check_nothing_is_lost(caller, source, based_on, None)
            new = await in_a_thread(read_policy, old.text, source)
            return await self._replace(caller, new, old.text, source, "policy.rollback", dry_run=dry_run)

    def _check_nothing_is_lost(self, caller: Caller, source: str, based_on: int | None, stamp: int | None) -> None:
        latest, last_read = self._latest(), policies.last_read_by(self._store, caller.user)
        base = next((each for each in (based_on, stamp, last_read) if each is not None), 0)
        unseen = policies.history(self._store, after=base)
        if based_on is None and stamp is not None:  # A file that is edited and applied again keeps its first stamp.
            own = [each["version"] for each in unseen if (each["by"], each["source"]) == (caller.label, source)]
            unseen = [each for each in unseen if each["version"] > max(own, default=0)]
        elif based_on is None and last_read is None and not caller.is_admin:
            # Their file has to match everything outside their part, so it cannot be far behind.
            unseen = [each for each in unseen[-1:] if not self._site.is_admin(self._writer.state.policy, each["by"])]
        if base > latest.version:
            raise Refusal("conflict", f"This is based on version {base}, but the latest here is {latest.version}.")
        if unseen:
            authors = listing(list(dict.fromkeys(each["by"] for each in unseen)))
            parts = list(dict.fromkeys(part for each in unseen for part in each["changes"])) or ["its comments"]
            message = (
                f"The policy is now at version {latest.version}, which you may not have seen: {authors} changed "
                f"{listing(parts, most=9)}. Start again from `dibs policy show`, or overwrite it by "
                f"applying with --based-on {latest.version}."
            )
            raise Refusal("conflict", message, version=latest.version)

    async def _check(self, caller: Caller, new: Policy) -> Checked:
        writer, old = self._writer, self._writer.state.policy
        if not self._site.is_admin(old, caller.user):
            outside_groups_of = partial(writer.directory.outside_groups_of, old)
            await in_a_thread(check_delegated, old, new, caller.user, self._site.owner, outside_groups_of)
        known = set(about_nodes(writer.state, old))
        notices = [each for each in about_nodes(writer.state, new) if each not in known]
        notices += about_own_rights(self._site, caller.user, old, new)
        notices += about_clusters(new, writer.fleet.own.clusters)
        notices += about_housekeeping(self._site, new)
        notices += about_retention(old.retention, new.retention)
        if self._site.needs_accounts:
            notices += await in_a_thread(about_accounts, old, new)
        notices += await in_a_thread(about_sign_in, self._site, old, new)
        broken_steps = await steps_broken_by(writer, new, caller)
        return Checked(self._latest().version, old, new, changed_parts(old, new), notices, broken_steps)

    async def _replace(
        self, caller: Caller, new: Policy, text: str, source: str, action: str, *, dry_run: bool
    ) -> AppliedView:
        writer, latest = self._writer, self._latest()
        checked, applied = await self._check(caller, new), text != latest.text and not dry_run
        changes = checked.changes

        def operation(batch: Batch) -> None:
            version = PolicyVersion(latest.version + 1, text, batch.state.now, caller.label, source, changes)
            batch.send(PolicyChanged(new))
            batch.meet_everyone()
            batch.write(policies.adding(version))
            batch.write(policies.reading(caller.user, version.version))
            batch.audit(caller, action, version.version, source=source, changes=changes)

        if applied:
            await writer.change(operation)
            await writer.next_batch()  # A node that the new reserve has resized is reported in the next.
        lines = unified_diff(
            latest.text.splitlines(), text.splitlines(), f"version {latest.version}", source, lineterm=""
        )
        return {
            "version": latest.version + applied,
            "text": text,
            "applied": applied,
            "changes": changes,
            "diff": await in_a_thread("\n".join, lines),
            "notices": checked.broken_steps + checked.notices,
        }
