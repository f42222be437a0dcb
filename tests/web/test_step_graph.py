"""The layout of a project's graph."""

import random
from collections import defaultdict
from itertools import combinations

import pytest

from dibs.web.step_graph import BOX_HEIGHT, lay_out, shortened


def tangle(seed, size):
    chance, names = random.Random(seed), [f"s{number}" for number in range(size)]
    steps = [(name, chance.sample(names[:index], min(index, chance.randrange(4)))) for index, name in enumerate(names)]
    return dict(chance.sample(steps, size))


PARTS = [f"part{number}" for number in range(198)]
GRAPHS = {
    "one step": {"only": []},
    "a line that passes a step": {"mesh": [], "solve": ["mesh"], "report": ["mesh", "solve"]},
    "long names": {"a" * 80: [], "網" * 80: ["a" * 80], "b": ["a" * 80]},
    "200 in a row": {str(number): [str(number - 1)] if number else [] for number in range(200)},
    "200 fanning out and in": {"split": [], **{part: ["split"] for part in PARTS}, "join": PARTS},
    "200 at random": tangle(1, 200),
    "12 at random": tangle(2, 12),
}


def drawn_dependencies(layout):
    """Follows the lines as an eye would."""
    leaving = defaultdict(list)
    for line in layout.lines:
        leaving[line.x1, line.y1].append(line)
    entrances = {(box.x, box.y + BOX_HEIGHT // 2): box.step for box in layout.boxes}
    found = {box.step: set() for box in layout.boxes}
    for box in layout.boxes:
        ahead = list(leaving[box.x + box.width, box.y + BOX_HEIGHT // 2])
        for line in ahead:
            if line.x3 == line.x2:
                found[entrances[line.x2, line.y2]].add(box.step)
            else:
                ahead += leaving[line.x3, line.y2]
    return found


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_the_lines_lead_from_each_step_to_just_those_that_come_after_it(graph):
    assert drawn_dependencies(lay_out(graph)) == {step: set(after) for step, after in graph.items()}


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_nothing_covers_a_step_or_leaves_the_picture(graph):
    layout = lay_out(graph)
    lanes = [line for line in layout.lines if line.x3 > line.x2]

    assert all(0 < box.x < layout.width - box.width and 0 < box.y < layout.height - BOX_HEIGHT for box in layout.boxes)
    assert all(0 < line.y2 < layout.height for line in lanes)
    assert all(a.x + a.width < b.x or a.y + BOX_HEIGHT < b.y for a, b in combinations(layout.boxes, 2))
    assert not [
        box for box in layout.boxes for lane in lanes if lane.x2 == box.x and 0 <= lane.y2 - box.y <= BOX_HEIGHT
    ]


def test_separate_chains_run_level_however_the_file_orders_them():
    layout = lay_out({"a1": [], "b1": [], "b2": ["b1"], "a2": ["a1"], "b3": ["b2"], "a3": ["a2"]})

    assert [box.step for box in layout.boxes] == ["a1", "b1", "a2", "b2", "a3", "b3"]
    assert all(line.y1 == line.y2 for line in layout.lines)


def test_a_graph_with_too_many_lines_to_follow_is_not_drawn():
    assert lay_out({str(number): list(map(str, range(number))) for number in range(200)}) is None


SHORTENED = {
    "a" * 28: "a" * 28,
    "segment-the-second-batch-of-plates-017": "segment-the-se…of-plates-017",
    "網" * 15: "網" * 7 + "…" + "網" * 6,
}


@pytest.mark.parametrize(("name", "label"), SHORTENED.items())
def test_a_long_name_keeps_both_its_ends(name, label):
    assert shortened(name) == label
