"""A form that has been open for a while undoes nothing that has happened since, and a link fills in nothing risky."""

from dibs.core.text.units import GIB
from dibs.web.addresses import url
from tests.site import POLICY
from tests.web.browser import Visitor
from tests.web.filling import submit


def test_renaming_a_job_keeps_what_was_changed_meanwhile(site):
    visitor, blocker = Visitor.of(site), site.submit(["sleep", "600"])
    job = site.submit(["true"], after=blocker)
    form = visitor.get(f"/jobs/{job}/change")
    site.client.update(job, priority="low", memory="2Gi")

    submit(visitor, submit(visitor, form, "Save", {"retries": "many"}), "Save", {"name": "renamed", "retries": "0"})

    found = site.client.job(job)
    assert (found["name"], found["priority"], found["resources"]["memory"]) == ("renamed", "low", 2 * GIB)


def test_a_projects_text_replaces_a_newer_change_only_when_sent_again(site):
    visitor, owner = (
        Visitor.of(site),
        site.client.apply_project("steps: {a: {command: ls}}", file_name="stale")["owner"],
    )
    form = visitor.get(f"/projects/{owner}/stale/edit")
    site.client.set_step("stale", "a", memory="3Gi")

    refused = submit(visitor, form, "Save")
    assert "has been changed since you opened it" in refused.errors["text"]
    assert site.client.project("stale")["steps"][0]["overrides"] == {"memory": 3 * GIB}

    submit(visitor, refused, "Save")
    assert site.client.delete_project("stale")["steps"][0]["overrides"] == {}


def test_a_scale_is_previewed_again_if_the_count_has_changed(site):
    service = site.client.start_service("pool", ["sleep", "600"], cpu=0.1, replicas=2, directory="/")
    visitor = Visitor.of(site)
    form = visitor.get(url("/services/{}/pool/scale", service["owner"], replicas=1))
    site.client.scale_service("pool", 4)

    refused = submit(visitor, form, "Scale")
    assert "Would go: 3" in refused.text
    assert site.client.service("pool")["wanted"] == 4

    submit(visitor, refused, "Scale")
    assert site.client.service("pool")["wanted"] == 1


def test_removing_a_rule_that_has_gone_removes_no_other(site):
    visitor = Visitor.of(site)
    site.client.apply_policy(f"{POLICY}\nrules: [{{max: {{cpu: 2}}}}, {{max: {{memory: 2Gi}}}}]")
    form = visitor.get("/admin/rules/1")
    site.client.apply_policy(f"{POLICY}\nrules: [{{max: {{memory: 2Gi}}}}]")

    assert "changed or removed this rule" in submit(visitor, form, "Remove").text


def test_a_project_offers_the_directory_of_its_latest_run_and_none_from_a_link(site):
    visitor, owner = (
        Visitor.of(site),
        site.client.apply_project("steps: {a: {command: ls}}", file_name="moved")["owner"],
    )
    here = f"/projects/{owner}/moved"
    assert "/elsewhere" not in visitor.get(f"{here}?directory=/elsewhere").html

    site.client.run_project("moved", directory=site.work)
    assert f'value="{site.work}"' in visitor.get(here).html
    site.client.delete_project("moved")
