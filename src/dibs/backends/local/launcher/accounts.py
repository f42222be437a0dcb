"""Whose account a job runs under. The server names a user, and has no say in anything else."""

import os
import pwd
from typing import NamedTuple


class NotAllowed(Exception):
    """The text reads on from "The job cannot run: "."""


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    home: str

    @property
    def variables(self) -> dict[str, str]:
        return {"HOME": self.home, "USER": self.name, "LOGNAME": self.name}

    def become(self) -> None:
        give_up_root(self.uid, self.gid, os.getgrouplist(self.name, self.gid))


def account_for(user: str, server_uid: int) -> Account:
    try:
        entry = pwd.getpwnam(user)
    except (KeyError, ValueError):
        message = f"{user} has no Unix account on this machine. Check the name, or have an account made"
        raise NotAllowed(message) from None
    if entry.pw_uid == 0:
        raise NotAllowed("a shared server runs nothing as root. Submit it from another account, or use --as USER")
    if entry.pw_uid == server_uid:
        raise NotAllowed(f"{user} is the server's own account. Submit it from another")
    return Account(entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir)


def not_the_owner(user: str) -> NotAllowed:
    return NotAllowed(f"only a server that root has started with --shared can run work as {user}")


def give_up_root(uid: int, gid: int, groups: list[int]) -> None:
    os.setgroups(groups)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
