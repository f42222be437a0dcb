"""What a user's program becomes in a container: whose it is, where it starts, and what cannot be sent at all."""

import os
import posixpath
import pwd
from collections.abc import Sequence
from pathlib import PurePosixPath

from dibs.backends.contract import Program
from dibs.core.policy.kubernetes import Account, Kubernetes

SHELL = "/bin/sh"
# The runtime would enter a workingDir as root, and make it if it were missing: a way past the volume's permissions.
ENTER = 'exec 2>&1; cd -P "$1" || exit 126; shift; exec "$@"'


def problem_with(program: Program) -> str | None:
    if not program.command:
        return "There is no command. Give one after --."
    if odd := next((name for name in program.environment if not name or "=" in name), None):
        return f"{odd!r} cannot be the name of a variable. Unset it."
    texts = [("The command", word) for word in program.command]
    texts += [("The directory's name", program.directory)]
    texts += [(f"The variable {name!a}", name + value) for name, value in program.environment.items()]
    for what, text in texts:
        if "\0" in text:
            return f"{what} holds a NUL character, which no program can be given. Take it out."
        try:
            text.encode()
        except UnicodeEncodeError:
            return f"{what} holds bytes that are not UTF-8, which Kubernetes cannot carry. Change it or leave it out."
    return None


def is_in_a_volume(directory: str, settings: Kubernetes) -> bool:
    path = PurePosixPath(posixpath.normpath(directory))
    return any(volume.is_shared and path.is_relative_to(volume.path) for volume in settings.volumes.values())


def notices_about(program: Program, settings: Kubernetes) -> list[str]:
    if is_in_a_volume(program.directory, settings):
        return []
    shared = [volume.path for volume in settings.volumes.values() if volume.is_shared]
    advice = f" Pods share {', '.join(shared)}." if shared else ""
    return [f"On Kubernetes it starts in its image's own directory, as pods cannot see {program.directory}.{advice}"]


def command_in(directory: str, command: Sequence[str], settings: Kubernetes) -> list[str]:
    entering = [SHELL, "-c", ENTER, "dibs", directory] if is_in_a_volume(directory, settings) else []
    return [literal(word) for word in (*entering, *command)]


def literal(text: str) -> str:
    """Kubernetes expands $(NAME) in commands and values, and reads $$ as $."""
    return text.replace("$", "$$")


def local_account(user: str) -> Account | None:
    """This may wait on a directory service."""
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        return None
    if entry.pw_uid == 0 and user != "root":
        return None
    groups = set(os.getgrouplist(user, entry.pw_gid)) - {entry.pw_gid}
    return Account(entry.pw_uid, entry.pw_gid, tuple(sorted(groups)))
