"""The README's picture of the Overview, from real work on a throwaway server: `make screenshot`, as root.

The people in it are made up. Their accounts exist only in this script's own mount namespace.
"""

import grp
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from dibs import Client

DIBS = str(Path(sys.executable).with_name("dibs"))
PICTURE = Path(__file__).with_name("overview.png")
PEOPLE = ("ada", "bo", "cy", "dee", "eli")
NODE = ("--name", "lab1", "--cpu", "32", "--memory", "128Gi", "--gpu", "4", "--gpu-model", "A100")
POLICY = "{groups: {imaging: {members: [ada, bo], quota: {gpu: 2}}}, scheduling: {grace: 1s}}"

# Enough work to be measured as busy, on a machine much smaller than the node that is declared.
WORK = ["sh", "-c", "while :; do head -c 16M /dev/zero | sha256sum > /dev/null; sleep 0.5; done"]
RUNNING = [
    ("ada", {"name": "train-unet", "cpu": 8, "memory": "32Gi", "gpu": 2, "time_limit": "3h"}),
    ("bo", {"name": "align", "cpu": 6, "memory": "16Gi", "time_limit": "45m"}),
    ("cy", {"name": "fold", "cpu": 4, "memory": "24Gi", "gpu": 1, "time_limit": "90m"}),
    ("eli", {"name": "simulate", "cpu": 5, "memory": "16Gi", "time_limit": "2h"}),
]
NOTEBOOK = {"cpu": 4, "memory": "16Gi", "gpu": 0.5}
WAITING = [
    ("cy", {"name": "assemble", "cpu": 10, "memory": "36Gi", "time_limit": "4h"}),
    ("bo", {"name": "segment", "cpu": 2, "memory": "8Gi", "gpu": 1, "time_limit": "1h"}),
    ("eli", {"name": "sweep", "cpu": 4, "memory": "4Gi", "time_limit": "1h", "array": "0-11"}),
]
BETWEEN_ARRIVALS = 20  # Seconds: one step of the chart of use over time.


def make_up_people(folder: Path) -> None:
    folder.mkdir()
    taken = {each.pw_uid for each in pwd.getpwall()} | {each.gr_gid for each in grp.getgrall()}
    numbers = dict(zip(PEOPLE, (number for number in range(50_000, 60_000) if number not in taken), strict=False))
    for table, line in (("passwd", "{0}:x:{1}:{1}::/:/bin/sh\n"), ("group", "{0}:x:{1}:\n")):
        made_up = "".join(line.format(*person) for person in numbers.items())
        (folder / table).write_text(made_up + Path("/etc", table).read_text())
    subprocess.run(["mount", "-t", "overlay", "-o", f"lowerdir={folder}:/etc", "overlay", "/etc"], check=True)


@contextmanager
def shared_server(home: Path) -> Iterator[dict[str, Client]]:
    """Yields a client for each person."""
    environment, url = os.environ | {"DIBS_HOME": str(home), "DIBS_URL": ""}, f"unix:{home / 'socket'}"
    subprocess.run([DIBS, "server", "start", "--shared", *NODE], env=environment, check=True)
    with closing(Client(url)) as root:
        try:
            root.apply_policy(POLICY)
            yield {person: Client(url, acting_as=person) for person in PEOPLE}
        finally:  # Jobs outlive their server, so they go first.
            jobs = root.jobs()
            for job in reversed(jobs):
                root.cancel(job["id"])
            for job in jobs:
                root.wait(job["id"])
            subprocess.run([DIBS, "server", "stop"], env=environment, check=True)


def fill(clients: dict[str, Client]) -> None:
    clients["dee"].start_service("jupyter", ["sleep", "infinity"], **NOTEBOOK)
    for person, options in RUNNING + WAITING:
        clients[person].submit(WORK, **options)
        time.sleep(BETWEEN_ARRIVALS)


def link_for(person: str, home: Path) -> str:
    """Asked for as the person, or the page would say that it is really root."""
    os.seteuid(pwd.getpwnam(person).pw_uid)
    try:
        with closing(Client(f"unix:{home / 'socket'}")) as client:
            return client.pages_link()
    finally:
        os.seteuid(0)


def photograph(link: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(os.environ.get("CHROMIUM", "chromium")))
        page = browser.new_page(viewport={"width": 1280, "height": 1080}, locale="en-GB", timezone_id="UTC")
        page.goto(link)
        page.get_by_role("link", name="jupyter").wait_for()
        page.screenshot(path=PICTURE)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dibs-screenshot-", dir="/tmp") as name:
        os.chdir(folder := Path(name))
        folder.chmod(0o755)
        make_up_people(folder / "etc")
        with shared_server(folder / "home") as clients:
            fill(clients)
            photograph(link_for("ada", folder / "home"))
    sys.stdout.write(f"Saved {PICTURE}, of {PICTURE.stat().st_size // 1000} KB.\n")


if __name__ == "__main__":
    if os.geteuid() != 0:
        sys.exit("Run this as root: only a shared server has several people.")
    if sys.argv[1:] != ["--unshared"]:
        os.execvp("unshare", ["unshare", "--mount", sys.executable, __file__, "--unshared"])
    main()
