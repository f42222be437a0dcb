"""Copies a container's time-stamped log into a kept one, and finds its place again when it is sent a second time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dibs.backends.engines.kept_logs import KeptLog

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[-+]\d\d:\d\d)) ")
LONGEST_STAMP = 36
GAP = b"\n[dibs: some output may be missing here: the node rotated its log while it was not being read]\n"


class Transcript:
    """Its place is a line's stamp and where that line begins in the kept log. The kubelet always sends the same bytes
    from there on, so a place that was saved before a crash still says how many to pass over."""

    def __init__(self, log: KeptLog, place_file: Path) -> None:
        self._log, self._place_file = log, place_file
        self._stamp, self._offset, self._latest = b"", 0, b""  # Output and errors may be a little out of order.
        with suppress(OSError, ValueError):
            stamp, offset, latest = place_file.read_bytes().split()
            self._stamp, self._offset, self._latest = stamp, int(offset), latest
        self.rewind()

    def rewind(self) -> str | None:
        """Before each reading. Returns the time to ask from."""
        self._rest, self._in_line = b"", False
        self._is_seeking, self._position = bool(self._stamp), self._offset
        if not self._stamp:
            return None
        since = datetime.fromisoformat(self._stamp.decode()).astimezone(UTC) - timedelta(seconds=1)
        return since.strftime("%Y-%m-%dT%H:%M:%SZ")

    def take(self, chunk: bytes) -> None:
        *lines, last = (self._rest + chunk).split(b"\n")
        pieces, self._rest = [line + b"\n" for line in lines], b""
        if (self._in_line and not lines) or _STAMP.match(last):
            pieces.append(last)
        else:
            self._rest = last[-LONGEST_STAMP:]  # Perhaps the start of a stamp.
        output: list[bytes] = []
        for piece in pieces:
            if text := self._text_of(piece, output):
                output.append(text)
                self._position += len(text)
        text = b"".join(output)
        if (fresh := self._position - self._log.written) > 0 and text:
            self._log.append(text[-fresh:])
            self._save_place()

    def remark(self, sentence: str) -> None:
        """Only at the end."""
        with suppress(OSError):  # A full disk must not keep its exit from being reported.
            self._log.append(f"\n[dibs: {sentence}]\n".encode())

    def _text_of(self, piece: bytes, output: list[bytes]) -> bytes:
        if not self._in_line:
            if (stamped := _STAMP.match(piece)) is None:  # The kubelet's own complaints come in the same stream.
                return b""
            self._begin_line(stamped[1], output)
            piece = piece[stamped.end() :]
        self._in_line = not piece.endswith(b"\n")
        return b"" if self._is_seeking else piece

    def _begin_line(self, stamp: bytes, output: list[bytes]) -> None:
        if self._is_seeking and stamp == self._stamp:
            self._is_seeking = False
        elif self._is_seeking and stamp > self._latest:
            output.append(GAP)
            self._is_seeking, self._position = False, self._log.written + len(GAP)
        if not self._is_seeking and stamp != self._stamp:
            self._stamp, self._offset, self._latest = stamp, self._position, max(stamp, self._latest)

    def _save_place(self) -> None:
        draft = self._place_file.with_suffix(".draft")
        draft.write_bytes(b"%s %d %s" % (self._stamp, self._offset, self._latest))
        draft.replace(self._place_file)
