"""What an executor's job runs: one call, whose outcome it leaves in the folder that it is given."""

import faulthandler
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from dibs.integrations.executor.exchange import Call, load_function
from dibs.integrations.extras import require_extra


def main(folder: Path) -> None:
    faulthandler.enable()  # So that a crash in compiled code leaves its place in the log.
    require_extra(sys.executable, "executor")  # Now, or the call would run and its result be lost.
    if not folder.is_dir():
        sys.exit(
            f"There is no {folder} here. Either its executor has finished with it, or this node does not share it: "
            "give Executor a `folder` that every node can reach."
        )
    if not os.access(folder, os.W_OK | os.X_OK):
        sys.exit(f"{folder} is closed to this job's user. An executor's jobs have to run as whoever makes the calls.")
    call = Call(folder, int(os.environ.get("DIBS_TASK_ID", 0)))
    if not call.take():
        sys.exit("The call was cancelled before it began.")
    try:
        _run(call)
    except BaseException as error:
        ours = error.__traceback__
        while ours and ours.tb_frame.f_globals is globals():
            ours = ours.tb_next
        text = "".join(traceback.format_exception(type(error), error, ours))
        with suppress(Exception):  # If it cannot be pickled, its traceback is there all the same.
            call.answer(error, text)
        sys.exit(text.rstrip())


def _run(call: Call) -> None:
    function = load_function(call.folder, sys.path)
    arguments, keywords = call.arguments()
    result = function(*arguments, **keywords)
    try:
        call.answer(result)
    except Exception as error:
        error.add_note("The function returned, but its result could not be pickled and saved.")
        raise


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
