"""The Nomad job for one attempt. Nothing in it but the script is a user's to choose."""

import pwd
import re
from collections import defaultdict

from dibs.backends.contract import Program, Work
from dibs.backends.engines.programs import check_user
from dibs.backends.engines.shares import main_share, sidecar_shares
from dibs.backends.environment import DEFAULT_PATH, host_environment, image_environment
from dibs.backends.nomad import script
from dibs.backends.nomad.api import Json
from dibs.backends.nomad.names import GROUP, MAIN, PORT, SITE_KEY, Names, sidecar_task
from dibs.backends.nomad.nodes import LogRoom, Node
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy, PullPolicy
from dibs.core.policy.nomad import Driver
from dibs.core.reasons import Refusal
from dibs.core.text.units import DAY, MIB

NANOSECONDS = 10**9
A_YEAR = int(365 * DAY * NANOSECONDS)
LEAST_MIB = 10  # Nomad takes no less.
LONGEST_GRACE, KILL_MARGIN = 25, 5  # By default a client allows a task 30 s in all.

NO_RESTART = {"Attempts": 0, "Mode": "fail"}
# A task that has failed takes its group with it. One that is waiting to restart does not.
WAIT_FOR_EVER = {"Attempts": 1, "Mode": "delay", "Delay": A_YEAR, "Interval": A_YEAR}


def grace_under(policy: Policy) -> float:
    """For a task that Nomad ends. One that Dibs ends has whatever its order says."""
    return min(policy.scheduling.grace, LONGEST_GRACE)


def account_for(user: str, owner: str | None, driver: Driver) -> str:
    """As the driver wants it named. An image knows nothing of the lab's accounts, so it is given numbers."""
    check_user(user, owner)
    if owner is None and user == "root":
        raise Refusal("invalid", "A shared server runs nothing as root. Use another account, or --as USER.")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.@-]*", user):
        raise Refusal("invalid", f"Jobs on Nomad run under their owner's Unix account, and {user!r} cannot be one.")
    if driver is not Driver.DOCKER:
        return user
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise Refusal("invalid", f"{user} has no Unix account on this server. Have one made.") from None
    return f"{entry.pw_uid}:{entry.pw_gid}"


class JobSpec:
    def __init__(self, attempt: AttemptId, work: Work, node: Node, policy: Policy, owner: str | None) -> None:
        self._attempt, self._work, self._node, self._policy, self._owner = attempt, work, node, policy, owner
        self._settings, self._log_room = policy.nomad, LogRoom.under(policy)
        self._in_image = policy.nomad.driver is Driver.DOCKER
        self._grace = grace_under(policy)

    def document(self, names: Names) -> Json:
        work = self._work
        main = self._task(MAIN, main_share(work), observed=work.is_replica)
        sidecars = [
            self._task(sidecar_task(name), share, observed=False) | {"RestartPolicy": WAIT_FOR_EVER}
            for name, share in sidecar_shares(work).items()
        ]
        group = {
            "Name": GROUP,
            "RestartPolicy": NO_RESTART,
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
            "Disconnect": {"LostAfter": A_YEAR, "Replace": False, "Reconcile": "keep_original"},
            "EphemeralDisk": {"SizeMB": self._log_room.disk_mib},
            "Networks": [{"DynamicPorts": [{"Label": PORT}]}] if work.listen else [],
            "Volumes": {
                each.name: {"Name": each.name, "Type": "host", "Source": each.name, "ReadOnly": each.read_only}
                for each in self._settings.volumes
            },
            "Tasks": [main | {"Leader": True, "RestartPolicy": NO_RESTART}, *sidecars],
        }
        return {
            "ID": names.job(self._attempt),
            "Type": "batch",
            "Priority": self._settings.priority,
            "NodePool": self._node.pool,
            "Datacenters": ["*"],
            "Constraints": [{"LTarget": "${node.unique.id}", "Operand": "=", "RTarget": self._node.id}],
            "Meta": {SITE_KEY: names.site, "dibs_user": work.user},
            "TaskGroups": [group],
        }

    def _task(self, name: str, work: Work, *, observed: bool) -> Json:
        account = account_for(work.user, self._owner, self._settings.driver)
        from_node = self._from_node(work)
        variables = {key: value for key, value in self._variables(work).items() if key not in from_node}
        program = Program(work.program.command, work.program.directory, variables)
        text = script.script_for(
            work.user, program, from_node, grace=self._grace, observed=observed, health=work.health
        )
        command, parts = script.packed(text)
        return {
            "Name": name,
            "Driver": self._settings.driver,
            "User": account,
            "Config": self._config(command, has_port=name == MAIN and work.listen is not None),
            "Env": parts,
            "Resources": self._resources(work),
            "KillSignal": script.EVICT,
            "KillTimeout": int((self._grace + KILL_MARGIN) * NANOSECONDS),
            "LogConfig": {"MaxFiles": self._log_room.files, "MaxFileSizeMB": self._log_room.file_mib},
            "VolumeMounts": [
                {"Volume": each.name, "Destination": each.path, "ReadOnly": each.read_only}
                for each in self._settings.volumes
            ],
        }

    def _variables(self, work: Work) -> dict[str, str]:
        if self._in_image:
            return image_environment(*self._attempt, work)
        devices = ",".join(self._node.devices[index].id for index in work.amount.device_indexes)
        return {"PATH": DEFAULT_PATH, **host_environment(*self._attempt, work), "CUDA_VISIBLE_DEVICES": devices}

    def _from_node(self, work: Work) -> dict[str, str]:
        words: dict[str, str] = {}
        if self._owner is None and not self._in_image:  # An administrator may have submitted it in their name.
            words |= {"HOME": f"~{work.user}", "USER": work.user, "LOGNAME": work.user}
        if work.listen:
            host = "0.0.0.0" if self._in_image else f"$NOMAD_IP_{PORT}"
            words |= {"DIBS_LISTEN_PORT": f"$NOMAD_PORT_{PORT}", "DIBS_LISTEN_HOST": host}
        return words

    def _config(self, command: list[str], *, has_port: bool) -> Json:
        if not self._in_image:
            return {"command": command[0], "args": command[1:]}
        return {
            "image": self._work.image or self._settings.image,
            "force_pull": self._work.pull_policy == PullPolicy.ALWAYS,
            "entrypoint": command[:1],
            "args": command[1:],
            "ports": [PORT] if has_port else [],
            "security_opt": ["no-new-privileges"],
        }

    def _resources(self, work: Work) -> Json:
        mib = max(LEAST_MIB, work.amount.memory // MIB)
        by_kind = defaultdict(list)
        for index in work.amount.device_indexes:
            by_kind[self._node.devices[index].kind].append(self._node.devices[index].id)
        return {
            "CPU": max(1, self._node.mhz_for(work.amount.cpu, self._settings)),
            "MemoryMB": mib,
            "MemoryMaxMB": max(mib, work.memory_limit // MIB) if work.memory_limit else 0,
            "Devices": [
                {
                    "Name": kind,
                    "Count": len(ids),
                    "Constraints": [{"LTarget": "${device.ids}", "Operand": "set_contains", "RTarget": ",".join(ids)}],
                }
                for kind, ids in by_kind.items()
            ],
        }
