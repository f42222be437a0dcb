"""`dibs.Executor`, for ordinary users of a shared server."""

import os
import shutil
from pathlib import Path

import pytest

import dibs


@pytest.fixture(scope="module")
def python(lab):
    """One that every user can run, with a copy of Dibs."""
    shutil.copytree(Path(dibs.__file__).parent, lab.folder / "source/dibs")
    path = lab.install("python", "MODULE") / "python"
    path.write_text(
        path.read_text().replace("-m MODULE", "").replace("PYTHONPATH=", f"PYTHONPATH={lab.folder}/source:")
    )
    return path


def test_calls_run_as_their_user_and_leave_nothing(lab, python):
    ada = lab.as_user(lab.ada)
    said = ada.python(f"import dibs, os; print(dibs.Executor(python='{python}').submit(os.getuid).result())")
    assert said == (f"{ada.account.pw_uid}\n", "")
    assert list((ada.work / ".cache/dibs/executor").iterdir()) == []


def test_a_call_made_as_someone_else_says_why_it_cannot_run(lab, python):
    executor = dibs.Executor(client=lab.as_user(lab.bo).client, folder=lab.folder, python=python, directory="/")
    with executor, pytest.raises(dibs.JobFailed, match="have to run as whoever makes the calls"):
        executor.submit(os.getuid).result()
