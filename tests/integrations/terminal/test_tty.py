"""`dibs run --tty`, through a real terminal."""

import json
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.site import PATIENCE, gated, is_alive, until

SHELL = ("--", "bash", "--norc", "--noprofile")
PROMPT = r"ready\$ "


def shell(terminal, site, *flags):
    return terminal.start(site.spawn, "run", "--tty", *flags, *SHELL, env={"PS1": "ready$ ", "HISTFILE": ""})


def latest(site):
    return site.client.jobs(all=True, limit=1)[0]


def test_a_shell_is_a_real_job_with_job_control(site, terminal):
    before = terminal.settings()
    shell(terminal, site, "--cpu", "2").expect(PROMPT)
    job = latest(site)
    assert (job["name"], job["state"], job["command"][-3:]) == ("bash", "running", list(SHELL[1:]))
    terminal.type("echo $DIBS_JOB_ID/$DIBS_CPU $(stty size) $(ls /proc/self/fd) é\r")
    terminal.expect(f"{job['id']}/2 24 80 0 1 2 3 é")

    terminal.type("sh -c 'echo pid=$$; exec sleep 600'\r")
    sleeper = psutil.Process(int(terminal.expect(r"pid=(\d+)\r")[1]))
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\r")
    until(lambda: sleeper.status() != psutil.STATUS_STOPPED, "it to go on")
    terminal.type("\x03")
    until(lambda: not is_alive(sleeper.pid), "Ctrl-C to end it")

    terminal.resize(50, 132)
    terminal.type("until [ $(tput cols -T xterm) = 132 ]; do :; done; stty size; exit 7\r")
    terminal.expect("50 132")
    assert terminal.status() == 7
    assert terminal.settings() == before
    assert (latest(site)["state"], latest(site)["exit_code"]) == ("failed", 7)


def test_a_large_paste_and_the_last_of_the_output_arrive_whole(site, terminal):
    script = "stty raw -echo; echo go; head -c 300000 | wc -c; seq 20000"
    terminal.start(site.spawn, "run", "--tty", "--json", "--", "sh", "-c", script, stdout=subprocess.PIPE).expect("go")
    for _ in range(300):
        terminal.type("x" * 1000)
    assert terminal.status() == 0
    assert terminal.shown.split() == ["go", "300000", *map(str, range(1, 20001))]
    assert json.load(terminal.process.stdout)["state"] == "succeeded"


def test_it_says_why_it_waits_and_keeps_what_is_typed_meanwhile(site, terminal):
    site.submit(gated("big"), cpu=4)
    shell(terminal, site).expect(r"\(bash\) is pending\. .*CPU")
    terminal.type("exit 3\n")
    site.release("big")
    assert terminal.status() == 3


ENDINGS = {
    "Ctrl-C while it waits": (True, lambda terminal: terminal.type("\x03"), 130),
    "killed while it waits": (True, lambda terminal: terminal.process.kill(), -signal.SIGKILL),
    "closed while it waits": (True, lambda terminal: terminal.hang_up(), 129),
    "terminated while it runs": (False, lambda terminal: terminal.process.terminate(), 143),
    "killed while it runs": (False, lambda terminal: terminal.process.kill(), -signal.SIGKILL),
    "closed while it runs": (False, lambda terminal: terminal.hang_up(), 129),
}


@pytest.mark.parametrize(("waits", "end", "status"), ENDINGS.values(), ids=ENDINGS)
def test_the_job_is_cancelled_when_its_client_goes(site, terminal, waits, end, status):
    before = terminal.settings()
    shell(terminal, site, "--retries", "1", *(["--delay", "1h"] if waits else [])).expect(
        "pending" if waits else PROMPT
    )
    end(terminal)
    assert terminal.process.wait(PATIENCE) == status
    assert site.reaches(latest(site)["id"], "cancelled")["attempts"] == (0 if waits else 1)
    if status in (130, 143):
        terminal.expect("was cancelled")
        assert terminal.settings() == before


def test_ctrl_c_is_a_way_out_of_a_suspended_job(site, terminal):
    shell(terminal, site).expect(PROMPT)
    site.client.suspend(latest(site)["id"])
    terminal.expect("is suspended")
    terminal.type("\x03")
    assert terminal.status() == 130
    assert latest(site)["state"] == "cancelled"


LIMITS = {
    "time": (["--time-limit", "1h"], "sleep 600", "time limit"),
    "memory": (["--memory", "32Mi"], "tail /dev/zero", "memory limit"),
}


