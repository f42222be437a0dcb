"""Whole servers under a real systemd: the unit in deploy/, and a personal one that outlives its login."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

from dibs import Client
from dibs.home import SHARED_HOME, Home
from tests.backends.test_limits import HOG
from tests.site import PATIENCE, gated, is_alive, until

ADAS = Path("/home/ada")


def systemctl(*arguments):
    return subprocess.run(["systemctl", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def start(client, name, then):
    job = client.submit(gated(name, then), directory=ADAS, cpu=0.25, memory="48Mi")["id"]
    started = ADAS / f"{name}.started"
    pid = int(until(lambda: started.exists() and started.read_text()))
    return job, pid, Path("/sys/fs/cgroup" + Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::"))


def finish(client, name, job):
    (ADAS / f"{name}.go").touch()
    return client.wait(job, timeout=PATIENCE)


def test_a_personal_server_limits_its_jobs_after_the_logout_of_a_user_who_lingers():
    subprocess.run(["loginctl", "enable-linger", "ada"], check=True)
    login = ["systemd-run", "--quiet", "--wait", "--collect", "--uid=ada", "-pPAMName=runuser-l", "dibs"]
    subprocess.run([*login, "server", "start"], check=True)
    ask = ["runuser", "--user", "ada", "--", "dibs", "run", "--memory", "48Mi", "--", "sh", "-c"]
    script = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max; " + HOG

    result = subprocess.run([*ask, script], cwd=ADAS, capture_output=True, text=True)
    subprocess.run([*login, "server", "stop"], check=True)
    subprocess.run(["loginctl", "disable-linger", "ada"], check=True)

    assert (result.returncode, result.stdout.split()[:1]) == (137, [str(48 << 20)]), result.stderr
    assert "memory limit of 48Mi" in result.stderr


def test_jobs_keep_their_limits_through_a_restart_a_crash_and_a_reload_of_the_unit():
    home = Home(SHARED_HOME)
    shutil.copy("deploy/dibs.service", "/etc/systemd/system")
    systemctl("enable", "--now", "dibs")

    def new_server():
        until(home.answers)
        return int(systemctl("show", "-PMainPID", "dibs"))

    first = new_server()
    with closing(Client(f"unix:{home.socket}", acting_as="ada")) as ada:
        steady, pid, cgroup = start(ada, "steady", "exit 7")
        greedy, _, _ = start(ada, "greedy", HOG)
        assert Path(f"/proc/{pid}").owner() == "ada"
        ada.suspend(steady)

        systemctl("restart", "dibs")
        second = new_server()
        assert not is_alive(first)
        assert finish(ada, "greedy", greedy)["reason"]["code"] == "out_of_memory"

        os.kill(second, 9)
        until(lambda: not is_alive(second))
        third = new_server()
        systemctl("daemon-reload")
        settings = [(cgroup / name).read_text().strip() for name in ("cpu.max", "memory.max", "cgroup.freeze")]
        assert settings == ["25000 100000", str(48 << 20), "1"]
        ada.resume(steady)
        assert finish(ada, "steady", steady)["exit_code"] == 7
        assert (ADAS / "steady.started").read_text() == f"{pid}\n"

        later, _, latest = start(ada, "later", HOG)
        assert finish(ada, "later", later)["reason"]["code"] == "out_of_memory"
        assert ada.server()["pid"] == third

    systemctl("stop", "dibs")
    assert systemctl("show", "-PResult", "dibs") == "success"
    until(lambda: not cgroup.parent.exists() and not latest.parent.exists(), "the scopes to go")
