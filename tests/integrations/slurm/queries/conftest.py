import shlex
import signal

import pytest

from dibs.integrations.slurm import dispatch


class Commands:
    """Runs a command line in this process, against the real server, in its folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, line):
        name, *arguments = shlex.split(line)
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            status = dispatch.run(name, arguments)
        finally:  # scontrol ignores it, and every process of a later test would inherit that.
            signal.signal(signal.SIGTERM, on_sigterm)
        return status, *self._capsys.readouterr()

    def __call__(self, line):
        status, output, errors = self.run(line)
        assert (status, errors) == (0, "")
        return output.splitlines()

    def refusal(self, line):
        status, output, errors = self.run(line)
        assert (status, output) == (1, "")
        return errors.removesuffix("\n")

    def sbatch(self, line):
        (job,) = self(f"sbatch --parsable --mem 64M {line}")
        return job


@pytest.fixture
def slurm(site, monkeypatch, capsys):
    for name in ("DIBS_URL", "DIBS_TOKEN", "SLURM_TIME_FORMAT", "SQUEUE_FORMAT", "SQUEUE_FORMAT2", "SACCT_FORMAT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DIBS_HOME", str(site.home))
    monkeypatch.chdir(site.work)
    return Commands(capsys)


@pytest.fixture
def me(site):
    return site.client.limits()["user"]


@pytest.fixture
def node(site):
    return site.client.nodes()[0]["name"]
