"""`dibs run` and `dibs submit`, and what the job finds around it."""

import json
import os
import signal
import sys

import pytest

from tests.site import gated, is_alive, until

GIB = 2**30


def test_run_shows_the_output_and_exits_with_the_status(site):
    result = site.dibs("run", "--", "sh", "-c", "echo out; echo err >&2; exit 7", status=7)
    assert (result.stdout, result.stderr) == ("out\nerr\n", "")


def test_run_with_json_keeps_stdout_for_the_job(site):
    result = site.dibs("run", "--json", "--cpu", "500m", "--memory", "1 gb", "--name", "hi", "--", "echo", "hello")
    job = json.loads(result.stdout)
    assert result.stderr == "hello\n"
    assert (job["name"], job["state"], job["exit_code"], job["gpus"]) == ("hi", "succeeded", 0, [])
    assert job["resources"] == {"cpu": 0.5, "memory": GIB, "gpu": 0}
    assert job["node"] == job["controller"] == site.client.nodes()[0]["name"]


def test_submit_prints_the_id_alone(site):
    result = site.dibs("submit", "echo", "--size", "belongs to the job")
    assert result.stderr == ""
    assert site.output(int(result.stdout)) == "--size belongs to the job\n"


def test_a_job_starts_in_the_callers_directory_with_the_callers_environment(site):
    env = {"GREETING": "a b\n$c", "DIBS_TOKEN": "secret"}
    result = site.dibs("run", "--", "sh", "-c", 'pwd; echo "$GREETING"; echo "${DIBS_TOKEN-unset}"', env=env)
    assert result.stdout == f"{site.work}\na b\n$c\nunset\n"


def test_arguments_and_directories_arrive_byte_for_byte(site):
    odd = ["$(touch x)", "a'b\"c", "", "*", "é\udcff", "-n"]
    folder = site.work / "a b\udcfe"
    folder.mkdir()
    job = site.dibs("submit", "--", "printf", "[%s]", *odd, cwd=folder).stdout.strip()
    assert site.output(job) == "".join(f"[{word}]" for word in odd)
    assert (site.client.job(job)["command"][2:], site.client.job(job)["directory"]) == (odd, str(folder))
    assert "\\udcff" in site.dibs("show", job).stdout


def test_a_command_cannot_draw_on_the_terminal_through_show(site):
    job = site.submit(["true", "\x1b[2J\nState: fake"])
    assert "\\x1b[2J\\nState: fake" in site.dibs("show", job).stdout


@pytest.mark.parametrize(("flags", "seen"), [([], ""), (["--gpu", "2"], "0,1"), (["--gpu-model", "t4"], "0")])
def test_a_job_sees_only_its_own_gpus(site, flags, seen):
    command = ["printenv", "CUDA_VISIBLE_DEVICES"]
    assert site.dibs("run", *flags, "--", *command, env={"CUDA_VISIBLE_DEVICES": "7"}).stdout == f"{seen}\n"


def test_thread_counts_match_the_cpus_unless_the_user_set_them(site):
    command = ["printenv", "OMP_NUM_THREADS", "MKL_NUM_THREADS"]
    assert site.dibs("run", "--cpu", "3", "--", *command, env={"MKL_NUM_THREADS": "9"}).stdout == "3\n9\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_run_cancels_the_job(site, number):
    run = site.spawn("run", "--", *gated("a"))
    pid = site.started("a")
    run.send_signal(number)
    _, said = run.communicate()
    assert run.returncode == 128 + number
    assert "was cancelled" in said
    assert not is_alive(pid)


def test_interrupting_run_cancels_a_job_that_is_still_waiting(site):
    site.submit(gated("wide"), cpu=4)
    run = site.spawn("run", "--name", "late", "--", "true")
    assert "is pending" in run.stderr.readline()
    run.send_signal(signal.SIGINT)
    run.communicate()
    late = site.client.jobs(all=True, limit=1)[0]
    assert (late["name"], late["state"], late["attempts"]) == ("late", "cancelled", 0)


def test_closing_the_pipe_of_run_cancels_the_job(site):
    run = site.spawn("run", "--", "sh", "-c", "while echo more; do sleep 0.01; done")
    assert run.stdout.readline() == "more\n"
    run.stdout.close()
    assert (run.wait(), run.stderr.read()) == (128 + signal.SIGPIPE, "")
    run.stderr.close()
    assert site.client.wait(site.client.jobs(all=True, limit=1)[0]["id"])["state"] == "cancelled"


def test_a_job_killed_for_memory_says_so_with_its_limit(site):
    hog = "import time; held = b'x' * 300_000_000; time.sleep(120)"
    said = site.refusal("run", "--memory", "64Mi", "--", sys.executable, "-c", hog, status=137)
    assert "memory limit of 64Mi" in said


