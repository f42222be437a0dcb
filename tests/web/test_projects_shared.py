"""From a refusal to a shared project, in a browser, with real Unix users."""

from playwright.sync_api import expect

from dibs.core.text.units import GIB
from tests.web.browser import NARROW, Visitor, fits_its_window, go

POLICY = """\
groups:
  imaging: {{members: [{ada}]}}
apps:
  solver: {{version: "2.1.0", command: [sh, -c, id -un; echo $DIBS_MEMORY], resources: {{cpu: 1, memory: 8Gi}}}}
rules:
  - {{for: everyone, max: {{cpu: 4, memory: 16Gi}}}}
  - {{for: "group:imaging", app: solver, max: {{memory: 96Gi}}}}
"""
STUDY = "name: study\nsteps: {mesh: {command: 'true'}, solve: {app: solver, after: mesh}}"


def people_of(lab):
    admin = lab.site.client
    admin.apply_policy(POLICY.format(ada=lab.ada), based_on=admin.policy()["version"])
    return lab.as_user(lab.ada), lab.as_user(lab.bo)


def output_of_solve(member):
    return member.output(member.client.project("study")["run"]["steps"]["solve"]["job"]).split()


def test_a_user_raises_her_memory_is_stopped_at_her_maximum_saves_runs_and_shares(lab, tabs):
    ada, bo = people_of(lab)
    page = tabs.open(ada, "/projects")
    page.get_by_role("link", name="New project").click()
    page.get_by_label("The project, in YAML").fill(STUDY)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="solve: not run yet, after mesh").press("Enter")

    memory = page.get_by_label("Memory")
    expect(memory).to_have_accessible_description(
        "Default 8Gi, by app solver@2.1.0 At most 96Gi, by the max of rule 2 (for group:imaging, app solver)"
    )
    memory.fill("97 GB")
    memory.press("Enter")
    expect(page.locator("#step-memory-notes .error")).to_contain_text(f"{lab.ada} may ask for is 96Gi of memory")
    expect(memory).to_have_value("97 GB")
    expect(memory).to_be_focused()
    assert ada.client.project("study")["steps"][1]["overrides"] == {}

    memory.fill("64Gi")
    memory.press("Enter")
    expect(page.locator("#step-solve")).to_contain_text("64Gi")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("link", name="solve: succeeded")).to_be_visible()
    assert output_of_solve(ada) == [lab.ada, str(64 * GIB)]

    page.get_by_label("Share with").fill(lab.bo)
    page.get_by_role("button", name="Check and share").click()
    warning = page.get_by_role("row", name=lab.bo)
    expect(warning).to_contain_text(f"It asks for 64Gi of memory, but the most that {lab.bo} may ask for is 16Gi")
    assert ada.client.project("study")["shared_with"] == []
    page.get_by_role("button", name="Share anyway").click()
    expect(page.get_by_role("button", name=f"Unshare with {lab.bo}")).to_be_visible()

    his = tabs.open(bo, f"/projects/{lab.ada}/study", viewport=NARROW)
    expect(his.get_by_role("main").get_by_role("button")).to_have_text(["Run with the nearest that I may have"])
    expect(his.get_by_role("link", name="solve: refused")).to_be_visible()
    assert fits_its_window(his)
    his.get_by_role("button", name="Run with the nearest").click()
    expect(his.get_by_role("link", name="solve: succeeded")).to_be_visible()
    assert output_of_solve(bo) == [lab.bo, str(16 * GIB)]
    go(his, f"/projects/{lab.ada}/study/steps/solve")
    expect(his.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_someone_it_is_shared_with_can_copy_it_and_change_nothing(lab):
    ada, bo = people_of(lab)
    ada.client.apply_project(STUDY.replace("study", "lent"), file_name="lent")
    ada.client.share_project("lent", lab.bo)
    before, visitor, here = ada.client.project("lent"), Visitor.of(bo), f"/projects/{lab.ada}/lent"

    for action in ("delete", "steps/solve", "steps/solve/default", "share", "share/review", "unshare"):
        answer = visitor.post(f"{here}/{action}", {"cpu": "2", "people": lab.bo}, page=here)
        assert "Only its owner may change it" in answer.text, action
    assert "Copy lent" in visitor.get(f"{here}/edit").text
    assert visitor.post("/projects", {"text": STUDY.replace("study", "lent")}).path == f"/projects/{lab.bo}/lent"
    assert ada.client.project("lent") == before

    Visitor.of(ada).post(f"{here}/unshare", {"people": f"user:{lab.bo}"})
    assert visitor.get(here).status == 404
