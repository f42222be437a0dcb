"""Slurm's commands under their bare names. Each is a short script that names this Python, so it needs no PATH."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from dibs.client.errors import DibsError
from dibs.integrations.slurm.dispatch import COMMANDS

# Isolated, so that a job's own PYTHONPATH, PYTHONHOME or files are not imported in place of ours.
_PYTHON = (sys.executable, "-I", "-X", "utf8")
_FIND_DIBS = f"import sys; sys.path.append({str(Path(__file__).parents[3])!a})"
_MARK = "# Made by `dibs slurm link`.\n"


def python_running(module: str) -> list[str]:
    """A command that calls its `main`."""
    return [*_PYTHON, "-c", f"{_FIND_DIBS}; from {module} import main; main()"]


def text_of(name: str) -> str:
    """Not a shell script, since sh drops the functions that bash exports, such as `module`."""
    start = f"from dibs.integrations.slurm.dispatch import run; sys.exit(run({name!r}, sys.argv[1:]))"
    return f"#!/usr/bin/env -S {shlex.join(_PYTHON)}\n{_MARK}{_FIND_DIBS}; {start}\n"


def link(folder: Path) -> None:
    """Replaces links made earlier. If anything else has one of the names, nothing is written."""
    if taken := [name for name in COMMANDS if os.path.lexists(folder / name) and not is_link(folder / name)]:
        message = f"{folder} already has {', '.join(taken)}, which Dibs did not put there. Choose another folder."
        raise DibsError("invalid", message)
    folder.mkdir(parents=True, exist_ok=True)
    for name in COMMANDS:
        draft = folder / f".{name}.{os.urandom(4).hex()}"  # Renamed into place, as a job may be running the old one.
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o755)) as file:
            file.write(os.fsencode(text_of(name)))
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
        return _MARK.encode() in file.read(512)


def path_warning(folder: Path) -> str | None:
    """If a shell would not find the links there."""
    mend = f'export PATH={shlex.quote(str(folder.absolute()))}:"$PATH"'
    if folder.resolve() not in (Path(each).resolve() for each in os.get_exec_path()):
        return f"{folder} is not on your PATH. To put it there: {mend}"
    for name in COMMANDS:
        if (found := shutil.which(name)) and not is_link(Path(found).resolve()):
            return f"{found} comes earlier on your PATH, and would be run instead. To change that: {mend}"
    return None
