"""Copies a task's output from its node. A stream for each job would use up Nomad's connections, so it polls."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dibs.backends.engines.kept_logs import KeptLog
from dibs.backends.nomad.api import Api, Json, NomadError
from dibs.backends.nomad.script import TRAILER
from dibs.core.text.units import MIB

FOLDER = "alloc/logs"
OVERTAKEN = b"\n[dibs: Nomad dropped some output here before it could be copied]\n"


class Files:
    """An allocation's log files at one moment."""

    def __init__(self, api: Api, allocation: Json, sizes: Mapping[str, int]) -> None:
        self._api, self._allocation, self._sizes = api, allocation, sizes

    @classmethod
    async def of(cls, api: Api, allocation: Json) -> "Files | None":
        """None if the node has cleared them away."""
        listed = await api.get(f"client/fs/ls/{allocation['ID']}", node=allocation["NodeID"], path=FOLDER)
        return None if listed is None else cls(api, allocation, {each["Name"]: each["Size"] for each in listed})

    def sizes_of(self, stream: str) -> dict[int, int]:
        """By the number that Nomad gives each file as it rotates them."""
        parts = ((name.rpartition("."), size) for name, size in self._sizes.items())
        return {int(number): size for (stem, _, number), size in parts if stem == stream and number.isdecimal()}

    async def read(self, name: str, offset: int, count: int) -> bytes:
        path, allocation = f"{FOLDER}/{name}", self._allocation
        data = await self._api.read(
            f"client/fs/readat/{allocation['ID']}", node=allocation["NodeID"], path=path, offset=offset, limit=count
        )
        # Nomad sends an error in place of the data, with status 200.
        if len(data) != count or data.endswith(f"{path}: no such file or directory".encode()):
            raise NomadError(f"Nomad could not read {path}.")
        return data


class Stream(ABC):
    def __init__(self, name: str, number: int = 0, offset: int = 0) -> None:
        self._name, self._number, self._offset = name, number, offset

    async def pull(self, files: Files) -> bool:
        """Whether there was anything new."""
        before, sizes = (self._number, self._offset), files.sizes_of(self._name)
        for number in sorted(each for each in sizes if each >= self._number):
            if number > self._number:
                missed = self._number not in sizes or number > self._number + 1
                self._number, self._offset = number, 0
                self._next_file(missed=missed)
            while (left := sizes[number] - self._offset) > 0:
                data = await files.read(f"{self._name}.{number}", self._offset, min(left, MIB))
                taken = self._take(data, is_last=number == max(sizes) and left == len(data))
                self._offset += taken
                if taken < len(data):
                    break
        return (self._number, self._offset) != before

    @abstractmethod
    def _take(self, data: bytes, *, is_last: bool) -> int:
        """How much of it is dealt with. The rest is read again."""

    @abstractmethod
    def _next_file(self, *, missed: bool) -> None: ...


class Log(Stream):
    """The place to carry on from follows from the kept log's length, so no crash can lose or repeat a byte."""

    def __init__(self, task: str, kept: KeptLog, bookmark: Path) -> None:
        self._kept, self._bookmark = kept, bookmark
        number, self._file_began, self.is_whole = 0, 0, False
        with suppress(FileNotFoundError, ValueError):
            number, self._file_began, self.is_whole = json.loads(bookmark.read_text())
        super().__init__(f"{task}.stdout", number, max(0, kept.written - self._file_began))

    async def pull(self, files: Files) -> bool:
        return not self.is_whole and await super().pull(files)

    def close(self, remark: str | None = None) -> None:
        if not self.is_whole:
            self.is_whole = True
            self._kept.append(f"\n[dibs: {remark}]\n".encode() if remark else b"")
            self._save()

    def _take(self, data: bytes, *, is_last: bool) -> int:
        start = data.rfind(TRAILER[:1], -len(TRAILER))
        held = data[start:] if is_last and start >= 0 and TRAILER.startswith(data[start:]) else b""
        self._kept.append(data[: len(data) - len(held)])
        if held == TRAILER:
            self.close()
        return len(data) - len(held)

    def _next_file(self, *, missed: bool) -> None:
        self._kept.append(OVERTAKEN if missed else b"")
        self._file_began = self._kept.written
        self._save()

    def _save(self) -> None:
        self._bookmark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._bookmark.with_suffix(".new")
        draft.write_text(json.dumps([self._number, self._file_began, self.is_whole]))
        draft.replace(self._bookmark)
