"""The checks of a home and a machine, on real folders."""

import getpass
import os
import shutil
import subprocess

import pytest

from dibs.backends.local.launcher.hierarchy import UNIFIED, Place
from dibs.core.text.units import GIB, MIB
from dibs.home import Home
from dibs.server.doctor import machine


@pytest.mark.parametrize(("mode", "words"), [(0o777, "Others may change"), (0o755, "Others may read dibs.db")])
def test_a_home_that_is_too_open_is_mended_by_its_fix(tmp_path, mode, words):
    home = Home(tmp_path / "my home")
    home.create()
    home.database.touch()
    home.database.chmod(0o644)
    assert list(machine.about_permissions(home, shared=False)) == []
    home.path.chmod(mode)
    found = next(machine.about_permissions(home, shared=False))
    assert words in found["message"]
    subprocess.run(found["fix"], shell=True, check=True)
    assert list(machine.about_permissions(home, shared=False)) == []


def test_a_home_that_cannot_be_made_or_used(tmp_path):
    (tmp_path / "file").touch()
    [found] = machine.about_permissions(Home(tmp_path / "file" / "home"), shared=False)
    assert "cannot be made" in found["message"]
    (tmp_path / "closed").mkdir(mode=0o500)
    [found] = machine.about_permissions(Home(tmp_path / "closed"), shared=False)
    assert "keeps out those who need it" in found["message"]


def test_a_home_of_someone_elses(tmp_path):
    if os.geteuid() == 0:
        os.chown(tmp_path, 54321, -1)
    found = next(machine.about_permissions(Home(tmp_path if os.geteuid() == 0 else tmp_path.parents[-1]), shared=False))
    assert f"and not to {getpass.getuser()}" in found["message"]


def test_a_shared_home_behind_a_closed_folder(tmp_path):
    tmp_path.chmod(0o700)
    found = machine.about_permissions(Home(tmp_path / "home"), shared=True)
    assert any(each["message"].startswith(f"{tmp_path} keeps other users out") for each in found)


@pytest.mark.parametrize(("kind", "levels"), [("nfs4", ["problem"]), ("tmpfs", ["warning"]), ("ext4", [])])
def test_the_file_system_is_that_of_the_nearest_mount_past_any_link(tmp_path, kind, levels):
    (tmp_path / "link").symlink_to(tmp_path / "mount" / "ada")
    found = machine.about_file_system(tmp_path / "link", {"/": "lustre", str(tmp_path / "mount"): kind})
    assert [each["level"] for each in found] == levels


def test_a_disk_that_is_filling(tmp_path):
    levels = [machine.about_room(tmp_path, free)["level"] for free in (5 * GIB, 500 * MIB, 5 * MIB)]
    assert levels == ["ok", "warning", "problem"]


def test_missing_and_unfit_tools(tmp_path):
    for tool in machine.SHIM_TOOLS:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    assert machine.about_tools(str(tmp_path), shared=False)["level"] == "ok"
    assert machine.about_tools(str(tmp_path), shared=True)["fix"] == "Install util-linux."
    (tmp_path / "env").unlink()
    assert machine.about_tools(str(tmp_path), shared=False)["message"] == "Jobs cannot start without env."
    (tmp_path / "env").symlink_to(shutil.which("false"))
    assert "env has no -S" in machine.about_tools(str(tmp_path), shared=False)["message"]


def test_only_a_server_in_a_login_needs_lingering(tmp_path):
    login = f"0::/user.slice/user-{os.geteuid()}.slice/session-3.scope\n"
    assert [each["fix"] for each in machine.about_lingering(login, tmp_path)] == [
        f"loginctl enable-linger {getpass.getuser()}"
    ]
    assert list(machine.about_lingering("0::/system.slice/dibs.service\n", tmp_path)) == []
    (tmp_path / getpass.getuser()).touch()
    assert list(machine.about_lingering(login, tmp_path)) == []


@pytest.mark.parametrize(
    ("controllers", "words"), [([], "No cgroups are mounted"), ([UNIFIED], "not delegated"), ([UNIFIED, "cpu"], "v1")]
)
def test_the_remedy_fits_the_kind_of_cgroups(controllers, words):
    assert words in machine.cgroup_remedy(dict.fromkeys(controllers, Place("/sys/fs/cgroup", "/sys/fs/cgroup")))
