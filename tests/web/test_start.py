import os
import pwd
import re
import sys
import time

import pytest
from playwright.sync_api import expect

from tests.site import POLICY, gated
from tests.web.browser import MARKUP, NARROW, Visitor, fits_its_window, once_loaded

LISTEN = (
    "import os, socket, time; s = socket.socket(socket.AF_UNIX); "
    's.bind(os.environ["DIBS_LISTEN_SOCKET"]); s.listen(); time.sleep(600)'
)
CATALOGUE = f"""
{POLICY}
apps:
  solver:
    - {{version: "2.10", command: [echo, new], resources: {{memory: 1Gi}}}}
    - {{version: "2.9", command: [echo, old]}}
  lab: {{listen: socket, command: [{sys.executable}, -c, '{LISTEN}']}}
profiles:
  small: {{default: true, resources: {{cpu: 0.5, memory: 256Mi}}}}
  torch:
    resources: {{cpu: 2, memory: 2Gi}}
    images: {{two: "lab/torch:2", one: "lab/torch:1"}}
    free_image: {{pattern: "lab/.*"}}
rules:
  - {{for: everyone, max: {{memory: 4Gi}}}}
"""


def start(visitor, **fields):
    return visitor.post("/start", fields, page="/start", form="start")


def preview(visitor, **fields):
    return visitor.post("/start/preview", fields)


def started(site, answer):
    assert re.fullmatch(r"/jobs/\d+", answer.path), answer.text
    return site.client.job(answer.path.removeprefix("/jobs/"))


def error_at(answer, field):
    found = re.search(rf'id="start-{field}-notes" class="notes"><p class="error">(.*?)</p>', answer.html)
    assert found, answer.text
    return found[1]


def test_a_user_is_told_what_would_happen_as_she_types_and_then_starts_it(site, tabs):
    site.client.apply_policy(CATALOGUE)
    site.submit(gated("first"), cpu=3, time_limit="1h")
    page = tabs.open(site, "/start")
    verdict = page.locator("#verdict")

    expect(page.get_by_role("radio", name="small")).to_be_checked()
    expect(page.get_by_label("Memory", exact=True)).to_be_hidden()
    page.get_by_role("link", name="solver").click()
    once_loaded(page.get_by_label("Version")).select_option("solver@2.9")
    page.get_by_label("Arguments").fill("'two words'")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    expect(page.locator("#start-memory-notes")).to_contain_text(re.compile("Default 512Mi.*At most 4Gi.*rule 1", re.S))
    page.get_by_label("CPUs", exact=True).fill("2")
    expect(verdict).to_contain_text(re.compile("It would wait.*It should start by.*With 1 CPU it would start", re.S))
    page.get_by_label("CPUs", exact=True).fill("1")
    page.get_by_label("Memory", exact=True).fill("6G")
    expect(verdict).to_contain_text("It cannot start like this")

    page.get_by_role("button", name="Start").click()
    expect(page.locator("#start-memory-notes .error")).to_contain_text("is 4Gi of memory")
    expect(page.get_by_label("Memory", exact=True)).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type("3G")
    expect(verdict).to_contain_text("It would start now")
    page.set_viewport_size(NARROW)
    assert fits_its_window(page)
    page.keyboard.press("Enter")

    expect(page.locator("#log")).to_have_text("old two words")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP} succeeded")
    page.get_by_role("link", name="Start another like this").click()
    expect(page.get_by_label("Arguments")).to_have_value("'two words'")
    expect(page.get_by_label("Memory", exact=True)).to_have_value("3Gi")
    expect(page.get_by_label("Version")).to_have_value("solver@2.9")


def test_a_command_works_as_in_a_shell_with_no_policy(site):
    line = 'source /dev/null\npython3 -c "print(\'é\')" | cat; echo "$HOME $MODE $PWD"'
    job = started(site, start(Visitor.of(site), command=line, environment="MODE='a b'", directory=str(site.work)))

    assert job["name"] == "python3"
    assert site.output(job["id"]) == f"é\n{pwd.getpwuid(os.getuid()).pw_dir} a b {site.work}\n"


