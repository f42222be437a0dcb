"""One clear message with the fix, a non-zero exit, and nothing stored."""

import re

import pytest

from dibs.cli.main import dibs
from tests.site import gated

BAD_SUBMISSIONS = {
    "memory without a unit": (["--memory", "512", "true"], "--memory: '512' has no unit", "512Mi"),
    "an unknown unit": (["--memory", "4 gigs", "true"], "--memory", "1.5Gi"),
    "a decimal comma": (["--cpu", "1,5", "true"], "--cpu: '1,5' has a comma", "1.5"),
    "a thousands separator": (["--memory", "1,000G", "true"], "has a comma", "1000G"),
    "no CPU": (["--cpu", "0", "true"], "--cpu", "0.001"),
    "a duration without a unit": (["--time-limit", "90", "true"], "--time-limit", "90m"),
    "a GPU and a half": (["--gpu", "1.5", "true"], "--gpu", "1 or 2"),
    "an unknown priority": (["--priority", "urgent", "true"], "--priority", "low, normal or high"),
    "a backward array": (["--array", "9-0", "true"], "--array", "0-9"),
    "no command": (["--cpu", "1"], "There is no command", "after --"),
    "a missing program": (["no-such-program"], "no-such-program", "PATH"),
    "a missing directory": (["--directory", "nowhere", "true"], "nowhere", "director"),
    "an unknown dependency": (["--after", "987654", "true"], "There is no job 987654", "dibs ls --all"),
    "an empty dependency": (["--after", "", "true"], "--after", "looks like 12"),
    "more than any node has": (["--memory", "1Ti", "true"], "No node can ever hold", "4 CPUs, 8Gi of memory"),
    "a GPU model that is not here": (["--gpu-model", "H100", "true"], "H100", "Tesla T4"),
}


@pytest.mark.parametrize(("arguments", "fault", "fix"), BAD_SUBMISSIONS.values(), ids=BAD_SUBMISSIONS)
def test_a_bad_submission_is_refused_with_the_fix(site, arguments, fault, fix):
    before = site.client.jobs(all=True, limit=1)
    (message,) = site.refusal("submit", *arguments).splitlines()
    assert fault in message
    assert fix in message
    assert site.client.jobs(all=True, limit=1) == before


def test_an_unknown_flag_gets_a_suggestion(site):
    assert "--memory" in site.refusal("submit", "--memroy", "1G", "true", status=2)


@pytest.mark.parametrize("command", ["show", "why", "events", "logs", "wait", "cancel", "suspend", "resume", "retry"])
def test_an_unknown_id_is_named(site, command):
    assert "There is no job 987654" in site.refusal(command, "987654")


@pytest.mark.parametrize("text", ["train", "", "1/cancel", "1?x=2", "..", "1_", "9" * 30, "\udcff"])
def test_what_is_no_id_at_all_is_told_what_one_looks_like(site, text):
    assert "An id looks like 12" in site.refusal("show", text)


def test_one_mistyped_id_cancels_nothing(site):
    job = site.submit(gated("a"))
    site.refusal("cancel", job, "987654")
    assert site.state(job) == "running"


def test_a_dependency_cycle_is_refused_and_changes_nothing(site):
    blocker = site.submit(gated("a"))
    first = site.submit(["true"], after=blocker)
    second = site.submit(["true"], after=first)
    said = site.refusal("update", first, "--after", second, "--name", "renamed")
    assert f"cycle: {first} after {second} after {first}" in said
    assert (site.client.job(first)["after"], site.client.job(first)["name"]) == ([blocker], "true")


def test_a_bad_policy_names_the_line_and_leaves_the_old_one(site):
    before = site.json("policy", "show")
    (site.work / "site.yaml").write_text("scheduling:\n  quantum: 2h\n  max_wiat: 1d\n")
    said = site.refusal("policy", "apply", "site.yaml")
    assert said == "dibs: site.yaml:3: scheduling.max_wiat: There is no such key. Did you mean 'max_wait'?\n"
    assert site.json("policy", "show") == before


def test_a_policy_saved_on_windows_reads_like_a_clean_one(site):
    (site.work / "site.yaml").write_bytes(b"\xef\xbb\xbfscheduling:\r\n  quantum: 2h\r\n")
    site.dibs("policy", "apply", "site.yaml")
    assert site.json("policy", "show")["text"] == "scheduling:\n  quantum: 2h\n"


@pytest.mark.parametrize("command", [["simulate"], ["policy", "apply"]])
def test_a_file_that_cannot_be_read_is_named(site, command):
    (site.work / "wide.yaml").write_text("until: 1h", encoding="utf-16")
    assert "wide.yaml is not UTF-8" in site.refusal(*command, "wide.yaml")
    assert "absent.yaml: No such file" in site.refusal(*command, "absent.yaml")


@pytest.mark.parametrize("url", ["localhost:8642", "http://", "http://a:b", "ftp://127.0.0.1"])
def test_a_bad_address_shows_a_good_one(site, url):
    assert "Write DIBS_URL like http://" in site.refusal("ls", env={"DIBS_URL": url})


def test_bad_server_flags_start_nothing(fresh):
    assert "--memory: '8' has no unit" in fresh.refusal("server", "start", "--memory", "8")
    assert "No server is running" in fresh.refusal("server", "status")


def test_a_home_that_is_a_file_is_named(fresh):
    fresh.home.touch()
    assert str(fresh.home) in fresh.refusal("ls")


def test_a_flag_that_may_have_been_meant_for_dibs_is_pointed_out(site):
    result = site.dibs("run", "echo", "--memory", "4G")
    assert result.stdout == "--memory 4G\n"
    assert "--memory comes after echo" in result.stderr
    assert site.dibs("run", "--", "echo", "--memory", "4G").stderr == ""


@pytest.mark.parametrize(
    ("command", "is_told"), [(["./job.sh"], True), (["sh", "job.sh"], True), (["cat", "./job.sh"], False)]
)
def test_a_batch_script_that_is_run_as_a_plain_command_is_pointed_to_sbatch(site, command, is_told):
    (site.work / "job.sh").write_text("#!/bin/sh\n#SBATCH --mem=2G\n")
    (site.work / "job.sh").chmod(0o755)
    assert ("`dibs sbatch " in site.dibs("run", "--", *command).stderr) == is_told


@pytest.mark.parametrize(("word", "ours"), [("salloc", "srun --pty"), ("kill", "dibs cancel"), ("log", "'logs'")])
def test_a_command_from_another_scheduler_is_pointed_to_ours(site, word, ours):
    assert ours in site.refusal(word, status=2)


def test_each_command_has_its_own_help(site):
    shown = site.dibs("--help").stdout
    described = dict(re.findall(r"^  ([a-z]+)  +(.+)", shown, re.MULTILINE))
    assert sorted(described) == dibs.list_commands(None)
    assert len(set(described.values())) == len(described)
    assert "\nRun jobs:\n  run " in shown


def test_a_stray_word_before_the_dashes_is_not_taken_for_the_command(site):
    assert "'30m' comes before --" in site.refusal("submit", "--time-limit", "1h", "30m", "--", "true", status=2)
