"""What a user's program becomes in a container: whose it is, where it starts, and what cannot be sent at all."""

import os
import posixpath
import pwd
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from dibs.backends.contract import Program
from dibs.backends.engines.programs import check_program, texts_of
from dibs.core.policy.kubernetes import Account, Kubernetes
from dibs.core.reasons import Refusal

SHELL = "/bin/sh"
# The runtime would enter a workingDir as root, and make it if it were missing: a way past the volume's permissions.
ENTER = 'exec 2>&1; cd -P "$1" || exit 126; shift; exec "$@"'


def check(program: Program) -> None:
    check_program(program, literal)
    for what, text in texts_of(program):
        if re.search("[\udc80-\udcff]", text):
            message = (
                f"{what} holds bytes that are not UTF-8, which Kubernetes cannot carry. Change it or leave it out."
            )
            raise Refusal("invalid", message)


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
