"""Slurm's commands under their bare names. Each is a two-line script that names this Python, so it needs no PATH."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from dibs.client.errors import DibsError
from dibs.integrations.slurm.dispatch import COMMANDS

_HEAD = b"#!/bin/sh\n# Made by `dibs slurm link`.\n"
_IMPORT_ROOT = str(Path(__file__).parents[3])
_START = "import sys; sys.path.append(sys.argv.pop(1)); from dibs.integrations.slurm.dispatch import main; main()"


def command_line(name: str) -> list[str]:
    """Isolated, so that a job's own PYTHONPATH, PYTHONHOME or files are not imported in place of ours."""
    return [sys.executable, "-I", "-X", "utf8", "-c", _START, _IMPORT_ROOT, name]


def link(folder: Path, names: tuple[str, ...] = COMMANDS) -> None:
    """Replaces links made earlier. If anything else has one of the names, nothing is written."""
    if taken := [name for name in names if os.path.lexists(folder / name) and not is_link(folder / name)]:
        message = f"{folder} already has {', '.join(taken)}, which Dibs did not put there. Choose another folder."
        raise DibsError("invalid", message)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        draft = folder / f".{name}.{os.urandom(4).hex()}"  # Renamed into place, as a job may be running the old one.
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o755)) as file:
            file.write(_HEAD + os.fsencode(f'exec {shlex.join(command_line(name))} "$@"\n'))
        draft.replace(folder / name)


def unlink(folder: Path) -> list[str]:
    """Removes only what `link` made, and returns their names."""
    ours = [name for name in COMMANDS if is_link(folder / name)]
    for name in ours:
        (folder / name).unlink()
    return ours


def is_link(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD


def path_warning(folder: Path) -> str | None:
    """If a shell would not find the links there."""
    mend = f'export PATH={shlex.quote(str(folder.absolute()))}:"$PATH"'
    if folder.resolve() not in (Path(each).resolve() for each in os.get_exec_path()):
        return f"{folder} is not on your PATH. To put it there: {mend}"
    for name in COMMANDS:
        if (found := shutil.which(name)) and not is_link(Path(found).resolve()):
            return f"{found} comes earlier on your PATH, and would be run instead. To change that: {mend}"
    return None
