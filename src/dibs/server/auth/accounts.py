"""Which users nobody may become by signing in through the provider."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from dibs.server.auth.access import Site
from dibs.server.auth.people import account_of
from dibs.server.process.sharing import ACCOUNT

LOGIN_DEFS = Path("/etc/login.defs")
USUAL_UID_MIN = 1000
NOBODY = (2**16 - 2, 2**16 - 1, 2**32 - 2)


@cache
def first_ordinary_uid(definitions: Path = LOGIN_DEFS) -> int:
    with suppress(OSError):
        if found := re.findall(rb"(?m)^[ \t]*UID_MIN[ \t]+([0-9]{1,10})\b", definitions.read_bytes()):
            return max(1, int(found[-1]))
    return USUAL_UID_MIN


def objection_to(site: Site, user: str) -> str | None:
    """A clause, such as "daemon is a system account"."""
    if not site.shared and user != site.owner:
        return f"this is the personal server of {site.owner}, not of {user}"
    account = account_of(user)
    if account and (account.pw_uid < first_ordinary_uid() or account.pw_uid in NOBODY):
        return f"{user} is a system account"
    if not site.shared:
        return None
    if user in (site.owner, ACCOUNT) or (account and account.pw_uid == os.geteuid()):
        return f"{user} is the server's own account"
    if account is None:
        return f"this machine has no account for {user}" if site.needs_accounts else None
    # A directory may find an account by other spellings, which the policy's rules would not know.
    return None if account.pw_name == user else f"this machine spells {user} as {account.pw_name}"
