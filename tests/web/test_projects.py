"""The pages of projects, over plain HTTP."""

import html
import re

import pytest

from dibs.core.text.units import GIB
from dibs.web.addresses import url
from tests.web.browser import MARKUP, Visitor
from tests.web.filling import submit

POLICY = """\
apps: {solver: [{version: 1, command: ["true"]}, {version: 2, command: ["true"]}]}
profiles: {large: {resources: {cpu: 2, memory: 2Gi}}}
rules: [{max: {cpu: 2, memory: 4Gi}}]
"""


@pytest.fixture
def visitor(site):
    site.client.apply_policy(POLICY)
    for project in site.client.projects():
        site.client.delete_project(f"{project['owner']}/{project['name']}")
    return Visitor.of(site)


def saved(site, steps, name="study"):
    project = site.client.apply_project(f"{{name: {name}, steps: {steps}}}", file_name="study")
    return url("/projects/{}/{}", project["owner"], project["name"])


def text_in(answer):
    return html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", answer.html, re.DOTALL)[1])


def errors_in(answer):
    return dict(re.findall(r'id="\w+-(\w+)-notes" class="notes"><p class="error">(.*?)</p>', answer.html, re.DOTALL))


def test_the_example_saves_and_runs_and_is_not_saved_over(site, visitor):
    assert "Start from an example" in visitor.get("/projects").text
    example = text_in(visitor.get("/projects/new"))
    here = visitor.post("/projects", {"text": example}).path
    assert "my-study is started" in visitor.post(f"{here}/run", {"directory": site.work}).text
    assert site.output(site.client.project("my-study")["run"]["steps"]["prepare"]["job"]) == "preparing\n"
    assert re.search(r"my-study .* [1-4] succeeded", visitor.get("/projects").text)

    again = visitor.post("/projects", {"text": example}, page="/projects/new", form="project")
    assert "You have a project called my-study already" in errors_in(again)["text"]
    assert "No projects yet" in visitor.post(f"{here}/delete").text


def test_a_mistake_in_the_text_gets_its_line_and_the_text_is_kept(site, visitor):
    here = saved(site, "{a: {app: solver}, b: {command: ls -l, after: a}}")
    text = text_in(visitor.get(f"{here}/edit"))
    typed = {"text": text.replace("after: a", "after: z")}

    answer = submit(visitor, visitor.get(f"{here}/edit"), "Save", typed)

    assert errors_in(answer)["text"].startswith("Line 7: steps.b.after: No step is called z.")
    assert text_in(answer) == typed["text"]
    assert submit(visitor, answer, "Save", {"text": text.replace("-l", "-a")}).path == here
    assert site.client.project("study")["steps"][1]["command"] == ["ls", "-a"]


REFUSED = {"cpu": ("3", "is 2 CPUs"), "memory": ("64", "has no unit"), "profile": ("huge", "no profile")}


@pytest.mark.parametrize("field", REFUSED)
def test_a_refused_step_shows_why_at_the_field(site, visitor, field):
    here, (typed, reason) = f"{saved(site, '{a: {app: solver}}')}/steps/a", REFUSED[field]
    assert reason in errors_in(visitor.post(here, {field: typed}, page=here, form="step"))[field]


def test_two_figures_that_are_too_high_each_get_their_reason(site, visitor):
    here = f"{saved(site, '{a: {app: solver}}')}/steps/a"
    errors = errors_in(visitor.post(here, {"cpu": "3", "memory": "5Gi"}, page=here, form="step"))

    assert ("Gi" in errors["cpu"], "is 4Gi" in errors["memory"]) == (False, True)


def test_a_run_that_failed_goes_on_from_the_step_that_did(site, visitor):
    here = saved(site, "{c: {command: 'true', after: b}, a: {command: mkdir a}, b: {command: rmdir b, after: a}}")
    visitor.post(f"{here}/run", {"directory": site.work})
    last = site.client.project("study")["run"]["steps"]["c"]["job"]
    assert site.client.wait(last)["state"] == "cancelled"

    (site.work / "b").mkdir()
    assert "2 steps will be run again" in submit(visitor, visitor.get(here), "Retry what").text
    assert site.client.wait(last)["state"] == "succeeded"


def test_a_new_name_in_the_text_is_said_to_make_a_new_project(site, visitor):
    editor = visitor.get(f"{saved(site, '{a: {app: solver}}')}/edit")
    answer = submit(visitor, editor, "Save", {"text": text_in(editor).replace("study", "other")})

    assert "other is saved as a new project, beside study." in answer.text


def test_a_step_keeps_its_exact_figures_takes_a_profile_and_goes_back_to_the_default(site, visitor):
    here = f"{saved(site, '{a: {app: solver@1, cpu: 0.5, memory: 1025Mi, retries: 2}}')}/steps/a"
    assert re.search(r'name="memory"[^>]* value="1025Mi"', visitor.get(here).html)
    assert "Default 2Gi" in visitor.post("/services/bounds", {"profile": "large", "memory": ""}).text

    visitor.post(here, {"app": "solver@2", "profile": "large", "cpu": "1", "memory": ""})
    (step,) = site.client.project("study")["steps"]
    assert (step["app_version"], step["resources"]) == ("2", {"cpu": 1, "memory": 2 * GIB, "gpu": 0})

    visitor.post(f"{here}/default")
    (step,) = site.client.project("study")["steps"]
    assert (step["profile"], step["overrides"]) == (None, {"retries": 2})


def test_a_step_whose_app_has_gone_can_still_be_seen(site, visitor):
    here = saved(site, "{a: {app: solver, profile: large}}")
    site.client.apply_policy("{}")
    assert "so it cannot run" in visitor.get(here).text
    assert "It is not among your profiles" in visitor.get(f"{here}/steps/a").text


def test_names_stay_text_in_pages_and_addresses(site, visitor):
    name = '<b>{0}%41?#&"x'
    here = saved(site, f"{{'{name}': {{command: [echo, '{MARKUP.replace(chr(39), '')}']}}}}", f"'{name}'")
    pages = [visitor.get("/projects"), visitor.post(f"{here}/run"), visitor.get(f"{here}/edit")]
    pages.append(visitor.get(html.unescape(re.search(r'<a id="box-[^>]* href="([^"]*)"', pages[1].html)[1])))
    pages.append(visitor.post(f"{here}/share/review", {"people": "<b>"}))

    for page in pages:
        assert (page.status, name in page.text) == (200, True), page.path
        assert not re.search("<b>|<img src=x", page.html), page.path


def test_a_long_list_of_projects_is_paged(site, visitor):
    for number in range(10, 37):
        saved(site, "{a: {command: ls}}", f"p{number}")

    assert 'href="/projects?skip=25"' in visitor.get("/projects").html
    assert re.findall(r">(p\d+)</a>", visitor.get("/projects?skip=25").html) == ["p35", "p36"]


def test_every_step_of_a_large_project_is_drawn_and_the_list_is_paged(site, visitor):
    here = saved(site, {f"s{number}": {"command": "ls"} for number in range(200)})
    last = visitor.get(f"{here}?skip=150").html

    assert len(re.findall('id="box-', last)) == 200
    assert re.findall(r'<tr id="step-s(\d+)"', last) == list(map(str, range(150, 200)))
