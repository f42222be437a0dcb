"""Dibs as people get it: built, and installed away from this checkout."""

import ast
import json
import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.web.browser import Visitor

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOADED_BY_UVICORN = {"httptools"}
PAGES = ("/", "/jobs", "/jobs/1", "/start", "/services", "/projects", "/usage", "/admin/policy")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def names_in(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def checked_out():
    """What a commit of this working tree would hold."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    return {name for name in listed if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is made from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


def test_the_archives_hold_all_of_the_source_and_nothing_else(built):
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        in_sdist = {name.partition("/")[2] for name in sdist.getnames()}
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert in_sdist == checked_out() | {"PKG-INFO"}
    assert in_wheel == {name.removeprefix("src/") for name in checked_out() if name.startswith("src/")}
    assert {"dibs/py.typed", "snakemake_executor_plugin_dibs/__init__.py"} <= in_wheel


def test_every_plain_dependency_is_used():
    nodes = [node for path in ROOT.glob("src/dibs/**/*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    owners = packages_distributions()
    used = names_in(owner for module in modules for owner in owners.get(module.partition(".")[0], ()))
    assert names_in(PROJECT["dependencies"]) - used == LOADED_BY_UVICORN


def repository_in(folder):
    """Of this working tree, whether or not it has been committed."""
    git = ["git", "--git-dir", folder, "--work-tree", ROOT, "-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    run("git", "init", "--bare", folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--message", "All of it", cwd=ROOT)
    return f"git+{folder.as_uri()}"


def check_it_works(venv, folder):
    folder.mkdir()
    environment = {"PATH": f"{venv}/bin:/usr/bin:/bin", "HOME": str(folder), "DIBS_HOME": str(folder / "state")}
    outside = {"cwd": folder, "env": environment}
    try:
        assert run("dibs", "run", "--", "echo", "héllo", **outside) == "héllo\n"
        link = run("python", "-c", "from dibs import *; print(Client().pages_link())", **outside).strip()
        visitor = Visitor(link)
        visitor.get(link.partition(visitor.host)[2])
        pages = [visitor.get(path) for path in PAGES]
        assert [(page.path, page.status) for page in pages] == [(path, 200) for path in PAGES]
        parts = {path for page in pages for path in re.findall(r'(?:href|src)="(/static/[^"]+)"', page.html)}
        answers = {(part.status, part.headers.get_content_type()) for part in map(visitor.get, parts)}
        assert answers == {(200, "text/css"), (200, "text/javascript"), (200, "image/svg+xml")}
    finally:
        run("dibs", "server", "stop", **outside)
    assert run("python", "-c", "import dibs; print(dibs.__file__)", **outside).startswith(str(venv))
    lacking = subprocess.run(["python", "-c", "import dibs; dibs.Executor()"], capture_output=True, **outside)
    assert b"pip install '.[executor]'" in lacking.stderr


@pytest.mark.timeout(600)
def test_a_plain_install_works_from_the_wheel_and_from_git_and_has_no_extra(built, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pinned = os.environ | {"PIP_CONSTRAINT": str(ROOT / "constraints.txt")}

    def pip(*arguments):
        return run(sys.executable, "-m", "pip", "--python", venv, *arguments, cwd=tmp_path, env=pinned)

    pip("install", "--no-compile", built[1])
    installed = names_in(each["name"] for each in json.loads(pip("list", "--format=json")))
    extras = names_in(each for extra in PROJECT["optional-dependencies"].values() for each in extra)
    assert installed & extras == {"dibs"}  # `dev` names Dibs itself.
    check_it_works(venv, tmp_path / "from-wheel")

    pip("uninstall", "--yes", "dibs")
    assert not (venv / "bin/dibs").exists()
    pip("install", "--no-compile", repository_in(tmp_path / "dibs.git"))
    check_it_works(venv, tmp_path / "from-git")
