"""A reader that has stopped, and a way to tell that the server has not read ahead of it."""

from contextlib import closing, contextmanager
from http.client import HTTPConnection

from dibs.backends.local.launcher.spool import log_segments
from dibs.core.text.units import MIB
from tests.site import PATIENCE
from tests.web.browser import Visitor

FLOOD = 24 * MIB  # Far more than the kernel holds for a connection.


@contextmanager
def unread_page(site, path, accept="*/*"):
    visitor = Visitor.of(site)
    cookies = "; ".join(map("=".join, visitor.cookies.items()))
    with closing(HTTPConnection(visitor.host, timeout=PATIENCE)) as connection:
        connection.request("GET", path, headers={"Cookie": cookies, "Accept": accept})
        yield connection.getresponse()


def overtake(site, job):
    """A server that ran ahead of an earlier download would be through with it by the end of this one."""
    with unread_page(site, f"/jobs/{job}/log") as download:
        assert len(download.read()) == FLOOD


def change_the_last_byte(site, job):
    """Of its log, to "!". Whoever is given that was not being given a copy held in memory."""
    folder = site.home / "spool/jobs" / job
    start, end = max(segment for segment in log_segments(str(folder)) if segment[1] > segment[0])
    with (folder / f"log.{start}").open("r+b") as segment:
        segment.seek(end - start - 1)
        segment.write(b"!")
