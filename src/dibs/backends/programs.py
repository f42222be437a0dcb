"""The programs that no back end can start."""

from dibs.backends.contract import Program

NO_COMMAND = "There is no command. Put one after --, as in: dibs run -- python train.py"


def problem_anywhere(program: Program) -> str | None:
    if not program.command or not program.command[0]:
        return NO_COMMAND
    for name in program.environment:
        if not name or "=" in name:
            return f"{name!r} cannot be the name of an environment variable. Use a name without '='."
    return None
