"""The client's side of an attached job, from its submission until it has finished."""

import errno
import os
import select
import signal
import socket
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from dibs.client import Client
from dibs.client.jobs import FINISHED
from dibs.integrations.terminal.guard import Guard
from dibs.integrations.terminal.in_job import peer_uid
from dibs.integrations.terminal.relay import CHUNK, KEYBOARD, Relay

Json = Mapping[str, Any]

CTRL_C = b"\x03"
LONGEST_POLL_MS = 200  # Python heeds a signal that comes just as a poll begins only once that has ended.
GONE = select.POLLHUP | select.POLLERR | select.POLLNVAL


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


class News:
    """Of a job, from a thread that asks the server. Its descriptor is readable when there is some."""

    def __init__(self, client: Client, job_id: str) -> None:
        self._items: SimpleQueue[Json | Exception] = SimpleQueue()
        self.descriptor = os.eventfd(0, os.EFD_SEMAPHORE | os.EFD_CLOEXEC)
        Thread(target=self._gather, args=(client, job_id), daemon=True).start()

    def _gather(self, client: Client, job_id: str) -> None:
        try:
            with client:
                for job in client.watch(job_id):
                    self._put(job)
        except Exception as error:
            self._put(error)

    def _put(self, item: Json | Exception) -> None:
        self._items.put(item)
        os.eventfd_write(self.descriptor, 1)

    def next(self) -> Json:
        os.eventfd_read(self.descriptor)
        if isinstance(item := self._items.get(), Exception):
            raise item
        return item


class Attachment:
    """Each attempt of the job calls at `door`, as one of `uids`."""

    def __init__(self, door: socket.socket, uids: Collection[int], guard: Guard, *, tty: bool) -> None:
        self._door, self._uids, self._guard, self._tty = door, uids, guard, tty
        self._relay: Relay | None = None
        self._state = "pending"
        self.has_called = False

    def attend(self, news: News, tell: Callable[[Json], None]) -> Json:
        """Returns the finished job."""
        before = signal.signal(signal.SIGWINCH, self._resize)
        try:
            while True:
                ready = self._ready(news)
                self._carry(ready)
                if news.descriptor in ready:
                    job = news.next()
                    if job["state"] in FINISHED:
                        self._see_out(ends_a_line=job["state"] != "succeeded")
                        return job
                    self._state = job["state"]
                    if self._relay and job["state"] != "running":
                        self._relay.start_a_line()
                    tell(job)
                if self._door.fileno() in ready:
                    self._answer()
                self._end_a_lingering_shell()
        except OSError as error:
            if error.errno in (errno.EIO, errno.EPIPE):
                raise Interrupted(signal.SIGHUP if error.errno == errno.EIO else signal.SIGPIPE) from None
            raise
        finally:
            signal.signal(signal.SIGWINCH, before)
            self._hang_up()

    def _resize(self, *_: object) -> None:
        if self._relay:
            self._relay.resize()

    def _ready(self, news: News) -> dict[int, int]:
        wanted = {self._door.fileno(): select.POLLIN, news.descriptor: select.POLLIN}
        if self._tty:
            wanted[KEYBOARD] = 0  # Keys are left for the job, but we hear of a hang-up.
        if (relay := self._relay) and relay.is_open:
            wanted[relay.master] = select.POLLIN | (select.POLLOUT if relay.typed else 0)
            wanted[KEYBOARD] = 0 if relay.typed else select.POLLIN
        poll = select.poll()
        for descriptor, events in wanted.items():
            poll.register(descriptor, events)
        return dict(poll.poll(LONGEST_POLL_MS))

    def _carry(self, ready: Mapping[int, int]) -> None:
        if ready.get(KEYBOARD, 0) & GONE:
            raise Interrupted(signal.SIGHUP)
        if relay := self._relay:
            if KEYBOARD in ready:
                relay.typed = os.read(KEYBOARD, CHUNK)
                if self._state == "suspended" and CTRL_C in relay.typed:  # Or its user would have no way out.
                    raise Interrupted(signal.SIGINT)
            if relay.typed:
                relay.pass_on_keys()
            if relay.master in ready:
                relay.show_output()

    def _answer(self) -> None:
        link, _ = self._door.accept()
        with link, suppress(ConnectionError):  # The attempt may have been stopped since it called.
            if peer_uid(link) not in self._uids:
                return
            self.has_called = True
            if not self._tty:
                socket.send_fds(link, [b"."], [0, 1, 2])
                return
            for master in socket.recv_fds(link, 1, 1)[1]:
                self._see_out(ends_a_line=True)
                self._hang_up()
                self._guard.hold(master)
                self._state = "running"  # The last news may be of the attempt before.
                self._relay = Relay(master)
                self._relay.take_over()
                link.send(b".")

    def _end_a_lingering_shell(self) -> None:
        """It ignores SIGTERM, but not a hang-up. Any other program keeps its terminal through the grace period."""
        if self._state == "stopping" and self._relay and self._relay.is_at_a_prompt():
            self._see_out(ends_a_line=True)
            self._hang_up()
            self._guard.release_terminal()

    def _see_out(self, *, ends_a_line: bool) -> None:
        if self._relay:
            self._relay.show_the_rest()
            if ends_a_line:
                self._relay.start_a_line()

    def _hang_up(self) -> None:
        relay, self._relay = self._relay, None
        if relay:
            relay.give_back()
            os.close(relay.master)
