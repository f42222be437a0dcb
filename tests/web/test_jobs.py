import html
import re

from playwright.sync_api import expect

from dibs.core.text.units import MIB
from dibs.web.pages.jobs.listing import PAGE
from dibs.web.pages.jobs.looking import TASKS_ON_A_PAGE
from tests.site import gated
from tests.web.browser import MARKUP, NARROW, Visitor, fits_its_window, once_loaded


def ids_in(answer):
    return re.findall(r'<tr id="job-([\d_]+)"', answer.html)


def link(answer, name):
    found = re.search(rf'href="([^"]*)" ?>{name}</a>', answer.html)
    return found and html.unescape(found[1])


def test_the_list_follows_the_queue_and_cancels_what_is_ticked(site, tabs):
    running = site.submit(gated("running"), cpu=4, name=MARKUP)
    page = tabs.open(site, "/jobs?state=unfinished")
    page.get_by_label(f"Select job {running}").check()
    waiting = site.submit(gated("waiting"), array="1-3")

    expect(page.locator(f"#job-{waiting}")).to_contain_text("0 of 3")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    expect(page.locator("#selected")).to_have_text("1 job selected")
    page.set_viewport_size(NARROW)
    assert fits_its_window(page)
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Cancel selected").click()
    expect(page.get_by_role("dialog")).to_contain_text("Cancel 2 jobs?")
    page.get_by_role("dialog").get_by_role("button", name="Cancel selected").click()

    expect(page.get_by_text(f"Cancelled jobs {waiting} and {running}.")).to_be_visible()
    expect(page.get_by_text("No job matches")).to_be_visible()
    assert site.client.job(waiting)["started"] is None


def test_the_list_and_an_array_are_paged_both_ways(site):
    blocker = site.submit(gated("blocker"), cpu=4)
    jobs = [site.submit(["true"], name="paged 100%") for _ in range(PAGE + 2)][::-1]
    array = site.submit(["true"], array=f"0-{2 * TASKS_ON_A_PAGE}", name="paged 1000")
    visitor = Visitor.of(site)

    first = visitor.get("/jobs?search=D+100%25")
    second = visitor.get(link(first, "Older"))
    assert (ids_in(first), ids_in(second)) == (jobs[:PAGE], jobs[PAGE:])
    assert link(first, "Newer") is link(second, "Older") is None
    assert ids_in(visitor.get(link(second, "Newer"))) == jobs[:PAGE]
    assert ids_in(visitor.get(f"/jobs?search={blocker}&state=running")) == [blocker]

    second = visitor.get(link(visitor.get(f"/jobs/{array}"), "Next"))
    third = visitor.get(link(second, "Next"))
    assert ids_in(second) == [f"{array}_{task}" for task in range(TASKS_ON_A_PAGE, 2 * TASKS_ON_A_PAGE)]
    assert (ids_in(third), link(third, "Next")) == ([f"{array}_{2 * TASKS_ON_A_PAGE}"], None)
    assert ids_in(visitor.get(link(third, "Previous"))) == ids_in(second)
    assert f'value="0-{2 * TASKS_ON_A_PAGE}"' in visitor.get(f"/start?like={array}").html
    visitor.post("/jobs/cancel", {"id": [*jobs, array]})


def test_odd_addresses_get_an_answer_in_words(site):
    visitor = Visitor.of(site)
    for query in ("state=odd", "search=%00", "before=x", "user=%ff", "app=%00", "after=999999999999999"):
        assert visitor.get(f"/jobs?{query}").status == 200
    for path in ("/jobs/999999", "/jobs/x/log", "/jobs/999999/change", "/start?like=999999"):
        assert visitor.get(path).status == 404


def test_a_selection_that_is_empty_or_too_long_cancels_nothing(site):
    job, visitor = site.submit(gated("stays")), Visitor.of(site)

    assert "No job was selected" in visitor.post("/jobs/cancel", page="/jobs").text
    assert "At most 1000" in visitor.post("/jobs/cancel", {"id": [job, *range(10**6, 10**6 + 1000)]}, page="/jobs").text
    assert site.state(job) == "running"