@pytest.mark.parametrize(("flags", "work", "words"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_named_and_the_screen_is_put_right(site, terminal, flags, work, words):
    before = terminal.settings()
    terminal.start(site.spawn, "run", "-t", *flags, "--", "sh", "-c", rf"printf '\033[?1049h\033[?25l'; exec {work}")
    terminal.expect(r"\x1b\[\?25l")
    if "--time-limit" in flags:  # A short one from the outset could pass before the screen is changed.
        site.client.update(latest(site), time_limit="0.1s")
    assert terminal.status() > 128
    terminal.expect(rf"(?s)\x1b\[\?1049l\x1b\[\?25h.*failed\. .*{words}")
    assert terminal.settings() == before


def test_a_cancelled_shell_ends_without_waiting_out_the_grace_period_that_its_program_gets(fresh, terminal):
    shell(terminal, fresh.start(policy="scheduling: {grace: 1h}")).expect(PROMPT)
    save = "until [ -e work.go ]; do sleep 0.02; done; echo saved $((6 * 7)); exit"
    terminal.type(f"sh -c 'trap \"{save}\" TERM; echo $$ > work.started; while :; do sleep 0.02; done'\r")
    fresh.started("work")
    fresh.client.cancel(latest(fresh))
    terminal.expect("is stopping")
    fresh.release("work")
    terminal.expect("(?s)saved 42.*was cancelled")
    assert terminal.status() == 129


def test_each_attempt_gets_a_terminal(site, terminal):
    script = "read word; echo $DIBS_ATTEMPT$word; [ $word = b ]"
    terminal.start(site.spawn, "run", "--tty", "--retries", "1", "--", "sh", "-c", f"echo ask; {script}")
    for attempt, word in enumerate("ab", start=1):
        terminal.expect("ask")
        terminal.type(f"{word}\r")
        terminal.expect(f"{attempt}{word}")
    assert terminal.status() == 0


def test_a_shell_outlives_its_server(fresh, terminal):
    fresh.start()
    shell(terminal, fresh).expect(PROMPT)
    fresh.dibs("server", "stop")
    terminal.type("echo $((6 * 7)); echo $$ > shell.started; exit 5\r")
    terminal.expect("42")
    pid = fresh.started("shell")
    until(lambda: not is_alive(pid) and terminal.settings()[3] & termios.ICANON, "the terminal to be given back")
    fresh.start(policy=None)
    assert terminal.status() == 5


REFUSALS = {
    "an array": (["--array", "1-2", "--", "sh"], "cannot be an array"),
    "an app": (["--app", "solver"], "cannot be an app"),
    "a missing program": (["--", "bahs"], "'bahs' was not found"),
}


@pytest.mark.parametrize(("words", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_work_is_refused_before_it_is_submitted(site, terminal, words, message):
    before = site.client.jobs(all=True, limit=1)
    assert message in site.refusal("run", "--tty", *words, stdin=terminal.slave)
    assert site.client.jobs(all=True, limit=1) == before


def test_it_needs_a_terminal(site):
    assert "needs a terminal" in site.refusal("run", "--tty", "--", "sh")


def test_a_program_that_an_earlier_job_never_built_is_named(site, terminal):
    terminal.start(site.spawn, "run", "--tty", "--after", site.submit(["true"]), "--", "./unbuilt")
    terminal.expect("cannot run './unbuilt': No such file")
    assert terminal.status() == 127


def test_a_retry_with_no_client_fails_and_says_why(site, terminal):
    assert terminal.start(site.spawn, "run", "--tty", "--", "true").status() == 0
    job = site.client.retry(latest(site)["id"])["id"]
    assert "the command that submitted it has gone" in site.output(job)
    assert site.client.job(job)["exit_code"] == 126


WITH_STREAMS = """
import sys
from dibs import Client
from dibs.integrations.terminal import run_attached
sys.exit(run_attached(Client(), sys.argv[1:], tty=False, tell=lambda job: None).status)
"""


def test_without_a_terminal_the_three_streams_are_kept_apart(site):
    script = site.work / "no-first-line"
    script.write_text("tr a-z A-Z; echo ${LC_CTYPE-unset} >&2; yes | head -1; exit 4")
    script.chmod(0o755)
    environment = {name: value for name, value in site.environment.items() if not name.startswith(("LC_", "LANG"))}
    environment["PYTHONCOERCECLOCALE"] = "0"
    command = [sys.executable, "-c", WITH_STREAMS, script]
    done = subprocess.run(command, env=environment, input="text\n", capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (4, "TEXT\ny\n", "unset\n")


def test_a_server_that_is_reached_only_from_afar_is_refused(site, terminal):
    by_tcp = {"DIBS_URL": site.client.server()["url"], "DIBS_TOKEN": site.client.create_token()["token"]}
    site.dibs("run", "--tty", "--", "true", stdin=terminal.slave, env=by_tcp)
    aside = (site.home / "socket").rename(site.home / "aside")
    try:
        assert "on this machine" in site.refusal("run", "--tty", "--", "true", stdin=terminal.slave, env=by_tcp)
    finally:
        aside.rename(site.home / "socket")
