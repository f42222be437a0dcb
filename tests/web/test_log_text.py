import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.web.log_text import LONGEST_OPEN_LINE, LogText, from_a_line_start

SHOWN_AS = {
    "markup is left for the page to escape": (b"<b>&amp;</b>\n", "<b>&amp;</b>\n"),
    "colours go": (b"\x1b[1;31mred\x1b[0m\n", "red\n"),
    "a link keeps its text": (b"\x1b]8;;http://a\x1b\\text\x1b]8;;\x07\n", "text\n"),
    "a title with no end takes only its own line": (b"\x1b]0;title\nnext\n", "\nnext\n"),
    "a progress bar shows its last state": (b"10%\r50%\r\x1b[K90%\r", "90%"),
    "Windows line ends are line ends": (b"a\r\nb\r\r\n", "a\nb\n"),
    "a backspace rubs out": (b"ab\x08\x08\x08c\n", "c\n"),
    "other control characters go, but for tabs": (b"a\x00\x07\tb", "a\tb"),
    "bytes that are not UTF-8 are marked": (b"caf\xe9 \xc3\xa9\n", "caf� é\n"),
}


def shown(pieces, *, reconnecting=False):
    log, settled, still_open = LogText(), "", ""
    for piece in pieces:
        if reconnecting:
            log, piece = LogText(), log.unsettled + piece
        more, still_open = log.add(piece)
        settled += more
    return settled + still_open


@pytest.mark.parametrize(("output", "text"), SHOWN_AS.values(), ids=SHOWN_AS)
def test_output_becomes_plain_text_however_it_is_cut(output, text):
    bytewise = [bytes([each]) for each in output]

    assert shown([output]) == shown(bytewise) == shown(bytewise, reconnecting=True) == text


@settings(max_examples=100)
@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\x1b[", b"3m", b"\xf0\x9f", b"\x98\x80", b"\x08", b"\x1b]"])))
def test_where_the_pieces_end_changes_no_finished_line(pieces):
    assert shown([*pieces, b"\n"]) == shown([b"".join(pieces) + b"\n"])


@pytest.mark.parametrize("piece", [b"\r42%", b"\r", "é".encode()[::-1]])
def test_a_line_that_never_ends_is_not_all_remembered(piece):
    log = LogText()
    for _ in range(5):
        log.add(piece * LONGEST_OPEN_LINE)

    assert len(log.unsettled) <= LONGEST_OPEN_LINE


def test_a_tail_begins_at_a_line_or_at_least_at_a_character():
    assert from_a_line_start(b"31mlf\nwhole\n") == b"whole\n"
    assert from_a_line_start("ééé".encode()[1:]) == "éé".encode()
