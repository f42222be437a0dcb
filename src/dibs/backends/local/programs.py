"""Finds why a program plainly cannot start, while its owner is still there to be told."""

import os
import re
import shlex
from pathlib import Path

from dibs.backends.contract import Program
from dibs.backends.environment import DEFAULT_PATH
from dibs.backends.local.launcher.accounts import NotAllowed
from dibs.backends.programs import problem_anywhere

SHELL_WORDS = frozenset({".", "source", "cd", "export", "exec", "set", "for", "if", "while"})
LONGEST_WORD = 32 * os.sysconf("SC_PAGE_SIZE") - 16  # Linux's MAX_ARG_STRLEN, less what the shim wraps a variable in.
LARGEST_PROGRAM = os.sysconf("SC_ARG_MAX")
_INTERPRETER = re.compile(rb"#![ \t]*(\S+)")


def problem_with(program: Program, *, command_may_appear: bool) -> str | None:
    problem = _text_problem(program) or _size_problem(program) or _directory_problem(program.directory)
    return problem if problem or command_may_appear else _command_problem(program)


def cannot_run(error: NotAllowed) -> str:
    return f"The job cannot run: {error}."


def _closed_folder_above(path: Path) -> Path | None:
    """What lies behind one would otherwise seem not to exist."""
    parents = (*path.parents, *Path(os.path.realpath(path)).parents)  # A virtual environment's Python is a link.
    closed = (above for above in parents if os.access(above, os.F_OK) and not os.access(above, os.X_OK))
    return next((above for above in closed if above.is_dir()), None)


def _text_problem(program: Program) -> str | None:
    if problem := problem_anywhere(program):
        return problem
    text = "".join([program.directory, *program.command, *program.environment, *program.environment.values()])
    try:
        if b"\0" not in text.encode(errors="surrogateescape"):
            return None
    except UnicodeEncodeError:
        pass
    return "The command, directory or environment holds a NUL or half of a surrogate pair. Take it out."


def _size_problem(program: Program) -> str | None:
    texts = [*program.command, *map("=".join, program.environment.items())]
    sizes = [len(text.encode(errors="surrogateescape")) for text in texts]
    if (longest := max(sizes)) > LONGEST_WORD:
        return f"An argument or variable has {longest:,} bytes, and Linux passes on {LONGEST_WORD:,}. Use a file."
    if (total := sum(sizes)) > LARGEST_PROGRAM:
        return f"The command and environment have {total:,} bytes, and Linux passes on {LARGEST_PROGRAM:,}. Use a file."
    return None


def _directory_problem(directory: str) -> str | None:
    if not directory.startswith("/"):
        return f"The directory {directory!r} is relative. Give its full path."
    if os.access(f"{directory}/", os.X_OK):
        return None
    if not os.access(directory, os.F_OK):
        if closed := _closed_folder_above(Path(directory)):
            return f"The directory {directory} is in {closed}, which the job's user may not enter. Submit from another."
        return f"The directory {directory} does not exist. Create it, or submit from another one."
    if not Path(directory).is_dir():
        return f"{directory} is not a directory. Give the directory that the job should start in."
    return f"The directory {directory} is closed to the job's user. Change its permissions, or submit from another."


def _command_problem(program: Program) -> str | None:
    name = program.command[0]
    search = [""] if "/" in name else program.environment.get("PATH", DEFAULT_PATH).split(":")
    candidates = (os.path.join(program.directory, entry, name) for entry in search)
    found = []
    for path in (path for path in candidates if os.access(path, os.F_OK)):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return interpreter_problem(path, program.directory)
        found.append(Path(path))
    if found and found[0].is_dir():
        return f"{found[0]} is a directory, not a program. Name the program to run."
    if found:
        return f"{found[0]} is not executable. Run `chmod +x {shlex.quote(str(found[0]))}`, or name its interpreter."
    if len(name.split()) > 1:
        return (
            f"There is no program called {name!r}. Give the command as separate words, "
            f"or let a shell read it: -- sh -c {shlex.quote(name)}"
        )
    if name in SHELL_WORDS or re.match(r"\w+=", name):
        line = shlex.quote(" ".join(program.command))
        return f"Only a shell understands {name!r}. Let one read the line: -- sh -c {line}"
    if "/" in name:
        if closed := _closed_folder_above(Path(program.directory, name)):
            return f"The program {name} is in {closed}, which the job's user may not enter. Move it elsewhere."
        return f"The program {Path(program.directory, name)} does not exist. Check its path."
    if os.access(Path(program.directory, name), os.F_OK):
        return f"{name!r} is not on the job's PATH. To run the file in {program.directory}, write ./{name}."
    return f"The command {name!r} was not found on the job's PATH. Check its spelling, or give its full path."


def interpreter_problem(path: str, directory: str) -> str | None:
    """The kernel would blame the script itself for a missing interpreter."""
    if not os.access(path, os.R_OK):
        return None
    with open(path, "rb", buffering=0) as file:
        first_line = file.read(256).partition(b"\n")[0]
    if (named := _INTERPRETER.match(first_line)) is None:
        return None
    script = Path(path)
    if first_line.endswith(b"\r"):
        return f"{script} has Windows line endings, which break its #! line. Save it with LF, or name its interpreter."
    if not os.access(Path(directory, interpreter := os.fsdecode(named[1].partition(b"\0")[0])), os.F_OK):
        closed = _closed_folder_above(Path(directory, interpreter))
        trouble = f"is in {closed}, closed to the job's user" if closed else "does not exist"
        return f"{script} asks for the interpreter {interpreter}, which {trouble}. Correct its first line."
    return None
