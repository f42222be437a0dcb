"""The commands as whole processes: by `dibs NAME`, and under their bare names."""

import os
import subprocess

from dibs.integrations.slurm.dispatch import COMMANDS


def test_a_link_needs_no_path_and_imports_nothing_of_its_callers(site):
    folder = site.work / "my café's bin"
    (site.work / "json.py").write_text("raise SystemExit(9)")
    job = site.submit(["true"], suspended=True)
    site.dibs("slurm", "link", folder)
    bare = {"DIBS_HOME": str(site.home), "PATH": "/nowhere", "PYTHONPATH": str(site.work), "PYTHONHOME": "/nowhere"}

    result = subprocess.run([folder / "squeue", "-ho", "%i"], env=bare, cwd=site.work, capture_output=True, check=True)

    assert result.stdout == f"{job}\n".encode()
    assert sorted(path.name for path in folder.iterdir()) == list(COMMANDS)


def test_linking_says_when_the_shell_would_not_find_the_links(site):
    ours, real = site.work / "bin", site.work / "real"
    real.mkdir()
    (real / "sinfo").touch(0o755)

    def warning(*path):
        return site.dibs("slurm", "link", ours, env={"PATH": os.pathsep.join(map(str, path))}).stderr

    assert warning(real).startswith(f"{ours} is not on your PATH.")
    assert warning(real, ours).startswith(f"{real}/sinfo comes earlier on your PATH")
    assert warning(ours, real) == ""


def test_someone_elses_files_are_neither_overwritten_nor_removed(site):
    (site.work / "sinfo").write_text("real")
    (site.work / "srun").symlink_to("gone")

    assert "already has sinfo, srun" in site.refusal("slurm", "link", ".")
    assert sorted(path.name for path in site.work.iterdir()) == ["sinfo", "srun"]

    assert "sinfo" in site.json("slurm", "link", "bin")["linked"]
    (site.work / "sinfo").replace(site.work / "bin" / "sinfo")
    assert site.json("slurm", "unlink", "bin")["removed"] == [
        "sacct",
        "sbatch",
        "scancel",
        "scontrol",
        "squeue",
        "srun",
    ]
    assert {path.name: path.read_text() for path in (site.work / "bin").iterdir()} == {"sinfo": "real"}


def test_dibs_leaves_every_option_to_the_command(site):
    assert site.dibs("squeue", "-h").stdout == ""
    assert site.dibs("sinfo", "--version").stdout == "slurm 22.05.8\n"
    assert "--noheader" in site.dibs("sacct", "--help").stdout
    assert "cannot act as another user" in site.refusal("--as", "nobody", "scancel", "--me", status=2)


def test_a_name_that_the_terminal_cannot_show_is_escaped(site):
    site.submit(["true"], name="café", suspended=True)

    assert site.dibs("squeue", "-ho", "%j", env={"PYTHONIOENCODING": "ascii"}).stdout == "caf\\xe9\n"


def test_a_closed_pipe_is_no_error(site):
    reading, writing = os.pipe()
    os.close(reading)

    assert site.dibs("squeue", stdout=writing, status=141).stderr == ""
    os.close(writing)
