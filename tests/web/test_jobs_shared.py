import re
import shutil

from tests.site import POLICY, gated
from tests.web.browser import Visitor


def apply(lab, text):
    lab.site.client.apply_policy(text, based_on=lab.site.client.policy()["version"])


def test_a_script_of_ones_own_runs_from_the_page_as_its_owner(lab):
    apply(lab, POLICY)
    ada = lab.as_user(lab.ada)
    script = ada.work / "bin" / "greet"
    script.parent.mkdir(exist_ok=True)
    script.write_text("#!/usr/bin/env python3\nimport os\nprint(os.environ['USER'], os.getuid(), os.getcwd())\n")
    script.chmod(0o700)
    shutil.chown(script, lab.ada)
    visitor = Visitor.of(ada)

    for line in ("greet", "./bin/greet", "~/bin/greet"):
        answer = visitor.post("/start", {"command": line}, page="/start", form="start")

        assert answer.path.startswith("/jobs/"), answer.text
        assert ada.output(answer.path.removeprefix("/jobs/")) == f"{lab.ada} {ada.account.pw_uid} {ada.work}\n"


def test_someone_elses_job_shows_no_command_no_output_and_no_buttons(lab):
    apply(lab, f"{POLICY}\npools: {{default: {{admins: [{lab.cy}]}}}}")
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    hers, his = ada.submit(["sh", "-c", "echo secret; sleep 600"]), bo.submit(gated("his"))
    done = bo.submit(["true"])
    bo.client.wait(done)
    visitor, of_the_pool = Visitor.of(bo), Visitor.of(lab.as_user(lab.cy))

    page = visitor.get(f"/jobs/{hers}")
    assert not re.search(r"secret|Output|Suspend|Cancel job|Start another", page.text)
    assert re.findall(r"secret|Suspend|Cancel job|Change", of_the_pool.get(f"/jobs/{hers}").text) == [
        "Suspend",
        "Cancel job",
    ]
    assert "No job matches" in visitor.get("/jobs?search=secret").text
    assert re.findall(r'name="id" value="(\d+)"', visitor.get("/jobs").html) == [his]
    assert f'id="job-{hers}"' not in visitor.get(f"/jobs?user={lab.bo}").html
    assert [visitor.get(path).status for path in (f"/jobs/{hers}/log", f"/start?like={hers}")] == [403, 403]
    assert Visitor.of(lab.site).get(f"/start?like={hers}").status == 403
    assert "secret" not in visitor.get(f"/jobs/{hers}/log/events").html

    told = visitor.post("/jobs/cancel", {"id": [hers, his, done, "999999"]}, page="/jobs").text

    assert f"Cancelled job {his}. There was nothing left to cancel of job {done}." in told
    assert f"Job {hers} was not cancelled. Job {hers} is {lab.ada}'s." in told
    assert "Job 999999 was not cancelled. There is no job 999999." in told
    assert ada.state(hers) == "running"
