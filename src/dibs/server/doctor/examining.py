"""All the checks, on a running server. Those of a machine are of the one that leads."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.enforcement import GPUS_NOT_FENCED
from dibs.backends.local.gpu_processes import take_census
from dibs.backends.local.launcher.hierarchy import own_cgroups
from dibs.core.nodes.spec import Role
from dibs.core.text.units import format_count
from dibs.home import Home
from dibs.server.auth.access import Caller, Site
from dibs.server.doctor import gpus, machine, site
from dibs.server.doctor.findings import Finding, ok, problem, warning
from dibs.server.writer.loop import Writer

T = TypeVar("T")

PATIENCE = 5
# A disk, a driver or a directory of accounts that hangs takes up one thread, however often we are asked.
_THREADS = {check: ThreadPoolExecutor(1) for check in ("home", "gpus", "policy")}
_SUBJECTS = {"cpu": "CPU", "memory": "memory", "gpu": "GPUs", "processes": "suspension"}


async def examine(writer: Writer, where: Site, home: Home, caller: Caller) -> list[Finding]:
    local = writer.fleet.own.local
    found = await _about_machine(home, shared=local.serves_everyone)
    if local.role is Role.HYBRID:
        found += [*_about_enforcement(local), *_about_capacity(local), *await _about_gpus(writer, caller)]
    found += site.about_nodes(writer.state)
    found += list(site.about_jobs(writer.state)) or [
        ok("jobs", "None is out of contact, and all that are queued could start.")
    ]
    return found + (await _about_policy(writer, where) if caller.is_admin else [])


async def _aside(check: str, look: Callable[[], T]) -> T:
    return await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(_THREADS[check], look), PATIENCE)


async def _about_machine(home: Home, *, shared: bool) -> list[Finding]:
    try:
        return await _aside("home", lambda: list(machine.about_machine(home, shared=shared)))
    except TimeoutError:
        return [problem("home", f"The disk of {home.path} does not answer.", "Look in `dmesg` for the cause.")]


def _about_enforcement(local: LocalBackend) -> Iterator[Finding]:
    facts = local.facts(local.name)
    has_gpus = bool(local.node().gpus)
    ways = [f"{_SUBJECTS[what]}: {how}" for what, how in facts.enforcement.items() if has_gpus or what != "gpu"]
    yield ok("enforcement", f"{'; '.join(ways)}.")
    remedy = machine.cgroup_remedy(own_cgroups()) if local.use_cgroups else "Start the server without --no-cgroups."
    if gaps := [gap for gap in facts.not_enforced if gap != GPUS_NOT_FENCED]:
        yield warning("enforcement", " ".join(gaps), remedy)
    if has_gpus:
        yield ok("enforcement", GPUS_NOT_FENCED)


def _about_capacity(local: LocalBackend) -> Iterator[Finding]:
    for flag, story in local.overstated().items():
        message = f"The server offers more than its jobs can really have. {story}"
        yield warning("capacity", message, f"Start it with a lower --{flag}, or with none.", resource=flag)


async def _about_gpus(writer: Writer, caller: Caller) -> list[Finding]:
    local = writer.fleet.own.local
    offered = [gpu.device for gpu in local.node().gpus]
    fix = "See what `nvidia-smi` says. After an upgrade of the driver, reboot."
    try:
        before = await _aside("gpus", take_census)
        pids = await local.processes() if before.processes else {}
        after = await _aside("gpus", take_census) if before.processes else before
    except TimeoutError:
        return [problem("gpus", "NVIDIA's driver does not answer.", fix)]
    found = [
        (problem if device in offered or (offered and device is None) else warning)(
            "gpus", f"NVIDIA's driver gives an error{'' if device is None else f' for GPU {device}'}: {error}.", fix
        )
        for device, error in after.errors.items()
    ]
    # One that began or ended meanwhile may be a job's, though the launcher did not list it.
    lasting = {each[:2] for each in before.processes}
    node = writer.state.nodes.get(local.name)
    dealt = gpus.Dealt(offered, list(node.tenants.values()) if node else [], pids)
    found += gpus.about_processes([each for each in after.processes if each[:2] in lasting], dealt, caller)
    if found or not after.devices:
        return found
    return [ok("gpus", f"Nothing outside Dibs is computing on the {format_count(len(offered), 'GPU')} that it offers.")]


async def _about_policy(writer: Writer, where: Site) -> list[Finding]:
    messages = site.policy_notices_from_memory(writer.state, writer.fleet.own.clusters)
    try:
        messages += await _aside("policy", partial(site.policy_notices_from_machine, where, writer.state.policy))
    except TimeoutError:
        messages.append("The policy's users could not be checked, as this machine is slow to look up accounts.")
    fix = "If that is not meant, edit what `dibs policy show` prints, and apply it."
    return [warning("policy", message, fix) for message in messages] or [ok("policy", "It gives no warning.")]
