"""A preview in a few sentences."""

from collections.abc import Iterator, Sequence

from dibs.core.reasons import listing
from dibs.core.units import format_count, format_roughly
from dibs.documents.preview_views import EffectsView, HarmView, QueueView, WaitsView

NAMED = 3


def summary_of(effects: EffectsView, *, breaks_projects: bool) -> list[str]:
    found = [
        *_about_waits(effects),
        *_about_harms(effects["refused"], "be refused"),
        *_about_harms(effects["stopped"], "be stopped by a lower limit"),
    ]
    if not effects["replay"]["jobs"]:
        found = ["There are no jobs in this period to replay, so nothing can be said about waits."]
    elif not found:
        found = ["Nobody would wait noticeably longer or less, and nothing more would be refused."]
    found += _about_the_queue(effects["queue"])
    return [*found, "Some saved projects would no longer run." if breaks_projects else "No saved project is affected."]


def _about_waits(effects: EffectsView) -> Iterator[str]:
    for change, word in ("longer", "longer"), ("shorter", "less"):
        people = [f"{row['name']} ({_from_to(row)})" for row in effects["people"] if row["change"] == change]
        groups = [f"group {row['name']} ({_from_to(row)})" for row in effects["groups"] if row["change"] == change]
        if people or groups:
            yield f"{_some(people or groups)} would wait {word}."
    everyone = effects["everyone"]
    if everyone and everyone["change"] in ("longer", "shorter") and len(effects["people"]) > 1:
        yield f"Over all jobs, the mean wait would go from {_from_to(everyone)}."


def _from_to(row: WaitsView) -> str:
    return f"{format_roughly(row['before'])} to {format_roughly(row['after'])}"


def _about_harms(rows: Sequence[HarmView], fate: str) -> Iterator[str]:
    if rows:
        owners = _some(list(dict.fromkeys(row["user"] for row in rows)))
        yield f"{format_count(sum(row['jobs'] for row in rows), 'job')} of {owners} would {fate}."


def _about_the_queue(queue: QueueView) -> Iterator[str]:
    fates = {
        "would no longer start": queue["stuck"],
        "would start later": queue["later"],
        "would start sooner": queue["sooner"],
        "could start at last": queue["freed"],
    }
    if changed := [f"{count} {fate}" for fate, count in fates.items() if count]:
        yield f"Of the {format_count(queue['waiting'], 'job')} waiting now, {listing(changed)}."
    elif queue["played"]:
        yield "What is waiting now would start at about the same time."


def _some(names: list[str]) -> str:
    return listing(names[:NAMED], total=len(names))
