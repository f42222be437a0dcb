"""Completion, as bash does it when Tab is pressed, and as the other shells ask for it."""

import os
import signal
import subprocess
from pathlib import Path

from tests.site import DIBS, gated

ODD = "a:b$(touch${IFS}ran)*'x\"!"
POLICY = f"""
apps: {{solver: {{version: "2.1", command: ["true"]}}}}
profiles: {{small: {{resources: {{cpu: 1, memory: 1Gi}}}}}}
pools: {{fast: {{min_nodes: 1}}, {ODD}: {{min_nodes: 1}}}}
""".replace(f" {ODD}:", " '" + ODD.replace("'", "''") + "':")


def asked(site, shell, line):
    *_, last = words = line.split(" ")
    cursor = {"zsh": str(len(words) - 1), "fish": last, "bash": last}[shell]
    done = site.dibs(env={"_DIBS_COMPLETE": f"{shell}_complete", "COMP_WORDS": line, "COMP_CWORD": cursor})
    assert done.stderr == ""
    return done.stdout.strip().splitlines()


def test_tab_in_bash(site, terminal):
    site.client.apply_policy(POLICY)
    site.client.start_service("workers", ["true"], replicas=0)
    site.client.apply_project("name: study(2)\nsteps: {a: {command: 'true'}}")
    job, node = site.submit(gated("job"), array="7"), site.client.server()["name"]
    (site.work / "scenario file.yaml").touch()
    # With Enter, the function shows the words that the line came to. Tab still asks the real command.
    (site.work / "rc").write_text("""eval "$(dibs completion bash)"; dibs() { printf '<%s>' "$@"; echo .; }""")
    environment = site.environment | {"PATH": f"{Path(DIBS).parent}:{os.environ['PATH']}", "HISTFILE": ""}
    terminal.start(subprocess.Popen, ["bash", "--rcfile", "rc"], env=environment | {"INPUTRC": "/"}, cwd=site.work)
    lines = {
        "subm\t--prio\th\t--app sol\t": "submit --priority high --app solver",
        "run --profile=sm\t-- unam\t": "run --profile=small -- uname",
        "run --app solver@\t--pool fast,a:\t": f"run --app solver@2.1 --pool fast,{ODD}",
        "run --pool 'a\t--pool \"a\t": f"run --pool {ODD} --pool {ODD}",
        f"cancel \t{job}_\t": f"cancel {job} {job}_7",
        f"submit --after 1,{job}:e\t": f"submit --after 1,{job}:ended",
        "service sh\to\twor\t": "service show workers",
        "node drain \t": f"node drain {node}",
        "project show study\t": "project show study(2)",
        "simulate scen\t": ["simulate", "scenario file.yaml"],
    }
    for keys, words in lines.items():
        terminal.type(f"dibs {keys}\r")
        assert terminal.expect(r"<(.*)>\.\r")[1].split("><") == (words.split() if isinstance(words, str) else words)
    assert not (site.work / "ran").exists()
    site.client.delete_project("study(2)")


def test_zsh_and_fish_are_told_what_each_job_is(site):
    job = site.submit(gated("job"), name="first, of: two")
    site.started("job")
    assert asked(site, "zsh", "dibs why ") == ["plain", job, "first, of: two (running)"]
    assert asked(site, "fish", "dibs why ") == [f"plain,{job}\tfirst, of: two (running)"]


def test_with_no_server_or_a_stuck_one_it_is_silent_and_starts_none(site, fresh):
    assert asked(fresh, "bash", "dibs cancel ") == []
    assert asked(fresh, "bash", "dibs run --preempt f") == ["plain,freeze"]
    assert not fresh.home.exists()
    pid = site.client.server()["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        assert asked(site, "bash", "dibs logs ") == []
    finally:
        os.kill(pid, signal.SIGCONT)
