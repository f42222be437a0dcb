"""However an engine quotes a job's variables, only their names get through."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dibs.backends.contract import Program, Work
from dibs.backends.engines.redacting import LONGEST_MESSAGE, redacted
from dibs.backends.kubernetes.programs import literal
from dibs.backends.nomad.script import quote
from dibs.core.resources import Amount

KEY = "wJalrXUtn7EMIK7MDENG"


def work_with(**variables):
    program = Program(["/opt/anaconda3/bin/solve"], "/home/ada/experiments", variables)
    return Work("test", "ada", program, Amount(), node="node-1", image="lab/solver:2024.10")


CASES = {
    "as it is": ({"KEY": KEY}, f"bad key {KEY}.", "bad key $KEY."),
    "as Go escapes it": ({"A": 'open<se"same\nnow'}, r'"open\u003cse\"same\nnow"', '"$A"'),
    "a piece of a key": ({"KEY": KEY}, f"near ...{KEY[5:]}|", "near ...$KEY|"),
    "a short one after its name": ({"PIN": "1234"}, '{"name":"PIN","value":"1234"}', '{"name":"$PIN"}'),
    "a short one by chance": ({"ENV": "default"}, 'no account "default"', 'no account "default"'),
    "one within another": ({"KEY": KEY, "URL": f"s3://{KEY}@lab/x"}, f"at s3://{KEY}@lab/x!", "at $URL!"),
    "the directory": ({"PWD": "/home/ada/experiments"}, "no /home/ada/experiments", "no /home/ada/experiments"),
    "the command": ({"PATH": "/opt/anaconda3/bin:/bin"}, "no /opt/anaconda3/bin/solve", "no /opt/anaconda3/bin/solve"),
}


@pytest.mark.parametrize(("variables", "said", "shown"), CASES.values(), ids=CASES)
def test_a_value_gives_way_to_its_name_and_all_else_stays(variables, said, shown):
    assert redacted(said, work_with(**variables)) == shown


@given(
    value=st.lists(st.sampled_from(["QQ", "QQQ", " ", "'", '"', "${", "\n", "\\", "="]), max_size=30).map("".join),
    escape=st.sampled_from([str, json.dumps, literal, quote, lambda text: json.dumps(quote(text))]),
    lead=st.sampled_from([0, LONGEST_MESSAGE - 40, LONGEST_MESSAGE - 10]),
)
def test_no_escaping_or_cut_lets_any_of_a_value_through(value, escape, lead):
    shown = redacted(f"{'.' * lead} {escape(f'SECRET={value}')} is refused", work_with(SECRET=value))
    assert "Q" not in shown
    assert len(shown) < LONGEST_MESSAGE + 20
