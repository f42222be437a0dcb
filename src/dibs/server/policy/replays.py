"""Handing out the recent history, and previewing a policy on it. Neither changes anything."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from dibs.core.reasons import Refusal
from dibs.core.text.units import format_duration
from dibs.documents.policy.preview_views import PreviewView
from dibs.server.auth.access import Caller
from dibs.server.policy.applying import Checked, Policies
from dibs.server.policy.aside import Died, computed_aside
from dibs.server.policy.recent import Recent, read_recent
from dibs.server.writer.loop import Writer

T = TypeVar("T")

MOST_AT_ONCE = 2
JOBS_IN_A_PREVIEW, JOBS_IN_A_HISTORY = 20_000, 50_000
PART_FOR_PLAYING = 0.85  # Of the caller's wait. The rest is for summing up.


class Replays:
    def __init__(self, writer: Writer, policies: Policies) -> None:
        self._writer, self._policies = writer, policies
        self._under_way = 0

    async def history(self, caller: Caller, period: float, wait: float) -> Recent:
        caller.must_be_admin("fetch the site's history")
        return await self._bounded(partial(read_recent, self._writer, period, JOBS_IN_A_HISTORY), wait)

    async def preview(self, caller: Caller, text: str, source: str, period: float, wait: float) -> PreviewView:
        self._policies.check_may_read(caller)
        deadline = time.monotonic() + PART_FOR_PLAYING * wait
        return await self._bounded(partial(self._preview, caller, text, source, period, deadline), wait)

    async def _bounded(self, work: Callable[[], Coroutine[Any, Any, T]], wait: float) -> T:
        if self._under_way >= MOST_AT_ONCE:
            raise Refusal("busy", f"The server is working on {MOST_AT_ONCE} replays already. Try again in a minute.")
        self._under_way += 1
        task, watchers = asyncio.create_task(work()), self._writer.watchers
        try:
            ends: list[asyncio.Future[Any]] = [task, watchers.dismissal]
            await asyncio.wait(ends, timeout=wait, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        finally:
            task.cancel()
            self._under_way -= 1
        if watchers.dismissed:
            raise Refusal("unavailable", "The server is stopping, so the replay was given up. Try again.")
        raise Refusal("unavailable", f"The replay was not done within {format_duration(wait)}. Try a shorter period.")

    async def _preview(self, caller: Caller, text: str, source: str, period: float, deadline: float) -> PreviewView:
        writer, checked = self._writer, await self._policies.check(caller, text, source)
        recent = await read_recent(writer, period, JOBS_IN_A_PREVIEW)
        users = recent.users.union(writer.state.ledger.users)
        groups = await asyncio.to_thread(
            lambda: {user: writer.directory.outside_groups_of(checked.new, user) for user in users}
        )
        if writer.state.policy != checked.old:
            raise Refusal("conflict", "The policy has changed meanwhile. Start again from the one now in force.")
        try:
            view: PreviewView = await computed_aside(
                partial(self._worked_out, caller, checked, recent, groups, deadline)
            )
        except (Died, OSError):
            message = "The replay failed or ran out of memory, and the server's log says which. Try a shorter period."
            raise Refusal("unavailable", message) from None
        return view

    def _worked_out(
        self, caller: Caller, checked: Checked, recent: Recent, groups: dict[str, frozenset[str]], deadline: float
    ) -> PreviewView:
        """In the other process, so that the server never loads the simulator."""
        from dibs.simulator.preview.effects import Proposal, effects_of
        from dibs.simulator.preview.wording import summary_of

        state = self._writer.state
        state.advance(self._writer.clock.now())
        own_groups = checked.old.groups_run_by(caller.user)
        proposal = Proposal(checked.new, groups, None if caller.is_admin else own_groups)
        effects = effects_of(proposal, state, json.loads("".join(recent.pieces())), deadline)
        return {
            "version": checked.version,
            "changes": checked.changes,
            "summary": summary_of(
                effects, is_a_change=bool(checked.changes), breaks_projects=bool(checked.broken_steps)
            ),
            **effects,
            "projects": checked.broken_steps,
            "notices": checked.notices,
        }
