"""A shared server and real Unix users, all of them gone afterwards."""

import fcntl
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from dibs import Client
from tests.site import DIBS, PATIENCE, Site

FLAGS = ("--shared", "--cpu", "32", "--memory", "128Gi", "--gpu", "2")
# This Python may be installed where only root can read it.
READ_ANYTHING = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


class Member(Site):
    """`dibs`, `json` and `refusal` really run as the user. `client`, and all that uses it, is root acting as them."""

    def __init__(self, site, name):
        self.name, self.account = name, pwd.getpwnam(name)
        self.home, self.work = site.home, Path(self.account.pw_dir)
        own = {"HOME": self.account.pw_dir, "USER": name, "LOGNAME": name, "PATH": "/usr/local/bin:/usr/bin:/bin"}
        self.environment = site.environment | own
        self.client = Client(f"unix:{site.home / 'socket'}", acting_as=name)
        self._become = ["setpriv", f"--reuid={name}", f"--regid={self.account.pw_gid}", "--init-groups"]

    def spawn(self, *arguments, env=None, **options):
        return self._popen([*READ_ANYTHING, DIBS, *arguments], env, **options)

    def python(self, program):
        return self._popen([*READ_ANYTHING, sys.executable, "-c", program], None).communicate(timeout=PATIENCE)

    def shell(self, script):
        """Runs with nothing but the user's own rights, to find out what they cannot do."""
        process = self._popen(["sh", "-c", script], None)
        output = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(script, process.returncode, *output)

    def _popen(self, words, env, **options):
        how = {"cwd": self.work, "encoding": "utf-8", "errors": "surrogateescape", "stdin": subprocess.DEVNULL}
        how |= dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | options
        return subprocess.Popen([*self._become, *map(str, words)], env=self.environment | (env or {}), **how)

    def close(self):
        self.client.close()


class Lab:
    """`site` is root's view. `ada`, `bo`, `cy` and `dee` are user names, and `unix_group` holds bo alone."""

    def __init__(self, cleanup):
        self._cleanup, self._suffix, self._members = cleanup, os.urandom(3).hex(), {}
        self.folder = Path(tempfile.mkdtemp(prefix="dibs-lab-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, self.folder)
        self.folder.chmod(0o755)
        self.unix_group = f"imaging-{self._suffix}"
        _change_accounts("groupadd", self.unix_group)
        cleanup.callback(_change_accounts, "groupdel", self.unix_group)
        self.ada, self.cy, self.dee = map(self._add_user, ("ada", "cy", "dee"))
        self.bo = self._add_user("bo", "--groups", self.unix_group)
        self.site = cleanup.enter_context(closing(Site(self.folder)))
        self.site.start(*FLAGS)

    def as_user(self, name):
        """The user works in their own home directory, which nobody else may enter."""
        if name not in self._members:
            self._members[name] = self._cleanup.enter_context(closing(Member(self.site, name)))
        return self._members[name]

    def restart(self):
        self.site.dibs("server", "stop")
        self.site.start(*FLAGS, policy=None)

    def install(self, program, module):
        """Lets every user run a module of this Python's as a program, and returns that program's folder.

        This Python may be where only root can reach it, so the server gets mounts of its own that show it to all.
        """
        python, venv, programs = (self.folder / name for name in ("python", "venv", "bin"))
        for folder in (python, venv, programs):
            folder.mkdir()
        packages = venv / Path(sysconfig.get_path("purelib")).relative_to(sys.prefix)
        interpreter = python / Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
        (programs / program).write_text(f"""#!/bin/sh
            export PYTHONHOME={python} LD_LIBRARY_PATH={python}/lib PYTHONPATH={packages}
            export JUPYTERLAB_DIR={venv}/share/jupyter/lab
            exec {interpreter} -m {module} "$@"
        """)
        (programs / program).chmod(0o755)
        self.site.dibs("server", "stop")
        mounts = [("mount", "--bind", sys.base_prefix, python), ("mount", "--bind", sys.prefix, venv)]
        script = " && ".join(shlex.join(map(str, words)) for words in [*mounts, (DIBS, "server", "start", *FLAGS)])
        subprocess.run(["unshare", "--mount", "sh", "-c", script], env=self.site.environment, check=True)
        return programs

    def _add_user(self, first_name, *options):
        name = f"{first_name}-{self._suffix}"
        home = self.folder / name
        _change_accounts("useradd", "--no-log-init", "--no-create-home", "--user-group", "-d", home, *options, name)
        self._cleanup.callback(_change_accounts, "userdel", "--force", name)
        home.mkdir(mode=0o700)
        shutil.chown(home, name, name)
        return name


@contextmanager
def open_lab():
    with ExitStack() as cleanup:
        yield Lab(cleanup)


def _change_accounts(*command):
    """One at a time: these tools give up if they keep finding the account files locked."""
    with Path(__file__).open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run(command, check=True)