def test_a_waiting_job_takes_the_suggestion_and_is_steered_from_its_page(site, tabs):
    site.submit(gated("first"), cpu=3, time_limit="1h")
    ahead = site.submit(["true"], cpu=4, time_limit="1h", name=MARKUP)
    job = site.submit(gated("mine"), cpu=2)
    page = tabs.open(site, f"/jobs/{job}")
    state = page.locator("h1 .state")

    expect(page.locator("#why")).to_contain_text(re.compile("It should start by.*1 job is ahead of it", re.S))
    expect(page.locator("#why").get_by_role("link", name=MARKUP)).to_have_attribute("href", f"/jobs/{ahead}")
    page.get_by_role("button", name="Ask for 1 CPU").click()
    expect(state).to_have_text("running")
    expect(page.locator("#use")).to_contain_text(re.compile(r"Memory now.*of 512Mi", re.S))
    site.client.cancel(ahead)
    page.get_by_role("button", name="Suspend").click()
    page.get_by_role("button", name="Resume").click()
    expect(state).to_have_text("running")
    once_loaded(page.get_by_role("button", name="Cancel job")).click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel job").click()
    expect(state).to_have_text("cancelled")

    site.release("mine")
    page.get_by_role("link", name="Change and retry").click()
    page.get_by_label("Memory").fill("80Gi")
    page.get_by_role("button", name="Save and retry").click()
    expect(page.locator("#change-memory-notes .error")).to_contain_text("No node can ever hold")
    page.get_by_label("Memory").fill("1Gi")
    page.get_by_role("button", name="Save and retry").click()
    expect(state).to_have_text("succeeded")
    expect(page.locator("#use")).to_contain_text(re.compile(r"Peak memory.*of 1Gi", re.S))
    expect(page.locator("#timeline")).to_contain_text("changed its memory.")


def test_only_the_failed_tasks_of_an_array_are_retried(site):
    array = site.submit(["sh", "-c", "[ $DIBS_TASK_ID$DIBS_ATTEMPT != 11 ]"], array="0-1")
    site.client.wait(array)
    visitor = Visitor.of(site)
    assert ids_in(visitor.get(link(visitor.get(f"/jobs/{array}"), "1 failed"))) == [f"{array}_1"]

    visitor.post(f"/jobs/{array}/retry", {"failed": "yes"})

    assert site.client.wait(array)["state"] == "succeeded"
    assert [task["attempts"] for task in site.client.tasks(array)] == [1, 2]


def test_the_log_follows_as_text_until_the_reader_scrolls_up_and_goes_on_after_a_break(site, tabs):
    def write(data):
        with output.open("ab") as file:
            file.write(data)

    def be_hidden(hidden):
        script = "value => Object.defineProperty(document, 'hidden', {value, configurable: true})"
        page.evaluate(script, hidden)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    output, lines = site.work / "output", "".join(f"line {number}\n" for number in range(100))
    write(b"")
    job = site.submit(["tail", "-c", "+1", "-s", "0.05", "-f", "output"])
    page = tabs.open(site, f"/jobs/{job}")
    log, to_end = page.locator("#log"), page.get_by_role("button", name="Go to the end")
    expect(page.get_by_text("Nothing has been written yet")).to_be_visible()

    write(f"{lines}\x1b[31m{MARKUP}\x1b[0m\n10%\rcaf".encode() + b"\xc3")
    expect(log).to_contain_text("caf")
    assert log.evaluate("log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2")
    log.evaluate("log => log.scrollTop = 0")
    be_hidden(True)
    write(b"\xa9 \xff\nlast\n")
    be_hidden(False)

    expect(log).to_contain_text("last")
    assert log.text_content() == f"{lines}{MARKUP}\ncafé �\nlast\n"
    assert log.evaluate("log => log.scrollTop") == 0
    to_end.click()
    expect(to_end).to_be_hidden()


def test_a_huge_log_shows_its_end_and_can_be_downloaded_whole(site):
    job = site.submit(["seq", "400000"])
    whole = site.output(job)
    visitor = Visitor.of(site)

    page, download = visitor.get(f"/jobs/{job}"), visitor.get(f"/jobs/{job}/log")
    events = visitor.get(f"/jobs/{job}/log/events?offset=0").html

    assert len(whole) > 2 * MIB
    assert "399999 400000" in page.text
    assert re.search(r'id="log-cut"[^>]*>', page.html)[0].count("hidden") == 0
    assert max(len(page.html), len(events)) < MIB // 8
    assert re.search(r"left out here.*\\n400000\\n.*event: ended", events, re.S)
    assert download.html == whole
    assert download.headers["Content-Disposition"] == f'attachment; filename="job-{job}.log"'
