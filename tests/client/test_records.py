import json
import pickle
import re
import subprocess
import sys
from datetime import timedelta
from html import unescape

import pytest
from IPython.core.formatters import DisplayFormatter

import dibs
from dibs.backends.local.programs import LONGEST_WORD
from dibs.client.unpublished import look_up
from tests.site import gated

NAME = "<b>$x$</b> & é"


def shown(value):
    """As a notebook's cell shows it."""
    return DisplayFormatter().format(value)[0]


def rows(value):
    html = shown(value)["text/html"]
    return [
        list(map(unescape, re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL))) for row in html.split("<tr>")[1:]
    ]


def test_a_job_has_typed_attributes_and_is_still_the_json(site):
    job = site.client.wait(site.client.submit(["sh", "-c", "echo é; printf '\\377'; exit 3"], memory="64Mi"))
    assert (job.state, job.exit_code, job.reason.code, job.resources.memory) == ("failed", 3, "exit_code", 2**26)
    assert job == json.loads(json.dumps(job)) == site.json("show", job.id)
    assert pickle.loads(pickle.dumps(job)).reason.message == job["reason"]["message"]
    assert repr(job) == shown(job)["text/plain"] == f"Job(id='{job.id}', name='sh', state='failed')"
    assert "peak_memory" in dir(job)
    assert not hasattr(job, "stat")
    assert (site.client.output(job), site.client.output(job, tail=1)) == ("é\n\ufffd", "\ufffd")


def test_a_job_stands_for_its_id(site):
    client = site.client
    first, second = (client.submit(["true"], suspended=True) for _ in range(2))
    assert client.submit(["true"], after=first).after == [first.id]
    last = client.submit(["true"], after=(first, f"{second.id}:ended"))
    assert last.after == [first.id, f"{second.id}:ended"]
    assert client.update(last, after=[second]).after == [second.id]
    assert [job.id for job in client.jobs([second, first])] == [second.id, first.id]
    assert [job.id for job in client.jobs(last) + client.jobs(last.id)] == [last.id] * 2
    assert client.cancel(first).state == client.events(first)[-1].state == "cancelled"
    with pytest.raises(TypeError, match="takes one job"):
        client.wait([first, second])
    assert client.submit(["true"], after=range(int(second.id), int(last.id), 99)).after == [second.id]


def test_what_would_be_ignored_or_do_nothing_is_refused(site):
    job = site.submit(["true"])
    with pytest.raises(dibs.Invalid, match="at least one task"):
        site.client.submit(["true"], array=range(0))
    with pytest.raises(TypeError, match="names the very jobs"):
        site.client.jobs([job], user="ada")
    with pytest.raises(dibs.Invalid, match="names the very jobs"):
        look_up(site.client, "/jobs", id=job, state="failed")


@pytest.mark.parametrize("indexes", [range(3), range(7, 8), range(1, 10, 4), range(9, 2, -3)])
def test_a_range_is_an_array(site, indexes):
    array = site.client.submit(["true"], array=indexes, suspended=True)
    assert [task.task for task in site.client.tasks(array)] == sorted(indexes)


def test_what_linux_could_not_pass_on_is_refused_at_once(site):
    longest = {"V": "x" * (LONGEST_WORD - len("V="))}
    assert site.client.wait(site.submit(["true", "y" * LONGEST_WORD], environment=longest)).state == "succeeded"
    with pytest.raises(dibs.Invalid, match="An argument or variable has"):
        site.submit(["true"], environment={"V": longest["V"] + "x"})


def test_a_word_may_be_bytes_a_path_or_a_number(site):
    assert site.client.submit([b"true", "é".encode(), site.work, 3]).command == ["true", "é", str(site.work), "3"]


def test_forked_processes_that_share_a_client_each_get_their_own_answers(site):
    program = """
import multiprocessing, dibs
client = dibs.Client()
ids = [client.submit(["true"]).id for _ in range(4)] * 20
def look(job): return client.job(job).id
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map_async(look, ids, 1).get(60) == ids
"""
    subprocess.run([sys.executable, "-c", program], env=site.environment, cwd=site.work, check=True)


