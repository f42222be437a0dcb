"""From the API's figures to what is drawn."""

from datetime import date

from dibs.web.charts.days import days_of
from dibs.web.charts.history import history_of
from dibs.web.charts.holdings import node_gauges, site_gauges

COLOURS = {"ada": "hue-0"}


def amounts(cpu=0, gpu=0):
    return {"cpu": cpu, "memory": 0, "gpu": gpu}


def on(*shares):
    return [{"index": index, "share": share} for index, share in enumerate(shares) if share]


def drawn(gauge):
    return {name: [(each.width, each.part.look, each.part.title) for each in bar] for name, bar in gauge.bars.items()}


def test_a_node_shows_jobs_then_unlisted_work_then_outside_load_then_held_room():
    train = {"user": "ada", "name": "train", "started": 0, "resources": amounts(2, 1), "idle": amounts(0, 1)}
    node = {
        "role": "execution",
        "capacity": amounts(10, 2),
        "used": amounts(5, 1),
        "others": amounts(1, 0.25),
        "slots": 64,
        "slots_used": 0,
        "gpus": [{"index": 0}, {"index": 1}],
        "others_gpus": on(0, 0.25),
        "users": [{"user": "ada", "used": amounts(5, 1), "idle": amounts(1, 1), "gpus": on(1), "idle_gpus": on(1)}],
        "holders": [{**train, "gpus": on(1)}],
        "holds": [{"user": "bo", "name": "wide", "gathered": amounts(4, 0.5), "gpus": on(0, 0.5)}],
    }

    cpu, gpus = map(drawn, node_gauges(node, COLOURS))
    assert cpu["CPU"] == [
        (20, "solid", "ada · train: 2 CPUs"),
        (20, "solid", "ada: 2 CPUs"),
        (10, "idle", "ada: 1 CPU held but idle"),
        (10, "outside", "Work outside Dibs: 1 CPU"),
        (40, "kept", "Room held for bo · wide: 4 CPUs"),
    ]
    assert gpus == {
        "GPU 0": [(100, "idle", "ada · train: 1 GPU held but idle")],
        "GPU 1": [(25, "outside", "Work outside Dibs: 0.25 GPUs"), (50, "kept", "Room held for bo · wide: 0.5 GPUs")],
    }


def test_the_site_puts_those_who_are_not_listed_together():
    totals = {"offered": amounts(10), "used": amounts(6), "idle": amounts(1), "others": amounts(), "slots": 0}
    (cpu,) = site_gauges({"totals": totals, "users": [{"user": "ada", "used": amounts(3), "idle": amounts()}]}, COLOURS)

    assert cpu.remark == "4 free · 1 held but idle"
    assert drawn(cpu)["CPU"] == [
        (30, "solid", "ada: 3 CPUs"),
        (20, "solid", "Everyone else: 2 CPUs"),
        (10, "idle", "Everyone else: 1 CPU held but idle"),
    ]


def test_history_begins_with_the_records_and_leaves_a_gap_where_no_server_ran():
    periods = [
        {"start": start, "offered": amounts(8), "used": amounts(held), "waiting_jobs": 3}
        for start, held in ((1000, 2), (1300, 6))
    ]
    cpu, waiting = history_of({"start": 0, "step": 100, "periods": periods}).trends

    assert (cpu.summary, cpu.line) == ("50% held on average", "M0 75V75H25M75 25V25H100")
    assert (waiting.summary, [tick.label for tick in waiting.ticks]) == ("3 on average", ["0", "2", "4"])


def report(since, until, *days):
    days = [{"day": day, "hours": [1, 2], "others": others} for day, others in days]
    return {"by": "app", "since": since, "until": until, "daily": {"names": ["solver", None], "days": days}}


def test_an_idle_day_keeps_its_column():
    days = days_of(report("2025-03-01", "2025-03-03", ("2025-03-02", 0)))

    assert [series.name for series in days.series] == ["solver", "No app"]
    assert [column.hours for column in days.columns] == [[0, 0], [1, 2], [0, 0]]


def test_a_long_period_is_drawn_by_the_week_or_by_several():
    year = days_of(report("2025-01-01", "2025-12-31", ("2025-01-01", 0), ("2025-01-07", 5), ("2025-12-31", 0)))

    assert (year.columns[0], year.columns[-1]) == ((date(2025, 1, 1), [2, 4, 5]), (date(2025, 12, 31), [1, 2, 0]))
    assert year.series[-1].name == "Other apps"
    assert len(days_of(report("1970-01-01", "9999-12-31", ("9999-12-31", 0))).columns) <= 92
