"""A preview in a few sentences."""

from collections.abc import Iterator, Sequence

from dibs.core.reasons import listing
from dibs.core.text.units import format_count, format_roughly
from dibs.documents.policy.preview_views import EffectsView, HarmView, QueueEffectsView, WaitsView

NAMED = 3


def summary_of(effects: EffectsView, *, is_a_change: bool, breaks_projects: bool) -> list[str]:
    """What would no longer run comes first, and what would not happen last."""
    if not is_a_change:
        return ["These are the settings in force already, so nothing would change."]
    sentences = [
        *_about_harms(effects["refused"], "be refused"),
        *_about_harms(effects["stopped"], "be stopped by a lower limit"),
    ]
    if breaks_projects:
        sentences.append("Some saved projects would no longer run.")
    sentences += [*_about_the_past(effects), *_about_the_queue(effects["queue"])]
    if effects["replay"]["jobs"] and not effects["refused"]:
        sentences.append("No job that was let in would be refused.")
    if not breaks_projects:
        sentences.append("No saved project is affected.")
    return sentences


def _about_the_past(effects: EffectsView) -> Iterator[str]:
    jobs, played = effects["replay"]["jobs"], effects["replay"]["played"]
    if not jobs:
        yield "There are no jobs in this period to replay, so nothing can be said about waits."
        return
    yield from list(_about_waits(effects)) or ["Nobody would wait noticeably longer or less."]
    someone_gains = any(row["change"] == "shorter" for row in effects["people"] + effects["groups"])
    if someone_gains and (effects["refused"] or effects["stopped"]):
        yield "Shorter waits may come only from the room that refused or stopped jobs would leave."
    if unclear := [row["name"] for row in effects["people"] if row["change"] == "unclear"]:
        yield f"The waits of {_some(unclear)} differ, but by no more than chance could explain."
    if played < jobs:
        yield f"The time ran out, so the waits are those of the first {played} of {jobs} jobs."


def _about_waits(effects: EffectsView) -> Iterator[str]:
    for change, word in ("longer", "longer"), ("shorter", "less"):
        people = {row["name"]: row for row in effects["people"] if row["change"] == change}
        groups = {f"group {row['name']}": row for row in effects["groups"] if row["change"] == change}
        if rows := people or groups:
            name, most = next(iter(rows.items()))
            who = f"{_some(list(rows))} would wait {word}" + (f", above all {name}" if len(rows) > 1 else "")
            yield f"{who if people else who.replace('group', 'Group', 1)}: {_on_average(most)}."
    everyone = effects["everyone"]
    if everyone and everyone["change"] in ("longer", "shorter") and len(effects["people"]) > 1:
        yield f"Taken together, jobs would wait {_on_average(everyone)}."


def _on_average(row: WaitsView) -> str:
    return f"{format_roughly(row['after'])} on average, instead of {format_roughly(row['before'])}"


def _about_harms(rows: Sequence[HarmView], fate: str) -> Iterator[str]:
    if rows:
        owners = _some(list(dict.fromkeys(row["user"] for row in rows)))
        yield f"{format_count(sum(row['jobs'] for row in rows), 'job')} of {owners} would {fate}."


def _about_the_queue(queue: QueueEffectsView) -> Iterator[str]:
    fates = {
        "would no longer start": queue["stuck"],
        "would start later": queue["later"],
        "would start sooner": queue["sooner"],
        "could start at last": queue["freed"],
    }
    if changed := [f"{count} {fate}" for fate, count in fates.items() if count]:
        yield f"Of the {format_count(queue['waiting'], 'job')} waiting now, {listing(changed)}."
    elif queue["played"]:
        yield "Little would change for the jobs that wait now."


def _some(names: list[str]) -> str:
    return listing(names, most=NAMED)
