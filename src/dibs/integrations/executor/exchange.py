"""The folder through which a function, its calls and their outcomes pass between an executor and its jobs."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def _write(path: Path, plain: object, anything: object) -> None:
    """The plain part can be read even when the rest cannot."""
    from dibs.integrations.executor.pickler import Pickler  # It needs an extra, and `from dibs import *` must not.

    with path.open("wb") as file:
        pickle.dump(plain, file)
        Pickler(file).dump(anything)


def save_function(folder: Path, function: Callable[..., object], search_path: Sequence[str]) -> None:
    _write(folder / "function", search_path, function)


def load_function(folder: Path, search_path: list[str]) -> Any:
    """Puts the caller's folders at the front of `search_path` first, since the function may be in one of them."""
    with (folder / "function").open("rb") as file:
        search_path[:] = dict.fromkeys([*pickle.load(file), *search_path])
        return pickle.load(file)


class Call(NamedTuple):
    """Its job renames its file and a cancellation removes it, so exactly one of the two comes first."""

    folder: Path
    number: int

    def _file(self, kind: str) -> Path:
        return self.folder / f"{self.number}.{kind}"

    def offer(self, arguments: Arguments) -> None:
        _write(self._file("offered"), None, arguments)

    def withdraw(self) -> bool:
        try:
            self._file("offered").unlink()
        except FileNotFoundError:
            return not self.is_taken
        return True

    def take(self) -> bool:
        """A later attempt of the same job takes it again."""
        self._file("outcome").unlink(missing_ok=True)
        try:
            self._file("offered").rename(self._file("taken"))
        except FileNotFoundError:
            return self.is_taken
        return True

    @property
    def is_taken(self) -> bool:
        return self._file("taken").exists()

    def arguments(self) -> Arguments:
        arguments: Arguments = _second_part(self._file("taken"))
        return arguments

    def answer(self, value: object, traceback: str | None = None) -> None:
        """With a traceback, the value is what was raised."""
        _write(self._file("outcome"), traceback, value)

    @property
    def is_answered(self) -> bool:
        return self._file("outcome").exists()

    def traceback(self) -> str | None:
        with self._file("outcome").open("rb") as file:
            text: str | None = pickle.load(file)
        return text

    def value(self) -> Any:
        return _second_part(self._file("outcome"))

    def remove(self) -> None:
        for kind in ("offered", "taken", "outcome"):
            self._file(kind).unlink(missing_ok=True)


def _second_part(path: Path) -> Any:
    with path.open("rb") as file:
        pickle.load(file)
        return pickle.load(file)


def call_each(function: Callable[..., object], chunk: Sequence[Sequence[object]]) -> list[object]:
    return [function(*arguments) for arguments in chunk]
