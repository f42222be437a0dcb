"""What all pages have in common: forms that come back, live updates, and the share of time that those get."""

import ast
import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import dibs
from dibs.core.reasons import Reason
from dibs.web import pacing, wording
from dibs.web.addresses import url
from dibs.web.forms import Form, Typed
from dibs.web.hints import REWORDED
from tests.web.browser import MARKUP, Visitor


def problems(*fields):
    return Reason("invalid", "", {"problems": [{"field": field, "message": field} for field in fields]})


PLACES = {
    "a problem goes to its field": (problems("memory", "cpu"), ["memory"], ["cpu"]),
    "or to a part of its path": (problems("steps[0].memory", "memory_limit"), ["steps[0].memory"], ["memory_limit"]),
    "a limit goes to its resource": (Reason("over_limit", "Too much.", {"resource": "memory"}), ["Too much."], []),
    "the rest goes to the top": (Reason("conflict", "Too late."), [], ["Too late."]),
}


@pytest.mark.parametrize(("reason", "at_memory", "at_top"), PLACES.values(), ids=PLACES)
def test_each_reason_is_shown_once(reason, at_memory, at_top):
    form = Form("step", Typed(), reason)
    assert (form.take_errors("memory"), form.take_other_errors(), form.take_other_errors()) == (at_memory, at_top, [])


def test_a_form_comes_back_as_it_was_typed():
    form = Form("step", Typed.parse(b"text=%0D%0A+a%0D%0A&cpu=&ticked=1&ticked=3"), problems())
    assert [form.value(name, "usual") for name in ("text", "cpu", "gpu")] == ["\n a\n", "", "usual"]
    assert [form.is_chosen("ticked", number, default=True) for number in (1, 2, 3)] == [True, False, True]


def test_text_stays_text_in_sentences_and_addresses():
    assert wording.prose("Try `<b>` or --cpu <i>") == "Try <code>&lt;b&gt;</code> or <code>--cpu</code> &lt;i&gt;"
    assert url("/jobs/{}", "a/b?{}#", q="&x=\udcff", page=None) == "/jobs/a%2Fb%3F%7B%7D%23?q=%26x%3D%3F"


def test_a_live_page_follows_the_site_until_its_session_ends(site):
    visitor = Visitor.of(site)
    events = visitor.events("/jobs")
    assert "latecomer" not in next(events)[1]

    site.submit(["sleep", "600"], name=f"latecomer {MARKUP}")
    assert MARKUP not in next(page for _, page in events if "latecomer" in page)

    visitor.post("/sign-out")
    assert list(events)[-1] == ("gone", None)


@pytest.mark.parametrize(("other_work", "share"), [(0, pacing.SHARE_WHEN_QUIET), (0.5, pacing.SHARE_WHEN_BUSY)])
def test_open_pages_get_their_share_of_the_time_and_take_turns(monkeypatch, other_work, share):
    clock, drawn = SimpleNamespace(wall=0, cpu=0), []

    async def sleep(seconds):
        clock.wall += max(0, seconds)
        clock.cpu += max(0, seconds) * other_work
        await asyncio.sleep(0)

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.wall, thread_time=lambda: clock.cpu))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))

    async def page(pacer, number):
        for _ in range(40):
            async with pacer.turn():
                clock.wall, clock.cpu = clock.wall + 0.02, clock.cpu + 0.02
                drawn.append(number)

    async def fifty_pages():
        pacer = pacing.Pacer()
        await asyncio.gather(*(page(pacer, number) for number in range(50)))

    asyncio.run(fifty_pages())
    assert len(drawn) * 0.02 / clock.wall == pytest.approx(share, rel=0.05)
    assert drawn == list(range(50)) * 40


def sentences_of_the_server():
    """With X for whatever is filled in."""
    for path in (path for path in Path(dibs.__file__).parent.rglob("*.py") if path.parent.name != "web"):
        for node in ast.walk(ast.parse(text)) if re.search(r"`dibs | --", text := path.read_text()) else ():
            if isinstance(node, ast.JoinedStr):
                yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
            elif isinstance(node, ast.Constant):
                yield str(node.value)


def test_each_hint_that_the_pages_reword_is_one_that_the_server_gives():
    sentences = "\n".join(sentences_of_the_server())
    assert [hint for hint in REWORDED if not re.search(hint, sentences)] == []
    assert wording.prose("It was killed. Ask for more with --memory.") == "It was killed. Ask for more memory."
