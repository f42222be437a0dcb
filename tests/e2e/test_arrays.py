from tests.site import gated, until


def test_an_array_keeps_to_its_cap_and_is_one_line(site):
    array = site.dibs("submit", "--array", "0-9%2", "--cpu", "0.1", "--", *gated("a")).stdout.strip()
    until(lambda: len(site.lines("a.started")) == 2)
    _, line = site.dibs("ls").stdout.splitlines()
    assert site.dibs("ls", "--user", "eve").stderr == "eve has no jobs that are running or waiting.\n"
    assert site.dibs("ls", "--all", "--user", "eve").stderr == "eve has no jobs.\n"
    assert line.split()[0] == array
    assert line.endswith("10 tasks: 8 pending, 2 running")
    assert [job["id"] for job in site.json("ls", "--tasks")] == [f"{array}_{task}" for task in range(10)]
    assert "at most 2 tasks at once" in site.dibs("why", array).stdout

    site.release("a")
    (finished,) = site.json("wait", array)
    assert finished["array"] == {"tasks": 10, "limit": 2, "states": {"succeeded": 10}}
    running, most = set(), 0
    for step in site.client.events(array):
        (running.add if step["state"] == "running" else running.discard)(step["job"])
        most = max(most, len(running))
    assert most == 2


def test_run_shows_each_tasks_output_in_order(site):
    assert site.dibs("run", "--array", "3,5,8", "--", "printenv", "DIBS_TASK_ID").stdout == "3\n5\n8\n"


def test_only_the_failed_tasks_are_retried_if_asked(site):
    array = site.submit(["sh", "-c", "echo $DIBS_TASK_ID >> ran; [ -e mended ] || [ $DIBS_TASK_ID != 2 ]"], array="0-3")
    said = site.refusal("wait", array)
    assert "1 failed, 3 succeeded" in said
    assert f"Failed: {array}_2." in said
    (site.work / "mended").touch()
    site.dibs("retry", "--failed", array)
    site.dibs("wait", array)
    assert sorted(site.lines("ran")) == ["0", "1", "2", "2", "3"]
    site.dibs("retry", array)
    site.dibs("wait", array)
    assert len(site.lines("ran")) == 9


def test_a_job_can_wait_for_a_whole_array_or_one_task(site):
    array = site.submit(["sh", "-c", "[ $DIBS_TASK_ID = 0 ] || until [ -e go ]; do sleep 0.02; done"], array="0-1")
    site.client.wait(f"{array}_0")
    after_one, after_all = site.submit(["true"], after=f"{array}_0"), site.submit(["true"], after=array)
    assert site.client.wait(after_one)["state"] == "succeeded"
    assert site.state(after_all) == "pending"
    (site.work / "go").touch()
    assert site.client.wait(after_all)["state"] == "succeeded"


def test_one_task_can_be_cancelled_alone(site):
    array = site.submit(gated("a"), array="0-1")
    site.dibs("cancel", f"{array}_1")
    site.reaches(f"{array}_1", "cancelled")
    assert site.client.job(array)["array"]["states"] == {"running": 1, "cancelled": 1}


def test_lists_longer_than_a_page_come_back_whole(site):
    site.submit(gated("wide"), cpu=4)
    array = site.submit(["true"], array="0-4499")
    assert [task["task"] for task in site.client.tasks(array)] == list(range(4500))
    assert len(site.client.jobs(tasks=True)) == 4501
    site.client.cancel(array)
    cancelled = [step["job"] for step in site.client.events(array) if step["kind"] == "cancelled"]
    assert len(cancelled) == len(set(cancelled)) == 4500
