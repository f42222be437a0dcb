"""Scaling a pool and opening a service, in a browser, with real Unix users."""

import re

import pytest
from playwright.sync_api import expect

from dibs import DibsError
from tests.site import is_alive, until
from tests.web.browser import NARROW, Visitor, fits_its_window, once_loaded

# It begins a task when the test makes the file, and is busy with it from then on.
WORKER = """echo $$ > $DIBS_REPLICA_ID.pid; until [ -e $DIBS_REPLICA_ID.task ]; do sleep 0.05; done;
    curl -sf -X PUT -H "Authorization: Bearer $DIBS_REPLICA_TOKEN" $DIBS_REPLICA_URL/leases/task?ttl=1h; exec sleep 600
""".replace("\n", "")
LISTENER = ["sh", "-c", "exec /usr/bin/python3 -m http.server --bind $DIBS_LISTEN_HOST $DIBS_LISTEN_PORT"]


def member_of(lab, name):
    lab.site.client.apply_policy("scheduling: {grace: 1s}", based_on=lab.site.client.policy()["version"])
    return lab.as_user(name)


def test_an_operator_scales_a_pool_down_and_the_busy_worker_stays(lab, tabs):
    cy = member_of(lab, lab.cy)
    page = tabs.open(cy, "/services/new")
    for label, text in {"Name": "capture", "Replicas": "3", "Command": WORKER, "Memory": "128Mi"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Start the pool").click()
    expect(page.get_by_text("3 wanted · 3 running · 0 busy")).to_be_visible()

    *idle, newest = (replica["id"] for replica in cy.client.service("capture")["replicas"])
    (cy.work / f"{newest}.task").touch()  # Were they all idle, it would be the first to go.
    expect(page.locator(f"#replica-{newest}")).to_contain_text(re.compile(r"busy\s+for \d+[sm]"))
    page.get_by_label("Scale to").fill("2")
    page.get_by_role("button", name="Preview").click()
    going, staying = (page.get_by_role("region", name=name) for name in ("Would go", "Would stay"))
    expect(going.get_by_role("row")).to_contain_text(["It is idle"])
    once_loaded(page.get_by_label("Replicas")).fill("1")
    expect(going.get_by_role("rowheader")).to_have_text(idle)
    expect(staying.get_by_role("row")).to_have_text([re.compile(rf"{newest}\s+busy")])
    assert cy.client.service("capture")["wanted"] == 3

    page.get_by_role("button", name="Scale to 1").click()
    expect(page.locator("#replicas").get_by_role("rowheader")).to_have_text([newest])
    (left,) = cy.client.service("capture")["replicas"]
    assert (left["id"], left["busy"], left["attempts"]) == (newest, True, 1)
    assert is_alive(int(cy.lines(f"{newest}.pid")[0]))

    page.set_viewport_size(NARROW)
    assert fits_its_window(page)
    page.get_by_role("link", name="Stop…").click()
    page.get_by_role("button", name="Stop it").click()
    expect(page.get_by_text(f"1 replica still to go, but {newest} is busy.")).to_be_visible()
    page.get_by_role("link", name="Stop sooner…").click()
    page.get_by_label("Interrupt at once").check()
    page.get_by_role("button", name="Stop it").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("capture stopped")


def test_someone_it_is_shared_with_opens_it_through_the_proxy_and_has_no_other_control(lab, tabs):
    ada, bo, here = member_of(lab, lab.ada), lab.as_user(lab.bo), f"/services/{lab.ada}/site"
    (folder := ada.work / "site").mkdir()
    (folder / "index.html").write_text("<link rel=icon href=data:,><h1>Results</h1>")
    ada.client.start_service("site", LISTENER, listen="port", directory=folder, environment={})
    assert "site is shared with" in Visitor.of(ada).post(f"{here}/share", {"people": lab.bo}, page=here).text

    page = tabs.open(bo, here)
    expect(page.get_by_role("heading", level=1)).to_have_text("site running")
    expect(page.get_by_role("main").locator("button, .button, input:not([type=hidden])")).to_have_text(["Open"])
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Open site").click()
    expect(opened.value.get_by_role("heading")).to_have_text("Results")
    assert opened.value.url == ada.client.service("site")["url"]

    visitor = Visitor.of(bo)
    for action in ("scale", "stop", "start", "protect", "range", "share", "unshare"):
        answer = visitor.post(f"{here}/{action}", {"replicas": 0, "replica": "1_0", "people": lab.bo}, page=here)
        assert "Only its owner may change it" in answer.text, action
    assert visitor.get(f"{here}/scale?replicas=0").status == 403


def test_an_administrator_starts_someone_elses_service_again_but_cannot_open_it(lab):
    dee, admin, here = member_of(lab, lab.dee), Visitor.of(lab.site), f"/services/{lab.dee}/idle"
    dee.client.start_service("idle", ["sleep", "600"], listen="port", directory="/", environment={})
    admin.post(f"{here}/stop")
    until(lambda: dee.client.service("idle")["state"] == "stopped")

    with pytest.raises(DibsError, match="can only be started as it was"):
        lab.site.client._object("POST", "/services", query={"owner": lab.dee}, body={"name": "idle", "command": ["id"]})
    answer = admin.post(f"{here}/start")

    assert (answer.path, dee.client.service("idle")["wanted"]) == (here, 1)
    assert f"{here}/open" not in answer.html
    assert "Only its owner can let you in" in admin.post(f"{here}/open", page=here).text
