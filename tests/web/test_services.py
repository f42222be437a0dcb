"""The pages of services, over plain HTTP."""

import re

import pytest

from dibs.web.addresses import url
from tests.site import until
from tests.web.browser import MARKUP, Visitor
from tests.web.test_projects import errors_in


@pytest.fixture
def visitor(site):
    return Visitor.of(site)


def started(site, name="sleepers", command=("sleep", "600"), **options):
    service = site.client.start_service(name, command, directory="/", **{"cpu": 0.1, "memory": "64Mi", **options})
    return url("/services/{}/{}", service["owner"], name), [replica["id"] for replica in service["replicas"]]


def test_a_protected_replica_stays_and_another_can_be_removed_by_name(site, visitor):
    here, (first, second, third) = started(site, replicas=3)
    page = visitor.post(f"{here}/protect", {"replica": third}, page=here)
    assert re.findall(r'aria-label="Remove (\w+)"', page.html) == [first, second]
    assert "Unprotect it first" in visitor.get(f"{here}/scale?replicas=2&remove={third}").text
    assert "1 more replica would have to go" in visitor.get(f"{here}/scale?replicas=0").text
    assert re.search(f"Would go: 1 {first} .* named it", visitor.get(f"{here}/scale?replicas=2&remove={first}").text)

    visitor.post(f"{here}/scale", {"replicas": 2, "remove": first})
    until(lambda: [each["id"] for each in site.client.service("sleepers")["replicas"]] == [second, third])
    assert "Lifting a protection lets one go" in visitor.post(f"{here}/scale", {"replicas": 0}).text
    visitor.post(f"{here}/unprotect", {"replica": third})
    until(lambda: "Scale it up to start some" in visitor.get(here).text)


def test_a_refused_scale_shows_why_at_the_field(site, visitor):
    here, _ = started(site, max_replicas=2)
    refused = {
        "replicas": ({"replicas": 3}, "so it cannot have 3. Change its autoscaling first."),
        "deadline": ({"replicas": 1, "when": "deadline", "deadline": "5"}, "has no unit"),
    }
    for field, (typed, reason) in refused.items():
        assert reason in errors_in(visitor.post(f"{here}/scale/preview", typed))[field]
        assert reason in errors_in(visitor.post(f"{here}/scale", typed, page=f"{here}/scale", form="scale"))[field]

    assert "Autoscaling 2 to 3" in visitor.post(f"{here}/range", {"min_replicas": 2, "max_replicas": 3}, page=here).text
    visitor.post(f"{here}/range", {"min_replicas": 2, "max_replicas": ""})
    assert site.client.service("sleepers")["autoscale"] is None


REFUSED_POOLS = {
    "a name that is taken": ({"name": "sleepers"}, "name", "You are already running sleepers. Choose another name."),
    "no command": ({"command": " "}, "command", "Say what each worker runs"),
    "a missing program": ({"command": "./gone"}, "command", "does not exist"),
    "more than a node has": ({"cpu": "99"}, "cpu", "No node can ever hold 99 CPUs"),
    "a variable with no value": ({"env": "A=1\nB"}, "env", "Each variable needs a value"),
}


@pytest.mark.parametrize(("typed", "field", "reason"), REFUSED_POOLS.values(), ids=REFUSED_POOLS)
def test_a_refused_pool_shows_why_at_the_field(site, visitor, typed, field, reason):
    started(site, replicas=0)
    form = {"name": "other", "command": "sleep 600", **typed}
    assert reason in errors_in(visitor.post("/services/new", form, page="/services/new", form="pool"))[field]


def test_many_replicas_are_paged_and_all_counted(site, visitor):
    here, replicas = started(site, replicas=60, cpu=4)
    last = visitor.get(f"{here}?skip=50")

    assert re.findall(r'<tr id="replica-(\w+)"', last.html) == replicas[50:]
    assert "60 wanted · 1 running" in last.text
    assert "1 of 60" in visitor.get("/services").text


def test_names_and_commands_stay_text(site, visitor):
    name = '<b>{0}%41?#&"x'
    here, _ = started(site, name, ["sh", "-c", "exec sleep 600", MARKUP])

    for path in ("/services", here, f"{here}/scale?replicas=0", f"{here}/stop"):
        page = visitor.get(path)
        assert (page.status, name in page.text) == (200, True), path
        assert not re.search("<b>|<img src=x", page.html), path