def test_pressing_twice_starts_one_job_but_a_changed_form_starts_another(site):
    visitor = Visitor.of(site)
    first, again, changed = (start(visitor, _once="twice", command=line).path for line in ("true", "true", "true 2"))

    assert first == again != changed


REFUSED = {
    "no command": ({"command": ""}, "command", "Type the command"),
    "an open quotation mark": ({"command": "echo 'a"}, "command", "not closed"),
    "no such program": ({"command": "no-such-program"}, "command", "was not found"),
    "no such folder": ({"directory": "~/no-such-folder"}, "directory", "/no-such-folder does not exist"),
    "no unit": ({"profile": "", "memory": "4"}, "memory", "Did you mean 4Mi or 4Gi"),
    "more than any node": ({"profile": "", "cpu": "64"}, "cpu", "No node can ever hold"),
    "a gang on one node": ({"nodes": "2"}, "nodes", "It needs 2 nodes"),
    "no such job to wait for": ({"after": "1, 999999"}, "after", "There is no job"),
    "a variable with no value": ({"environment": "MODE"}, "environment", "NAME=VALUE"),
    "an image that is not on offer": ({"profile": "torch", "image": "other"}, "image", "does not take the image"),
}


def test_each_refusal_is_at_its_field_and_in_the_preview(site):
    site.client.apply_policy(CATALOGUE)
    visitor = Visitor.of(site)
    for case, (fields, field, said) in REFUSED.items():
        fields = {"command": "true", "name": "kept"} | fields
        answer = start(visitor, **fields)

        assert said in error_at(answer, field), case
        assert 'value="kept"' in answer.html
        assert case == "no command" or said in preview(visitor, **fields).text
    assert site.client.jobs() == []


@pytest.mark.parametrize(
    ("fields", "size", "image"),
    [
        ({"profile": "torch", "cpu": "3", "listed_image": "two"}, {"cpu": 2, "memory": 2**31}, "lab/torch:2"),
        ({"profile": "", "cpu": "3"}, {"cpu": 3, "memory": 2**28}, None),
    ],
    ids=["a profile hides the figures", "a blank figure is the default that was shown"],
)
def test_a_job_gets_what_the_form_showed(site, fields, size, image):
    site.client.apply_policy(CATALOGUE)
    job = started(site, start(Visitor.of(site), command="true", **fields))

    assert (job["resources"], job["image"]) == (size | {"gpu": 0}, image)


def test_someone_who_may_not_override_is_offered_no_figures(site):
    site.client.apply_policy(CATALOGUE + "  - {for: everyone, may_override: false}")
    answer = Visitor.of(site).get("/start?app=solver&command=slipped-in")

    assert "You get 1 CPU · 1Gi" in answer.text
    assert "turned off by rule 2" in answer.text
    assert not re.search('name="(cpu|memory|image)"|value="slipped-in', answer.html)


def test_an_app_that_listens_starts_as_one_service(site):
    site.client.apply_policy(CATALOGUE)
    visitor, drawn = Visitor.of(site), int(time.time()) - 60
    assert "It would start now Starts as A service" in preview(visitor, app="lab").text
    assert site.client.services() == []

    first, again = (start(visitor, app="lab", _drawn=drawn).path for _ in range(2))

    (service,) = site.client.services()
    assert first == again == f"/services/{service['owner']}/lab"
    assert "It is running already" in preview(visitor, app="lab").text
    assert "give it another name" in error_at(start(visitor, app="lab", _drawn=drawn + 3600), "name")
    replica = visitor.get(f"/jobs/{service['replicas'][0]['id']}")
    assert f'href="{first}"' in replica.html
    assert "Suspend" not in replica.text
