"""Running a job on the caller's terminal or streams."""

import os
import pwd
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import NamedTuple, NoReturn, Unpack

from dibs.client import Client
from dibs.client.calls import Options
from dibs.client.jobs import FINISHED, exit_status
from dibs.integrations.terminal import in_job
from dibs.integrations.terminal.attachment import Attachment, Interrupted, Json, News
from dibs.integrations.terminal.checking import check_place, check_request
from dibs.integrations.terminal.guard import Guard

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Ending(NamedTuple):
    """`caught` is the signal for which the job was cancelled, or 0."""

    job: Json
    caught: int

    @property
    def status(self) -> int:
        """For the caller to exit with."""
        if self.caught:
            return 128 + self.caught
        return exit_status(self.job)


def run_attached(
    client: Client, command: Sequence[str], *, tty: bool, tell: Callable[[Json], None], **options: Unpack[Options]
) -> Ending:
    """Runs a job on a terminal that is joined to ours, or else with our three standard streams, until it has finished.

    `tell` gets the job as submitted, with its `notices`, and then whenever its state or reason changes short of the
    end. The job is cancelled if this process is interrupted or dies. Call it from the main thread, with no other.
    """
    _fill_closed_streams()
    check_request(options, tty=tty)
    rehearsal = client.dry_run(command, **options)  # The server sees the real command only here.
    check_place(client, rehearsal)
    options["name"] = rehearsal["name"]
    address = f"dibs-{os.urandom(8).hex()}"
    python = os.path.realpath(sys.executable)  # So that the server can say if the job's user cannot reach it.
    caller = [python, "-IS", in_job.__file__, "tty" if tty else "streams", str(os.geteuid()), address]
    with socket.socket(socket.AF_UNIX) as door, _ending_signals() as interruptibly:
        door.bind(f"\0{address}")
        door.listen()
        job: Json = client.submit([*caller, *command], **options)
        with closing(Guard(client, job["id"])) as guard:
            news, caught, tell = News(client, job["id"]), 0, _without_repeats(tell)
            attachment = Attachment(door, _uids_of(job["user"]), guard, tty=tty)
            try:
                with interruptibly():
                    tell(job)
                    job = attachment.attend(news, tell)
                guard.dismiss()
            except Interrupted as interruption:
                caught = interruption.number
        if caught:
            with suppress(Interrupted, OSError), interruptibly():  # A second signal leaves before it has stopped.
                for found in client.watch(job["id"]):
                    tell(job := found)
    if job["attempts"] and not (attachment.has_called or caught):
        sys.stderr.buffer.writelines(client.logs(job["id"]))  # It says why.
    return Ending(job, caught)


def _without_repeats(tell: Callable[[Json], None]) -> Callable[[Json], None]:
    """The figures in a reason may change every second."""
    told = None

    def tell_if_new(job: Json) -> None:
        nonlocal told
        gist = job["state"], job["reason"] and job["reason"]["code"]
        if told is None or (gist != told and job["state"] not in FINISHED):
            told = gist
            tell(job)

    return tell_if_new


def _fill_closed_streams() -> None:
    """Or a socket of ours would get the number of one, and be handed to the job."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _uids_of(user: str) -> set[int]:
    """The job's user is not ours when we act as another, and need have no account when it is."""
    try:
        return {os.geteuid(), pwd.getpwnam(user).pw_uid}
    except KeyError:
        return {os.geteuid()}


@contextmanager
def _ending_signals() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Holds them back, from new threads too, except within the context that it gives. There they raise Interrupted."""
    heeded = [number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]

    def interrupt(number: int, _: object) -> NoReturn:
        signal.pthread_sigmask(signal.SIG_BLOCK, heeded)  # A second must not cut short the clearing up.
        raise Interrupted(number)

    @contextmanager
    def interruptibly() -> Iterator[None]:
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, heeded)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, heeded)

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, heeded)
    handlers = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield interruptibly
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
