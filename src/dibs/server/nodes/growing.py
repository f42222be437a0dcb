"""Carrying out what the core has decided about raising nodes and giving them back."""

import asyncio
import logging
import os
import shutil
import signal
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL
from typing import Any

from dibs.backends.contract import WantedNode
from dibs.backends.local.programs import interpreter_problem
from dibs.core.growth.model import Raise, RaiseFailed, ReleaseFailed, is_given_back
from dibs.core.policy.growth import Source
from dibs.core.reasons import Refusal
from dibs.core.resources import Request
from dibs.server.writer.loop import Writer

log = logging.getLogger(__name__)


class Grower:
    """A command runs at most once: whatever was decided before this term is left to succeed or to time out."""

    def __init__(self, writer: Writer, start: Callable[[Coroutine[Any, Any, None]], None]) -> None:
        self._writer, self._start = writer, start
        self._raises, self._leaving = set(writer.state.comings.raises), self._given_back()
        self._wanted: list[WantedNode] | None = None

    async def run(self) -> None:
        while True:
            self._writer.growth_changed.clear()
            self._act()
            await self._writer.growth_changed.wait()

    def _act(self) -> None:
        state, wanted = self._writer.state, []
        for asked in state.comings.awaited:
            if (source := state.policy.sources.get(asked.node_type)) is None:
                continue
            if not source.growth.raise_command:
                request = Request(asked.cpu, asked.memory, asked.gpu)
                wanted.append(WantedNode(asked.number, asked.node_type, source.type.labels, request))
            elif asked.number not in self._raises:
                self._start(self._raise(asked, source))
        for name, _ in self._given_back() - self._leaving:
            if name in state.nodes and (source := state.policy.sources.get(state.nodes[name].spec.type)):
                self._start(self._release(name, source))
        self._raises, self._leaving = set(state.comings.raises), self._given_back()
        if wanted != self._wanted:
            self._wanted = wanted
            for cluster in self._writer.fleet.own.clusters.values():
                cluster.want_nodes(wanted)

    def _given_back(self) -> set[tuple[str, float]]:
        return {(name, drain.since) for name, drain in self._writer.state.drains.items() if is_given_back(drain)}

    async def _raise(self, asked: Raise, source: Source) -> None:
        if problem := await _run(source.growth.raise_command, source, {"DIBS_REQUEST": str(asked.number)}):
            with suppress(Refusal):
                why = f"The raise_command of pool {source.pool} failed for a {asked.node_type}: {problem}"
                await self._writer.send(RaiseFailed(asked.number, why))

    async def _release(self, node: str, source: Source) -> None:
        if await _run(source.growth.release_command, source, {"DIBS_NODE": node}):
            with suppress(Refusal):
                await self._writer.send(ReleaseFailed(node))


async def _run(command: Sequence[str], source: Source, told: Mapping[str, str]) -> str | None:
    """What went wrong, if anything. Its output may hold secrets, so that goes only to the server's log."""
    environment = {**os.environ, "DIBS_POOL": source.pool, "DIBS_NODE_TYPE": source.type.name, **told}
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=2, env=environment, start_new_session=True
        )
    except OSError as error:
        script = shutil.which(command[0])
        problem = (script and interpreter_problem(script, ".")) or f"{command[0]} cannot be run: {error.strerror}."
    else:
        try:
            status = await asyncio.wait_for(process.wait(), source.growth.raise_within)
        except TimeoutError:
            os.killpg(process.pid, signal.SIGKILL)
            status = 128 - await process.wait()
        if status == 0:
            return None
        problem = f"it exited with status {status}. Its output is in the server's log."
    log.warning("%s, for pool %s: %s", command[0], source.pool, problem)
    return problem