def test_a_timedelta_is_a_duration(site):
    client = site.client
    job = client.submit(["true"], time_limit=timedelta(days=1, seconds=0.5), delay=timedelta(minutes=10))
    assert (job.time_limit, job.reason.code) == (86400.5, "delayed")
    assert client.wait(job, timeout=timedelta(milliseconds=1)).state == "pending"
    assert client.usage(since=timedelta(days=3)).since == client.usage(since="3d").since
    with pytest.raises(dibs.Invalid, match="longer than 0s"):
        client.update(job, time_limit=timedelta())


def test_waiting_with_check_returns_only_a_job_that_succeeded(site):
    client = site.client
    assert client.wait(client.submit(["true"]), check=True).state == "succeeded"
    with pytest.raises(TimeoutError, match="is still suspended"):
        client.wait(client.submit(["true"], suspended=True), timeout=0, check=True)
    with pytest.raises(dibs.JobFailed, match=r"\(false\) failed. It exited with status 1") as raised:
        client.wait(client.submit(["false"]), check=True)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.job.exit_code) == ("exit_code", 1)


REFUSALS = {
    "invalid": (dibs.Invalid, lambda client: client.submit(["true"], memory="4,5G")),
    "unknown_job": (dibs.NotFound, lambda client: client.job(10**9)),
    "over_limit": (dibs.OverLimit, lambda client: client.submit(["true"], cpu=3)),
    "too_large": (dibs.TooLarge, lambda client: client.submit(["true"], gpu=3)),
    "wrong_state": (dibs.Conflict, lambda client: client.resume(client.cancel(client.submit(["true"], delay="1h")))),
    "unauthenticated": (dibs.NotPermitted, lambda client: dibs.Client(client.server().url, token="no-token").jobs()),
    "unreachable": (dibs.Unavailable, lambda client: dibs.Client(f"unix:{client.server().home}/nothing").jobs()),
}


@pytest.mark.parametrize("code", REFUSALS)
def test_a_refusal_has_its_type_and_its_reason_even_after_pickling(site, code):
    kind, call = REFUSALS[code]
    site.client.apply_policy("rules: [{for: everyone, max: {cpu: 2}}]")
    with pytest.raises(dibs.DibsError) as raised:
        call(site.client)
    error, copy = raised.value, pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.code, str(error)) == (kind, code, error.message)
    assert (type(copy), copy.code, copy.message, copy.details) == (kind, code, error.message, error.details)


def test_a_notebook_shows_tables_in_which_users_text_stays_text(site):
    client = site.client
    running = client.submit([*gated("held"), "\udcff\x1b"], name=NAME, cpu=4, time_limit="90m", directory=site.work)
    waiting = client.submit(["true"], memory="2Gi")
    fields = dict(rows(running))
    assert (fields["name"], fields["time_limit"]) == (NAME, "1h30m")
    assert fields["resources"] == "cpu: 4, memory: 512Mi, gpu: 0"
    assert fields["command"].endswith(r"'\udcff\x1b'")
    assert [row[:2] for row in rows(client.jobs())] == [["id", "name"], [running.id, NAME], [waiting.id, "true"]]
    assert len(rows(client.jobs()[1:])) == 2
    assert "<b>" not in shown(running)["text/html"] + shown(client.jobs())["text/html"]
    assert dict(rows(why := client.why(waiting)))["reason"] == why.reason.message
    assert rows(client.nodes())[1][5] == "cpu: 0, memory: 7.5Gi, gpu: 2"
    assert "memory: 8Gi" in dict(rows(client.limits()))["largest"]
    assert shown(client.apps()) == {"text/plain": "[]"}


def test_a_long_list_shows_its_two_ends(site):
    array = site.client.submit(["true"], array="0-99", suspended=True)
    firsts = [row[0] for row in rows(site.client.tasks(array))]
    assert firsts[30:33] == [f"{array.id}_29", "40 more", f"{array.id}_70"]
    assert len(firsts) == 62


def test_a_new_token_is_not_saved_with_a_notebook(site):
    token = site.client.create_token(expires_in=timedelta(minutes=1))
    assert token.id in str(shown(token))
    assert token.token not in str(shown(token))
    site.client.revoke_token(token.id)


def test_what_is_nested_has_its_type_too(site):
    site.client.apply_project("{name: typed, steps: {one: {command: [sleep, '600']}}}")
    (job,) = site.client.run_project("typed").jobs
    project = site.client.project("typed")
    assert (job.step, project.run.steps["one"].job, project.steps[0].resources.cpu) == ("one", job.id, 1)
    assert ["name", "app", "after", "resources", "problem"] in rows(project)
    site.client.delete_project("typed")