def test_a_job_ends_at_its_time_limit(site):
    assert "time limit of 0.2s" in site.refusal("run", "--time-limit", "0.2s", "--", "sleep", "600", status=143)


def test_cpu_time_and_peak_memory_are_measured(site):
    work = "import time; held = b'x' * 80_000_000\nwhile time.process_time() < 0.3: pass"
    job = site.client.wait(site.submit([sys.executable, "-c", work]))
    assert job["cpu_time"] >= 0.29
    assert 80_000_000 <= job["peak_memory"] <= job["resources"]["memory"]


def test_a_failing_job_is_retried_until_it_succeeds(site):
    job = site.submit(["sh", "-c", 'echo "try $DIBS_ATTEMPT"; [ "$DIBS_ATTEMPT" = 3 ]'], retries=5)
    assert site.output(job) == "try 1\ntry 2\ntry 3\n"
    kinds = [step["kind"] for step in site.json("events", job)]
    start = ["controller_chosen", "node_chosen", "started"]
    assert kinds == ["submitted", *start, "retrying", *start, "retrying", *start, "succeeded"]


def test_each_step_is_also_a_line_of_json_in_the_log(site):
    job = site.client.wait(site.submit(["true"]))["id"]
    logged = [json.loads(line) for line in (site.home / "events.jsonl").read_text().splitlines()]
    assert [step for step in logged if step["job"] == job] == site.json("events", job)


def test_logs_follow_live(site):
    job = site.submit(["sh", "-c", "echo first; until [ -e go ]; do sleep 0.02; done; printf last"])
    follower = site.spawn("logs", "-f", job)
    assert follower.stdout.readline() == "first\n"
    assert site.dibs("logs", job).stdout == "first\n"
    (site.work / "go").touch()
    assert (follower.stdout.read(), follower.wait()) == ("last", 0)
    follower.communicate()


@pytest.mark.parametrize("lines", [0, 2, 30_000, 200_000])
def test_tail_gives_the_last_lines(site, lines):
    job = site.client.wait(site.submit(["seq", "100000"]))["id"]
    expected = [str(number) for number in range(max(1, 100_001 - lines), 100_001)]
    assert site.dibs("logs", "--tail", lines, job).stdout.splitlines() == expected


def test_a_dry_run_answers_and_stores_nothing(site):
    blocker = site.submit(gated("a"), memory="6Gi")
    assert "would start now" in site.dibs("submit", "--dry-run", "--", "true").stdout
    assert "With --memory 2Gi it would start now" in site.dibs("run", "--dry-run", "--memory", "4Gi", "true").stdout
    assert site.client.dry_run(["true"], suspended=True).reason.message == "It is to be suspended until it is resumed."
    assert site.client.jobs(all=True, limit=1)[0]["id"] == blocker


def test_a_dry_run_names_who_would_give_way(site):
    victim = site.submit(gated("a"), cpu=4, preempt="requeue")
    said = site.dibs("submit", "--dry-run", "--priority", "high", "--", "true").stdout
    assert f"First job {victim} would have to give way" in said
    assert site.state(victim) == "running"


def test_immediate_starts_now_or_is_refused(site):
    started = site.client.submit(gated("a"), directory=site.work, cpu=3, immediate=True)
    assert started["state"] == "running"
    assert "short of 1 CPU" in site.refusal("submit", "--immediate", "--cpu", "2", "--", "true")
    assert [job["id"] for job in site.client.jobs()] == [started["id"]]


def test_after_waits_for_success_and_is_cancelled_by_failure(site):
    good, bad = site.submit(gated("good", then="echo 'echo built' > tool; chmod +x tool")), site.submit(["false"])
    site.client.wait(bad)
    user = site.dibs("submit", "--after", good, "--", "./tool").stdout.strip()
    doomed = site.dibs("submit", "--after", f"{good},{bad}", "--", "true").stdout.strip()
    assert site.client.job(user)["reason"]["code"] == "dependency"
    site.release("good")
    assert site.output(user) == "built\n"
    assert f"depends on job {bad}" in site.refusal("wait", doomed)


def test_run_says_why_it_waits_and_then_goes_on(site):
    site.submit(gated("wide"), cpu=4)
    run = site.spawn("run", "--", "echo", "at last")
    assert "short of 1 CPU" in run.stderr.readline()
    site.release("wide")
    assert (run.communicate()[0], run.returncode) == ("at last\n", 0)


def test_wait_draws_a_progress_bar_on_a_terminal(site):
    job = site.submit(gated("a"), array="0-2")
    screen, terminal = os.openpty()
    waiting = site.spawn("wait", job, stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    drawn = bytearray()
    until(lambda: drawn.extend(os.read(screen, 4096)) or b"3 running" in drawn)
    site.release("a")
    until(lambda: drawn.extend(os.read(screen, 4096)) or b"3/3" in drawn)
    waiting.communicate()
    os.close(screen)
    assert waiting.returncode == 0
