"""What work is given in place of a shell's environment, when it comes from a page or a bare request."""

import os

from dibs.backends.environment import DEFAULT_PATH
from dibs.server.auth.people import account_of


def login_environment(user: str) -> dict[str, str]:
    if (account := account_of(user)) is None:
        return {}
    home = account.pw_dir
    path = f"{home}/.local/bin:{home}/bin:{DEFAULT_PATH}"
    if account.pw_uid == os.getuid() and (own := os.environ.get("PATH")):
        path = f"{own}:{path}"  # A personal server was started from its owner's shell, and has its PATH.
    return {"HOME": home, "USER": user, "LOGNAME": user, "PATH": path, "LANG": "C.UTF-8"}


def home_of(user: str) -> str:
    account = account_of(user)
    return account.pw_dir if account else "/"
