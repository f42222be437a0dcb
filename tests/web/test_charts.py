"""The geometry of bars and plots."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dibs import plots
from dibs.plots import Plateau
from dibs.web.charts.bars import Part, segments
from dibs.web.charts.colours import COLOURS, colours_of

BARS = {
    "parts lie side by side": ([1, 2], 8, [(0, 12.5), (12.5, 25)]),
    "nothing held draws nothing": ([0, -1], 8, []),
    "a node without the resource draws nothing": ([], 0, []),
    "a tiny part still shows": ([0.001], 128, [(0, 0.8)]),
    "more than the capacity fills the bar": ([6, 2], 4, [(0, 75), (75, 25)]),
}


@pytest.mark.parametrize(("amounts", "capacity", "drawn"), BARS.values(), ids=BARS)
def test_a_bar_is_divided_by_amount(amounts, capacity, drawn):
    assert [each[:2] for each in segments((Part(amount, "", "") for amount in amounts), capacity)] == drawn


def test_many_tiny_parts_stay_inside_the_bar():
    *_, last = segments([Part(1, "", "")] * 500, 10_000)

    assert last.left + last.width == pytest.approx(100)


@given(st.sets(st.text(), max_size=COLOURS))
def test_a_few_names_never_share_a_colour(names):
    assert len(set(colours_of(names).values())) == len(names)


def test_a_name_keeps_its_colour_unless_an_earlier_one_has_the_same():
    alone = {name: colours_of([name])[name] for name in ("ada", "bo", "cy", "dee", "eli", "fay", "gus")}
    first_with = {colour: name for name, colour in reversed(alone.items())}

    assert len(first_with) < len(alone)
    assert all(colours_of(alone)[name] == colour for colour, name in first_with.items())


@pytest.mark.parametrize(
    ("most", "labels"),
    [(0, "0 1"), (0.3, "0 0.1 0.2 0.3"), (8, "0 2 4 6 8"), (9, "0 5 10"), (1700, "0 500 1k 1.5k 2k")],
)
def test_an_axis_has_round_figures(most, labels):
    assert " ".join(map(plots.short, plots.round_values(most))) == labels


@given(st.floats(1e-6, 1e15))
def test_an_axis_reaches_the_largest_value(most):
    values = plots.round_values(most)

    assert values[-1] >= most * (1 - 1e-6)
    assert 2 <= len(values) <= 5


def test_a_line_joins_equal_steps_and_breaks_at_a_gap():
    plateaus = [Plateau(0, 10, 1), Plateau(10, 20, 1), Plateau(20, 30, 2), Plateau(90, 100, 9)]

    assert plots.line(plateaus, top=4) == "M0 75V75H20V50H30M90 0V0H100"
    assert plots.area(plateaus, top=4) == "M0 100V75H20V50H30V100ZM90 100V0H100V100Z"


def test_series_are_stacked_from_the_bottom():
    assert plots.stacks([[1, 2], [0, 4]], top=4) == [
        "M21 100V75h8.00V100Z",
        "M21 75V25h8.00V75ZM71 100V0h8.00V100Z",
    ]


def test_the_last_column_is_always_labelled():
    assert plots.spread(list("abcdefghij"), most=4) == [(5, "a"), (35, "d"), (65, "g"), (95, "j")]
