from tests.web.browser import Visitor
from tests.web.filling import submit


def test_someone_elses_link_asks_before_it_takes_over_a_browser(lab):
    visitor = Visitor.of(lab.as_user(lab.ada))

    question = visitor.get(lab.as_user(lab.bo).client.pages_link().partition(visitor.host)[2])
    assert f"Switch to {lab.bo}?" in question.text
    assert lab.bo not in visitor.get("/tokens").text

    submit(visitor, question, "Switch")
    assert lab.bo in visitor.get("/tokens").text
